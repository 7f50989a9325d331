//! The pool through its public interface.
#![cfg(not(sluicegate_loom))]

mod batch;
mod fork_join;
mod support;
