//! Keys, priorities and `max_per_key`.

mod holding_back;
mod max_per_key;
mod sharing;
mod ways_in;

use crate::support::*;
use sluicegate::{
    Builder, Cancel, Error, Handle, Key, ManualClock, Pool, Priority, Reason, Scheduler, Task,
    TaskError, WhenFull,
};
use std::net::IpAddr;
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

const MILLI: Duration = Duration::from_millis(1);

/// A pool whose time stands still, so that every task costs the same.
fn untimed(builder: Builder) -> Pool {
    builder.clock(&ManualClock::new()).build().unwrap()
}

fn ordered(threads: usize, capacity: usize) -> Pool {
    untimed(sized(threads, capacity).max_per_key(1))
}

/// Starts a task of `key` that waits at a gate of its own.
#[track_caller]
fn occupy_with(pool: &Handle, key: impl Into<Key>) -> Gate {
    let gate = Gate::default();
    pool.task().key(key).execute(gate.hold()).unwrap();
    gate.await_arrivals(1);
    gate
}

/// Submits tasks of `key` until one is refused.
fn flood(pool: &Handle, key: &'static str) -> Vec<Task<()>> {
    std::iter::from_fn(|| {
        pool.task()
            .key(key)
            .when_full(WhenFull::Refuse)
            .spawn(|| ())
            .ok()
    })
    .collect()
}
