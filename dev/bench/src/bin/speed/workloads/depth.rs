//! Empty tasks through a queue that stays as long as it is, in nanoseconds per task.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::{Workload, nanos_each, warmed};
use crate::contestants::{Contestant, Hold, Size};

/// So many tasks are in the pool, and each submits another in its place.
#[derive(Clone, Copy)]
pub(crate) struct Depth(pub(crate) usize);

/// Reading the clock in each task would show, so a sample is a number of tasks: one for each of
/// these that fits in the window.
const ALLOWED_FOR_A_TASK: Duration = Duration::from_nanos(250);

impl Workload for Depth {
    fn measure<P: Contestant>(self, pool: &Arc<P>, size: Size, window: Duration) -> f64 {
        let tasks = window.div_duration_f64(ALLOWED_FOR_A_TASK) as usize;
        let generations = (tasks / self.0).max(3);
        let hold = Hold::workers(&**pool, size.workers);
        let start = Instant::now();
        (0..self.0).for_each(|_| submit(pool, generations));
        drop(hold);
        while Arc::strong_count(pool) > 1 {
            thread::sleep(Duration::from_micros(100));
        }
        nanos_each(start, (self.0 * generations) as u64)
    }

    fn sample<P: Contestant>(self, size: Size, window: Duration) -> f64 {
        // Ample, because one key's part of the queue must never run out while the workers are held.
        let capacity = size.capacity + 16 * self.0;
        let size = Size { capacity, ..size };
        let pool = P::new(size).started(size);
        warmed(window, |window| self.measure(&pool, size, window))
    }
}

fn submit<P: Contestant>(pool: &Arc<P>, generations: usize) {
    if generations > 0 {
        let next = Arc::clone(pool);
        pool.execute(move || submit(&next, generations - 1));
    }
}
