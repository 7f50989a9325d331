//! Empty tasks as fast as a pool takes them, in nanoseconds per task.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use super::{Workload, nanos_each, repeat_until, tally, time_each, together};
use crate::contestants::{Contestant, FAR_OFF, Hold, Job, Size};

/// A task that captures `WORDS` words of eight bytes, and does nothing but count itself.
fn counted<const WORDS: usize>(n: u64) -> impl FnOnce() + Send + 'static {
    let capture = [n; WORDS];
    move || {
        black_box(&capture);
        tally::tick();
    }
}

/// A task that captures `WORDS` words of eight bytes, and returns their last.
pub(super) fn echo<const WORDS: usize>(n: u64) -> impl Job {
    let capture = [n; WORDS];
    move || black_box(&capture).last().copied().unwrap_or(0)
}

/// Producers submit tasks without handles. The time runs until every task has.
#[derive(Clone, Copy)]
pub(crate) struct Execute<const WORDS: usize = 1> {
    pub(crate) producers: usize,
}

impl<const WORDS: usize> Workload for Execute<WORDS> {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        tally::reset();
        let (start, tasks) = together(self.producers, &|start| {
            let tasks = repeat_until(start + window, 64, |n| pool.execute(counted::<WORDS>(n)));
            pool.spawn(echo::<1>(0))();
            tasks
        });
        tally::wait_for(tasks);
        nanos_each(start, tasks)
    }
}

/// Fills the whole queue behind held workers, then lets them drain it.
#[derive(Clone, Copy)]
pub(crate) struct Backlog;

impl Workload for Backlog {
    fn measure<P: Contestant>(self, pool: &Arc<P>, size: Size, _: Duration) -> f64 {
        let tasks = size.capacity as u64;
        let hold = Hold::workers(&**pool, size.workers);
        tally::reset();
        let start = Instant::now();
        (0..tasks).for_each(|n| pool.execute(counted::<1>(n)));
        drop(hold);
        pool.spawn(echo::<1>(0))();
        tally::wait_for(tasks);
        nanos_each(start, tasks)
    }

    /// There is no warm-up, because growing the queue is part of the cost.
    fn sample_on<P: Contestant>(self, pool: P, size: Size, window: Duration) -> f64 {
        let pool = pool.started(size);
        sluicegate_bench::rest();
        self.measure(&pool, size, window)
    }
}

/// Spawns a task and joins it, over and over.
#[derive(Clone, Copy)]
pub(crate) struct RoundTrip;

impl Workload for RoundTrip {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        time_each(window, 8, |n| assert_eq!(pool.call(echo::<1>(n)), n))
    }
}

/// [`RoundTrip`] beside a spinning thread for each core.
#[derive(Clone, Copy)]
pub(crate) struct BusyRoundTrip;

impl Workload for BusyRoundTrip {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        let done = Arc::new(AtomicBool::new(false));
        let spinners: Vec<_> = (0..sluicegate_bench::cores())
            .map(|_| {
                let done = Arc::clone(&done);
                thread::spawn(move || {
                    while !done.load(Relaxed) {
                        spin_loop();
                    }
                })
            })
            .collect();
        // The spinners need time to spread over the cores, and a sample must span many time slices.
        sluicegate_bench::rest();
        // Not `call`: a caller that yields would give its core to a spinner.
        let nanos = time_each(3 * window, 8, |n| assert_eq!(pool.spawn(echo::<1>(n))(), n));
        done.store(true, Relaxed);
        spinners
            .into_iter()
            .for_each(|spinner| spinner.join().expect("no panic"));
        nanos
    }

    fn sample_on<P: Contestant>(self, pool: P, size: Size, window: Duration) -> f64 {
        self.measure(&pool.started(size), size, window)
    }
}

/// Spawns 500 tasks, then joins them all.
#[derive(Clone, Copy)]
pub(crate) struct Burst<const WORDS: usize = 1>;

impl<const WORDS: usize> Workload for Burst<WORDS> {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        const TASKS: u64 = 500;
        let mut joins = Vec::new();
        let nanos = time_each(window, 1, |_| {
            joins.extend((0..TASKS).map(|n| pool.spawn(echo::<WORDS>(n))));
            black_box(joins.drain(..).map(|join| join()).sum::<u64>());
        });
        nanos / TASKS as f64
    }
}

/// Tasks on a default tokio runtime that each await one pool task after another.
#[derive(Clone, Copy)]
pub(crate) struct Callers {
    pub(crate) count: usize,
    pub(crate) deadlines: bool,
}

impl Workload for Callers {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("tokio starts"));
        let runtime = &*RUNTIME;
        let start = Instant::now();
        let caller = |pool: Arc<P>| async move {
            let mut n = 0;
            while n % 8 != 0 || start.elapsed() < window {
                let result = if self.deadlines {
                    pool.run_within(FAR_OFF, echo::<1>(n)).await
                } else {
                    pool.run(echo::<1>(n)).await
                };
                assert_eq!(result, n);
                n += 1;
            }
            n
        };
        let callers: Vec<_> = (0..self.count)
            .map(|_| runtime.spawn(caller(Arc::clone(pool))))
            .collect();
        let calls = callers
            .into_iter()
            .map(|caller| runtime.block_on(caller).expect("no panic"));
        nanos_each(start, calls.sum())
    }
}
