//! The consumer's side.

use crate::Spillway;
use anyhow::{Context as _, anyhow};
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt as _;
use sluicegate::Task;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// All consumers share this name, and so the jobs.
const CONSUMER: &str = "workers";

/// How long one request for a job stays open, and the pause after one that failed.
const POLL: Duration = Duration::from_secs(1);

impl Spillway {
    /// Runs jobs from the stream until the pool is closed, and then sees those it has taken through.
    ///
    /// A job goes to another consumer once its own has been silent for a `lease`, and one that fails
    /// is tried again after as long. The first consumer of a stream sets the lease for all.
    pub async fn consume(&self, lease: Duration) -> anyhow::Result<()> {
        let config = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_policy: AckPolicy::Explicit,
            ack_wait: lease,
            // The pools are the limit. With one here, enough failing jobs would block the rest.
            max_ack_pending: -1,
            ..Default::default()
        };
        let consumer = self.stream.get_or_create_consumer(CONSUMER, config).await;
        let consumer: PullConsumer = consumer.context("cannot open the consumer")?;
        let lease = consumer.cached_info().config.ack_wait;

        let mut taken = JoinSet::new();
        // Room first, then the job: what this process cannot start soon stays with the server.
        while let Ok(place) = self.pool.reserve().await {
            match next_job(&consumer).await {
                Ok(Some(message)) => {
                    let task = place.spawn(self.task(&message.payload));
                    taken.spawn(see_through(message, task, lease));
                }
                Ok(None) => {}
                Err(error) => {
                    eprintln!("cannot fetch a job: {error}");
                    sleep(POLL).await;
                }
            }
            while taken.try_join_next().is_some() {}
        }
        taken.join_all().await;
        Ok(())
    }
}

async fn next_job(consumer: &PullConsumer) -> Result<Option<Message>, async_nats::Error> {
    let request = consumer.batch().max_messages(1).expires(POLL);
    request.messages().await?.next().await.transpose()
}

/// Keeps a job's lease while it is queued or running, and then tells the server how it went.
async fn see_through(message: Message, mut task: Task<anyhow::Result<()>>, lease: Duration) {
    let outcome = loop {
        match timeout(lease / 3, &mut task).await {
            Ok(outcome) => break outcome.unwrap_or_else(|error| Err(anyhow!(error))),
            Err(_) => complain(message.ack_with(AckKind::Progress).await),
        }
    };
    let verdict = match outcome {
        Ok(()) => AckKind::Ack,
        Err(error) => {
            eprintln!("a job failed, and will be tried again: {error:#}");
            AckKind::Nak(Some(lease))
        }
    };
    complain(message.double_ack_with(verdict).await);
}

/// A word that never reaches the server costs a second run of the job, and no more.
fn complain(sent: Result<(), async_nats::Error>) {
    if let Err(error) = sent {
        eprintln!("cannot reach the server about a job, which may run again: {error}");
    }
}
