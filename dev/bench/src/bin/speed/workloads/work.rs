//! Tasks that take time, where a pool should add next to nothing to bare threads.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::throughput::echo;
use super::{Workload, nanos_each, tally, together, warmed};
use crate::contestants::{Contestant, Size};

const COMPUTE: Duration = Duration::from_micros(10);

/// The steps of [`compute`] that take [`COMPUTE`]. The amount of work is fixed, not its end time,
/// so that a task does not get on while its thread is preempted.
static STEPS: LazyLock<u64> = LazyLock::new(|| {
    const TRIAL: u64 = 100_000;
    let trial = |_| {
        let start = Instant::now();
        compute(TRIAL);
        start.elapsed()
    };
    let fastest = (0..20).map(trial).min().expect("there are trials");
    (TRIAL as f64 * COMPUTE.div_duration_f64(fastest)) as u64
});

/// A fixed number of tasks that compute, in nanoseconds of wall time per task.
#[derive(Clone, Copy)]
pub(crate) struct Work;

impl Work {
    /// The same tasks on plain threads that share only a counter.
    pub(crate) fn sample_bare(size: Size, window: Duration) -> f64 {
        warmed(window, |window| {
            let tasks = Self::tasks(size, window);
            let next = AtomicU64::new(0);
            // The last task's end stops the clock, as threads exit at no cost to a pool.
            let last_end = AtomicU64::new(0);
            together(size.workers, &|start| {
                while next.fetch_add(1, Relaxed) < tasks {
                    compute(*STEPS);
                }
                last_end.fetch_max(start.elapsed().as_nanos() as u64, Relaxed);
                0
            });
            last_end.into_inner() as f64 / tasks as f64
        })
    }

    /// Enough tasks for two windows, which keeps the ragged start and end small.
    fn tasks(size: Size, window: Duration) -> u64 {
        let at_once = size.workers.min(sluicegate_bench::cores());
        (2 * window).div_duration_f64(COMPUTE).ceil() as u64 * at_once as u64
    }
}

impl Workload for Work {
    fn measure<P: Contestant>(self, pool: &Arc<P>, size: Size, window: Duration) -> f64 {
        let tasks = Self::tasks(size, window);
        tally::reset();
        let start = Instant::now();
        for _ in 0..tasks {
            pool.execute(|| {
                compute(*STEPS);
                tally::tick();
            });
        }
        pool.spawn(echo(0))();
        tally::wait_for(tasks);
        nanos_each(start, tasks)
    }
}

/// Never inlined, so that every contestant runs the same machine code.
#[inline(never)]
fn compute(steps: u64) {
    black_box((0..steps).fold(black_box(1_u64), |x, _| {
        (x ^ (x >> 7)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }));
}
