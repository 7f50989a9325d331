//! One task: its closure, its result, its signal and the handle on it.

pub(crate) mod answer;
pub(crate) mod context;
mod current;
pub(crate) mod job;
mod keeper;
pub(crate) mod panic;
pub(crate) mod parcel;
pub(crate) mod signal;
mod spares;

pub use current::{CancelGuard, Current, Interrupted, current};
pub(crate) use keeper::{Address, Keeper, Listing};
pub use panic::Panic;

use crate::TaskError;
use crate::decide::stream::BRISK;
use crate::decide::{Nanos, Ticket};
use crate::engine::home;
use crate::sys::clock;
use answer::Answer;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// What [`Task::cancel`] achieved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancel {
    /// The task had not started and never will. Its place is free.
    Removed,
    /// The task is running and has been asked to stop. Joining gives its real result.
    Signalled,
    /// The task has an outcome already, or has [committed](Current::commit).
    TooLate,
}

/// The handle on a task: join it, await it or cancel it. It always resolves.
///
/// Dropping it lets the task run on, as with a thread.
///
/// ```
/// let pool = sluicegate::Pool::builder("math").build()?;
/// let task = pool.spawn(|| 6 * 7)?;
/// assert_eq!(task.join()?, 42);
/// # Ok::<(), sluicegate::Error>(())
/// ```
pub struct Task<T> {
    answer: Answer<Result<T, TaskError>>,
    keeper: Address,
    ticket: Ticket,
    cancel_on_drop: bool,
    is_brisk: bool,
}

impl<T> Task<T> {
    #[inline]
    pub(crate) fn new(
        answer: Answer<Result<T, TaskError>>,
        keeper: Address,
        ticket: Ticket,
    ) -> Self {
        Self {
            answer,
            keeper,
            ticket,
            cancel_on_drop: false,
            is_brisk: false,
        }
    }

    /// Notes whether the task, whose ticket must be a time, should end within [`BRISK`].
    #[inline]
    pub(crate) fn brisk_if(mut self, is_brisk: bool) -> Self {
        self.is_brisk = is_brisk;
        self
    }

    /// Until when the task is worth [looking at again](look_again) rather than sleeping on.
    #[inline]
    pub(crate) fn brisk_until(&self) -> Option<Nanos> {
        self.is_brisk.then_some(self.ticket + BRISK)
    }

    pub(crate) fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// Blocks until the task has an outcome. In async code, `.await` the task instead.
    ///
    /// A worker that joins a queued task of its own pool runs that task itself.
    ///
    /// # Panics
    ///
    /// If the result has been taken already. So do the other ways to take it.
    #[inline]
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.answer.is_ready() && home::is_pool_thread() {
            self.keeper.visit(|keeper| keeper.help(self.ticket));
        }
        deliver(self.answer.recv())
    }

    /// Waits at most `limit` for the outcome. After `None` the task goes on, and can be joined
    /// again or cancelled.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = sluicegate::Pool::builder("slow").build()?;
    /// let (open, gate) = std::sync::mpsc::channel();
    /// let mut task = pool.spawn(move || gate.recv())?;
    ///
    /// assert!(task.join_timeout(Duration::from_millis(1)).is_none());
    /// open.send(7).unwrap();
    /// assert_eq!(task.join()?, Ok(7));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn join_timeout(&mut self, limit: Duration) -> Option<Result<T, TaskError>> {
        self.answer.wait(limit).then(|| deliver(self.answer.take()))
    }

    /// The outcome, if there is one yet.
    pub fn try_join(&mut self) -> Option<Result<T, TaskError>> {
        self.join_timeout(Duration::ZERO)
    }

    /// Whether the task has an outcome, so that joining will not block.
    pub fn is_finished(&self) -> bool {
        self.answer.is_ready()
    }

    /// Removes the task from the queue or, if it is running, asks it to stop. It never waits.
    pub fn cancel(&self) -> Cancel {
        if self.is_finished() {
            return Cancel::TooLate;
        }
        let outcome = self.keeper.visit(|keeper| keeper.cancel(self.ticket));
        outcome.unwrap_or(Cancel::TooLate)
    }

    /// Makes dropping this handle cancel the task.
    #[must_use = "the task is cancelled when the handle is dropped"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    /// Has `waker` told when there is an outcome, and leaves the outcome where it is.
    pub(crate) fn watch(&self, waker: &Waker) -> Poll<()> {
        self.answer.watch(waker)
    }

    /// Gives up on the result. A panic in it reports itself (P9).
    fn leave(&mut self) {
        if self.cancel_on_drop {
            self.cancel();
        }
        self.keeper.contain(|| self.answer.give_up());
    }
}

#[inline]
fn deliver<T>(mut result: Result<T, TaskError>) -> Result<T, TaskError> {
    if let Err(TaskError::Panicked(panic)) = &mut result {
        panic.mark_delivered();
    }
    result
}

/// Has the caller polled again after the runtime's other tasks, unless `until` has passed. For a
/// brisk task that is far cheaper than a wake-up from a worker.
#[inline]
pub(crate) fn look_again(until: Option<Nanos>, waker: &Waker) -> bool {
    let is_early = until.is_some_and(|until| clock::now() < until);
    if is_early {
        waker.wake_by_ref();
    }
    is_early
}

impl<T> Future for Task<T> {
    type Output = Result<T, TaskError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if self.is_brisk && !self.answer.is_ready() && look_again(self.brisk_until(), cx.waker()) {
            return Poll::Pending;
        }
        self.answer.poll(cx.waker()).map(deliver)
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.answer.is_taken() {
            self.leave();
        }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
