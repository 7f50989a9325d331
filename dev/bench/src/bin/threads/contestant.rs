//! The ways of choosing how many tasks run at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use congestion_limiter::aggregation::{Average, Percentile};
use congestion_limiter::limiter::{DefaultLimiter, Limiter, Outcome};
use congestion_limiter::limits::{Gradient, Vegas, Windowed};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sluicegate::Pool;
use sluicegate_bench::{AbortOnDrop, blocking_threads};
use tokio::runtime::Runtime;

/// The most threads that any contestant may use, which is `spawn_blocking`'s default.
pub(crate) const MAX: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Contestant {
    NothingSet,
    Fixed(usize),
    SpawnBlocking,
    /// congestion-limiter's algorithms, each before `spawn_blocking`.
    Vegas,
    Gradient,
}

/// One replica of a contestant.
pub(crate) enum Executor {
    Pool(Pool),
    Tokio(Runtime),
    Limited(Arc<dyn Limiter + Send>, Runtime),
}

impl Contestant {
    pub(crate) fn start(self) -> Result<Executor> {
        // The limiter starts at 10, as in its README. From 2, its gradient never rises.
        let first = 10;
        let range = 2..=MAX;
        let limiter: Arc<dyn Limiter + Send> = match self {
            Self::NothingSet => return Ok(Executor::Pool(Pool::builder("auto").build()?)),
            Self::SpawnBlocking => return Ok(Executor::Tokio(blocking_threads(MAX)?)),
            Self::Fixed(threads) => {
                return Ok(Executor::Pool(Pool::fixed("fixed", threads).build()?));
            }
            Self::Vegas => {
                let vegas = Windowed::new(Vegas::new(first, range), Percentile::new(0.9));
                Arc::new(DefaultLimiter::new(vegas))
            }
            Self::Gradient => {
                let gradient = Windowed::new(Gradient::new(first, range), Average::default());
                Arc::new(DefaultLimiter::new(gradient))
            }
        };
        Ok(Executor::Limited(limiter, blocking_threads(MAX)?))
    }
}

impl Executor {
    /// Resolves to whether `job` ran and succeeded.
    pub(crate) fn call(
        &self,
        key: Option<u64>,
        timeout: Option<Duration>,
        job: impl FnOnce() -> bool + Send + 'static,
    ) -> BoxFuture<'static, bool> {
        match self {
            Self::Pool(pool) => call_pool(pool.handle(), key, timeout, job).boxed(),
            Self::Tokio(threads) => {
                let task = AbortOnDrop(threads.spawn_blocking(job));
                task.map(|result| result.unwrap_or(false)).boxed()
            }
            Self::Limited(limiter, threads) => {
                call_limited(limiter.clone(), threads.handle().clone(), timeout, job).boxed()
            }
        }
    }
}

async fn call_pool(
    pool: sluicegate::Handle,
    key: Option<u64>,
    timeout: Option<Duration>,
    job: impl FnOnce() -> bool + Send + 'static,
) -> bool {
    let mut task = pool.task();
    if let Some(key) = key {
        task = task.key(key);
    }
    if let Some(timeout) = timeout {
        task = task.timeout(timeout);
    }
    let job = move || {
        let succeeded = job();
        if !succeeded {
            sluicegate::current().fail();
        }
        succeeded
    };
    task.run(job).await.unwrap_or(false)
}

/// Half of the time-out is for waiting, so that the limiter has a queue as the pools do. A job
/// that fails, or overruns the other half, is reported to it as overload.
async fn call_limited(
    limiter: Arc<dyn Limiter + Send>,
    threads: tokio::runtime::Handle,
    timeout: Option<Duration>,
    job: impl FnOnce() -> bool + Send + 'static,
) -> bool {
    let half = timeout.map(|timeout| timeout / 2);
    let Some(token) = limiter
        .acquire_timeout(half.unwrap_or(Duration::from_millis(500)))
        .await
    else {
        return false;
    };
    let start = Instant::now();
    let succeeded = threads.spawn_blocking(job).await.unwrap_or(false);
    let is_well = succeeded && half.is_none_or(|half| start.elapsed() < half);
    let outcome = if is_well {
        Outcome::Success
    } else {
        Outcome::Overload
    };
    limiter.release(token, Some(outcome)).await;
    succeeded
}
