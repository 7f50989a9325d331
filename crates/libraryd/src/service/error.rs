//! How an operation fails.

use super::Throttle;
use crate::domain::{Denied, Invalid};
use crate::store;

/// In an outage every request fails alike, and a warning for each would flood the log.
static OUTAGE_WARNINGS: Throttle = Throttle::new();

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
        use store::Error::{Interrupted, Stalled, Unavailable};
        // The pool knows by itself of a task that it has stopped. But the database may stop a statement
        // too, as when its own limit runs out just before the pool's timer has its turn.
        let task = sluicegate::current();
        match self {
            Self::Store(Interrupted) if task.is_cancelled() => {}
            Self::Store(_) => task.fail(),
            _ => {}
        }
        match self {
            Self::Store(error @ (Unavailable(_) | Stalled(_))) if OUTAGE_WARNINGS.is_due() => {
                tracing::warn!("{error}")
            }
            Self::Store(error) if !matches!(error, Unavailable(_) | Stalled(_) | Interrupted) => {
                tracing::error!("{error}")
            }
            expected => tracing::debug!("{expected}"),
        }
    }
}
