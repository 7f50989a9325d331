//! The pool through its public interface.
#![cfg(not(sluicegate_loom))]

mod support;
