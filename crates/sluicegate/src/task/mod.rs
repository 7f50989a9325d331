//! One task: its closure, its result, its signal and the handle on it.

pub(crate) mod cell;
pub(crate) mod context;
mod current;
pub(crate) mod job;
pub(crate) mod panic;
pub(crate) mod signal;

pub use current::{CancelGuard, Current, Interrupted, current};
pub use panic::Panic;

use crate::TaskError;
use crate::decide::Ticket;
use crate::engine::Hooks;
use job::Answer;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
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

/// Whoever keeps a task on behalf of its handle.
pub(crate) trait Keeper: Send + Sync {
    fn cancel(&self, ticket: Ticket) -> Cancel;

    /// Runs the task here, if it is queued and this thread is one of its pool's workers (P10).
    fn help(&self, ticket: Ticket);

    fn hooks(&self) -> &Hooks;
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
    /// `None` once the result has been handed out.
    answer: Option<Answer<T>>,
    keeper: Arc<dyn Keeper>,
    ticket: Ticket,
    cancel_on_drop: bool,
}

impl<T> Task<T> {
    #[inline]
    pub(crate) fn new(answer: Answer<T>, keeper: Arc<dyn Keeper>, ticket: Ticket) -> Self {
        Self {
            answer: Some(answer),
            keeper,
            ticket,
            cancel_on_drop: false,
        }
    }

    /// Blocks until the task has an outcome. In async code, `.await` the task instead.
    ///
    /// A worker that joins a queued task of its own pool runs that task itself.
    ///
    /// # Panics
    ///
    /// If the result has been taken already. So do the other ways to take it.
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.answer().is_ready() {
            self.keeper.help(self.ticket);
            self.answer().wait(Duration::MAX);
        }
        self.take()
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
        self.answer().wait(limit).then(|| self.take())
    }

    /// The outcome, if there is one yet.
    pub fn try_join(&mut self) -> Option<Result<T, TaskError>> {
        self.join_timeout(Duration::ZERO)
    }

    /// Whether the task has an outcome, so that joining will not block.
    pub fn is_finished(&self) -> bool {
        self.answer.as_ref().is_none_or(|answer| answer.is_ready())
    }

    /// Removes the task from the queue or, if it is running, asks it to stop. It never waits.
    pub fn cancel(&self) -> Cancel {
        if self.is_finished() {
            Cancel::TooLate
        } else {
            self.keeper.cancel(self.ticket)
        }
    }

    /// Makes dropping this handle cancel the task.
    #[must_use = "the task is cancelled when the handle is dropped"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    /// Has `waker` told when there is an outcome, and leaves the outcome where it is.
    pub(crate) fn watch(&self, waker: &Waker) -> Poll<()> {
        self.answer().poll_ready(waker)
    }

    #[inline]
    fn answer(&self) -> &Answer<T> {
        self.answer
            .as_ref()
            .expect("the task's result has been taken already")
    }

    /// The outcome, which must be ready.
    #[inline]
    fn take(&mut self) -> Result<T, TaskError> {
        if self.answer().is_overdue() {
            self.leave();
            return Err(TaskError::TimedOut);
        }
        self.answer
            .take()
            .and_then(|answer| answer.take())
            .expect("a ready task has a result")
    }

    /// Gives up on the result. A panic in it must still reach somebody (P9).
    fn leave(&mut self) {
        if let Some(result) = self.answer.take().and_then(|answer| answer.take()) {
            self.keeper.hooks().dispose(result);
        }
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, TaskError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.answer().poll_ready(cx.waker()).map(|()| self.take())
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        if self.answer.is_some() {
            if self.cancel_on_drop {
                self.cancel();
            }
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
