//! What a handle can do to its task.

use super::{Engine, join, tasks};
use crate::stats::Outcome;
use crate::task::hooks::Hooks;
use crate::task::state::TaskState;
use crate::task::{Cancel, Cause, Owner};

impl Owner for Engine {
    fn cancel(&self, task: &TaskState, cause: Cause) -> Cancel {
        let (mut pool, id) = (self.lock(), task.id());
        if cause == Cause::Abandoned {
            let running = || Some(pool.running.iter().find(|(.., it)| it.id == id)?.2.class);
            if let Some(class) = pool.queue.get(id).map(|it| it.class).or_else(running) {
                pool.counts.abandoned(class.label);
                pool.gate.abandoned(class);
            }
        }
        let removed = tasks::remove(&mut pool, id, Outcome::Cancelled);
        let result = match &removed {
            Some(_) => Cancel::Removed,
            None if !task.is_resolved() && tasks::stop(&mut pool, task) => Cancel::Signalled,
            None => Cancel::TooLate,
        };
        drop(pool);
        self.hooks.drop_safely(removed);
        result
    }

    #[inline]
    fn run_inline(&self, task: &TaskState) {
        join::run_inline(self, task);
    }

    fn hooks(&self) -> &Hooks {
        &self.hooks
    }
}
