//! Starting the pool's threads. That is done under the lock, so that the decision and the start are one step.

use super::Locked;
use crate::engine::parts::helpers::{Chore, Need};
use crate::engine::parts::threads::ThreadKind;
use crate::engine::parts::timer::Due;
use crate::task::QueuedTask;
use crate::time::Nanos;
use std::io;

pub(in crate::engine) fn start(pool: &mut Locked<'_>, kind: ThreadKind) -> io::Result<()> {
    if pool.shutdown.is_terminating() {
        return Err(io::Error::other("the pool has ended"));
    }
    let engine = pool.engine;
    let shared = engine.arc();
    let body = move || (shared.callbacks.run_thread)(&shared, kind);
    pool.threads
        .start(kind, &engine.hooks.name, engine.settings.stack_size, body)
}

pub(in crate::engine) fn start_worker(pool: &mut Locked<'_>) -> io::Result<()> {
    start(pool, ThreadKind::Worker)?;
    count_new_worker(pool);
    Ok(())
}

pub(in crate::engine) fn count_new_worker(pool: &mut Locked<'_>) {
    pool.gate.add_worker();
    pool.threads.worker_is_starting();
}

/// Starts the timer's thread, unless it runs.
#[inline]
pub(in crate::engine) fn start_timer(pool: &mut Locked<'_>) -> io::Result<()> {
    if !pool.timer.is_started() {
        start(pool, ThreadKind::Timer)?;
        pool.timer.thread_started();
    }
    Ok(())
}

/// Has the timer do something at `moment`, unless its thread cannot be started.
pub(in crate::engine) fn remind(pool: &mut Locked<'_>, moment: Nanos, due: Due) {
    if start_timer(pool).is_ok() {
        pool.timer.insert(moment, due);
        pool.wake_timer_by(moment);
    }
}

/// Has a helper drop what is left of a task that never ran. The gate counts it until then (P1).
pub(in crate::engine) fn drop_on_helper(pool: &mut Locked<'_>, task: QueuedTask) {
    pool.gate.closure_awaits_drop();
    pool.helpers.push(Chore::DropTask(Box::new(task)));
}

/// Sees that some helper is on its way to the chores that there are.
pub(super) fn wake_or_start_helper(pool: &mut Locked<'_>) {
    match pool.helpers.need() {
        Need::Nothing => {}
        Need::Wake(sleeper) => pool.after.unpark(sleeper),
        Need::NewThread => {
            if start(pool, ThreadKind::Helper).is_ok() {
                pool.helpers.thread_started();
            } else if !pool.helpers.has_threads() {
                take_chores(pool);
            }
        }
    }
}

/// No helper can be had. To hold this thread up is better than a caller who is never woken.
fn take_chores(pool: &mut Locked<'_>) {
    while let Some(chore) = pool.helpers.pop() {
        match chore {
            Chore::Call(call) => pool.after.call(call),
            Chore::DropTask(task) => {
                let hooks = pool.engine.hooks.clone();
                pool.gate.closure_dropped();
                pool.after.call(move || hooks.drop_safely(task));
            }
        }
    }
}
