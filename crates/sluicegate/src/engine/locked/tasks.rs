//! The moves of an accepted task: into the queue, into a running slot, and out of the pool.
//!
//! Each move tells the gate, and each way out counts the task and resolves its handle (invariant 3).

use super::outcomes::{self, Departure};
use super::{Locked, threads};
use crate::admission::gate::Finished;
use crate::engine::parts::running::Slot;
use crate::engine::parts::timer;
use crate::stats::Outcome;
use crate::task::state::TaskState;
use crate::task::{Class, QueuedTask, TaskId};
use crate::time::{self, NEVER, Nanos};

/// After a task this long, a look at the inbox costs nothing by comparison, and keeps the gate exact.
const LONG_TASK: Nanos = 50_000;

/// Queues a task that the gate has admitted.
pub(in crate::engine) fn enqueue(pool: &mut Locked<'_>, task: QueuedTask) -> TaskId {
    let id = pool.hold_inbox().assign_id(&task);
    let facts = task.facts;
    pool.gate.accepted(id, facts.class, facts.time_given());
    let long_wait = timer::end_of_long_wait(&facts, pool.gate.may_add_thread());
    pool.wake_timer_by(long_wait.unwrap_or(facts.deadline));
    pool.queue.push(id, task);
    pool.wake_worker_for(pool.queue.len());
    id
}

/// The task whose turn it is. Tasks that have run out of time are dropped on the way.
///
/// If it returns `None`, it holds the inbox's lock. So no task can come between that and a worker's sleep.
#[inline]
pub(in crate::engine) fn next(pool: &mut Locked<'_>) -> Option<TaskId> {
    // With flows, any newcomer may be the one to go first.
    if !pool.gate.has_work() || pool.gate.has_flows() {
        pool.collect_inbox();
    }
    loop {
        if !pool.gate.has_work() {
            pool.hold_inbox();
        }
        let (oldest, mut task) = pool.queue.first()?;
        let id = pool.gate.next(oldest)?;
        if id != oldest {
            task = pool.queue.get(id).expect("the gate knows the queue");
        }
        let time_left = time::time_left(pool.now, task.current_deadline());
        if !pool.gate.drops(task.facts.class, time_left) {
            return Some(id);
        }
        expire(pool, id);
    }
}

/// Records a queued task as running in `slot`, and leaves what its thread must run in `to_run`.
///
/// A task `is_inline` if it runs inside the task that joins it, and so takes no further worker.
#[inline]
pub(in crate::engine) fn start(
    pool: &mut Locked<'_>,
    slot: Slot,
    id: TaskId,
    is_inline: bool,
    to_run: &mut Option<QueuedTask>,
) {
    pool.queue.remove_into(id, to_run);
    let task = to_run.as_mut().expect("it is queued");
    let now = pool.now;
    let started = pool.gate.started(id, task.facts.class, is_inline);
    pool.running.occupy(slot, id, task, started, now);
}

/// Counts the task in `slot` as having ended at `ended_at`, which frees its place, and resolves its handle.
#[inline]
pub(in crate::engine) fn finish(
    pool: &mut Locked<'_>,
    slot: Slot,
    panicked: bool,
    ended_at: Nanos,
) {
    let task = pool.running.vacate(slot);
    let class = task.facts.class;
    let answer = task.outcome(panicked);
    // Nobody wanted its result, and it may have returned early, so it is not counted as a success.
    let outcome = match answer {
        Outcome::Completed if task.is_abandoned => Outcome::Cancelled,
        other => other,
    };
    let wait = task.started_at - task.facts.accepted_at;
    let run = ended_at.saturating_sub(task.started_at);
    let cell = task.cell.take();
    let started = std::mem::take(&mut task.started);
    let departure = Departure {
        outcome,
        label: class.label,
        wait,
        run: Some(run),
        is_awaited: task.was_awaited,
        extras: task.extras.take(),
    };
    if run >= LONG_TASK {
        pool.hold_inbox();
    }
    let finished = Finished {
        outcome,
        wait,
        time: run,
        was_stopped: cell.as_ref().is_some_and(|cell| cell.state.is_stopped()),
    };
    pool.gate.ended(class, started, finished);
    pool.wake_joiners();
    outcomes::record(pool, cell.as_ref(), answer, departure);
}

/// Takes a task out of the queue for good, which frees its place (P5). What is left of it must be
/// dropped after unlocking, or by [`threads::drop_on_helper`].
#[must_use]
pub(in crate::engine) fn remove(
    pool: &mut Locked<'_>,
    id: TaskId,
    outcome: Outcome,
) -> Option<QueuedTask> {
    pool.hold_inbox();
    let mut task = pool.queue.remove(id)?;
    let wait = pool.now.saturating_sub(task.facts.accepted_at);
    pool.gate.removed(id, task.facts.class, outcome, wait);
    pool.wake_joiners();
    let departure = Departure {
        outcome,
        label: task.facts.class.label,
        wait,
        run: None,
        is_awaited: task.cell.as_ref().is_some_and(|it| !it.state.is_detached()),
        extras: task.extras_for_end(),
    };
    outcomes::record(pool, task.cell.as_ref(), outcome, departure);
    Some(task)
}

pub(in crate::engine) fn expire(pool: &mut Locked<'_>, id: TaskId) {
    if let Some(task) = remove(pool, id, Outcome::Expired) {
        threads::drop_on_helper(pool, task);
    }
}

/// Removes an old task that no worker is on its way to, if that makes room for one of `class`.
#[must_use]
pub(in crate::engine) fn evict_for(pool: &mut Locked<'_>, class: Class) -> Option<QueuedTask> {
    let (oldest, _) = oldest_waiting(pool)?;
    let victim = pool.gate.victim(class, oldest)?;
    remove(pool, victim, Outcome::Evicted)
}

/// The oldest queued task that no worker is on its way to.
pub(in crate::engine) fn oldest_waiting<'a>(
    pool: &'a Locked<'_>,
) -> Option<(TaskId, &'a QueuedTask)> {
    let bound_for_workers = pool.queue.len() - pool.gate.backlog();
    pool.queue.after(0).nth(bound_for_workers)
}

/// Asks a running task to stop, and says whether it could be asked (P8).
pub(in crate::engine) fn stop(pool: &mut Locked<'_>, task: &TaskState) -> bool {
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
        let hooks = hooks.clone();
        let pool_hooks = pool.engine.hooks.clone();
        let call = Box::new(move || hooks.run(&pool_hooks, position));
        pool.helpers.push_urgent(call);
    }
}

/// Stops the task in `slot`, whose deadline has passed, and answers its handle at once. It keeps its
/// place until it returns (P5).
pub(in crate::engine) fn time_out(pool: &mut Locked<'_>, slot: Slot) {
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
