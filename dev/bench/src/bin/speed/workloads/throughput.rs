//! Empty tasks as fast as a pool takes them, in nanoseconds per task.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Once};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::{Workload, nanos_each, repeat_until, tally, time_each, together};
use crate::contestants::{Contestant, Job, Size};

/// A task that captures eight bytes, and does nothing but count itself.
pub(super) fn counted(n: u64) -> impl FnOnce() + Send + 'static {
    move || {
        black_box(&n);
        tally::tick();
    }
}

/// A task that captures eight bytes, and returns them.
pub(super) fn echo(n: u64) -> impl Job {
    move || *black_box(&n)
}

/// Producers submit tasks without handles. The time runs until every task has.
#[derive(Clone, Copy)]
pub(crate) struct Execute {
    pub(crate) producers: usize,
}

impl Execute {
    /// `submit` must give `pool` the task [`counted`].
    pub(super) fn time(
        self,
        pool: &impl Contestant,
        window: Duration,
        submit: impl Fn(u64) + Sync,
    ) -> f64 {
        tally::reset();
        let (start, tasks) = together(self.producers, &|start| {
            let tasks = repeat_until(start + window, 64, &submit);
            pool.spawn(echo(0))();
            tasks
        });
        tally::wait_for(tasks);
        nanos_each(start, tasks)
    }
}

impl Workload for Execute {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        self.time(&**pool, window, |n| pool.execute(counted(n)))
    }
}

/// Spawns a task and joins it, over and over.
#[derive(Clone, Copy)]
pub(crate) struct RoundTrip;

impl Workload for RoundTrip {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        time_each(window, 8, |n| assert_eq!(pool.call(echo(n)), n))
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
        let nanos = time_each(3 * window, 8, |n| assert_eq!(pool.spawn(echo(n))(), n));
        done.store(true, Relaxed);
        spinners
            .into_iter()
            .for_each(|spinner| spinner.join().expect("no panic"));
        nanos
    }

    fn sample<P: Contestant>(self, size: Size, window: Duration) -> f64 {
        self.measure(&P::new(size).started(size), size, window)
    }
}

/// Spawns 500 tasks, then joins them all.
#[derive(Clone, Copy)]
pub(crate) struct Burst;

impl Workload for Burst {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        const TASKS: u64 = 500;
        let mut joins = Vec::new();
        let nanos = time_each(window, 1, |_| {
            joins.extend((0..TASKS).map(|n| pool.spawn(echo(n))));
            black_box(joins.drain(..).map(|join| join()).sum::<u64>());
        });
        nanos / TASKS as f64
    }
}

/// Tasks on a default tokio runtime that each await one pool task after another.
#[derive(Clone, Copy)]
pub(crate) struct Callers(pub(crate) usize);

impl Workload for Callers {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        self.time(|start| {
            let pool = Arc::clone(pool);
            async move { call_until(start + window, |n| pool.run(echo(n))).await }
        })
    }
}

impl Callers {
    /// Each future of `caller` says how many calls it made.
    fn time<F>(self, caller: impl Fn(Instant) -> F) -> f64
    where
        F: Future<Output = u64> + Send + 'static,
    {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("tokio starts"));
        let runtime = &*RUNTIME;
        let start = Instant::now();
        let callers: Vec<_> = (0..self.0).map(|_| runtime.spawn(caller(start))).collect();
        let calls = callers
            .into_iter()
            .map(|caller| runtime.block_on(caller).expect("no panic"));
        nanos_each(start, calls.sum())
    }
}

/// Callers that are each in a span, and use [`Contestant::run_dressed`]. It installs a subscriber
/// for good, which taxes every row after it.
#[derive(Clone, Copy)]
pub(crate) struct Dressed(pub(crate) Callers);

impl Workload for Dressed {
    fn measure<P: Contestant>(self, pool: &Arc<P>, size: Size, window: Duration) -> f64 {
        static SUBSCRIBE: Once = Once::new();
        SUBSCRIBE.call_once(|| {
            let registry = tracing_subscriber::registry();
            tracing::subscriber::set_global_default(registry).expect("it is the first");
        });
        let places = Arc::new(Semaphore::new(size.workers + size.capacity));
        self.0.time(|start| {
            let pool = Arc::clone(pool);
            let places = Arc::clone(&places);
            async move { call_until(start + window, |n| pool.run_dressed(&places, echo(n))).await }
                .instrument(tracing::info_span!("request"))
        })
    }
}

async fn call_until<F: Future<Output = u64>>(end: Instant, call: impl Fn(u64) -> F) -> u64 {
    let mut n = 0;
    while n % 8 != 0 || Instant::now() < end {
        assert_eq!(call(n).await, n);
        n += 1;
    }
    n
}
