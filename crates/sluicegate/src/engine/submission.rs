//! A task that has yet to be accepted.

use crate::error::Refusal;
use crate::key::{Key, Priority};
use crate::policy::WhenFull;
use crate::task::cell::AnyCell;
use crate::task::context::Context;
use crate::task::job::Job;
use crate::task::runtime::Runtime;
use crate::task::{Extras, Facts, QueuedTask};
use crate::time::Nanos;
use std::any::TypeId;
use std::sync::Arc;

/// Everything about a task but its closure.
pub(crate) struct Submission {
    /// The flow in its class is filled in from `key` and `priority`, under the lock.
    pub(crate) facts: Facts,
    pub(crate) key: Option<Key>,
    pub(crate) priority: Priority,
    /// The type of worker state that the closure takes.
    pub(crate) state: Option<TypeId>,
    pub(crate) when_full: WhenFull,
    pub(crate) submitter: Submitter,
    /// It stands for a limiter's future, and has no closure.
    pub(crate) is_future: bool,
    /// Whether a closed pool resolves it as shut down, since its submitter cannot take a refusal.
    pub(crate) resolves_if_closed: bool,
    /// Whether its request is new to this pool. Then, if the task is accepted, a drain waits for the
    /// request to end.
    pub(crate) opens_request: bool,
    /// Kept for as long as the task waits for room, so that its submitter can count those that do.
    pub(crate) token: Option<Arc<()>>,
    pub(crate) context: Context,
    pub(crate) extras: Option<Box<Extras>>,
}

/// What the submitting thread may be made to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Submitter {
    /// Anything: wait for room, or run the task.
    Blocking,
    /// Neither of those, and no other task's hooks, waker or destructor (P7). A task that must wait
    /// for room is left with the pool to do so.
    Async,
    /// The same, but such a task is handed back, as the batch may have others to wait for first.
    Batch,
    /// As `Async`, and not even call a hook or a waker.
    Timer,
}

/// Why a task is not in the pool. Its closure has not been asked for.
pub(crate) enum Rejected {
    Refused(Refusal),
    /// A batch must wait for a place, until this moment at most.
    MustWait(Nanos),
}

impl Submission {
    pub(crate) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// Joins it with its closure and its handle's cell. It keeps its facts, key and priority.
    #[inline(always)]
    pub(super) fn take_task(&mut self, (job, cell): (Job, Option<AnyCell>)) -> QueuedTask {
        QueuedTask {
            job,
            cell,
            facts: self.facts,
            // A future is polled by its caller, and so is inside its runtime already.
            runtime: if self.is_future {
                Runtime::default()
            } else {
                Runtime::current()
            },
            context: std::mem::take(&mut self.context),
            extras: self.extras.take(),
        }
    }
}
