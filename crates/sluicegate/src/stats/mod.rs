//! What a pool tells about itself.

pub(crate) mod counts;
#[cfg(feature = "tracing")]
pub(crate) mod episode;
mod histogram;
pub(crate) mod labels;
mod limit_reason;
#[cfg(any(feature = "ops", feature = "prometheus"))]
mod rest;
mod shares;

pub use histogram::Histogram;
pub use limit_reason::LimitReason;
pub use shares::{KeyStats, PriorityStats};

use crate::error::Reason;
use crate::policy::Admission;
use std::fmt;
use std::time::Duration;

/// One consistent snapshot of a pool.
///
/// `accepted` always equals `queued + active` plus the count of every [`Outcome`].
///
/// ```
/// let pool = sluicegate::Pool::builder("db").threads(2).build()?;
/// pool.spawn(|| ())?.join()?;
///
/// let stats = pool.stats();
/// assert_eq!((stats.threads, stats.active, stats.queued), (1, 0, 0));
/// assert_eq!((stats.accepted, stats.completed, stats.refused), (1, 1, 0));
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// Whether this is of a [`Limiter`](crate::Limiter). That has no threads, and each setting that
    /// counts threads is its limit.
    pub is_limiter: bool,
    /// Worker threads, busy or not.
    pub threads: usize,
    /// Tasks that are running, or bound for a worker that is starting or waking.
    pub active: usize,
    /// Tasks that wait for a worker.
    pub queued: usize,
    /// Places held by unused reservations.
    pub reserved: usize,
    /// Submitters, later steps of requests and due timers that wait for room.
    pub waiting: usize,
    /// Whether the pool has stopped taking work.
    pub closed: bool,

    /// The setting [`threads`](crate::Builder::threads).
    pub core_threads: usize,
    /// The setting [`max_threads`](crate::Builder::max_threads).
    pub max_threads: usize,
    /// How many tasks may run at once just now: `max_threads`, unless the pool
    /// [finds its own count](crate::Builder::auto_threads).
    pub thread_limit: usize,
    /// Why that limit last moved, in such a pool.
    pub thread_limit_reason: Option<LimitReason>,
    /// The setting [`queue_capacity`](crate::Builder::queue_capacity); `usize::MAX` if unbounded.
    pub capacity: usize,
    /// The setting [`keep_alive`](crate::Builder::keep_alive).
    pub keep_alive: Duration,
    /// The setting [`admission`](crate::Builder::admission).
    pub admission: Admission,
    /// The setting [`timeout`](crate::Builder::timeout).
    pub timeout: Option<Duration>,
    /// The queue limit now in force for a task with the pool's own time-out. It is at most `capacity`.
    /// With keys, it is the limit for those that fill the queue.
    pub limit: usize,

    /// Tasks accepted since the pool was built.
    pub accepted: u64,
    /// Tasks that returned normally.
    pub completed: u64,
    /// Tasks that returned after saying that they had [failed](crate::Current::fail), or whose worker's state could not
    /// be built.
    pub failed: u64,
    /// Tasks that panicked.
    pub panicked: u64,
    /// Tasks that ran past their deadline and have since ended.
    pub timed_out: u64,
    /// Tasks that were cancelled while queued, or returned after being told that their caller had left.
    pub cancelled: u64,
    /// Those of the `cancelled` tasks that had started.
    pub stopped: u64,
    /// Tasks dropped by [`Discard`](crate::WhenFull::Discard).
    pub discarded: u64,
    /// Tasks dropped by [`EvictOldest`](crate::WhenFull::EvictOldest).
    pub evicted: u64,
    /// Tasks that ran out of time while queued.
    pub expired: u64,
    /// Tasks that a shutdown left unstarted.
    pub shut_down: u64,
    /// Tasks whose caller left before the answer, by dropping a [`run`](crate::Handle::run) future
    /// or a handle that [cancels on drop](crate::Task::cancel_on_drop). This is no outcome of its
    /// own: the task is also `cancelled`, unless it had committed or went on to fail, or was waiting
    /// for room and so never accepted.
    pub abandoned: u64,
    /// Tasks refused, for any reason. They are not part of `accepted`.
    pub refused: u64,
    /// The same, by reason.
    pub refusals: Refusals,
    /// Those of them that the app [turned away](crate::TaskBuilder::refuse) without asking the pool.
    pub refused_outside: u64,
    /// Tasks run by their submitter. They are not part of `accepted`.
    pub caller_runs: u64,
    /// How the latest task to fail, panic or time out ended, unless another has completed since.
    pub latest_failure: Option<Outcome>,

    /// The time from acceptance to start, of the tasks that ran and have ended, unless as `cancelled`.
    pub wait_time: Histogram,
    /// The time from start to end, of the same tasks.
    pub run_time: Histogram,
    /// The recent mean run time, once a task has ended. One lone outlier is left out of it.
    pub typical_run_time: Option<Duration>,
    /// How long the oldest queued task has waited.
    pub oldest_queued: Option<Duration>,
    /// How long the oldest running task has run.
    pub oldest_running: Option<Duration>,
    /// The part of the figures that labelled tasks account for. The first 64 labels are counted
    /// separately, and any more together under `(other)`.
    pub labels: Vec<LabelStats>,
    /// Each priority's part, once the pool has seen a key or a priority.
    pub priorities: Vec<PriorityStats>,
    /// Up to 16 keys: those that have lately had the most of the workers' time, or the most refusals.
    pub keys: Vec<KeyStats>,
}

impl Stats {
    /// How many tasks had this outcome.
    pub fn count(&self, outcome: Outcome) -> u64 {
        match outcome {
            Outcome::Completed => self.completed,
            Outcome::Failed => self.failed,
            Outcome::Panicked => self.panicked,
            Outcome::TimedOut => self.timed_out,
            Outcome::Cancelled => self.cancelled,
            Outcome::Discarded => self.discarded,
            Outcome::Evicted => self.evicted,
            Outcome::Expired => self.expired,
            Outcome::ShutDown => self.shut_down,
        }
    }

    /// How many tasks were lost for lack of room or time: those refused as [`Full`](Reason::Full)
    /// or [`Overloaded`](Reason::Overloaded), and those discarded, evicted, expired or abandoned.
    /// The pool is overloaded while this grows.
    pub fn shed(&self) -> u64 {
        let refused = self.refusals.count(Reason::Full) + self.refusals.count(Reason::Overloaded);
        refused + self.discarded + self.evicted + self.expired + self.abandoned
    }
}

/// The figures for the tasks with one [label](crate::TaskBuilder::label).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LabelStats {
    /// The label.
    pub label: String,
    /// As [`Stats::refusals`].
    pub refusals: Refusals,
    /// As [`Stats::abandoned`].
    pub abandoned: u64,
    /// As [`Stats::wait_time`].
    pub wait_time: Histogram,
    /// As [`Stats::run_time`].
    pub run_time: Histogram,
    outcomes: [u64; Outcome::ALL.len()],
}

impl LabelStats {
    /// How many tasks with this label had this outcome.
    pub fn count(&self, outcome: Outcome) -> u64 {
        self.outcomes[outcome as usize]
    }
}

/// Counts of refused tasks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Refusals([u64; Reason::ALL.len()]);

impl Refusals {
    pub(crate) fn record(&mut self, reason: Reason) {
        self.0[reason as usize] += 1;
    }

    /// How many were refused for this reason.
    pub fn count(&self, reason: Reason) -> u64 {
        self.0[reason as usize]
    }

    /// How many were refused in all.
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

impl fmt::Debug for Refusals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(Reason::ALL.iter().zip(self.0))
            .finish()
    }
}

/// How an accepted task ended. Each but `Completed` and `Failed` matches a [`TaskError`](crate::TaskError).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned.
    Completed,
    /// It panicked.
    Panicked,
    /// It ran past its deadline.
    TimedOut,
    /// It was cancelled while queued, or it returned after being told that its caller had left.
    Cancelled,
    /// It was dropped for lack of room.
    Discarded,
    /// It was dropped for a newer task.
    Evicted,
    /// It ran out of time while queued.
    Expired,
    /// A shutdown left it unstarted.
    ShutDown,
    /// It returned after saying that it had [failed](crate::Current::fail), or its worker's state could not be built.
    Failed,
}

impl Outcome {
    /// Every outcome.
    pub const ALL: &[Self] = &[
        Self::Completed,
        Self::Panicked,
        Self::TimedOut,
        Self::Cancelled,
        Self::Discarded,
        Self::Evicted,
        Self::Expired,
        Self::ShutDown,
        Self::Failed,
    ];

    /// The name in snake case, for logs and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Panicked => "panicked",
            Self::TimedOut => "timed_out",
            Self::Cancelled => "cancelled",
            Self::Discarded => "discarded",
            Self::Evicted => "evicted",
            Self::Expired => "expired",
            Self::ShutDown => "shut_down",
            Self::Failed => "failed",
        }
    }
}

/// A task that was running when the pool was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningTask {
    /// Its label.
    pub label: Option<String>,
    /// The name of the thread that runs it, or "its caller" for a limiter's future.
    pub thread: String,
    /// How long it has run.
    pub age: Duration,
    /// Whether it has run for [`stuck_after`](crate::Builder::stuck_after).
    pub stuck: bool,
    /// Whether it has run past its deadline, so that its caller has been told of the time-out.
    pub overdue: bool,
    pub(crate) id: u64,
}

impl fmt::Display for RunningTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => write!(f, "{label:?}")?,
            None => f.write_str("a task")?,
        }
        write!(f, " on {} for {:.1?}", self.thread, self.age)
    }
}
