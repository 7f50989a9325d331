//! A task that joins a queued task of its own pool, which must not leave the pool waiting for
//! itself (P10). A worker runs that task inline. If the task must first wait for its key, the joiner
//! does too, unless that wait could never end.

use super::local::{self, Role};
use super::running::Slot;
use super::{Engine, Locked, run, tasks};
use crate::error::TaskError;
use crate::key::Flow;
use crate::stats::Outcome;
use crate::sync::parker::Parker;
use crate::sync::thread;
use crate::task::TaskId;
use crate::task::state::TaskState;
use std::sync::Arc;
use std::time::Duration;

/// The threads that wait in a join for a key that `max_per_key` limits.
#[derive(Default)]
pub(super) struct Joiners(Vec<Joiner>);

struct Joiner {
    /// The flows of the tasks on its stack.
    holds: Vec<Flow>,
    wants: Flow,
    parker: Arc<Parker>,
}

impl Joiners {
    /// Whether a thread that `holds` some keys would wait for ever for the key that it `wants`, of
    /// which `limit` tasks may run at once.
    fn would_deadlock(&self, holds: &[Flow], wants: Flow, limit: usize) -> bool {
        let mut stuck: Vec<_> = self.0.iter().collect();
        let is_all_held = |key: Flow, stuck: &[&Joiner]| {
            let held = stuck.iter().flat_map(|joiner| &joiner.holds).chain(holds);
            held.filter(|flow| flow.shares_key_with(key)).count() >= limit
        };
        // A joiner whose key will come free goes on, and in the end frees those that it holds.
        while let Some(free) = stuck.iter().position(|it| !is_all_held(it.wants, &stuck)) {
            stuck.swap_remove(free);
        }
        is_all_held(wants, &stuck)
    }
}

/// Has each joiner look again, as a task has left the pool.
#[inline]
pub(super) fn wake_joiners(pool: &mut Locked<'_>) {
    while let Some(joiner) = pool.joiners.0.pop() {
        pool.after.unpark(joiner.parker);
    }
}

/// Sees that `task` has left the queue, if this thread is one that the pool might need for it.
#[inline]
pub(super) fn run_inline(engine: &Engine, task: &TaskState) {
    let (is_worker, slot) = (
        local::role_in(engine) == Some(Role::Worker),
        local::slot_in(engine),
    );
    if is_worker || slot.is_some() {
        while !advance(engine.lock(), task.id(), is_worker, slot) {}
    }
}

/// Takes one step towards starting the task `id`, and says whether there is nothing more to do.
fn advance(mut pool: Locked<'_>, id: TaskId, is_worker: bool, slot: Option<Slot>) -> bool {
    let engine = pool.engine;
    let Some(flow) = pool.queue.get(id).map(|task| task.class.flow) else {
        return true;
    };
    let may_start = |id| pool.gate.may_start_now(flow, Some(id));
    // An older task of its key may have to go first.
    let older = pool
        .gate
        .oldest_of_key(flow)
        .filter(|&older| may_start(older));
    let next = if may_start(id) { Some(id) } else { older };
    let holds = if next == Some(id) {
        Vec::new()
    } else {
        flows_on_stack(&pool, slot)
    };
    let limit = pool.gate.max_per_key();
    if next != Some(id) && pool.joiners.would_deadlock(&holds, flow, limit) {
        return fail(pool, id, Outcome::Cancelled);
    }
    let Some(next) = next.filter(|_| is_worker) else {
        if next == Some(id) {
            return true;
        }
        let parker = Parker::new();
        let joiner = Joiner {
            holds,
            wants: flow,
            parker: Arc::clone(&parker),
        };
        pool.joiners.0.push(joiner);
        drop(pool);
        parker.park(Duration::MAX);
        return false;
    };
    let task = pool.queue.get(next).expect("it is queued");
    if task.current_deadline() <= pool.now {
        fail(pool, next, Outcome::Expired);
    } else if task.needs_state && local::state_is_lent() {
        return fail(pool, id, Outcome::Cancelled);
    } else {
        let slot = pool.running.acquire();
        let mut task = None;
        tasks::start(&mut pool, slot, next, true, &mut task);
        pool.may_block = false;
        drop(pool);
        run::inline(engine, slot, task.expect("it has been started"));
    }
    next == id
}

/// Removes a task that has expired, or else would deadlock.
fn fail(mut pool: Locked<'_>, id: TaskId, outcome: Outcome) -> bool {
    let engine = pool.engine;
    if let Some(task) = pool
        .queue
        .get_mut(id)
        .filter(|_| outcome != Outcome::Expired)
    {
        task.job.store_error(TaskError::WouldDeadlock);
    }
    let removed = tasks::remove(&mut pool, id, outcome);
    drop(pool);
    engine.hooks.drop_safely(removed);
    true
}

/// The flows of the task in `slot`, and of those that it runs inside.
fn flows_on_stack(pool: &Locked<'_>, slot: Option<Slot>) -> Vec<Flow> {
    let owner = pool.running.iter().find(|it| Some(it.0) == slot);
    let threads = [Some(thread::current().id()), owner.map(|it| it.1.id())];
    let on_stack = pool
        .running
        .iter()
        .filter(|it| threads.contains(&Some(it.1.id())));
    on_stack.map(|(.., task)| task.class.flow).collect()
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
