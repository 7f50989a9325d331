//! Delayed and periodic tasks, on an ordinary pool.
//!
//! `timers` holds them until they are due, `cadence` says when a periodic job is due again, and the
//! rest is what users hold.

mod cadence;
mod every;
mod once;
mod periodic;
mod timers;

pub use every::Every;
pub use once::Once;
pub use periodic::{Ended, Periodic, PeriodicStats};

use crate::api::options::Options;
use crate::{Handle, Refused, Task};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;
use timers::Timers;

const DEFAULT_CAPACITY: usize = 1 << 20;

/// Submits tasks to a pool later, or again and again.
///
/// A task that falls due is an ordinary task of the pool, with its bound, stats and shutdown. If
/// there is no room for it just then, it waits for some, whatever the pool's [`WhenFull`](crate::WhenFull).
///
/// The scheduler has no thread of its own: the pool's timer thread submits each task when it is
/// due. Dropping the scheduler or closing the pool ends every pending timer at once, as
/// [`ShutDown`](crate::TaskError::ShutDown).
///
/// ```
/// use sluicegate::{Pool, Scheduler, TaskError};
/// use std::time::Duration;
///
/// let pool = Pool::builder("jobs").build()?;
/// let scheduler = Scheduler::new(pool.handle());
/// let soon = scheduler.after(Duration::from_millis(1), || 6 * 7)?;
/// let tomorrow = scheduler.after(Duration::from_secs(86_400), || 0)?;
///
/// assert_eq!(soon.join()?, 42);
/// pool.close();
/// assert_eq!(tomorrow.join(), Err(TaskError::ShutDown));
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[must_use = "its timers end when the scheduler is dropped"]
pub struct Scheduler {
    timers: Arc<Timers>,
}

/// A snapshot of a scheduler. What became of the tasks that it submitted is in the pool's
/// [`Stats`](crate::Stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SchedulerStats {
    /// Delayed tasks that are not yet due, and periodic jobs that have not ended.
    pub pending: usize,
    /// How many may be pending.
    pub capacity: usize,
    /// Timers that were never set, because the scheduler was full.
    pub turned_away: u64,
    /// Due tasks that the pool accepted, or that began to wait for room in it.
    pub submitted: u64,
    /// Due tasks that the pool refused at once.
    pub refused: u64,
    /// Ticks that periodic jobs have skipped.
    pub skipped: u64,
}

impl Scheduler {
    /// A scheduler for this pool, with room for 1,048,576 pending timers.
    pub fn new(pool: Handle) -> Self {
        Self::with_capacity(pool, DEFAULT_CAPACITY)
    }

    /// A scheduler that refuses a timer as [`Full`](crate::Reason::Full) while `capacity` are
    /// pending. Memory is taken as timers are set.
    ///
    /// ```
    /// use sluicegate::{Pool, Reason, Scheduler};
    /// use std::time::Duration;
    ///
    /// let pool = Pool::builder("jobs").build()?;
    /// let scheduler = Scheduler::with_capacity(pool.handle(), 1);
    /// let first = scheduler.after(Duration::MAX, || ())?;
    /// assert_eq!(scheduler.after(Duration::MAX, || ()).unwrap_err().reason(), Reason::Full);
    ///
    /// first.cancel();
    /// assert!(scheduler.after(Duration::MAX, || ()).is_ok());
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn with_capacity(pool: Handle, capacity: usize) -> Self {
        Self {
            timers: Timers::new(pool.engine, capacity),
        }
    }

    /// Submits `task` to the pool once `delay` has passed.
    ///
    /// If the pool has no room when the task is due, the task waits. Should its time-out pass meanwhile,
    /// the handle resolves as [`Refused`](crate::TaskError::Refused). Cancelling before it starts drops
    /// the closure at once.
    ///
    /// # Errors
    ///
    /// If the scheduler is full or the pool is closed. The error hands the closure back.
    #[inline]
    pub fn after<F, T>(&self, delay: Duration, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.once(delay).spawn(task)
    }

    /// As [`after`](Self::after), for a task with a label, a time-out or worker state.
    #[inline]
    pub fn once(&self, delay: Duration) -> Once<'_> {
        Once {
            scheduler: self,
            delay,
            options: Options::default(),
        }
    }

    /// Starts to describe a job that runs once each `period`.
    pub fn every(&self, period: Duration) -> Every<'_> {
        Every::new(self, period)
    }

    /// A snapshot of the scheduler.
    pub fn stats(&self) -> SchedulerStats {
        self.timers.lock().stats
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.timers
            .close()
            .into_iter()
            .for_each(|cleanup| cleanup());
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("pool", &self.timers.engine.hooks.name)
            .field("stats", &self.stats())
            .finish()
    }
}
