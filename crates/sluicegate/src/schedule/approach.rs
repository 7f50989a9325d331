//! How the scheduler's thread waits for a moment. It knows no thread or clock.
//!
//! A due task waits for two threads to wake, this one and a worker, and each takes tens of
//! microseconds. So this one asks to be woken early and spins for what is left, as far as a small
//! share of its time allows.

use crate::decide::{self, Nanos};
use std::time::Duration;

/// Linux lengthens every sleep by this much.
const SLACK: Nanos = if cfg!(target_os = "linux") { 50_000 } else { 0 };
/// The slack, and the time that a wake-up may take.
const LEAD: Nanos = SLACK + 50_000;
/// The thread spins for at most one part in this many of the time...
const SHARE: Nanos = 8;
/// ...and can save up this much.
const MOST_CREDIT: Nanos = 8 * LEAD;

#[derive(Default)]
pub(super) struct Approach {
    credit: Nanos,
    credited_at: Nanos,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    Sleep(Duration),
    Spin,
}

impl Approach {
    pub(super) fn step(&mut self, now: Nanos, due: Nanos) -> Step {
        let earned = now.saturating_sub(self.credited_at) / SHARE;
        (self.credit, self.credited_at) = (MOST_CREDIT.min(self.credit + earned), now);
        let left = due.saturating_sub(now);
        if self.credit < left.min(LEAD) {
            // A sleep of nothing would be a spin.
            Step::Sleep(decide::between(now + SLACK, due).max(Duration::from_nanos(1)))
        } else if left > LEAD {
            Step::Sleep(decide::between(now + LEAD, due))
        } else {
            self.credit -= left;
            Step::Spin
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_wakes_early_and_spins_for_the_rest_but_never_for_no_timer() {
        let (mut approach, second) = (Approach::default(), 1_000_000_000);
        let nap = Duration::from_nanos(second - LEAD);
        assert_eq!(approach.step(second, 2 * second), Step::Sleep(nap));
        assert_eq!(approach.step(2 * second - 20_000, 2 * second), Step::Spin);
        assert_eq!(
            approach.step(2 * second, decide::NEVER),
            Step::Sleep(Duration::MAX)
        );
    }

    #[test]
    fn timers_that_follow_closely_do_not_take_a_core() {
        let (mut approach, gap) = (Approach::default(), 50_000);
        let spins =
            (0..8_000).filter(|tick| approach.step(tick * gap, (tick + 1) * gap) == Step::Spin);
        assert_eq!(spins.count(), 999);
    }
}
