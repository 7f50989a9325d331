//! The pool's errors inside other errors: putting them in an `io::Error`, and finding them again.

use super::{ConfigError, Error, Reason, Refusal, Refused, TaskError};
use std::error::Error as StdError;
use std::io;

/// One of the pool's errors, whichever type holds it.
#[derive(Clone, Copy)]
pub(crate) enum Cause<'a> {
    Refused(Refusal),
    /// Never [`TaskError::Refused`].
    Task(&'a TaskError),
    Config,
}

impl<'a> Cause<'a> {
    pub(crate) fn of(error: &'a Error) -> Self {
        match error {
            Error::Refused(refusal) => Self::Refused(*refusal),
            Error::Task(error) => Self::of_task(error),
            Error::Config(_) => Self::Config,
        }
    }

    fn of_task(error: &'a TaskError) -> Self {
        match error {
            TaskError::Refused(refusal) => Self::Refused(*refusal),
            error => Self::Task(error),
        }
    }

    /// The outermost of the pool's errors among `error` and its sources.
    pub(crate) fn find(error: &'a (dyn StdError + 'static)) -> Option<Self> {
        let inner = |&error: &&'a (dyn StdError + 'static)| match error.downcast_ref::<io::Error>()
        {
            // Its `source` skips the error that it wraps.
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => error.source(),
        };
        std::iter::successors(Some(error), inner).find_map(|error| {
            error
                .downcast_ref()
                .map(Self::of)
                .or_else(|| error.downcast_ref().map(Self::of_task))
                .or_else(|| error.downcast_ref().copied().map(Self::Refused))
        })
    }

    pub(crate) fn refusal(self) -> Option<Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }
}

/// The `io::Error` wraps the [`Error`], and has the nearest kind: `ResourceBusy` for lack of room,
/// `TimedOut` for lack of time, `InvalidInput` for a setting or a type of state, `Deadlock`, or `Other`.
///
/// ```
/// use std::io;
///
/// fn size(pool: &sluicegate::Handle) -> io::Result<u64> {
///     pool.spawn(|| Ok(std::env::current_exe()?.metadata()?.len()))?.join()?
/// }
///
/// let pool = sluicegate::Pool::builder("files").build()?;
/// assert!(size(&pool)? > 0);
/// # Ok::<(), io::Error>(())
/// ```
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        use io::ErrorKind::{Deadlock, InvalidInput, Other, ResourceBusy, TimedOut};
        let kind = match Cause::of(&error) {
            Cause::Refused(refusal) => match refusal.reason() {
                Reason::Full | Reason::Overloaded => ResourceBusy,
                Reason::NoState => InvalidInput,
                Reason::Closed | Reason::NoThread => Other,
            },
            Cause::Task(TaskError::Discarded | TaskError::Evicted) => ResourceBusy,
            Cause::Task(TaskError::Expired | TaskError::TimedOut) => TimedOut,
            Cause::Task(TaskError::WouldDeadlock) => Deadlock,
            Cause::Task(_) => Other,
            Cause::Config => InvalidInput,
        };
        Self::new(kind, error)
    }
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        Error::from(refusal).into()
    }
}

impl<F> From<Refused<F>> for io::Error {
    fn from(refused: Refused<F>) -> Self {
        Error::from(refused).into()
    }
}

impl From<TaskError> for io::Error {
    fn from(error: TaskError) -> Self {
        Error::from(error).into()
    }
}

impl From<ConfigError> for io::Error {
    fn from(error: ConfigError) -> Self {
        Error::from(error).into()
    }
}
