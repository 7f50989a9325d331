//! Pools whose workers are all held: refusing a task, and cancelling a queued one.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use qubit_thread_pool::FixedThreadPool;
use sluicegate::{Cancel, WhenFull};

use super::throughput::echo;
use super::{nanos_each, repeat_until, time_each, warmed};
use crate::contestants::ours::builder;
use crate::contestants::{Channel, Contestant, Hold, Qubit, Size, Sluicegate};

/// The argument that makes this program print [`churn`] and nothing else.
pub(crate) const CHURN_FLAG: &str = "--churn";

/// Nanoseconds per `execute` on a full sluicegate pool under `policy`.
pub(crate) fn overflow(policy: WhenFull, size: Size, window: Duration) -> f64 {
    let refuses = matches!(policy, WhenFull::Refuse);
    let pool = Sluicegate::build(builder(size).when_full(policy));
    when_full(&pool, size, window, |n| {
        assert_eq!(pool.0.execute(small(n)).is_err(), refuses);
    })
}

/// Nanoseconds per refusal by a full crossbeam channel.
pub(crate) fn channel_refusal(size: Size, window: Duration) -> f64 {
    let pool = Channel::new(size);
    when_full(&pool, size, window, |n| {
        assert!(pool.0.try_send(Box::new(small(n))).is_err())
    })
}

/// Nanoseconds per refusal by qubit-thread-pool with a bounded queue.
pub(crate) fn qubit_refusal(size: Size, window: Duration) -> f64 {
    let builder = FixedThreadPool::builder()
        .pool_size(size.workers)
        .queue_capacity(size.capacity);
    let pool = Qubit(builder.build().expect("qubit starts"));
    when_full(&pool, size, window, |n| assert!(!pool.offer(small(n))))
}

/// Nanoseconds to cancel a random task of a full queue and queue another. Both are timed, so that
/// work that a cancel leaves for later is counted.
pub(crate) fn cancel(size: Size, window: Duration) -> f64 {
    let pool = Sluicegate::new(size);
    let _hold = Hold::workers(&pool, size.workers);
    let spawn = || pool.0.spawn(echo::<1>(0)).expect("there is room");
    replace_at_random(size.capacity, window, spawn, |task| {
        assert!(matches!(task.cancel(), Cancel::Removed));
    })
}

/// [`cancel`] on a locked `BTreeMap` of shared entries: what logarithmic time costs on this
/// machine, cache misses included.
pub(crate) fn b_tree_cancel(size: Size, window: Duration) -> f64 {
    let queue = Mutex::new(BTreeMap::new());
    let lock = || queue.lock().expect("no panic under this lock");
    let mut keys = 0_u64..;
    let insert = || {
        let key = keys.next().expect("endless");
        let entry = Arc::new(key);
        lock().insert(key, Arc::clone(&entry));
        entry
    };
    replace_at_random(size.capacity, window, insert, |entry| {
        assert!(lock().remove(&**entry).is_some());
    })
}

/// [`churn`] in a new process, as memory that earlier rows freed would hide growth in this one.
pub(crate) fn churn_apart() -> f64 {
    let program = std::env::current_exe().expect("this program has a path");
    let output = Command::new(program)
        .arg(CHURN_FLAG)
        .output()
        .expect("this program starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    String::from_utf8_lossy(&output.stdout)
        .trim()
        .parse()
        .expect(&errors)
}

/// KiB by which the process grows while 2,000,000 tasks are spawned and cancelled. One task stays
/// at the head of the queue, so that trimming cancelled tasks from that end is not enough.
pub(crate) fn churn() -> f64 {
    let size = Size::of(2);
    let pool = Sluicegate::new(size);
    let _hold = Hold::workers(&pool, size.workers);
    let spawn = || pool.0.spawn(echo::<1>(0)).expect("there is room");
    let _head = spawn();
    let mut newest = spawn();
    let mut resident_after = |tasks| {
        for _ in 0..tasks {
            let older = std::mem::replace(&mut newest, spawn());
            assert!(matches!(older.cancel(), Cancel::Removed));
        }
        memory_stats::memory_stats()
            .expect("the system reports memory")
            .physical_mem as f64
    };
    let before = resident_after(10_000);
    (resident_after(2_000_000) - before) / 1024.0
}

fn small(n: u64) -> impl FnOnce() + Send + 'static {
    move || {
        black_box(n);
    }
}

fn when_full(pool: &impl Contestant, size: Size, window: Duration, submit: impl Fn(u64)) -> f64 {
    let _hold = Hold::workers(pool, size.workers);
    (0..size.capacity).for_each(|_| pool.execute(small(0)));
    warmed(window, |window| time_each(window, 64, &submit))
}

/// Goes on past `window` until `depth` entries were replaced, to take in any periodic clean-up,
/// but gives up on that after a second.
fn replace_at_random<T>(
    depth: usize,
    window: Duration,
    mut add: impl FnMut() -> T,
    remove: impl Fn(&T),
) -> f64 {
    let mut entries: Vec<T> = (0..depth).map(|_| add()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    sluicegate_bench::rest();
    let start = Instant::now();
    let mut replaced = 0;
    while replaced < depth as u64 && start.elapsed() < Duration::from_secs(1) {
        replaced += repeat_until(Instant::now() + window, 64, |_| {
            let entry = &mut entries[random.usize(..depth)];
            remove(entry);
            *entry = add();
        });
    }
    nanos_each(start, replaced)
}
