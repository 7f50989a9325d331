//! A task's view of itself.

use crate::engine::local::{self, CurrentTask};
use crate::time::NEVER;
use std::fmt;
use std::time::{Duration, Instant};

/// The task that is running on this thread. Outside a task, one that is never cancelled.
///
/// ```
/// # use std::time::Duration;
/// use sluicegate::{Cancel, Pool, current};
///
/// let pool = Pool::builder("crawl").build()?;
/// let (started, has_started) = std::sync::mpsc::channel();
/// let task = pool.spawn(move || {
///     started.send(()).unwrap();
///     current().sleep(Duration::from_secs(3600)).is_err()
/// })?;
///
/// has_started.recv().unwrap();
/// assert_eq!(task.cancel(), Cancel::Signalled);
/// assert!(task.join()?, "the sleep was cut short");
/// assert!(!current().is_cancelled());
/// # Ok::<(), sluicegate::Error>(())
/// ```
pub fn current() -> Current {
    Current(local::current_task())
}

/// One task's stop signal, from [`current`]. A clone stays with that task on any thread.
///
/// A cancel, the deadline or a forced shutdown sets the signal. Stopping is up to the task.
#[derive(Clone)]
pub struct Current(Option<CurrentTask>);

impl Current {
    fn tasks(&self) -> impl Iterator<Item = &CurrentTask> {
        self.0.iter().flat_map(CurrentTask::and_outer)
    }

    /// Whether the task has been asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.tasks().any(|task| task.cell.state.is_stopped())
    }

    /// [`is_cancelled`](Self::is_cancelled) for use with `?`.
    ///
    /// # Errors
    ///
    /// If the task has been asked to stop.
    pub fn check(&self) -> Result<(), Interrupted> {
        if self.is_cancelled() {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }

    /// When the task's time is up, if it has a deadline.
    pub fn deadline(&self) -> Option<Instant> {
        let task = self.0.as_ref().filter(|task| task.deadline != NEVER)?;
        task.engine.settings.clock.instant(task.deadline)
    }

    /// Sleeps for `duration`, or until the task is asked to stop.
    ///
    /// # Errors
    ///
    /// If the task has been asked to stop.
    pub fn sleep(&self, duration: Duration) -> Result<(), Interrupted> {
        match &self.0 {
            Some(CurrentTask { cell, .. }) => cell.state.stop_hooks().sleep(&cell.state, duration),
            None => std::thread::sleep(duration),
        }
        self.check()
    }

    /// Calls `hook` if the task is asked to stop while the guard lives: the way to break off a
    /// blocking call, by closing its socket or cancelling its query.
    ///
    /// The hook may block. It runs on a thread of its own, or on this one if the task has been
    /// asked already. Dropping the guard waits for a hook that is due, so afterwards it is not
    /// running and never will. In a [limiter](crate::Limiter)'s future, which must not block, a hook
    /// that is due is left to run instead.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = sluicegate::Pool::builder("io").build()?;
    /// let (wake, woken) = std::sync::mpsc::channel();
    /// let (armed, is_armed) = std::sync::mpsc::channel();
    /// let task = pool.spawn(move || {
    ///     let _guard = sluicegate::current().on_cancel(move || wake.send("cancelled").unwrap());
    ///     armed.send(()).unwrap();
    ///     woken.recv()
    /// })?;
    ///
    /// is_armed.recv().unwrap();
    /// task.cancel();
    /// assert_eq!(task.join()?, Ok("cancelled"));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn on_cancel(&self, hook: impl FnOnce() + Send + 'static) -> CancelGuard {
        CancelGuard(self.0.clone().and_then(|task| {
            let state = &task.cell.state;
            let position = state
                .stop_hooks()
                .add(state, &task.engine.hooks, Box::new(hook))?;
            Some((position, task))
        }))
    }

    /// The point of no return: call it just before an effect that the caller must learn of.
    ///
    /// Either it fails, because the task has been asked to stop; or nothing can stop the task any
    /// more, and the caller gets its real result even after the deadline. A [limiter](crate::Limiter)'s
    /// future is still dropped if its caller drops it, as any future is.
    ///
    /// ```
    /// use sluicegate::{Cancel, Interrupted, Pool, current};
    ///
    /// let pool = Pool::builder("ledger").build()?;
    /// let (committed, has_committed) = std::sync::mpsc::channel();
    /// let task = pool.spawn(move || {
    ///     current().commit()?;
    ///     committed.send(()).unwrap();
    ///     Ok::<_, Interrupted>("paid")
    /// })?;
    ///
    /// has_committed.recv().unwrap();
    /// assert_eq!(task.cancel(), Cancel::TooLate);
    /// assert_eq!(task.join()?, Ok("paid"));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task has been asked to stop.
    pub fn commit(&self) -> Result<(), Interrupted> {
        let committed = self.tasks().all(|task| task.cell.state.commit());
        if committed { Ok(()) } else { Err(Interrupted) }
    }

    /// Marks the task as [failed](crate::Stats::failed), as when its database is down. The caller
    /// still gets what it returns, but the pool no longer takes a quick error for a quick success,
    /// and its logs, metrics and page show the trouble.
    ///
    /// ```
    /// let pool = sluicegate::Pool::builder("files").build()?;
    /// let read = || std::fs::read("/no/such/file").inspect_err(|_| sluicegate::current().fail());
    /// assert!(pool.spawn(read)?.join()?.is_err());
    /// assert_eq!((pool.stats().completed, pool.stats().failed), (0, 1));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn fail(&self) {
        if let Some(task) = &self.0 {
            task.cell.state.fail();
        }
    }
}

impl fmt::Debug for Current {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Current")
            .field("is_cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}

/// Keeps a hook from [`Current::on_cancel`] armed.
#[must_use = "the hook is removed when the guard is dropped"]
pub struct CancelGuard(Option<(usize, CurrentTask)>);

impl Drop for CancelGuard {
    fn drop(&mut self) {
        if let Some((position, task)) = &self.0 {
            let state = &task.cell.state;
            if task.engine.settings.is_limiter && state.is_stopped() {
                return;
            }
            state
                .stop_hooks()
                .remove(state, &task.engine.hooks, *position);
        }
    }
}

impl fmt::Debug for CancelGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelGuard").finish_non_exhaustive()
    }
}

/// The task has been asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was asked to stop")
    }
}

impl std::error::Error for Interrupted {}

/// The kind is `Other`. It is not `Interrupted`, which `read_exact`, `write_all` and `io::copy` take
/// as a reason to try again, for ever.
impl From<Interrupted> for std::io::Error {
    fn from(interrupted: Interrupted) -> Self {
        Self::other(interrupted)
    }
}
