//! What each of a pool's threads does.

#[cfg(feature = "rayon")]
pub(crate) mod fork_join;
pub(crate) mod helper;
pub(crate) mod timer;
mod worker;

use super::guard::{self, MayBlock};
use super::local::{self, Role};
use super::locked::threads;
use super::parts::threads::ThreadKind;
use super::state::{Engine, State};
use crate::admission::gate::Phase;
use crate::sync::{self, lock};
use std::time::Duration;

/// The whole life of a thread.
pub(super) fn run(engine: &Engine, kind: ThreadKind) {
    let role = match kind {
        ThreadKind::Worker => Role::Worker,
        _ => Role::Other,
    };
    let _role = local::take_role(engine, role);
    match kind {
        ThreadKind::Worker => worker::main(engine),
        ThreadKind::Timer => timer::main(engine),
        ThreadKind::Helper => helper::main(engine),
        ThreadKind::Last => {}
        #[cfg(feature = "tracing")]
        ThreadKind::Monitor => super::monitor::main(engine),
    }
    let mut pool = guard::lock(engine, MayBlock::Yes);
    let is_open = pool.gate.phase() == Phase::Open;
    pool.threads.ended(is_open);
}

/// Starts the core threads and the timer, and waits until each worker has its state.
pub(crate) fn prestart(engine: &Engine) -> Result<(), String> {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    let cause = |error| format!("the operating system would not start a thread: {error}");
    while pool.gate.workers().live < pool.gate.limits().threads {
        threads::start_worker(&mut pool).map_err(cause)?;
    }
    threads::start_timer(&mut pool).map_err(cause)?;
    drop(pool);
    let is_ready = |state: &State| state.threads.are_workers_ready();
    let mut state = sync::wait_until(
        &engine.changed,
        lock(&engine.state),
        Duration::MAX,
        is_ready,
    );
    match state.threads.take_failure() {
        Some(cause) => Err(format!("a worker's state could not be built: {cause}")),
        None => Ok(()),
    }
}
