//! The limit and its bounds.

use crate::LimitReason;

/// With one thread, one long task would stop the pool.
pub(super) const FEWEST: usize = 2;

#[derive(Debug)]
pub(super) struct Limit {
    /// The limit in force. A probe or a stall may hold it away from `level`.
    pub(super) current: usize,
    /// The best guess at the knee, or the count that a search is trying. It is fractional, so that
    /// small steps add up.
    pub(super) level: f64,
    pub(super) max: usize,
    pub(super) reason: LimitReason,
}

impl Limit {
    pub(super) fn new(cpus: usize, max: usize) -> Self {
        let current = cpus.max(FEWEST).min(max);
        Self {
            current,
            level: current as f64,
            max,
            reason: LimitReason::Initial,
        }
    }

    pub(super) fn within_bounds(&self, threads: f64) -> f64 {
        threads.max(FEWEST as f64).min(self.max as f64)
    }

    pub(super) fn can_halve(&self) -> bool {
        self.level > 1.5 * FEWEST as f64
    }

    /// Moves the level and the limit. The reason is kept if that makes a whole thread's difference.
    pub(super) fn move_to(&mut self, level: f64, reason: LimitReason) {
        let before = self.level.round() as usize;
        self.level = self.within_bounds(level);
        self.return_to_level();
        if self.current != before {
            let is_at_max = self.current == self.max;
            self.reason = if is_at_max {
                LimitReason::Maximum
            } else {
                reason
            };
        }
    }

    pub(super) fn return_to_level(&mut self) {
        self.current = self.level.round() as usize;
    }
}
