//! The limiter, with futures that are polled by hand.

mod promises;
mod random;
#[cfg(feature = "axum")]
mod with_layer;

use crate::support::{Polled, block_on, checked_stats};
use sluicegate::{Error, Limiter, LimiterBuilder, ManualClock, Stats, TaskError};
use std::future::pending;
use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

fn sized(limit: usize, capacity: usize) -> LimiterBuilder {
    Limiter::builder("test")
        .limit(limit)
        .queue_capacity(capacity)
}

#[track_caller]
fn stats(limiter: &Limiter) -> Stats {
    checked_stats(&limiter.handle())
}

/// Holds a permit, or a place in the queue, until it is dropped.
pub(crate) fn hold(limiter: &Limiter) -> Polled<impl Future<Output = Result<(), Error>> + use<>> {
    Polled::pending(limiter.task().timeout(Duration::MAX).run(pending()))
}

/// A future that must not be polled.
async fn forbidden() {
    panic!("a future was polled that must not be");
}
