//! The pool through its public interface.
#![cfg(not(sluicegate_loom))]

mod admission;
mod api;
mod auto_threads;
mod batch;
mod blocking;
mod bound;
mod cancel;
#[cfg(feature = "serde")]
mod config;
mod context;
mod deadlines;
mod errors;
mod fork_join;
#[cfg(feature = "axum")]
mod handlers;
#[cfg(feature = "axum")]
mod http;
mod impatience;
mod keys;
mod limiter;
mod nesting;
mod numbers;
mod observe;
mod panics;
mod policies;
mod random;
mod requests;
mod resize;
#[cfg(feature = "tokio")]
mod runtime;
mod schedule;
mod schedule_over_time;
mod settings;
mod shutdown;
mod support;
mod waiting;
mod watching;
mod worker_state;
