//! The example against a real server: `cargo test -p spill -- --ignored`.

mod support;

use async_nats::jetstream::{self, stream};
use sluicegate::Pool;
use spill::{Accepted, Spillway, SubmitError};
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;
use support::{PATIENCE, Server};
use tokio::sync::mpsc;

/// A producer whose pool refuses everything.
async fn producer(server: &Server, capacity: u32) -> Spillway {
    let closed = Pool::builder("closed").build().unwrap().handle();
    let spillway = Spillway::open(&server.url, capacity, closed, |_| unreachable!());
    spillway.await.unwrap()
}

#[test]
#[ignore = "needs nats-server"]
fn every_accepted_job_runs_though_consumers_and_the_server_are_killed() {
    let mut server = Server::start();
    let mut producer = server.spill("submit --work-ms 200", 0..100);
    assert!(producer.finish());
    let mut done = producer.said("ran ");
    let spilled = producer.said("spilled ");
    assert_eq!(done.len() + spilled.len(), 100);
    assert!(spilled.len() >= 50, "{spilled:?}");

    // This one surely dies with jobs running and queued: none can end.
    let mut stuck = server.spill("consume --work-ms 3600000 --lease-ms 500", []);
    stuck.read_until(|consumer| consumer.said("started ").len() == 2);
    stuck.kill();
    assert!(stuck.said("done ").is_empty());

    for _ in 0..3 {
        let mut busy = server.spill("consume --work-ms 5", []);
        busy.read_until(|consumer| consumer.said("done ").len() >= 5);
        busy.kill();
        done.extend(busy.said("done "));
    }
    server.crash_and_restart();

    let all: BTreeSet<_> = (0..100).map(|job| job.to_string()).collect();
    let mut last = server.spill("consume --work-ms 1", []);
    last.read_until(|consumer| &done | &consumer.said("done ") == all);
}

#[test]
#[ignore = "needs nats-server"]
fn a_full_stream_is_a_clear_refusal_and_keeps_what_it_has() {
    let server = Server::start();
    let mut producer = server.spill("submit --capacity 5 --work-ms 500", 0..50);
    assert!(!producer.finish());
    let spilled = producer.said("spilled ");
    let refused = producer.said("refused ");
    assert_eq!(spilled.len(), 5);
    assert_eq!(producer.said("ran ").len() + refused.len(), 45);
    assert!(
        refused
            .iter()
            .all(|line| line.ends_with("the stream is full")),
        "{refused:?}"
    );

    let mut consumer = server.spill("consume --work-ms 1", []);
    consumer.read_until(|consumer| consumer.said("done ").len() == 5);
    assert_eq!(consumer.said("done "), spilled);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_job_too_large_for_the_server_is_a_clear_refusal() {
    let server = Server::start();
    let producer = producer(&server, 1).await;
    let refused = producer.submit(&vec![0; 2 << 20]).await;
    assert!(matches!(refused, Err(SubmitError::TooLarge)), "{refused:?}");
    assert_eq!(producer.submit(b"small").await.unwrap(), Accepted::Spilled);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_job_that_fails_or_panics_runs_again_and_leaves_the_stream_only_when_done() {
    let server = Server::start();
    let pool = Pool::single("flaky").build().unwrap();
    let tries = Mutex::new(0..);
    let (succeed, mut successes) = mpsc::unbounded_channel();
    let work = move |job: &[u8]| {
        let attempt = tries.lock().unwrap().next().unwrap();
        anyhow::ensure!(attempt >= 2, "the first tries fail");
        assert!(attempt > 2, "the next one panics");
        Ok(succeed.send((attempt, job.to_vec()))?)
    };
    let spillway = Spillway::open(&server.url, 1, pool.handle(), work)
        .await
        .unwrap();
    assert_eq!(spillway.submit(b"job").await.unwrap(), Accepted::Spilled);
    let producer = producer(&server, 1).await;
    assert!(matches!(
        producer.submit(b"next").await,
        Err(SubmitError::Full)
    ));

    let close_when_done = async {
        let success = tokio::time::timeout(PATIENCE, successes.recv()).await;
        pool.close();
        success.unwrap()
    };
    let (consumed, success) = tokio::join!(
        spillway.consume(Duration::from_millis(300)),
        close_when_done
    );
    consumed.unwrap();
    assert_eq!(success, Some((3, b"job".to_vec())));
    assert_eq!(producer.submit(b"next").await.unwrap(), Accepted::Spilled);
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_consumer_takes_only_what_its_pool_has_room_for() {
    let server = Server::start();
    let producer = producer(&server, 100).await;
    for job in 0..20 {
        producer.submit(job.to_string().as_bytes()).await.unwrap();
    }
    // Two threads and a queue of two. It holds its jobs for longer than the test may take.
    let mut stuck = server.spill("consume --work-ms 3600000 --lease-ms 3600000", []);
    stuck.read_until(|consumer| consumer.said("started ").len() == 2);

    let mut other = server.spill("consume --work-ms 1", []);
    other.read_until(|consumer| consumer.said("done ").len() == 16);
    assert!(other.said("done ").is_disjoint(&stuck.said("started ")));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn an_existing_stream_that_could_drop_jobs_is_refused() {
    let server = Server::start();
    let jetstream = jetstream::new(async_nats::connect(&server.url).await.unwrap());
    let pool = Pool::single("idle").build().unwrap();
    let safe = stream::Config {
        name: "spill".into(),
        retention: stream::RetentionPolicy::WorkQueue,
        discard: stream::DiscardPolicy::New,
        ..Default::default()
    };
    let faults: [(_, fn(&mut stream::Config)); _] = [
        ("retention", |c| {
            c.retention = stream::RetentionPolicy::Interest
        }),
        ("discard", |c| c.discard = stream::DiscardPolicy::Old),
        ("storage", |c| c.storage = stream::StorageType::Memory),
        ("max_age", |c| c.max_age = Duration::from_secs(3600)),
        ("max_msgs_per_subject", |c| c.max_messages_per_subject = 10),
    ];
    for (setting, spoil) in faults {
        let mut config = safe.clone();
        spoil(&mut config);
        jetstream.create_stream(config).await.unwrap();
        let opened = Spillway::open(&server.url, 10, pool.handle(), |_| Ok(())).await;
        let said = opened.err().unwrap().to_string();
        assert!(said.contains(setting), "{said}");
        jetstream.delete_stream("spill").await.unwrap();
    }
    jetstream.create_stream(safe).await.unwrap();
    assert_eq!(
        producer(&server, 1).await.submit(b"job").await.unwrap(),
        Accepted::Spilled
    );
}
