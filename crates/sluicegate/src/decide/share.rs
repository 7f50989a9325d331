//! The adaptive queue limit: the share of the queue that is in use.
//!
//! It shrinks while tasks arrive faster than they end, and grows back while workers idle. So it
//! settles on the shortest queue that keeps them busy.

use super::Nanos;
use super::limits::Limits;
use super::pace::Pace;

/// The part that one cut takes off the share while one round of tasks is waiting. It goes with the
/// square of the rounds: a long queue is all delay, whereas a short one is what feeds the workers.
const CUT: f64 = 1.0 / 256.0;
const DEEPEST_CUT: f64 = 1.0 / 16.0;
/// A round is one task for each worker, but at least this many: small pools need a longer queue
/// per worker to ride out chance gaps between arrivals.
const SMALLEST_ROUND: usize = 8;
/// The share grows by a factor of e for every so many typical run times of idle workers.
const IDLE_RUNS: f64 = 24.0;

#[derive(Debug)]
pub(super) struct Share {
    share: f64,
    shed_since_last_end: bool,
    accepted_at_last_end: u64,
    as_of: Nanos,
}

impl Share {
    pub(super) const WHOLE: Self = Self {
        share: 1.0,
        shed_since_last_end: false,
        accepted_at_last_end: 0,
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

    /// Cuts the share if, since the last end, one task was accepted and another was shed.
    ///
    /// Shedding alone proves nothing. While the queue drains to a new limit every arrival is
    /// refused, however few there are, and to cut for that would empty the queue after a spike.
    #[inline]
    pub(super) fn task_ended(&mut self, accepted: u64, waiting: usize, limits: Limits) {
        let refilled = std::mem::replace(&mut self.accepted_at_last_end, accepted) != accepted;
        let shed = std::mem::take(&mut self.shed_since_last_end);
        let shortest = shortest(limits.max_threads);
        if refilled && shed && waiting >= shortest {
            let rounds = waiting as f64 / limits.max_threads.max(SMALLEST_ROUND) as f64;
            let cut = (CUT * rounds * rounds).min(DEEPEST_CUT);
            let floor = shortest as f64 / limits.capacity as f64;
            self.share = (self.share * (1.0 - cut)).max(floor.min(1.0));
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
