//! How an operation fails.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::domain::{Denied, Invalid};
use crate::store;

/// In an outage every request fails alike, and a warning for each would flood the log.
const OUTAGE_WARNING_GAP: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error(transparent)]
    Store(#[from] store::Error),
    /// The task was refused, ran out of time or panicked.
    #[error(transparent)]
    Pool(#[from] sluicegate::Error),
}

impl Error {
    /// Tells the log, and the pool if the database has failed. Called on the worker, since the caller
    /// may have gone by now.
    pub(super) fn report(&self) {
        use store::Error::{Interrupted, Unavailable};
        // The pool knows by itself of a task that it has stopped.
        if matches!(self, Self::Store(error) if !matches!(error, Interrupted)) {
            sluicegate::current().fail();
        }
        match self {
            Self::Store(error @ Unavailable(_)) if outage_warning_is_due() => {
                tracing::warn!("{error}")
            }
            Self::Store(error) if !matches!(error, Unavailable(_) | Interrupted) => {
                tracing::error!("{error}")
            }
            expected => tracing::debug!("{expected}"),
        }
    }
}

fn outage_warning_is_due() -> bool {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let due = last.is_none_or(|last| last.elapsed() >= OUTAGE_WARNING_GAP);
    if due {
        *last = Some(Instant::now());
    }
    due
}
