//! What a handle can do to its task.

use super::{Engine, join, permit, tasks, waiters};
use crate::stats::Outcome;
use crate::task::hooks::Hooks;
use crate::task::state::TaskState;
use crate::task::{Cancel, Cause, Owner};

impl Owner for Engine {
    fn cancel(&self, task: &TaskState, cause: Cause) -> Cancel {
        let (mut pool, id) = (self.lock(), task.id());
        let removed = waiters::cancel(&mut pool, id)
            .or_else(|| tasks::remove(&mut pool, id, Outcome::Cancelled));
        if cause == Cause::Abandoned {
            let removed = removed.as_ref().map(|it| it.class);
            if let Some(class) = removed.or_else(|| Some(pool.running.find(id)?.1.class)) {
                pool.counts.abandoned(class.label);
                pool.gate.fell_behind();
            }
        }
        let result = match &removed {
            Some(_) => Cancel::Removed,
            None if !task.is_resolved() && tasks::stop(&mut pool, task) => Cancel::Signalled,
            None => Cancel::TooLate,
        };
        if (cause, result) == (Cause::Abandoned, Cancel::Signalled)
            && let Some((slot, running)) = pool.running.find(id)
        {
            running.is_abandoned = true;
            permit::revoke_if_unused(&mut pool, slot);
        }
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
