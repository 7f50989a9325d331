//! The adaptive queue limit: the share of the queue that is in use.
//!
//! It shrinks while the pool sheds work with every worker busy, and grows back while workers idle.
//! So it settles on the shortest queue that keeps them busy.

use super::Nanos;
use super::limits::Limits;
use super::pace::Pace;

/// What remains of the share after one task ends under overload.
const SHRINK: f64 = 255.0 / 256.0;
/// The share grows by a factor of e for every so many typical run times of idle workers.
const IDLE_RUNS: f64 = 32.0;

#[derive(Debug)]
pub(super) struct Share {
    share: f64,
    shed_since_last_end: bool,
    as_of: Nanos,
}

impl Share {
    pub(super) const WHOLE: Self = Self {
        share: 1.0,
        shed_since_last_end: false,
        as_of: 0,
    };

    /// The part of a queue of `horizon` places that may be used.
    pub(super) fn of(&self, horizon: usize, workers: usize) -> usize {
        let part = (self.share * horizon as f64) as usize;
        horizon.min(part.max(shortest(workers)))
    }

    /// Whether the whole queue is in use, and nothing has happened that could change that.
    #[inline]
    pub(super) fn is_at_rest(&self) -> bool {
        self.share >= 1.0 && !self.shed_since_last_end
    }

    pub(super) fn shed(&mut self) {
        self.shed_since_last_end = true;
    }

    pub(super) fn task_ended(&mut self, tasks_wait: bool, limits: Limits) {
        if std::mem::take(&mut self.shed_since_last_end) && tasks_wait {
            let floor = shortest(limits.max_threads) as f64 / limits.capacity as f64;
            self.share = (self.share * SHRINK).max(floor.min(1.0));
        }
    }

    /// Moves on to `now`; `idle` workers had nothing to do since the last call.
    pub(super) fn pass_time(&mut self, now: Nanos, idle: usize, pace: Pace) {
        let elapsed = now.saturating_sub(self.as_of);
        self.as_of += elapsed;
        if let Some(typical) = pace.typical().filter(|_| idle > 0 && self.share < 1.0) {
            let idle_runs = idle as f64 * elapsed as f64 / typical as f64;
            self.share = (self.share * (idle_runs / IDLE_RUNS).exp()).min(1.0);
        }
    }
}

fn shortest(workers: usize) -> usize {
    (workers / 2).max(1)
}
