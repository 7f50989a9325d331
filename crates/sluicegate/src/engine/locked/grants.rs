//! How a limiter starts its tasks. It has no workers: where a worker would take a task, the task's caller
//! is *granted* a running slot and woken, and then polls its own future.
//!
//! Until the caller *begins* to do that, a cancel or the deadline frees the slot. From then on only the
//! caller does, once it has dropped the future.

use super::outcomes::{self, Departure};
use super::{Locked, tasks};
use crate::engine::parts::running::Slot;
use crate::stats::Outcome;
use std::sync::atomic::Ordering;

/// Grants the free slots to queued futures, and says whether any has left the queue.
pub(super) fn grant(pool: &mut Locked<'_>) -> bool {
    let queued = pool.queue.len();
    while pool.gate.running() < pool.gate.thread_limit()
        && let Some(id) = tasks::next(pool)
    {
        let slot = pool.running.acquire_for_future();
        // What is left of the task has no closure or context, and so may be dropped under the lock.
        tasks::start(pool, slot, id, false, &mut None);
        let task = pool.running.get_mut(slot).expect("it has started");
        let wakeup = task.cell.as_ref().and_then(|it| it.state.grant(slot));
        pool.after.wake(wakeup);
    }
    if pool.gate.is_drained() {
        pool.gate.set_permits(0);
    }
    // A needless write would take the cache line from the other callers.
    let hint = &pool.engine.has_queued_futures;
    if hint.load(Ordering::Relaxed) == pool.queue.is_empty() {
        hint.store(!pool.queue.is_empty(), Ordering::Relaxed);
    }
    pool.queue.len() < queued
}

/// Takes back the grant of the task in `slot`, if it has one that it has not taken up, and says whether
/// it had. The task then ends with this `outcome`, as one that never started.
pub(in crate::engine) fn revoke(pool: &mut Locked<'_>, slot: Slot, outcome: Outcome) -> bool {
    let task = pool.running.get_mut(slot).expect("it is running");
    if !task.cell.as_ref().is_some_and(|it| it.state.revoke()) {
        return false;
    }
    let now = pool.now;
    let task = pool.running.vacate(slot);
    let class = task.facts.class;
    let cell = task.cell.take();
    let started = std::mem::take(&mut task.started);
    let departure = Departure {
        outcome,
        label: class.label,
        wait: now.saturating_sub(task.facts.accepted_at),
        run: None,
        is_awaited: true,
        extras: task.extras.take(),
    };
    pool.gate.revoked(class, started);
    pool.running.release(slot);
    outcomes::record(pool, cell.as_ref(), outcome, departure);
    true
}

#[inline]
pub(in crate::engine) fn release(pool: &mut Locked<'_>, slot: Slot, panicked: bool) {
    tasks::finish(pool, slot, panicked, pool.now);
    pool.running.release(slot);
}
