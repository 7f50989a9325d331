//! The one allocation that a task's handle, its job and the pool share: its state and its result.

use super::state::TaskState;
use crate::error::TaskError;
use crate::stats::Outcome;
use crate::sync::{Mutex, lock};
use std::sync::Arc;

pub(crate) struct TaskCell<R: ?Sized> {
    pub(crate) state: TaskState,
    result: R,
}

/// The cell of a task that returns `T`.
pub(crate) type Cell<T> = TaskCell<Mutex<Option<Result<T, TaskError>>>>;

/// The cell of any task, as the pool holds it. The pool may drop it under its lock, because a result
/// never outlives the handle: see [`Cell::store`].
pub(crate) type AnyCell = Arc<TaskCell<dyn Send + Sync>>;

/// A cell for a task that has no handle. It is made only if somebody stops the task, or it asks.
pub(crate) fn detached() -> AnyCell {
    let state = TaskState::new();
    state.detach();
    Arc::new(TaskCell { state, result: () })
}

impl<T> Cell<T> {
    #[inline]
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            state: TaskState::new(),
            result: Mutex::new(None),
        })
    }

    /// Leaves the result for the handle, which sees it once the task is resolved. If the handle has
    /// gone or has its answer, the result comes back, to be dropped by the worker while the task
    /// still counts as running (P5). Otherwise it is the handle that drops it.
    #[inline]
    pub(crate) fn store(&self, result: Result<T, TaskError>) -> Option<Result<T, TaskError>> {
        let mut stored = lock(&self.result);
        if self.state.is_detached() || self.state.is_resolved() {
            return Some(result);
        }
        stored.replace(result)
    }

    #[inline]
    pub(super) fn take(&self) -> Option<Result<T, TaskError>> {
        lock(&self.result).take()
    }
}

/// What the handle says of a task that ended with `outcome` and left no result.
pub(super) fn error_for(outcome: Outcome) -> TaskError {
    match outcome {
        Outcome::TimedOut => TaskError::TimedOut,
        Outcome::Cancelled => TaskError::Cancelled,
        Outcome::Discarded => TaskError::Discarded,
        Outcome::Evicted => TaskError::Evicted,
        Outcome::Expired => TaskError::Expired,
        Outcome::ShutDown => TaskError::ShutDown,
        Outcome::Completed | Outcome::Failed | Outcome::Panicked => {
            unreachable!("a task that ran has stored its result")
        }
    }
}
