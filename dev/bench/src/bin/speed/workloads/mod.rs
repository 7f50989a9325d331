//! What is timed. Every workload returns a figure of which less is better.
//!
//! A sample gets a new pool, so no other contestant's threads exist while it is taken.

pub(crate) mod depth;
pub(crate) mod labels;
pub(crate) mod quiet;
pub(crate) mod refusal;
pub(crate) mod start;
mod tally;
pub(crate) mod throughput;
pub(crate) mod work;

use std::sync::{Arc, Barrier, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::contestants::{Contestant, Size};

/// Something that any Rust pool can be asked to do.
pub(crate) trait Workload: Copy + 'static {
    /// Takes one measurement that lasts about `window`.
    fn measure<P: Contestant>(self, pool: &Arc<P>, size: Size, window: Duration) -> f64;

    /// Takes one measurement on a pool of its own, warmed up and rested.
    fn sample<P: Contestant>(self, size: Size, window: Duration) -> f64 {
        let pool = P::new(size).started(size);
        warmed(window, |window| self.measure(&pool, size, window))
    }
}

/// Measures briefly and discards the figure, rests, then measures in earnest.
fn warmed(window: Duration, mut measure: impl FnMut(Duration) -> f64) -> f64 {
    measure(window / 8);
    sluicegate_bench::rest();
    measure(window)
}

/// Calls `step` with 0, 1, 2... until `end`, and returns the number of calls. The clock is read
/// once every `chunk` calls, so that its cost does not show.
fn repeat_until(end: Instant, chunk: u64, mut step: impl FnMut(u64)) -> u64 {
    let mut steps = 0;
    loop {
        (steps..steps + chunk).for_each(&mut step);
        steps += chunk;
        if Instant::now() >= end {
            return steps;
        }
    }
}

/// Nanoseconds per call of `step`, repeated for `window`.
fn time_each(window: Duration, chunk: u64, step: impl FnMut(u64)) -> f64 {
    let start = Instant::now();
    nanos_each(start, repeat_until(start + window, chunk, step))
}

fn nanos_each(start: Instant, count: u64) -> f64 {
    start.elapsed().as_nanos() as f64 / count as f64
}

/// Runs `body` on several threads, giving it the moment at which they were all ready. Returns
/// that moment and the sum of the results.
fn together(threads: usize, body: &(dyn Fn(Instant) -> u64 + Sync)) -> (Instant, u64) {
    let ready = Barrier::new(threads);
    let start = OnceLock::new();
    let run = || {
        ready.wait();
        body(*start.get_or_init(Instant::now))
    };
    let sum = thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no panic"))
            .sum()
    });
    (*start.wait(), sum)
}
