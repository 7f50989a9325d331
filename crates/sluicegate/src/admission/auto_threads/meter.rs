//! Cuts the pool's events into rounds.

use super::Usage;
use super::sample::Sample;
use crate::time::Nanos;

/// A shorter round would measure the operating system's time slices.
const SHORTEST_ROUND: f64 = 0.006;

/// How long slow tasks are expected after the last sign of one.
const SLOW_MEMORY: Nanos = 10_000_000_000;

pub(super) fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 * 1e-9
}

/// Measures *rounds*: intervals in which each slot ends about one task, or several very short ones.
///
/// A round is a whole multiple of the limit, since tasks of equal length end in groups of that
/// size, and part of a group would misstate the throughput.
#[derive(Debug, Default)]
pub(super) struct Meter {
    round: Sample,
    /// Tasks ended since the last multiple of the limit.
    ended: usize,
    usage: Usage,
    /// Up to when `usage` has been added to the round.
    counted_to: Nanos,
    /// Until when the pool counts as running slow tasks.
    slow_until: Nanos,
    /// The seconds after which a round ends unfinished, so that a slowdown shows early.
    pub(super) overdue: Option<f64>,
}

impl Meter {
    #[inline]
    pub(super) fn observe(&mut self, now: Nanos, usage: Usage, limit: usize) {
        self.count_to(now, limit);
        self.usage = usage;
        if usage.held_back > 0 {
            self.slow_until = now + SLOW_MEMORY;
        }
    }

    /// Says how many seconds a round should take, if that is known.
    pub(super) fn expect(&mut self, response_time: Option<f64>) {
        self.overdue = response_time.map(|seconds| 6.0 * seconds);
    }

    #[inline]
    pub(super) fn task_ended(
        &mut self,
        now: Nanos,
        run_time: Nanos,
        succeeded: bool,
        is_slow: bool,
        limit: usize,
    ) {
        self.count_to(now, limit);
        let time = seconds(run_time.max(1));
        let runs = &mut self.round.classes[usize::from(is_slow)];
        runs.ended += 1.0;
        runs.succeeded += f64::from(succeeded);
        runs.time += time;
        runs.squares += time * time;
        self.ended += 1;
        if is_slow {
            self.slow_until = now + SLOW_MEMORY;
        }
    }

    /// Returns the round if it is complete or overdue.
    #[inline]
    pub(super) fn take_round(&mut self, limit: usize) -> Option<Sample> {
        let round = &self.round;
        if self.ended < limit && self.overdue.is_none_or(|overdue| round.elapsed < overdue) {
            return None;
        }
        self.ended = 0;
        // Quick tasks alone would complete many rounds before the slow ones showed any effect.
        let awaits_slow =
            self.counted_to < self.slow_until && round.run_time() < round.thread_time / 2.0;
        (round.elapsed >= SHORTEST_ROUND && !awaits_slow).then(|| self.end_round())
    }

    /// Returns the round so far, and begins another.
    pub(super) fn end_round(&mut self) -> Sample {
        self.ended = 0;
        self.round.has_slow = self.counted_to < self.slow_until;
        std::mem::take(&mut self.round)
    }

    pub(super) fn running(&self) -> usize {
        self.usage.running
    }

    #[inline]
    fn count_to(&mut self, now: Nanos, limit: usize) {
        // Threads read the clock before they take the lock, so `now` can step back a little.
        if now <= self.counted_to {
            return;
        }
        let time = seconds(now - self.counted_to);
        self.counted_to = now;
        let Usage {
            running, held_back, ..
        } = self.usage;
        if running > 0 {
            self.round.elapsed += time;
            self.round.thread_time += time * running as f64;
            if running + held_back >= limit {
                self.round.full += time;
            }
        }
    }
}
