//! The adaptive queue limit: the share of the queue that is in use.
//!
//! It shrinks while tasks arrive faster than they end, and grows back while workers have time to
//! spare. So it settles on the shortest queue that keeps them busy.

/// The part that one cut takes off the share while one round of tasks is waiting. It goes with the
/// square of the rounds: a long queue is all delay, whereas a short one is what feeds the workers.
const CUT: f64 = 1.0 / 256.0;
const DEEPEST_CUT: f64 = 1.0 / 16.0;
/// A round is one task for each worker, but at least this many: small pools need a longer queue
/// per worker to ride out chance gaps between arrivals.
const SMALLEST_ROUND: usize = 8;
/// The share grows by a factor of e for every so many run times of spare worker time.
const RUNS_TO_GROW: f64 = 24.0;

#[derive(Clone, Debug)]
pub(crate) struct AdaptiveLimit {
    share: f64,
    accepted_since_last_end: bool,
    shed_since_last_end: bool,
}

impl AdaptiveLimit {
    pub(crate) const WHOLE: Self = Self {
        share: 1.0,
        accepted_since_last_end: false,
        shed_since_last_end: false,
    };

    /// The part of a queue of `places` that may be used.
    pub(crate) fn of(&self, places: usize, workers: usize) -> usize {
        let part = (self.share * places as f64) as usize;
        places.min(part.max(shortest(workers)))
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.share >= 1.0
    }

    /// Whether the whole queue is in use, and nothing has happened that could change that.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.is_whole() && !self.shed_since_last_end
    }

    pub(crate) fn accepted(&mut self) {
        self.accepted_since_last_end = true;
    }

    /// Notes that a task was refused, dropped for load, or abandoned by its caller.
    pub(crate) fn shed(&mut self) {
        self.shed_since_last_end = true;
    }

    /// Cuts the share if, since the last end, one task was accepted and another was shed.
    ///
    /// Shedding alone proves nothing. While the queue drains to a new limit every arrival is
    /// refused, however few there are, and to cut for that would empty the queue after a spike.
    pub(crate) fn task_ended(&mut self, waiting: usize, workers: usize, capacity: usize) {
        let accepted = std::mem::take(&mut self.accepted_since_last_end);
        let shed = std::mem::take(&mut self.shed_since_last_end);
        if accepted && shed && waiting >= shortest(workers) {
            let rounds = waiting as f64 / workers.max(SMALLEST_ROUND) as f64;
            let cut = (CUT * rounds * rounds).min(DEEPEST_CUT);
            let floor = shortest(workers) as f64 / capacity as f64;
            self.share = (self.share * (1.0 - cut)).max(floor.min(1.0));
        }
    }

    /// Grows the share for worker time, in typical run times, that its tasks did not need.
    pub(crate) fn spare(&mut self, runs: f64) {
        if self.share < 1.0 {
            self.share = (self.share * (runs / RUNS_TO_GROW).exp()).min(1.0);
        }
    }
}

fn shortest(workers: usize) -> usize {
    (workers / 2).max(1)
}
