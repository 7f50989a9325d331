//! The producer's side.

use crate::{STREAM, Spillway};
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::{self, ErrorCode};
use std::error::Error as _;

/// Where a job went. Either way, no crash of this process can lose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepted {
    /// It has run on the local pool.
    Ran,
    /// The server has stored it.
    Spilled,
}

/// Why a job is still its submitter's to look after.
#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    /// The pool did not complete it, and the stream is at its limit.
    #[error("the pool cannot take the job and the stream is full")]
    Full,
    /// It does not fit in one of the server's messages.
    #[error("the job is larger than the server's `max_payload`")]
    TooLarge,
    /// The server may or may not have it.
    #[error("the server did not confirm that it stored the job: {0}")]
    Unconfirmed(PublishError),
}

impl Spillway {
    /// Runs a job here or, if the pool refuses it or it fails, stores it for a consumer.
    pub async fn submit(&self, job: &[u8]) -> Result<Accepted, SubmitError> {
        // A place in the pool is only memory, so the job counts as accepted once it has run.
        match self.pool.run(self.task(job)).await {
            Ok(Ok(())) => return Ok(Accepted::Ran),
            Ok(Err(error)) => eprintln!("a job failed, and goes to the stream: {error:#}"),
            Err(sluicegate::Error::Refused(_)) => {}
            Err(error) => eprintln!("a job goes to the stream: {error}"),
        }
        let confirmation = self.jetstream.publish(STREAM, job.to_vec().into()).await?;
        confirmation.await?;
        Ok(Accepted::Spilled)
    }
}

impl From<PublishError> for SubmitError {
    fn from(error: PublishError) -> Self {
        // The server has one code for every failure to store, so only its text tells a limit.
        let is_limit = |cause: &jetstream::Error| {
            cause.error_code() == ErrorCode::STREAM_STORE_FAILED
                && cause.to_string().contains("exceeded")
        };
        let cause = error.source().and_then(|cause| cause.downcast_ref());
        match error.kind() {
            PublishErrorKind::MaxPayloadExceeded => Self::TooLarge,
            _ if cause.is_some_and(is_limit) => Self::Full,
            _ => Self::Unconfirmed(error),
        }
    }
}
