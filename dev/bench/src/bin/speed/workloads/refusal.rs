//! Nanoseconds for a full pool to refuse a task.

use std::time::Duration;

use qubit_thread_pool::FixedThreadPool;
use sluicegate::WhenFull;

use super::throughput::counted;
use super::{time_each, warmed};
use crate::contestants::{Channel, Contestant, Hold, Qubit, Size, Sluicegate};

pub(crate) fn ours(size: Size, window: Duration) -> f64 {
    let pool = Sluicegate::with_policy(size, WhenFull::Refuse);
    when_full(&pool, size, window, |n| pool.0.execute(counted(n)).is_ok())
}

pub(crate) fn channel(size: Size, window: Duration) -> f64 {
    let pool = Channel::new(size);
    when_full(&pool, size, window, |n| {
        pool.0.try_send(Box::new(counted(n))).is_ok()
    })
}

pub(crate) fn qubit(size: Size, window: Duration) -> f64 {
    let builder = FixedThreadPool::builder()
        .pool_size(size.workers)
        .queue_capacity(size.capacity);
    let pool = Qubit(builder.build().expect("qubit starts"));
    when_full(&pool, size, window, |n| pool.offer(counted(n)))
}

/// `offer` says whether the pool took the task.
fn when_full(
    pool: &impl Contestant,
    size: Size,
    window: Duration,
    offer: impl Fn(u64) -> bool,
) -> f64 {
    let _hold = Hold::workers(pool, size.workers);
    (0..size.capacity).for_each(|_| pool.execute(|| ()));
    warmed(window, |window| {
        time_each(window, 64, |n| assert!(!offer(n)))
    })
}
