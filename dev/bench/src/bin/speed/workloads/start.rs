//! A task that is submitted while a worker is idle, just after the pool has been busy.
//!
//! A pool that learns from tiny tasks to wake fewer workers, or to poll where it could wait, does
//! well in the other workloads and badly here.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use sluicegate_bench::{most, percentile};

use super::Workload;
use super::throughput::{Callers, RoundTrip, echo};
use crate::contestants::{Contestant, Size};

/// The length of a history.
const HISTORY: Duration = Duration::from_micros(300);
/// How long the measured task runs. Its caller has nothing to do meanwhile.
const RUN: Duration = Duration::from_micros(100);
/// A long task ends once the measured one has, or after this if the pool is waiting for it.
const LONG: Duration = Duration::from_millis(20);

/// What the pool has just finished.
#[derive(Clone, Copy)]
pub(crate) enum History {
    /// Empty tasks, as fast as one thread can submit them.
    Stream,
    RoundTrips,
    AsyncCallers(usize),
}

#[derive(Clone, Copy)]
pub(crate) struct After {
    pub(crate) history: History,
    /// Whether a task that blocks its worker is submitted just before the measured one.
    pub(crate) long_task: bool,
}

struct Observed {
    nanos_to_start: f64,
    polls: u32,
}

impl After {
    fn observe<P: Contestant>(self, pool: &Arc<P>, size: Size) -> Observed {
        match self.history {
            History::Stream => {
                (0..1_000).for_each(|_| pool.execute(|| ()));
                pool.call(echo(0));
            }
            History::RoundTrips => _ = RoundTrip.measure(pool, size, HISTORY),
            History::AsyncCallers(count) => _ = Callers(count).measure(pool, size, HISTORY),
        }
        let (_release, released) = mpsc::channel::<()>();
        if self.long_task {
            pool.execute(move || _ = released.recv_timeout(LONG));
        }
        let submitted = Instant::now();
        let mut task = pin!(pool.run(move || {
            let waited = submitted.elapsed();
            thread::sleep(RUN);
            waited.as_nanos() as u64
        }));
        let mut polls = 0;
        let nanos = futures_executor::block_on(poll_fn(|cx| {
            polls += 1;
            task.as_mut().poll(cx)
        }));
        Observed {
            nanos_to_start: nanos as f64,
            polls,
        }
    }

    /// One observation for each millisecond of `window`.
    fn repeat<P: Contestant>(self, pool: &Arc<P>, size: Size, window: Duration) -> Vec<Observed> {
        let times = 0..window.as_millis().max(1);
        times.map(|_| self.observe(pool, size)).collect()
    }
}

/// This percentile of the nanoseconds from submitting the task to its start.
#[derive(Clone, Copy)]
pub(crate) struct Latency(pub(crate) After, pub(crate) f64);

impl Workload for Latency {
    fn measure<P: Contestant>(self, pool: &Arc<P>, size: Size, window: Duration) -> f64 {
        let observed = self.0.repeat(pool, size, window);
        let mut nanos: Vec<_> = observed.iter().map(|it| it.nanos_to_start).collect();
        percentile(&mut nanos, self.1)
    }
}

/// The most times that the task's future is polled, after any of these.
#[derive(Clone, Copy)]
pub(crate) struct Polls(pub(crate) &'static [(&'static str, After)]);

impl Workload for Polls {
    fn measure<P: Contestant>(self, pool: &Arc<P>, size: Size, window: Duration) -> f64 {
        let repeat = |(_, after): &(_, After)| after.repeat(pool, size, window / 4);
        most(self.0.iter().flat_map(repeat).map(|it| it.polls.into()))
    }
}
