//! The handle on a task.

use super::cell::{self, AnyCell, Cell};
use super::hooks::Hooks;
use super::state::TaskState;
use crate::error::TaskError;
use crate::stats::Outcome;
use crate::sync::parker::Wakeup;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// Whoever holds a task on behalf of its handle: a pool or, for a delayed task, a scheduler.
pub(crate) trait Owner: Send + Sync {
    fn cancel(&self, task: &TaskState, cause: CancelCause) -> Cancel;

    /// Runs the task here, if it is queued and this thread is one of its pool's workers (P10).
    fn run_inline(&self, task: &TaskState);

    fn hooks(&self) -> &Hooks;
}

/// Why a task is cancelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CancelCause {
    /// Somebody decided against it, which says nothing about the pool.
    Choice,
    /// Its caller left without the answer, which is evidence of overload.
    Abandoned,
}

/// What [`Task::cancel`] achieved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancel {
    /// The task had not started and never will. Its place is free.
    Removed,
    /// The task is running and has been asked to stop. Joining gives its real result.
    Signalled,
    /// The task has an outcome already, or has [committed](crate::Current::commit).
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
    cell: Arc<Cell<T>>,
    owner: Arc<dyn Owner>,
    cancel_on_drop: bool,
    is_taken: bool,
}

impl<T> Task<T> {
    #[inline]
    pub(crate) fn new(cell: Arc<Cell<T>>, owner: Arc<dyn Owner>) -> Self {
        Self {
            cell,
            owner,
            cancel_on_drop: false,
            is_taken: false,
        }
    }

    /// The handle on a task that no pool has taken.
    pub(crate) fn failed(error: TaskError, owner: Arc<dyn Owner>) -> Self {
        let cell = Cell::new();
        cell.store(Err(error));
        _ = cell.state.resolve(Outcome::Cancelled);
        Self::new(cell, owner)
    }

    pub(crate) fn state(&self) -> &TaskState {
        &self.cell.state
    }

    /// Blocks until the task has an outcome. In async code, `.await` the task instead.
    ///
    /// A worker that joins a queued task of its own pool runs that task itself.
    ///
    /// # Errors
    ///
    /// If the task gave no value; the [`TaskError`] says why, and whether it started.
    ///
    /// # Panics
    ///
    /// If the result has been taken already. So do the other ways to take it.
    #[inline]
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.is_finished() {
            self.owner.run_inline(self.state());
            self.state().wait(Duration::MAX);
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
        self.state().wait(limit).then(|| self.take())
    }

    /// The outcome, if there is one yet.
    pub fn try_join(&mut self) -> Option<Result<T, TaskError>> {
        self.join_timeout(Duration::ZERO)
    }

    /// Whether the task has an outcome, so that joining will not block.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.state().is_resolved()
    }

    /// Removes the task from the queue or, if it is running, asks it to stop. It never waits.
    pub fn cancel(&self) -> Cancel {
        cancel(&*self.owner, self.state(), CancelCause::Choice)
    }

    /// A way to cancel the task while this handle is being joined or awaited.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = sluicegate::Pool::fixed("crawl", 2).build()?;
    /// let handle = pool.handle();
    /// let (spawned, has_spawned) = std::sync::mpsc::channel();
    /// let parent = pool.spawn(move || {
    ///     let child = handle.spawn(|| sluicegate::current().sleep(Duration::MAX)).unwrap();
    ///     // If this task is stopped, so is the child that it waits for.
    ///     let canceller = child.canceller();
    ///     let _guard = sluicegate::current().on_cancel(move || _ = canceller.cancel());
    ///     spawned.send(()).unwrap();
    ///     child.join()
    /// })?;
    ///
    /// has_spawned.recv().unwrap();
    /// parent.cancel();
    /// assert_ne!(parent.join()?, Ok(Ok(())));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn canceller(&self) -> Canceller
    where
        T: Send + 'static,
    {
        Canceller {
            cell: Arc::clone(&self.cell) as _,
            owner: Arc::clone(&self.owner),
        }
    }

    /// Makes dropping this handle cancel the task, which then counts as
    /// [abandoned](crate::Stats::abandoned).
    #[must_use = "the task is cancelled when the handle is dropped"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    /// Has `waker` told when there is an outcome, and leaves the outcome where it is.
    #[inline]
    pub(crate) fn watch(&self, waker: &Waker) -> Poll<()> {
        if self.is_finished() || self.state().watch(Wakeup::Future(waker.clone())) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    /// For a limiter's task: waits for its slot. After `Ok`, this handle has no more say in it.
    pub(crate) fn poll_grant(&mut self, waker: &Waker) -> Poll<Result<(usize, AnyCell), TaskError>>
    where
        T: Send + 'static,
    {
        let slot = self.state().begin().or_else(|| {
            // A grant just before this would have woken nobody.
            _ = self.watch(waker);
            self.state().begin()
        });
        if let Some(slot) = slot {
            self.is_taken = true;
            return Poll::Ready(Ok((slot, Arc::clone(&self.cell) as _)));
        }
        if !self.is_finished() {
            return Poll::Pending;
        }
        Poll::Ready(Err(self
            .take()
            .err()
            .expect("it has no closure to give a value")))
    }

    /// Takes the answer of a task that is resolved.
    #[inline]
    fn take(&mut self) -> Result<T, TaskError> {
        assert!(!self.is_taken, "the result has been taken already");
        self.is_taken = true;
        let outcome = self.state().outcome().expect("the task is resolved");
        match self.cell.take() {
            Some(mut result) if outcome != Outcome::TimedOut => {
                if let Err(TaskError::Panicked(panic)) = &mut result {
                    panic.mark_delivered();
                }
                result
            }
            too_late => {
                self.owner.hooks().drop_safely(too_late);
                Err(cell::error_for(outcome))
            }
        }
    }

    /// Gives up on the result. A panic in it reports itself (P9).
    fn detach(&mut self) {
        self.state().detach();
        if self.cancel_on_drop {
            cancel(&*self.owner, self.state(), CancelCause::Abandoned);
        }
        if let Some(result) = self.cell.take() {
            self.owner.hooks().drop_safely(result);
        }
    }
}

fn cancel(owner: &dyn Owner, task: &TaskState, cause: CancelCause) -> Cancel {
    if task.is_resolved() {
        Cancel::TooLate
    } else {
        owner.cancel(task, cause)
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, TaskError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.watch(cx.waker()).map(|()| self.take())
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_taken {
            self.detach();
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

/// Cancels one task from any thread, from [`Task::canceller`]. Cloning is cheap.
#[derive(Clone)]
pub struct Canceller {
    cell: AnyCell,
    owner: Arc<dyn Owner>,
}

impl Canceller {
    /// See [`Task::cancel`].
    pub fn cancel(&self) -> Cancel {
        cancel(&*self.owner, &self.cell.state, CancelCause::Choice)
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").finish_non_exhaustive()
    }
}
