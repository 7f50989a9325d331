//! What a handle can do to its task.

use super::guard::{self, MayBlock};
use super::join;
use super::locked::{Locked, grants, tasks, waiting};
use super::state::Engine;
use crate::stats::Outcome;
use crate::task::hooks::Hooks;
use crate::task::state::TaskState;
use crate::task::{Cancel, CancelCause, Class, Owner};

impl Owner for Engine {
    fn cancel(&self, task: &TaskState, cause: CancelCause) -> Cancel {
        cancel(self, task, cause)
    }

    #[inline]
    fn run_inline(&self, task: &TaskState) {
        join::run_inline(self, task);
    }

    fn hooks(&self) -> &Hooks {
        &self.hooks
    }
}

/// Takes the task out of its line or the queue or, if it is running, asks it to stop.
pub(super) fn cancel(engine: &Engine, task: &TaskState, cause: CancelCause) -> Cancel {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    let id = task.id();
    let removed =
        waiting::cancel(&mut pool, id).or_else(|| tasks::remove(&mut pool, id, Outcome::Cancelled));
    if let Some(removed) = removed {
        count_cause(&mut pool, removed.facts.class, cause);
        pool.unlock_and_drop(Some(removed));
        return Cancel::Removed;
    }
    let running = pool
        .running
        .find(id)
        .map(|(slot, it)| (slot, it.facts.class));
    if let Some((slot, class)) = running {
        count_cause(&mut pool, class, cause);
        if grants::revoke(&mut pool, slot, Outcome::Cancelled) {
            return Cancel::Removed;
        }
    }
    if task.is_resolved() || !tasks::stop(&mut pool, task) {
        return Cancel::TooLate;
    }
    if let Some((slot, _)) = running
        && cause == CancelCause::Abandoned
    {
        pool.running
            .get_mut(slot)
            .expect("it is running")
            .is_abandoned = true;
    }
    Cancel::Signalled
}

fn count_cause(pool: &mut Locked<'_>, class: Class, cause: CancelCause) {
    if cause == CancelCause::Abandoned {
        pool.counts.abandoned(class.label);
        pool.gate.fell_behind();
    }
}
