//! When a periodic job runs next. It knows no thread or clock.

use crate::decide::Nanos;

/// What a job does about ticks that pass while it cannot run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rhythm {
    /// Ticks lie on a grid, and missed ones are dropped.
    Skip,
    /// Ticks lie on a grid, and missed ones are run late.
    CatchUp,
    /// A tick comes one period after the end of a run, so none is missed.
    FixedDelay,
}

pub(super) struct Cadence {
    rhythm: Rhythm,
    /// Never zero.
    period: Nanos,
    /// The earliest tick that has been neither used nor skipped.
    tick: Nanos,
}

/// When a job is due again, and how many ticks it has lost since it was last due.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Next {
    pub(super) due: Nanos,
    pub(super) skipped: u64,
}

impl Cadence {
    pub(super) fn new(rhythm: Rhythm, period: Nanos, first: Nanos) -> Self {
        Self {
            rhythm,
            period,
            tick: first,
        }
    }

    /// Uses up the tick that was due, whose run is over `now`.
    pub(super) fn after_run(&mut self, now: Nanos) -> Next {
        let following = self.tick.saturating_add(self.period);
        let (due, skipped) = match self.rhythm {
            Rhythm::Skip => self.first_after(now, following),
            Rhythm::CatchUp => (following, 0),
            Rhythm::FixedDelay => (now.saturating_add(self.period), 0),
        };
        self.tick = due;
        Next { due, skipped }
    }

    /// Uses up the tick that was due, which the pool would not run. A job that has more to catch up
    /// on still waits for its grid, or it would hammer a pool that is full.
    pub(super) fn after_refusal(&mut self, now: Nanos) -> Next {
        let next = self.after_run(now);
        Next {
            due: self.first_after(now, next.due).0,
            ..next
        }
    }

    /// The first point after `now` of the grid that starts at `tick`, and how many lie before it.
    fn first_after(&self, now: Nanos, tick: Nanos) -> (Nanos, u64) {
        let passed = now
            .checked_sub(tick)
            .map_or(0, |late| late / self.period + 1);
        (
            tick.saturating_add(passed.saturating_mul(self.period)),
            passed,
        )
    }
}
