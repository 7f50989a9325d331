//! The pool through its public interface.
#![cfg(not(sluicegate_loom))]

mod batch;
mod bound;
mod cancel;
mod context;
mod fork_join;
mod nesting;
mod numbers;
mod panics;
mod policies;
mod resize;
mod settings;
mod shutdown;
mod support;
mod waiting;
