//! How an operation fails.

use crate::domain::{Denied, Invalid};
use crate::store;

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
    /// Called on the worker, since the caller may have gone by now.
    pub(super) fn log(&self) {
        match self {
            Self::Store(error @ store::Error::Unavailable(_)) => tracing::warn!("{error}"),
            Self::Store(error) if !matches!(error, store::Error::Interrupted) => {
                tracing::error!("{error}")
            }
            expected => tracing::debug!("{expected}"),
        }
    }
}
