//! What a pool costs when there is little or nothing to do.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use sluicegate_bench::{median, process_cpu, thread_cpu};

use super::Workload;
use super::throughput::RoundTrip;
use crate::contestants::{Contestant, Size};

const GAP: Duration = Duration::from_micros(500);

/// One task after each pause of 500 µs.
#[derive(Clone, Copy)]
pub(crate) enum Lone {
    /// The median nanoseconds from submitting a task to its start.
    Latency,
    /// Nanoseconds of CPU per task, on all threads, leaving out the submitter's own sleeping.
    Cpu,
}

impl Workload for Lone {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        let tasks = window.div_duration_f64(GAP).ceil() as usize;
        let latencies: Arc<[OnceLock<Duration>]> = (0..tasks).map(|_| OnceLock::new()).collect();
        let mut pausing = Duration::ZERO;
        let before = process_cpu();
        for index in 0..tasks {
            let latencies = Arc::clone(&latencies);
            let submitted = Instant::now();
            pool.execute(move || {
                latencies[index].get_or_init(|| submitted.elapsed());
            });
            let awake = thread_cpu();
            thread::sleep(GAP);
            pausing += thread_cpu() - awake;
        }
        let cpu = process_cpu() - before - pausing;
        let mut latencies: Vec<_> = latencies
            .iter()
            .map(|time| time.wait().as_nanos() as f64)
            .collect();
        match self {
            Self::Latency => median(&mut latencies),
            Self::Cpu => cpu.as_nanos() as f64 / tasks as f64,
        }
    }
}

/// Nanoseconds of CPU per task, on all threads, with one task every so many microseconds. No sleep is that
/// short, so the submitter spins between them, which is not counted.
#[derive(Clone, Copy)]
pub(crate) struct Paced(pub(crate) u64);

impl Workload for Paced {
    fn measure<P: Contestant>(self, pool: &Arc<P>, _: Size, window: Duration) -> f64 {
        let gap = Duration::from_micros(self.0);
        let tasks = window.div_duration_f64(gap).ceil() as u32;
        let start = Instant::now();
        let before = process_cpu();
        let mut pausing = Duration::ZERO;
        for sent in 1..=tasks {
            pool.execute(|| ());
            let awake = thread_cpu();
            while start.elapsed() < sent * gap {
                std::hint::spin_loop();
            }
            pausing += thread_cpu() - awake;
        }
        (process_cpu() - before - pausing).as_nanos() as f64 / f64::from(tasks)
    }
}

/// Microseconds of CPU per second that a pool uses once its work is over.
#[derive(Clone, Copy)]
pub(crate) struct Idle;

impl Workload for Idle {
    fn measure<P: Contestant>(self, _: &Arc<P>, _: Size, window: Duration) -> f64 {
        // The process's clock is read inside the thread's, so reading them never counts as use.
        let own = thread_cpu();
        let all = process_cpu();
        thread::sleep(window);
        let others = (process_cpu() - all).saturating_sub(thread_cpu() - own);
        others.div_duration_f64(window) * 1e6
    }

    fn sample<P: Contestant>(self, size: Size, window: Duration) -> f64 {
        let pool = P::new(size).started(size);
        RoundTrip.measure(&pool, size, window / 8);
        sluicegate_bench::rest();
        // Long enough to catch a pool that wakes five times a second.
        self.measure(&pool, size, 10 * window)
    }
}
