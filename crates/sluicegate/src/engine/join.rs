//! A task that joins a queued task of its own pool, which must not leave the pool waiting for
//! itself (P10). A worker runs that task inline. If the task must first wait for its key, the joiner
//! does too, unless that wait could never end.

use super::local::{self, Role};
use super::running::Slot;
use super::{Engine, Locked, run, tasks, waiters};
use crate::error::TaskError;
use crate::stats::Outcome;
use crate::sync::parker::Parker;
use crate::sync::thread::{self, ThreadId};
use crate::task::TaskId;
use crate::task::state::TaskState;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

/// The threads that wait in a join from inside a task. Only a pool with `max_per_key` lists them.
#[derive(Default)]
pub(super) struct Joiners {
    /// Those whose task must wait for its key. Each looks again whenever that may have changed.
    for_keys: Vec<(Joiner, Arc<Parker>)>,
    /// Those whose task has a thread, or needs nothing else.
    for_results: Vec<Joiner>,
}

#[derive(Clone, Copy, PartialEq)]
struct Joiner {
    /// The tasks on this thread's stack keep their keys while it waits.
    thread: ThreadId,
    joins: TaskId,
}

/// Has each joiner that waits for a key look again.
#[inline]
pub(super) fn wake_joiners(pool: &mut Locked<'_>) {
    while let Some((_, parker)) = pool.joiners.for_keys.pop() {
        pool.after.unpark(parker);
    }
}

/// Sees that `task` has left the queue, if this thread is one that the pool might need for it.
#[inline]
pub(super) fn run_inline(engine: &Engine, task: &TaskState) {
    let is_worker = local::role_in(engine) == Some(Role::Worker);
    let slot = local::slot_in(engine);
    if is_worker || slot.is_some() {
        while !task.is_resolved() && advance(engine.lock(), task, is_worker, slot).is_continue() {}
    }
}

/// Takes one step towards starting `task`.
fn advance(
    mut pool: Locked<'_>,
    task: &TaskState,
    is_worker: bool,
    slot: Option<Slot>,
) -> ControlFlow<()> {
    let id = task.id();
    if is_worker {
        // A delayed task may be waiting for the room that only this worker could make.
        waiters::dismiss_task(&mut pool, id);
    }
    let Some(flow) = pool.queue.get(id).map(|task| task.class.flow) else {
        await_result(pool, task, slot);
        return ControlFlow::Break(());
    };
    // An older task of its key may have to go first.
    let mut candidates = [Some(id), pool.gate.oldest_of_key(flow)]
        .into_iter()
        .flatten();
    match candidates.find(|&it| pool.gate.may_start_now(flow, Some(it))) {
        Some(next) if is_worker => run_here(pool, next, id),
        Some(next) if next == id => {
            await_result(pool, task, slot);
            return ControlFlow::Break(());
        }
        _ => {
            let joiner = Joiner::new(&pool, id, slot);
            if would_deadlock(&pool, joiner) {
                fail_as_deadlocked(pool, id);
            } else {
                let parker = Parker::new();
                pool.joiners.for_keys.push((joiner, Arc::clone(&parker)));
                drop(pool);
                parker.park(Duration::MAX);
            }
        }
    }
    ControlFlow::Continue(())
}

/// Runs the queued task `next` on this worker, which joins the task `joined`.
fn run_here(mut pool: Locked<'_>, next: TaskId, joined: TaskId) {
    let (engine, task) = (pool.engine, pool.queue.get(next).expect("it is queued"));
    if task.current_deadline() <= pool.now {
        tasks::remove_and_drop(pool, next, Outcome::Expired);
    } else if task.job.needs_state() && local::state_is_lent() {
        fail_as_deadlocked(pool, joined);
    } else {
        let slot = pool.running.acquire();
        let mut task = None;
        tasks::start(&mut pool, slot, next, true, &mut task);
        pool.may_block = false;
        drop(pool);
        run::inline(engine, slot, task.expect("it has been started"));
    }
}

/// Under `max_per_key`, waits for `task` in view of the other joiners: it may in turn join a task
/// that needs a key which this thread holds.
fn await_result(mut pool: Locked<'_>, task: &TaskState, slot: Option<Slot>) {
    if pool.gate.max_per_key().is_some() {
        let (engine, joiner) = (pool.engine, Joiner::new(&pool, task.id(), slot));
        pool.joiners.for_results.push(joiner);
        wake_joiners(&mut pool);
        drop(pool);
        task.wait(Duration::MAX);
        engine.lock().joiners.for_results.retain(|it| *it != joiner);
    }
}

impl Joiner {
    /// A fork/join helper waits on behalf of the worker whose `slot` it has.
    fn new(pool: &Locked<'_>, joins: TaskId, slot: Option<Slot>) -> Self {
        let owner = slot.and_then(|slot| pool.running.thread(slot));
        let thread = owner.map_or_else(|| thread::current().id(), |it| it.id());
        Self { thread, joins }
    }

    /// Whether its task cannot end, or cannot have its key, before one of the `stuck` goes on.
    fn waits_for(self, stuck: &[Joiner], pool: &Locked<'_>) -> bool {
        let is_stuck = |slot| {
            let thread = pool.running.thread(slot).map(|it| it.id());
            stuck.iter().any(|joiner| Some(joiner.thread) == thread)
        };
        let on_stuck_threads = pool.running.iter().filter(|(slot, _)| is_stuck(*slot));
        let mut tasks = on_stuck_threads.map(|(_, task)| task);
        match pool.queue.get(self.joins) {
            None => tasks.any(|task| task.id == self.joins && !task.has_timed_out()),
            Some(queued) => {
                let of_its_key =
                    tasks.filter(|it| it.class.flow.shares_key_with(queued.class.flow));
                pool.gate.max_per_key() == Some(of_its_key.count())
            }
        }
    }
}

/// Whether `joiner` would wait for ever. It starts from all joiners, and strikes out each that waits
/// for none of the rest.
fn would_deadlock(pool: &Locked<'_>, joiner: Joiner) -> bool {
    let Joiners {
        for_keys,
        for_results,
    } = &pool.joiners;
    let mut stuck: Vec<_> = for_keys.iter().map(|it| it.0).chain([joiner]).collect();
    stuck.extend(for_results);
    while let Some(free) = stuck.iter().position(|it| !it.waits_for(&stuck, pool)) {
        stuck.swap_remove(free);
    }
    stuck.contains(&joiner)
}

/// The stats count such a task as cancelled.
fn fail_as_deadlocked(mut pool: Locked<'_>, id: TaskId) {
    let task = pool.queue.get_mut(id).expect("it is queued");
    task.job.store_error(TaskError::WouldDeadlock);
    tasks::remove_and_drop(pool, id, Outcome::Cancelled);
}

impl Engine {
    /// On a worker, sees that a task does not stay queued: it is left to an idle worker if there is
    /// one, and otherwise run here. Says whether it was.
    pub(crate) fn run_unless_a_worker_will(&self, task: &TaskState) -> bool {
        /// How often to look whether the idle worker has taken the task, and not an older one.
        const HANDOVER: Duration = Duration::from_micros(50);
        while local::role_in(self) == Some(Role::Worker) && !task.is_resolved() {
            let pool = self.lock();
            let (is_queued, backlog) = (pool.queue.get(task.id()).is_some(), pool.gate.backlog());
            drop(pool);
            match (is_queued, backlog) {
                (false, _) => break,
                (true, 0) => thread::park_timeout(HANDOVER),
                (true, _) => {
                    run_inline(self, task);
                    return true;
                }
            }
        }
        false
    }
}
