//! Everything that can go wrong: a setting, a submission or a task.

mod convert;
mod state;

pub(crate) use convert::Cause;
pub use state::StateError;

use crate::panic::Panic;
use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// Why a pool refused a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// Every worker and every place in the queue is taken, or a wait for room ran out. From a
    /// [`Scheduler`](crate::Scheduler): it holds as many timers as it may.
    Full,
    /// The queue has reached a limit below its capacity: the watermark, the adaptive limit, or
    /// the length at which this task would miss its deadline.
    Overloaded,
    /// The pool takes no more work.
    Closed,
    /// The operating system would not start a thread that the task needs. Or a closure was given to a
    /// [`Limiter`](crate::Limiter), which has no threads.
    NoThread,
    /// The task asks for a type of [worker state](crate::Builder::worker_state) that this pool
    /// does not have.
    NoState,
}

impl Reason {
    /// Every reason.
    pub const ALL: &[Self] = &[
        Self::Full,
        Self::Overloaded,
        Self::Closed,
        Self::NoThread,
        Self::NoState,
    ];

    /// The name in snake case, for logs and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Overloaded => "overloaded",
            Self::Closed => "closed",
            Self::NoThread => "no_thread",
            Self::NoState => "no_state",
        }
    }

    pub(crate) fn is_load(self) -> bool {
        matches!(self, Self::Full | Self::Overloaded)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the pool is full",
            Self::Overloaded => "the pool is overloaded",
            Self::Closed => "the pool is closed",
            Self::NoThread => "the operating system would not start a thread, or this is a limiter",
            Self::NoState => "the pool has no worker state of the type that the task asks for",
        })
    }
}

/// A pool's "no": why, and when to try again. The task did not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    reason: Reason,
    retry_after_micros: u32,
    pub(crate) is_over_share: bool,
}

impl Refusal {
    pub(crate) fn new(reason: Reason, retry_after: Duration) -> Self {
        let retry_after_micros = retry_after
            .as_micros()
            .try_into()
            .unwrap_or(u32::MAX)
            .max(1);
        Self {
            reason,
            retry_after_micros,
            is_over_share: false,
        }
    }

    /// The refusal that `error` is, or was caused by. It is found again whichever of the pool's
    /// types went through `?`, into `anyhow`, a box, an `io::Error` or an error that names its source.
    ///
    /// ```
    /// use sluicegate::{Pool, Reason, Refusal};
    ///
    /// let pool = Pool::builder("db").build()?;
    /// pool.close();
    /// let error: Box<dyn std::error::Error> = pool.spawn(|| ()).unwrap_err().into();
    /// assert_eq!(Refusal::find(&*error).unwrap().reason(), Reason::Closed);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn find(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        Cause::find(error)?.refusal()
    }

    /// Why the task was refused.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// How long the pool expects to need for the work that it has or, if that is longer, how long
    /// its workers have been stuck. One second if no task has ended yet, or if the reason is not load.
    pub fn retry_after(&self) -> Duration {
        Duration::from_micros(self.retry_after_micros.into())
    }

    /// Whether the task's [key](crate::Key) is asking for more than its share, while the pool has room
    /// for others. The caller is then at fault, and not the service.
    pub fn is_over_share(&self) -> bool {
        self.is_over_share
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task refused: {}", self.reason)
    }
}

impl std::error::Error for Refusal {}

/// A [`Refusal`] together with the closure, which has not run.
///
/// ```
/// use sluicegate::{Pool, Reason};
///
/// let pool = Pool::builder("mail").build()?;
/// pool.close();
/// let refused = pool.spawn(|| 6 * 7).unwrap_err();
/// assert_eq!(refused.reason(), Reason::Closed);
/// assert_eq!(refused.into_inner()(), 42);
/// # Ok::<(), sluicegate::Error>(())
/// ```
pub struct Refused<F> {
    refusal: Refusal,
    /// Never locked: it makes the error `Sync` for any closure that is `Send`.
    closure: Mutex<F>,
}

impl<F> Refused<F> {
    pub(crate) fn new(refusal: Refusal, closure: F) -> Self {
        Self {
            refusal,
            closure: Mutex::new(closure),
        }
    }

    /// Why the task was refused.
    pub fn reason(&self) -> Reason {
        self.refusal.reason()
    }

    /// See [`Refusal::retry_after`].
    pub fn retry_after(&self) -> Duration {
        self.refusal.retry_after()
    }

    /// The refusal without the closure.
    pub fn refusal(&self) -> Refusal {
        self.refusal
    }

    /// The closure.
    pub fn into_inner(self) -> F {
        self.closure
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F> fmt::Debug for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused")
            .field("reason", &self.reason())
            .field("retry_after", &self.retry_after())
            .finish_non_exhaustive()
    }
}

impl<F> fmt::Display for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.refusal.fmt(f)
    }
}

/// Its source is the [`Refusal`], since nobody can name a closure's type to downcast to this one.
impl<F> std::error::Error for Refused<F> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.refusal)
    }
}

/// Why a task gave no value.
///
/// Only `Panicked` and `TimedOut` mean that it started; after any other, a retry is safe.
///
/// ```
/// use sluicegate::{Pool, TaskError};
///
/// let pool = Pool::builder("parse").build()?;
/// let error = pool.spawn(|| "x".parse::<u8>().unwrap())?.join().unwrap_err();
/// assert!(matches!(error, TaskError::Panicked(_)) && error.started());
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskError {
    /// It panicked.
    Panicked(Panic),
    /// Its deadline passed while it ran. It has been signalled, and may still be running.
    TimedOut,
    /// It was cancelled while queued.
    Cancelled,
    /// There was no room, and the policy is [`Discard`](crate::WhenFull::Discard).
    Discarded,
    /// A newer task took its place, under [`EvictOldest`](crate::WhenFull::EvictOldest).
    Evicted,
    /// It was still queued at its deadline, or too near it to finish.
    Expired,
    /// The pool was shut down first.
    ShutDown,
    /// Its handle was made before the pool was asked, and the pool then refused it.
    Refused(Refusal),
    /// A task joined it while holding what it needs: the worker's state or, under
    /// [`max_per_key`](crate::Builder::max_per_key), its key.
    WouldDeadlock,
    /// It needs the worker's state, which [could not be built](crate::Builder::try_worker_state).
    StateFailed(StateError),
}

impl TaskError {
    /// Whether the task started, and so may have had an effect.
    pub fn started(&self) -> bool {
        matches!(self, Self::Panicked(_) | Self::TimedOut)
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Panicked(panic) => return write!(f, "task panicked: {}", panic.message()),
            Self::Refused(refusal) => return refusal.fmt(f),
            Self::StateFailed(error) => return error.fmt(f),
            Self::TimedOut => "task was still running at its deadline",
            Self::Cancelled => "task was cancelled before it started",
            Self::Discarded => "task was discarded because the pool is full",
            Self::Evicted => "task was evicted from the queue by a newer one",
            Self::Expired => "task ran out of time before it started",
            Self::ShutDown => "the pool shut down before the task started",
            Self::WouldDeadlock => {
                "task needs its key or the worker's state, which the task that joins it is holding"
            }
        })
    }
}

impl std::error::Error for TaskError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            Self::StateFailed(error) => error.source(),
            _ => None,
        }
    }
}

/// A setting that cannot work.
///
/// ```
/// let error = sluicegate::Pool::fixed("db", 4).max_threads(2).build().unwrap_err();
/// assert_eq!(error.setting(), "max_threads");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    setting: &'static str,
    problem: String,
}

impl ConfigError {
    pub(crate) fn new(setting: &'static str, problem: impl Into<String>) -> Self {
        Self {
            setting,
            problem: problem.into(),
        }
    }

    /// The name of the setting, which is that of its method.
    pub fn setting(&self) -> &'static str {
        self.setting
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "invalid `{}`: {}", self.setting, self.problem)
    }
}

impl std::error::Error for ConfigError {}

/// Any error from building a pool, submitting a task or taking its result; `?` converts those.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// use sluicegate::{Error, Pool, Reason};
///
/// let pool = Pool::single("db").queue_capacity(0).build()?;
/// let _only_place = pool.reserve().await?;
/// let error = pool.run(|| ()).await.unwrap_err();
/// assert!(matches!(error, Error::Refused(refusal) if refusal.reason() == Reason::Full));
/// assert!(!error.started() && error.retry_after().is_some());
/// # Ok::<(), sluicegate::Error>(()) }).unwrap();
/// ```
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The pool refused the task.
    Refused(Refusal),
    /// The pool accepted the task, but it gave no value.
    Task(TaskError),
    /// A setting is invalid.
    Config(ConfigError),
}

impl Error {
    /// If the task was refused, [how long to wait](Refusal::retry_after) before another try. The
    /// other errors carry no such hint; [`Handle::retry_after`](crate::Handle::retry_after) has one.
    pub fn retry_after(&self) -> Option<Duration> {
        Cause::of(self)
            .refusal()
            .map(|refusal| refusal.retry_after())
    }

    /// Whether the task started, and so may have had an effect. If not, a retry is safe.
    pub fn started(&self) -> bool {
        matches!(self, Self::Task(error) if error.started())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(f),
            Self::Task(error) => error.fmt(f),
            Self::Config(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Task(error) => error.source(),
            Self::Refused(_) | Self::Config(_) => None,
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl<F> From<Refused<F>> for Error {
    fn from(refused: Refused<F>) -> Self {
        Self::Refused(refused.refusal)
    }
}

impl From<TaskError> for Error {
    fn from(error: TaskError) -> Self {
        match error {
            TaskError::Refused(refusal) => Self::Refused(refusal),
            error => Self::Task(error),
        }
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}
