//! What one task of a flow costs in worker time.

use crate::time::Nanos;

/// The least that a task is taken to cost.
pub(super) const LEAST: Nanos = 1_000;
/// The mean is over about this many runs.
const WINDOW: u8 = 32;
/// A run counts for at most this many means, so that one outlier cannot spoil the estimate.
const LONGEST_RUN: u64 = 16;
/// So many runs in a row, each under a quarter of the mean, show that it is out of date.
const SHORT_RUNS: u8 = 8;
/// A pause of this many means leaves the estimate unconfirmed.
const LONG_PAUSE: u64 = 8;

/// A moving mean of run times.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    mean: Nanos,
    last_end: Nanos,
    runs: u8,
    runs_since_pause: u8,
    short_runs: u8,
}

impl Cost {
    /// `None` until a run has ended.
    pub(super) fn mean(&self) -> Option<Nanos> {
        (self.runs > 0).then_some(self.mean)
    }

    /// The mean, if it is of enough runs to compare with another flow's.
    pub(super) fn settled(&self) -> Option<Nanos> {
        (self.runs >= WINDOW / 2).then_some(self.mean)
    }

    /// The mean, if enough recent runs confirm it to refuse a task on.
    pub(super) fn confirmed(&self, now: Nanos) -> Option<Nanos> {
        (self.runs_since_pause > SHORT_RUNS && !self.has_paused(now)).then_some(self.mean)
    }

    pub(super) fn record(&mut self, now: Nanos, run: Nanos) {
        let mut run = run.max(LEAST);
        if self.has_paused(now.saturating_sub(run)) {
            self.runs_since_pause = 0;
        }
        self.runs_since_pause = self.runs_since_pause.saturating_add(1);
        self.last_end = now;

        self.short_runs = if run < self.mean / 4 {
            self.short_runs + 1
        } else {
            0
        };
        if self.short_runs == SHORT_RUNS {
            (self.runs, self.short_runs) = (0, 0);
        }
        if self.runs >= 4 {
            run = run.min(self.mean.saturating_mul(LONGEST_RUN));
        }
        self.runs = WINDOW.min(self.runs + 1);
        let step = (run as i64 - self.mean as i64) / i64::from(self.runs);
        self.mean = self.mean.saturating_add_signed(step);
    }

    pub(super) fn has_paused(&self, until: Nanos) -> bool {
        until.saturating_sub(self.last_end) / LONG_PAUSE > self.mean
    }
}
