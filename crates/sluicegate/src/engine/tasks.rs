//! The moves of an accepted task: into the queue, into a running slot, and out of the pool.
//!
//! Each move tells the gate, and each way out counts the task and resolves its handle (invariant 3).

use super::outcomes::{self, Ended, Notice};
use super::running::Slot;
use super::{Locked, helpers, join, timer};
use crate::admission::gate::Finished;
use crate::stats::Outcome;
use crate::task::state::TaskState;
use crate::task::{Class, QueuedTask, TaskId};
use crate::time::{self, NEVER, Nanos};

/// After a task this long, a look at the inbox costs nothing by comparison, and keeps the gate exact.
const LONG_TASK: Nanos = 50_000;

/// Queues a task that the gate has admitted.
pub(super) fn enqueue(pool: &mut Locked<'_>, task: QueuedTask) -> TaskId {
    let id = pool.inbox().assign_id(&task);
    let time_left = time::time_left(task.accepted_at, task.deadline);
    pool.gate.accepted(id, task.class, time_left);
    timer::watch_queued(pool, &task);
    pool.queue.push(id, task);
    pool.wake_worker_for(pool.queue.len());
    id
}

/// The task whose turn it is. Tasks that have run out of time are dropped on the way.
#[inline]
pub(super) fn next(pool: &mut Locked<'_>) -> Option<TaskId> {
    // With flows, any newcomer may be the one to go first.
    if !pool.gate.has_work() || pool.gate.has_flows() {
        pool.collect_inbox();
    }
    loop {
        if !pool.gate.has_work() {
            pool.drain_inbox();
        }
        let (oldest, mut task) = pool.queue.first()?;
        let id = pool.gate.next(oldest)?;
        if id != oldest {
            task = pool.queue.get(id).expect("the gate knows the queue");
        }
        let time_left = time::time_left(pool.now, task.current_deadline());
        if !pool.gate.drops(task.class, time_left) {
            return Some(id);
        }
        expire(pool, id);
    }
}

/// Records a queued task as running in `slot`, and leaves what its thread must run in `to_run`.
#[inline]
pub(super) fn start(
    pool: &mut Locked<'_>,
    slot: Slot,
    id: TaskId,
    is_inline: bool,
    to_run: &mut Option<QueuedTask>,
) {
    pool.queue.remove_into(id, to_run);
    let (task, now) = (to_run.as_mut().expect("it is queued"), pool.now);
    let started = pool.gate.started(id, task.class, is_inline);
    pool.running.occupy(slot, id, task, started, now);
}

/// Counts the task in `slot` as having ended at `ended_at`, which frees its place, and resolves its handle.
#[inline]
pub(super) fn finish(pool: &mut Locked<'_>, slot: Slot, panicked: bool, ended_at: Nanos) {
    let task = pool.running.vacate(slot);
    let (class, answer) = (task.class, task.outcome(panicked));
    // Nobody wanted its result, and it may have returned early, so it is not counted as a success.
    let outcome = match answer {
        Outcome::Completed if task.is_abandoned => Outcome::Cancelled,
        other => other,
    };
    let (wait, run) = (
        task.started_at - task.accepted_at,
        ended_at.saturating_sub(task.started_at),
    );
    let (cell, started) = (task.cell.take(), std::mem::take(&mut task.started));
    let ended = Ended {
        outcome,
        label: class.label,
        wait,
        run: Some(run),
        is_awaited: task.was_awaited,
        notice: task.notice.take(),
    };
    if run >= LONG_TASK {
        pool.drain_inbox();
    }
    let was_stopped = cell.as_ref().is_some_and(|cell| cell.state.is_stopped());
    (pool.gate).ended(
        class,
        started,
        Finished {
            outcome,
            wait,
            time: run,
            was_stopped,
        },
    );
    join::wake_joiners(pool);
    outcomes::record(pool, cell.as_ref(), answer, ended);
}

/// Takes a task out of the queue for good, which frees its place (P5). What is left of it must be
/// dropped after unlocking, or by [`helpers::drop_task`].
#[must_use]
pub(super) fn remove(pool: &mut Locked<'_>, id: TaskId, outcome: Outcome) -> Option<QueuedTask> {
    pool.drain_inbox();
    let mut task = pool.queue.remove(id)?;
    let wait = pool.now.saturating_sub(task.accepted_at);
    pool.gate.removed(id, task.class, outcome, wait);
    join::wake_joiners(pool);
    let ended = Ended {
        outcome,
        label: task.class.label,
        wait,
        run: None,
        is_awaited: (task.cell.as_ref()).is_some_and(|cell| !cell.state.is_detached()),
        notice: Notice::take(task.extras.as_deref_mut()),
    };
    outcomes::record(pool, task.cell.as_ref(), outcome, ended);
    Some(task)
}

/// As [`remove`], then unlocks and drops the task on this thread.
pub(super) fn remove_and_drop(mut pool: Locked<'_>, id: TaskId, outcome: Outcome) {
    let (engine, removed) = (pool.engine, remove(&mut pool, id, outcome));
    drop(pool);
    engine.hooks.drop_safely(removed);
}

pub(super) fn expire(pool: &mut Locked<'_>, id: TaskId) {
    if let Some(task) = remove(pool, id, Outcome::Expired) {
        helpers::drop_task(pool, task);
    }
}

/// Removes an old task that no worker is on its way to, if that makes room for one of `class`.
#[must_use]
pub(super) fn evict_for(pool: &mut Locked<'_>, class: Class) -> Option<QueuedTask> {
    let oldest = oldest_waiting(pool)?.0;
    let victim = pool.gate.victim(class, oldest)?;
    remove(pool, victim, Outcome::Evicted)
}

pub(super) fn oldest_waiting<'a>(pool: &'a Locked<'_>) -> Option<(TaskId, &'a QueuedTask)> {
    let bound_for_workers = pool.queue.len() - pool.gate.backlog();
    pool.queue.after(0).nth(bound_for_workers)
}

/// Asks a running task to stop, and says whether it could be asked (P8).
pub(super) fn stop(pool: &mut Locked<'_>, task: &TaskState) -> bool {
    let is_stopped = task.stop();
    if is_stopped {
        fire_stop_hooks(pool, task);
    }
    is_stopped
}

fn fire_stop_hooks(pool: &mut Locked<'_>, task: &TaskState) {
    let Some(hooks) = task.stop_hooks_if_any() else {
        return;
    };
    for position in hooks.fire() {
        let (hooks, pool_hooks) = (hooks.clone(), pool.engine.hooks.clone());
        let call = Box::new(move || hooks.run(&pool_hooks, position));
        pool.helpers.call_urgently(call);
    }
}

/// Stops the task in `slot`, whose deadline has passed, and answers its handle at once. It keeps its
/// place until it returns (P5).
pub(super) fn time_out(pool: &mut Locked<'_>, slot: Slot) {
    let is_future = pool.engine.settings.is_limiter;
    let task = pool.running.get_mut(slot).expect("it is running");
    let cell = task.cell();
    task.alarm = NEVER;
    // One that was stopped before was given up on, and nobody misses its answer.
    task.was_awaited = is_future || !cell.state.is_detached() || cell.state.is_stopped();
    if let Some(wakeup) = cell.state.time_out() {
        fire_stop_hooks(pool, &cell.state);
        pool.after.wake(wakeup);
    }
}
