//! The pool itself: its state under one lock, and the threads that act on it.
//!
//! A task comes in through [`submit`], is taken by a worker in [`threads`], is [`run`], and leaves
//! through [`locked::tasks`]. The files form four layers, and none imports itself by way of others.
//!
//! | Layer | What it is |
//! |---|---|
//! | [`parts`] | Structs that each own some state. They return what is due, and call no other part. |
//! | [`state`] | The [`Engine`], which holds the parts. |
//! | [`locked`] | Changes to several parts at once, made while the lock is held. |
//! | [`guard`] and the rest | Taking the lock: for a user's call, or for one of the pool's [`threads`]. |
//!
//! Four invariants hold throughout.
//!
//! 1. All state is under one lock, but for the inbox. That has a second lock, taken after the first,
//!    so that most submitters need not meet the workers. The sleeping workers are listed there, for
//!    those submitters to wake. [`guard::lock`] takes both, and empties the inbox into the queue.
//! 2. No user code runs under either lock. That includes wakers and destructors.
//! 3. An accepted task is in the inbox, the queue or a running slot until it has an outcome. Whoever
//!    takes it out counts it and resolves its handle in the same step (P3, P12).
//! 4. A change may call for a waiter to be served, or a thread to be started or woken. Dropping the
//!    [guard](guard::Guard) sees to all of that, so no caller has to.

mod cancel;
mod guard;
pub(crate) mod join;
pub(crate) mod local;
mod locked;
#[cfg(feature = "tracing")]
mod monitor;
mod parts;
pub(crate) mod permit;
pub(crate) mod requests;
pub(crate) mod reserve;
pub(crate) mod run;
pub(crate) mod shutdown;
pub(crate) mod snapshot;
mod state;
pub(crate) mod submission;
pub(crate) mod submit;
#[cfg(all(test, not(sluicegate_loom)))]
mod tests;
pub(crate) mod threads;

pub(crate) use guard::MayBlock;
pub(crate) use parts::timer::TimerClient;
pub(crate) use state::{Engine, Settings};

use crate::admission::gate::Gate;
use crate::admission::limits::Change;
use crate::error::ConfigError;
use crate::task::hooks::Hooks;
use std::sync::Arc;

pub(crate) fn new(gate: Gate, settings: Settings, hooks: Hooks) -> Arc<Engine> {
    let callbacks = state::Callbacks {
        run_thread: threads::run,
        report_refusal: submit::report_refusal,
    };
    Engine::new(gate, settings, hooks, callbacks)
}

/// Changes the limits together or not at all (P13).
pub(crate) fn resize(engine: &Engine, change: Change) -> Result<(), ConfigError> {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    pool.gate.resize(change)?;
    // Each sleeping worker must decide anew whether to retire.
    pool.wake_all_workers();
    Ok(())
}
