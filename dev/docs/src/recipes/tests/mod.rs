mod actix;
mod anyhow;
mod grpc;
mod metrics;
mod opentelemetry;
mod runtime;
mod settings;

use sluicegate::{Builder, Handle, ManualClock, Pool, Stats, Task};
use std::time::{Duration, Instant};

/// Only a fault makes a test wait this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// A report that is written until its task is stopped.
const ENDLESS: u64 = u64::MAX;

fn one_worker(queue_capacity: usize) -> Builder {
    Pool::single("test").queue_capacity(queue_capacity)
}

/// Holds a worker until the handle is dropped.
fn occupy(pool: &Handle) -> Task<String> {
    let task = pool.spawn(|| crate::recipes::write_report(ENDLESS));
    task.unwrap().cancel_on_drop()
}

async fn until(pool: &Handle, holds: impl Fn(&Stats) -> bool) {
    let began = Instant::now();
    while !holds(&pool.stats()) {
        assert!(began.elapsed() < PATIENCE, "{:?}", pool.stats());
        tokio::task::yield_now().await;
    }
}

/// For a pool of one worker and one place: a "search" runs for 2 s, an "export" is cancelled after
/// 2 s in the queue, and a third task is refused as full. `while_queued` is called in between.
fn three_fates(pool: Builder, while_queued: impl FnOnce(Handle)) {
    let clock = ManualClock::new();
    let pool = pool.clock(&clock).build().unwrap();
    let (started, has_started) = std::sync::mpsc::channel();
    let search = move || (started.send(()), crate::recipes::write_report(ENDLESS));
    let search = pool.task().label("search").spawn(search).unwrap();
    let search = search.cancel_on_drop();
    has_started.recv().unwrap();
    let export = pool.task().label("export").spawn(|| ()).unwrap();
    pool.spawn(|| ()).unwrap_err();
    while_queued(pool.handle());
    clock.advance(Duration::from_secs(2));
    export.cancel();
    search.cancel();
    _ = search.join();
}
