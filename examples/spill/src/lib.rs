//! An example for work that may be neither refused nor lost.
//!
//! A job runs on the local pool if there is room, and otherwise waits in a NATS JetStream stream of
//! limited size. A consumer on any machine takes one job for each place that it has reserved in its
//! pool, and acknowledges the job after it has run. So an accepted job runs at least once, and
//! must be safe to run twice.

mod consume;
mod submit;

pub use submit::{Accepted, SubmitError};

use anyhow::Context as _;
use async_nats::jetstream::{self, stream};
use sluicegate::Handle;
use std::sync::Arc;

/// The name of the stream, and the subject of its messages.
const STREAM: &str = "spill";

/// The stream is full at this size, however few jobs it holds.
const MAX_BYTES: i64 = 256 << 20;

type Work = Arc<dyn Fn(&[u8]) -> anyhow::Result<()> + Send + Sync>;

/// A pool, with a durable queue for what it cannot take. Cloning is cheap.
///
/// A closure cannot leave its process, so a job is bytes and every process has the same function
/// to run them.
#[derive(Clone)]
pub struct Spillway {
    jetstream: jetstream::Context,
    stream: stream::Stream,
    pool: Handle,
    work: Work,
}

impl Spillway {
    /// Connects to the NATS server at `url`. If there is no stream yet, it makes one that holds
    /// `capacity` jobs; one that exists keeps its size, and is refused if it could drop a job.
    pub async fn open(
        url: &str,
        capacity: u32,
        pool: Handle,
        work: impl Fn(&[u8]) -> anyhow::Result<()> + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        // To JetStream, 0 is no limit.
        anyhow::ensure!(capacity > 0, "the stream's capacity must be at least 1");
        let client = async_nats::connect(url).await;
        let jetstream = jetstream::new(client.context("cannot reach the NATS server")?);
        let config = stream::Config {
            name: STREAM.into(),
            storage: stream::StorageType::File,
            // A job stays until it is acknowledged...
            retention: stream::RetentionPolicy::WorkQueue,
            // ...so a full stream must refuse the newest. By default it would drop the oldest.
            discard: stream::DiscardPolicy::New,
            max_messages: capacity.into(),
            max_bytes: MAX_BYTES,
            ..Default::default()
        };
        let stream = jetstream.get_or_create_stream(config).await;
        let stream = stream.context("cannot open the stream; does the server run with `-js`?")?;
        check_keeps_jobs(&stream.cached_info().config)?;
        Ok(Self {
            stream,
            jetstream,
            pool,
            work: Arc::new(work),
        })
    }

    fn task(&self, job: &[u8]) -> impl FnOnce() -> anyhow::Result<()> + Send + use<> {
        let work = Arc::clone(&self.work);
        let job = job.to_vec();
        move || work(&job)
    }
}

/// A stream that someone else has made confirms a job whether or not it will keep it.
fn check_keeps_jobs(config: &stream::Config) -> anyhow::Result<()> {
    let needs = [
        (
            config.retention == stream::RetentionPolicy::WorkQueue,
            "retention must be `workqueue`",
        ),
        (
            config.discard == stream::DiscardPolicy::New,
            "discard policy must be `new`",
        ),
        (
            config.storage == stream::StorageType::File,
            "storage must be `file`",
        ),
        (config.max_age.is_zero(), "`max_age` must be unlimited"),
        (
            config.max_messages_per_subject <= 0 || config.discard_new_per_subject,
            "`max_msgs_per_subject` must be unlimited",
        ),
    ];
    let unmet = Vec::from_iter(needs.iter().filter(|(met, _)| !met).map(|(_, need)| *need));
    anyhow::ensure!(
        unmet.is_empty(),
        "the existing stream `{STREAM}` could lose jobs: its {}. Empty it and delete it, and it is made anew",
        unmet.join(", and its ")
    );
    Ok(())
}
