//! What a handle can do to its task: cancel it, or run it inline.

use super::local::{self, Role};
use super::{Engine, run, tasks};
use crate::error::TaskError;
use crate::stats::Outcome;
use crate::sync::thread;
use crate::task::hooks::Hooks;
use crate::task::state::TaskState;
use crate::task::{Cancel, Cause, Owner};
use std::time::Duration;

impl Owner for Engine {
    fn cancel(&self, task: &TaskState, cause: Cause) -> Cancel {
        let (mut pool, id) = (self.lock(), task.id());
        let removed = tasks::remove(&mut pool, id, Outcome::Cancelled);
        let result = match &removed {
            Some(_) => Cancel::Removed,
            None if !task.is_resolved() && tasks::stop(&mut pool, task) => Cancel::Signalled,
            None => Cancel::TooLate,
        };
        if cause == Cause::Abandoned {
            let running = || pool.running.iter().find(|(.., it)| it.id == id);
            let class = removed.as_ref().map(|task| task.class);
            if let Some(class) = class.or_else(|| Some(running()?.2.class)) {
                pool.counts.abandoned(class.label);
                pool.gate.abandoned();
            }
        }
        drop(pool);
        self.hooks.drop_safely(removed);
        result
    }

    fn run_inline(&self, task: &TaskState) {
        if local::role_in(self) != Some(Role::Worker) {
            return;
        }
        let (mut pool, id) = (self.lock(), task.id());
        let now = pool.now;
        let Some(queued) = pool.queue.get_mut(id) else {
            return;
        };
        let outcome = if queued.current_deadline() <= now {
            Outcome::Expired
        } else if queued.needs_state && local::state_is_lent() {
            queued.job.store_error(TaskError::WouldDeadlock);
            Outcome::Cancelled
        } else {
            let mut queued = pool.queue.remove(id).expect("it is queued");
            let slot = pool.running.acquire();
            tasks::start(&mut pool, slot, id, &mut queued);
            drop(pool);
            return run::inline(self, slot, queued);
        };
        let removed = tasks::remove(&mut pool, id, outcome);
        drop(pool);
        self.hooks.drop_safely(removed);
    }

    fn hooks(&self) -> &Hooks {
        &self.hooks
    }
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
                    self.run_inline(task);
                    return true;
                }
            }
        }
        false
    }
}
