//! Mapping a function over many items and collecting every result, in nanoseconds per item.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use rayon::prelude::*;

use super::work::Work;
use super::{Workload, time_each, warmed};
use crate::contestants::{Contestant, Rayon, Size, Sluicegate};

/// How many futures `buffered` keeps for each worker.
const BUFFER: usize = 128;

/// As a `Workload`, what the users of a pool without batches write: a channel for the results,
/// or in async code `buffered`.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    pub(crate) items: usize,
    pub(crate) work: Option<Work>,
    pub(crate) in_order: bool,
    pub(crate) is_async: bool,
}

impl Batch {
    pub(crate) fn sample_ours(self, size: Size, window: Duration) -> f64 {
        let (pool, runtime, work) = (Sluicegate::new(size).started(size), runtime(), self.work);
        let collect = || {
            let batch = pool.0.batch().map(0..self.items, move |n| apply(work, n));
            let batch = if self.in_order {
                batch
            } else {
                batch.unordered()
            };
            let value = |outcome: Result<_, _>| outcome.expect("the task runs");
            if self.is_async {
                runtime.block_on(batch.into_stream().map(value).collect())
            } else {
                batch.map(value).collect()
            }
        };
        warmed(window, |window| self.time(window, collect))
    }

    pub(crate) fn sample_par_iter(self, size: Size, window: Duration) -> f64 {
        let pool = Rayon::new(size).started(size);
        let results = || (0..self.items).into_par_iter().map(|n| apply(self.work, n));
        warmed(window, |window| {
            self.time(window, || pool.0.install(|| results().collect()))
        })
    }

    fn time(self, window: Duration, collect: impl Fn() -> Vec<u64>) -> f64 {
        let sum = (self.items * (self.items - 1) / 2) as u64;
        let step = |_| assert_eq!(collect().iter().sum::<u64>(), sum);
        time_each(window, 1, step) / self.items as f64
    }

    fn through_channel(self, pool: &impl Contestant) -> Vec<u64> {
        let (reply, results) = crossbeam_channel::unbounded();
        for n in 0..self.items {
            let (reply, work) = (reply.clone(), self.work);
            pool.execute(move || reply.send((n, apply(work, n))).expect("the caller waits"));
        }
        let results = results.iter().take(self.items);
        if !self.in_order {
            return results.map(|(_, value)| value).collect();
        }
        let mut values = vec![0; self.items];
        results.for_each(|(n, value)| values[n] = value);
        values
    }

    async fn buffered(self, pool: &impl Contestant, size: Size) -> Vec<u64> {
        let (work, buffer) = (self.work, (BUFFER * size.workers).min(size.capacity));
        let tasks = stream::iter(0..self.items).map(|n| pool.run(move || apply(work, n)));
        if self.in_order {
            tasks.buffered(buffer).collect().await
        } else {
            tasks.buffer_unordered(buffer).collect().await
        }
    }
}

impl Workload for Batch {
    fn measure<P: Contestant>(self, pool: &Arc<P>, size: Size, window: Duration) -> f64 {
        if self.is_async {
            let runtime = runtime();
            self.time(window, || runtime.block_on(self.buffered(&**pool, size)))
        } else {
            self.time(window, || self.through_channel(&**pool))
        }
    }
}

fn apply(work: Option<Work>, item: usize) -> u64 {
    if let Some(work) = work {
        work.perform();
    }
    black_box(item as u64)
}

fn runtime() -> tokio::runtime::Runtime {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.expect("tokio starts")
}
