//! When a periodic job runs next. It knows no thread or clock.

use crate::time::Nanos;

/// What a job does about ticks that pass while it cannot run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// Ticks lie on a grid, and missed ones are dropped.
    Skip,
    /// Ticks lie on a grid, and missed ones are run late.
    CatchUp,
    /// A tick comes one period after the end of a run, so none is missed.
    FixedDelay,
}

pub(super) struct Cadence {
    mode: Mode,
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
    pub(super) fn new(mode: Mode, period: Nanos, first: Nanos) -> Self {
        Self {
            mode,
            period,
            tick: first,
        }
    }

    /// Uses up the tick that was due, whose run is over `now`.
    pub(super) fn after_run(&mut self, now: Nanos) -> Next {
        let following = self.tick.saturating_add(self.period);
        let (due, skipped) = match self.mode {
            Mode::Skip => self.first_after(now, following),
            Mode::CatchUp => (following, 0),
            Mode::FixedDelay => (now.saturating_add(self.period), 0),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::NEVER;

    /// When the first runs start, and the ticks skipped, for a period of 10 and these run times.
    fn starts(mode: Mode, run_times: &[Nanos]) -> (Vec<Nanos>, u64) {
        let mut cadence = Cadence::new(mode, 10, 10);
        let mut starts = Vec::new();
        let mut now = 10;
        let mut skipped = 0;
        for run_time in run_times {
            starts.push(now);
            let next = cadence.after_run(now + run_time);
            now = next.due.max(now + run_time);
            skipped += next.skipped;
        }
        (starts, skipped)
    }

    #[test]
    fn a_slow_job_keeps_its_grid_or_its_gap() {
        assert_eq!(starts(Mode::Skip, &[25; 3]), (vec![10, 40, 70], 6));
        assert_eq!(starts(Mode::FixedDelay, &[25; 3]), (vec![10, 45, 80], 0));
    }

    #[test]
    fn catching_up_returns_to_the_grid() {
        let expected = (vec![10, 35, 36, 40, 50], 0);
        assert_eq!(starts(Mode::CatchUp, &[25, 1, 1, 1, 1]), expected);
    }

    #[test]
    fn a_refusal_costs_one_tick_and_waits_for_the_grid() {
        let mut cadence = Cadence::new(Mode::CatchUp, 10, 10);
        assert_eq!(cadence.after_refusal(45).due, 50);
        assert_eq!(cadence.after_run(51).due, 30);
    }

    #[test]
    fn no_period_overflows() {
        for mode in [Mode::Skip, Mode::CatchUp, Mode::FixedDelay] {
            assert_eq!(Cadence::new(mode, NEVER, 1).after_run(2).due, NEVER);
            assert_eq!(Cadence::new(mode, NEVER, 1).after_refusal(2).due, NEVER);
        }
    }
}
