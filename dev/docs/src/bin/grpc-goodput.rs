//! Offers the tonic recipe three times the calls that it can serve, and prints how many are answered
//! in time. The pool has its default settings, but for the number of threads.

use sluicegate::{Admission, Builder, Pool};
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

const THREADS: usize = 4;
const WORK_MILLIS: u64 = 20;
const LOAD: f64 = 3.0;
const PATIENCE: Duration = Duration::from_millis(500);
const LENGTH: Duration = Duration::from_secs(10);

/// Calls that the threads can finish in a second.
const CAPACITY: f64 = THREADS as f64 * 1e3 / WORK_MILLIS as f64;

#[tokio::main]
async fn main() {
    let default = || Pool::fixed("reports", THREADS);
    let unprotected = default().unbounded_queue().admission(Admission::Fixed);
    println!(
        "| Pool | Clients | Goodput | Refused | Median time of an answer |\n|---|---|---|---|---|"
    );
    trial("default", default(), true).await;
    trial("default", default(), false).await;
    trial("unbounded", unprotected, false).await;
}

async fn trial(name: &str, pool: Builder, sends_timeout: bool) {
    let pool = pool.build().expect("the settings are valid");
    let client = sluicegate_docs::recipes::grpc::start(pool.handle()).await;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut calls = JoinSet::new();
    let start = Instant::now();
    let mut due = start;
    let end = start + LENGTH;
    while due < end {
        sleep_until(due).await;
        let mut request = tonic::Request::new(WORK_MILLIS);
        if sends_timeout {
            request.set_timeout(PATIENCE);
        }
        let call = timeout(PATIENCE, client.clone().write(request));
        calls.spawn(async move { (call.await, due, Instant::now()) });
        due += Duration::from_secs_f64(-(1.0 - rng.f64()).ln() / (LOAD * CAPACITY));
    }

    let calls = calls.join_all().await;
    let mut refused = 0;
    let mut times = Vec::new();
    for (answer, due, at) in &calls {
        match answer {
            Ok(Ok(_)) if *at <= end.min(*due + PATIENCE) => times.push(*at - *due),
            Ok(Err(status)) if status.code() == tonic::Code::Unavailable => refused += 1,
            _ => {}
        }
    }
    times.sort();
    println!(
        "| {name} | {} | {:.0}% | {:.0}% | {} ms |",
        if sends_timeout {
            "send `grpc-timeout`"
        } else {
            "just leave"
        },
        100.0 * times.len() as f64 / (CAPACITY * LENGTH.as_secs_f64()),
        100.0 * f64::from(refused) / calls.len() as f64,
        times.get(times.len() / 2).map_or(0, Duration::as_millis),
    );
    _ = pool.shutdown_async(Duration::ZERO, PATIENCE).await;
}
