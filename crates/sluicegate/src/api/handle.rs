//! The right to submit to a pool and to observe it.

use super::options::Options;
use crate::engine::{Engine, shutdown, snapshot};
use crate::{Error, Refusal, Refused, Reservation, RunningTask, Stats, Task, TaskBuilder};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Submits to a pool and observes it, but cannot resize it or shut it down. Cloning is cheap.
///
/// A [`Pool`](crate::Pool) has all of these methods too. A handle does not keep its pool open.
///
/// ```
/// let pool = sluicegate::Pool::builder("db").build()?;
/// let handle = pool.handle();
/// let answer = std::thread::spawn(move || handle.spawn(|| 42).unwrap().join());
/// assert_eq!(answer.join().unwrap()?, 42);
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone)]
pub struct Handle {
    pub(crate) engine: Arc<Engine>,
}

impl Handle {
    /// Submits a task and returns the handle on its result.
    ///
    /// It blocks only under [`Wait`](crate::WhenFull::Wait) and
    /// [`CallerRuns`](crate::WhenFull::CallerRuns).
    ///
    /// ```
    /// use sluicegate::{Pool, Reason};
    ///
    /// let pool = Pool::builder("db").threads(1).queue_capacity(0).build()?;
    /// let (open, gate) = std::sync::mpsc::channel();
    /// let task = pool.spawn(move || gate.recv())?;
    /// assert_eq!(pool.spawn(|| ()).unwrap_err().reason(), Reason::Full);
    ///
    /// open.send("done").unwrap();
    /// assert_eq!(task.join()?, Ok("done"));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool refuses the task. The error says [why](crate::Reason), and hands the closure back.
    #[inline]
    pub fn spawn<F, T>(&self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().spawn(task)
    }

    /// As [`spawn`](Self::spawn), but with no handle, and so cheaper. A panic goes to the
    /// [panic hook](crate::Builder::on_panic).
    ///
    /// ```
    /// let pool = sluicegate::Pool::builder("mail").build()?;
    /// let (sent, outbox) = std::sync::mpsc::channel();
    /// pool.execute(move || sent.send("hello").unwrap())?;
    /// assert_eq!(outbox.recv(), Ok("hello"));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `spawn`.
    #[inline]
    pub fn execute<F>(&self, task: F) -> Result<(), Refused<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.task().execute(task)
    }

    /// Runs a task for an async caller, on any runtime, without ever blocking it.
    ///
    /// The task is submitted when the future is first polled, and cancelled if the future is
    /// dropped, which the pool takes as a sign of overload.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// let pool = sluicegate::Pool::builder("hash").build()?;
    /// assert_eq!(pool.run(|| 6 * 7).await?, 42);
    /// # Ok::<(), sluicegate::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool refuses the task, which drops the closure, or the task [gives no
    /// value](crate::TaskError).
    #[inline]
    pub fn run<F, T>(
        &self,
        task: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + 'static + use<F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().run(task)
    }

    /// Waits, asynchronously and in line, for a place in the pool. A producer that reserves before
    /// it fetches its next item never takes on more than the pool can hold.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// let pool = sluicegate::Pool::builder("ingest").threads(1).queue_capacity(1).build()?;
    /// let mut tasks = Vec::new();
    /// for n in 0..100 {
    ///     tasks.push(pool.reserve().await?.spawn(move || n * 2));
    /// }
    /// assert_eq!(tasks.pop().unwrap().await?, 198);
    /// assert_eq!(pool.stats().refused, 0);
    /// # Ok::<(), sluicegate::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool closes, or if it is full and this is one of its own workers.
    pub fn reserve(
        &self,
    ) -> impl Future<Output = Result<Reservation, Refusal>> + Send + 'static + use<> {
        self.task().reserve()
    }

    /// Starts a task that has options of its own: a label, a time-out, a policy or worker state.
    #[inline]
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder {
            pool: self,
            options: Options::default(),
        }
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.engine.hooks.name
    }

    /// A snapshot of the pool. It never waits for a task.
    pub fn stats(&self) -> Stats {
        snapshot::stats(&self.engine)
    }

    /// The tasks that are running now, oldest first.
    pub fn running(&self) -> Vec<RunningTask> {
        snapshot::running(&self.engine)
    }

    /// What [`Refusal::retry_after`] would say just now.
    pub fn retry_after(&self) -> Duration {
        snapshot::retry_after(&self.engine)
    }

    /// Whether the pool has stopped taking work.
    pub fn is_closed(&self) -> bool {
        shutdown::is_closed(&self.engine)
    }

    /// Blocks for at most `limit`, until a moment at which no task is queued or running, and says
    /// whether one came. The pool stays open.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = sluicegate::Pool::builder("mail").build()?;
    /// (0..10).try_for_each(|_| pool.execute(|| ()).map_err(|refused| refused.refusal()))?;
    /// assert!(pool.await_idle(Duration::from_secs(60)));
    /// assert_eq!(pool.stats().completed, 10);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn await_idle(&self, limit: Duration) -> bool {
        snapshot::await_idle(&self.engine, limit)
    }

    /// A number that the pool raises to each length that its queue reaches.
    #[cfg(feature = "ops")]
    pub(crate) fn watch_queue_peak(&self) -> Arc<std::sync::atomic::AtomicUsize> {
        snapshot::watch_queue_peak(&self.engine)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
