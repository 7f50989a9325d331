//! What must hold whenever the locks are free (invariant 4). This file joins all the parts.

use super::{Locked, grants, outcomes, threads, waiting};
use crate::admission::gate::Phase;
use crate::engine::parts::helpers::Chore;
use crate::engine::parts::threads::ThreadKind;
use crate::engine::parts::timer::Due;
use crate::sync::lock;
use crate::time::{MILLISECOND, Nanos};

/// A worker that is calling a waker is as a rule back at once, and counts as idle. If a task has waited
/// this long for it, the timer starts another.
const SLOW_DELIVERY: Nanos = 2 * MILLISECOND;

/// The last step under the lock. Unless this thread `may_block`, it leaves all user code to the helpers.
#[inline]
pub(in crate::engine) fn before_unlock(pool: &mut Locked<'_>, may_block: bool) {
    if is_unsettled(pool) {
        settle(pool);
    }
    if let Some((wakers, calls)) = pool.after.take_for_helpers(may_block) {
        for waker in wakers {
            pool.helpers.push_waker(waker);
        }
        for call in calls {
            pool.helpers.push(Chore::Call(call));
        }
    }
    if pool.helpers.has_chores() {
        threads::wake_or_start_helper(pool);
    }
    if pool.gate.phase() != Phase::Open {
        wind_down(pool, may_block);
    }
}

/// False only on the quick path: for a worker that goes from one task to the next, while nobody waits for
/// a place or a thread. No task was stalled before and none is now, so the wake-up rule holds as it did.
#[inline]
pub(in crate::engine) fn is_unsettled(pool: &Locked<'_>) -> bool {
    let gate = &pool.gate;
    pool.holds_inbox()
        || gate.phase() != Phase::Open
        || gate.has_new_thread_limit()
        || gate.is_stalled()
        || gate.slow_delivery_wants_thread()
        || pool
            .waiters
            .are_due(gate.queued() <= gate.limits().capacity / 2)
}

fn settle(pool: &mut Locked<'_>) {
    pool.hold_inbox();
    waiting::serve(pool);
    if pool.engine.settings.is_limiter {
        // A future that expires on its way to a slot makes room for a waiter.
        while grants::grant(pool) && !pool.waiters.is_empty() {
            waiting::serve(pool);
        }
    } else {
        start_and_wake_workers(pool);
    }
    let next_change = pool.gate.next_change();
    if next_change < pool.timer.alarm() && threads::start_timer(pool).is_ok() {
        pool.wake_timer_by(next_change);
    }
    pool.watchers.note_backlog(pool.gate.backlog());
    if pool.gate.load() == 0 && pool.watchers.note_idle() {
        pool.engine.changed.notify_all();
    }
    // A limiter has no worker to empty the inbox, so that never takes a task.
    if !pool.engine.settings.is_limiter {
        let allowance = pool.gate.allowance(pool.waiters.len());
        let alarm = pool.timer.alarm();
        pool.hold_inbox().renew(allowance, alarm);
    }
}

fn start_and_wake_workers(pool: &mut Locked<'_>) {
    pool.gate.settle_threads();
    while pool.gate.phase() != Phase::Closed && pool.gate.backlog_wants_thread() {
        if threads::start_worker(pool).is_err() {
            break;
        }
    }
    if pool.gate.slow_delivery_wants_thread() && !pool.timer.watches_delivery() {
        let moment = pool.now.saturating_add(SLOW_DELIVERY);
        threads::remind(pool, moment, Due::SlowDelivery);
    }
    // The wake-up rule of `queue::idle`.
    let spare = pool.gate.spare_workers();
    pool.hold_inbox().idle_workers().set_spare(spare);
    pool.wake_worker_for(1);
}

/// Takes a closed pool as far towards termination as it can go just now (P14).
fn wind_down(pool: &mut Locked<'_>, may_block: bool) {
    if !pool.gate.is_drained() || pool.shutdown.is_terminating() {
        return;
    }
    // Each thread ends by itself, once it has seen that there is nothing left for it.
    pool.wake_all_workers();
    let helpers: Vec<_> = pool.helpers.idle().wake_all().collect();
    for helper in helpers {
        pool.after.unpark(helper);
    }
    pool.engine.changed.notify_all();
    if !pool.is_over() {
        return;
    }
    if let Some(timer) = pool.timer.parker() {
        pool.after.unpark(timer);
    }
    #[cfg(feature = "tracing")]
    pool.engine.monitor.wake();
    let has_hook = !pool.engine.hooks.terminated.is_empty();
    if pool.threads.alive() == 0 && has_hook && !may_block {
        _ = threads::start(pool, ThreadKind::Last);
    }
    if pool.threads.alive() == 0 {
        terminate(pool);
    }
}

fn terminate(pool: &mut Locked<'_>) {
    pool.shutdown.begin_termination();
    outcomes::log_lost(pool);
    let engine = pool.engine.arc();
    pool.after.call(move || {
        engine
            .hooks
            .call_each(&engine.hooks.terminated, |hook| hook());
        lock(&engine.state).shutdown.end_termination();
        engine.changed.notify_all();
    });
}
