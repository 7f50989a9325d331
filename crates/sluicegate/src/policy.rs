//! The choices that shape how a pool behaves under load.

use std::time::Duration;

/// How much of the queue a pool uses. Reaching the limit first adds a thread, if the pool may,
/// and then applies [`WhenFull`].
///
/// In every mode, a task with a deadline is also refused when the queue ahead of it is too long
/// for it to finish in time.
///
/// ```
/// use sluicegate::{Admission, Pool};
///
/// let pool = Pool::builder("db").queue_capacity(100).admission(Admission::Watermark(0.8)).build()?;
/// assert_eq!(pool.stats().limit, 80);
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Admission {
    /// [`Adaptive`](Self::Adaptive) for tasks that may be given up on: those with a deadline, those from
    /// [`run`](crate::Handle::run), and those of a [`Request`](crate::Request). [`Fixed`](Self::Fixed)
    /// for the rest.
    #[default]
    Auto,
    /// The whole queue, whatever happens.
    Fixed,
    /// This share of the queue, strictly between 0 and 1.
    Watermark(f64),
    /// The whole queue, until runs are wasted on callers who gave up waiting, or it has overflowed for
    /// several times its length. Then a short one, until the overload is over. Bursts are absorbed,
    /// and a lasting overload adds little waiting time.
    Adaptive,
}

/// What happens to a task for which there is no room.
///
/// A closed pool always refuses, whatever the policy.
///
/// ```
/// use sluicegate::{Pool, TaskError, WhenFull};
///
/// let pool = Pool::single("frames").queue_capacity(1).when_full(WhenFull::EvictOldest).build()?;
/// let (open, gate) = std::sync::mpsc::channel::<()>();
/// pool.execute(move || _ = gate.recv())?;
/// let (stale, fresh) = (pool.spawn(|| 1)?, pool.spawn(|| 2)?);
/// drop(open);
/// assert_eq!((stale.join(), fresh.join()), (Err(TaskError::Evicted), Ok(2)));
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WhenFull {
    /// Refuse it at once. As a pool's policy, it lets a later [`run`](crate::Handle::run) of a
    /// [`Request`](crate::Request) wait.
    #[default]
    Refuse,
    /// Wait in line for this long, or until the task's deadline, then refuse it as
    /// [`Full`](crate::Reason::Full). A worker of the same pool is refused without waiting.
    Wait(Duration),
    /// Run it on the submitting thread. A task from [`run`](crate::Handle::run), or one that needs
    /// the worker's state, or fork/join helpers that the caller lacks, is refused instead, as is one
    /// that must wait for its key.
    CallerRuns,
    /// Drop it; its handle resolves as [`Discarded`](crate::TaskError::Discarded).
    Discard,
    /// Drop the oldest queued task, whose handle resolves as
    /// [`Evicted`](crate::TaskError::Evicted). If none is queued, refuse. With keys, a flooder
    /// evicts its own oldest task, and others the oldest of the longest queue.
    EvictOldest,
}

/// When a pool starts the threads between `threads` and `max_threads`.
///
/// ```
/// use sluicegate::{Growth, Pool};
///
/// let pool = Pool::fixed("io", 1).max_threads(4).growth(Growth::ThreadsFirst).build()?;
/// let (open, gate) = std::sync::mpsc::channel::<()>();
/// pool.execute(move || _ = gate.recv())?;
/// assert_eq!(pool.spawn(|| "not kept waiting")?.join()?, "not kept waiting");
/// assert_eq!(pool.stats().threads, 2);
/// # drop(open);
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Growth {
    /// Only once the queue is full, as Java's `ThreadPoolExecutor` does.
    #[default]
    QueueFirst,
    /// Whenever a task finds no idle worker; tasks queue only once all threads are started.
    ThreadsFirst,
}
