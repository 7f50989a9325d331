//! A task that joins a queued task of its own pool, which must not leave the pool waiting for
//! itself (P10). A worker runs that task inline. If the task must first wait for its key, the joiner
//! does too, unless that wait could never end.

use super::guard::{self, Guard, MayBlock};
use super::local::{self, Role};
use super::locked::{Locked, tasks, waiting};
use super::parts::joiners::Joiner;
use super::parts::running::Slot;
use super::run;
use super::state::Engine;
use crate::error::TaskError;
use crate::stats::Outcome;
use crate::sync::parker::Parker;
use crate::sync::thread;
use crate::task::TaskId;
use crate::task::state::TaskState;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

/// How often to look whether an idle worker has taken a task, and not an older one.
const HANDOVER: Duration = Duration::from_micros(50);

/// Sees that `task` has left the queue, if this thread is one that the pool might need for it.
#[inline]
pub(super) fn run_inline(engine: &Engine, task: &TaskState) {
    let is_worker = local::role_in(engine) == Some(Role::Worker);
    let slot = local::slot_in(engine);
    if !is_worker && slot.is_none() {
        return;
    }
    while !task.is_resolved() {
        if advance(engine, task, is_worker, slot).is_break() {
            return;
        }
    }
}

/// On a worker, sees that a task does not stay queued: it is left to an idle worker if there is one, and
/// otherwise run here. Says whether it was.
pub(crate) fn run_unless_a_worker_will(engine: &Engine, task: &TaskState) -> bool {
    while local::role_in(engine) == Some(Role::Worker) && !task.is_resolved() {
        let pool = guard::lock(engine, MayBlock::Yes);
        let is_queued = pool.queue.get(task.id()).is_some();
        let has_idle_worker = pool.gate.backlog() == 0;
        drop(pool);
        if !is_queued {
            break;
        }
        if !has_idle_worker {
            run_inline(engine, task);
            return true;
        }
        thread::park_timeout(HANDOVER);
    }
    false
}

/// Takes one step towards starting `task`, for a thread whose own task is in `slot`.
fn advance(
    engine: &Engine,
    task: &TaskState,
    is_worker: bool,
    slot: Option<Slot>,
) -> ControlFlow<()> {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    let id = task.id();
    if is_worker {
        // A delayed task may be waiting for the room that only this worker could make.
        waiting::dismiss_task(&mut pool, id);
    }
    let Some(flow) = pool.queue.get(id).map(|task| task.facts.class.flow) else {
        await_result(pool, task, slot);
        return ControlFlow::Break(());
    };
    // An older task of its key may have to go first.
    let mut candidates = std::iter::once(id).chain(pool.gate.oldest_of_key(flow));
    match candidates.find(|&it| pool.gate.may_start_now(flow, Some(it))) {
        Some(next) if is_worker => run_here(pool, next, id),
        Some(next) if next == id => {
            await_result(pool, task, slot);
            return ControlFlow::Break(());
        }
        _ => await_key(pool, id, slot),
    }
    ControlFlow::Continue(())
}

/// Runs the queued task `next` on this worker, which joins the task `joined`.
fn run_here(mut pool: Guard<'_>, next: TaskId, joined: TaskId) {
    let engine = pool.engine;
    let task = pool.queue.get(next).expect("it is queued");
    if task.current_deadline() <= pool.now {
        let expired = tasks::remove(&mut pool, next, Outcome::Expired);
        pool.unlock_and_drop(expired);
    } else if task.job.needs_state() && local::state_is_lent() {
        fail_as_deadlocked(pool, joined);
    } else {
        let slot = pool.running.acquire();
        let mut task = None;
        tasks::start(&mut pool, slot, next, true, &mut task);
        pool.unlock(MayBlock::No);
        run::inline(engine, slot, task.expect("it has been started"));
    }
}

/// Sleeps until the key of the task `id` may have become free, unless it never can.
fn await_key(mut pool: Guard<'_>, id: TaskId, slot: Option<Slot>) {
    let joiner = joiner_of(&pool, id, slot);
    let waits_for = |joiner, others: &[Joiner]| waits_for(&pool, joiner, others);
    if pool.joiners.would_deadlock(joiner, waits_for) {
        return fail_as_deadlocked(pool, id);
    }
    let parker = Parker::new();
    pool.joiners.wait_for_key(joiner, Arc::clone(&parker));
    drop(pool);
    parker.park(Duration::MAX);
}

/// Under `max_per_key`, waits for `task` in view of the other joiners: it may in turn join a task
/// that needs a key which this thread holds.
fn await_result(mut pool: Guard<'_>, task: &TaskState, slot: Option<Slot>) {
    if pool.gate.max_per_key().is_some() {
        let engine = pool.engine;
        let joiner = joiner_of(&pool, task.id(), slot);
        pool.joiners.wait_for_result(joiner);
        pool.wake_joiners();
        drop(pool);
        task.wait(Duration::MAX);
        guard::lock(engine, MayBlock::Yes)
            .joiners
            .got_result(joiner);
    }
}

/// This thread as a joiner. One of a fork/join team waits on behalf of the worker whose `slot` it has.
fn joiner_of(pool: &Locked<'_>, joins: TaskId, slot: Option<Slot>) -> Joiner {
    let owner = slot.and_then(|slot| pool.running.thread(slot));
    let thread = owner.map_or_else(|| thread::current().id(), |it| it.id());
    Joiner { thread, joins }
}

/// Whether the task that `joiner` joins cannot end, or cannot have its key, before one of the `others` goes on.
fn waits_for(pool: &Locked<'_>, joiner: Joiner, others: &[Joiner]) -> bool {
    let is_others = |slot| {
        let thread = pool.running.thread(slot).map(|it| it.id());
        others.iter().any(|other| Some(other.thread) == thread)
    };
    let theirs = pool.running.iter().filter(|(slot, _)| is_others(*slot));
    let mut theirs = theirs.map(|(_, task)| task);
    match pool.queue.get(joiner.joins) {
        None => theirs.any(|task| task.id == joiner.joins && !task.has_timed_out()),
        Some(queued) => {
            let flow = queued.facts.class.flow;
            let of_its_key = theirs.filter(|it| it.facts.class.flow.shares_key_with(flow));
            pool.gate.max_per_key() == Some(of_its_key.count())
        }
    }
}

/// The stats count such a task as cancelled.
fn fail_as_deadlocked(mut pool: Guard<'_>, id: TaskId) {
    let task = pool.queue.get_mut(id).expect("it is queued");
    task.job.store_error(TaskError::WouldDeadlock);
    let removed = tasks::remove(&mut pool, id, Outcome::Cancelled);
    pool.unlock_and_drop(removed);
}
