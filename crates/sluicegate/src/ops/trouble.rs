//! What has gone wrong lately, sorted by where the remedy lies: in the tasks, or in the load.

use super::recent::{Recent, cancelled_in_queue, dropped, offered};
use crate::{Outcome, Reason};
use std::time::Duration;

/// A healthy service has some failures, and some callers who leave: fewer than one in this many.
const TOLERATED_ONE_IN: u64 = 10;
/// A task that runs for this many times the 99th percentile is not merely one of the slow ones.
const UNUSUAL_FACTOR: u32 = 10;

pub(super) struct Trouble {
    /// Tasks that ran and ended, or are past their deadline and still running.
    pub(super) ran: u64,
    /// Those of them that failed for some other cause than load.
    pub(super) failures: Causes<Failure>,
    /// How the latest task failed, however long ago, if none has succeeded since.
    pub(super) latest: Option<Failure>,
    /// Tasks that were submitted.
    pub(super) offered: u64,
    /// Tasks that were lost to load. Callers who left are among them only if they are many.
    pub(super) losses: Causes<Loss>,
    /// The age of the oldest task, if it is far past the usual and no task has ended lately.
    pub(super) hang: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    Error,
    Panic,
    TooSlow,
    /// It was stopped because its caller left, at a time when no task succeeds.
    CallerLeft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loss {
    Refused(Reason),
    /// The app turned it away without asking the pool.
    RefusedOutside,
    /// Discarded or evicted.
    NoRoom,
    /// It expired, or timed out after a long wait.
    WaitedTooLong,
    Abandoned,
}

/// Counts of tasks, by cause.
pub(super) struct Causes<T>(Vec<(T, u64)>);

impl<T: Copy> Causes<T> {
    pub(super) fn total(&self) -> u64 {
        self.0.iter().map(|cause| cause.1).sum()
    }

    pub(super) fn commonest(&self) -> Option<T> {
        let found = self.0.iter().filter(|cause| cause.1 > 0);
        Some(found.max_by_key(|cause| cause.1)?.0)
    }

    pub(super) fn is_single(&self) -> bool {
        self.0.iter().filter(|cause| cause.1 > 0).count() == 1
    }
}

impl Trouble {
    pub(super) fn of(recent: &Recent) -> Self {
        let overdue = recent.running.iter().filter(|task| task.overdue).count() as u64;
        let late = recent.count(|stats| stats.timed_out) + overdue;
        // A time-out is blamed on whichever took more of the time. But if no task succeeds, the
        // wait is only the effect of being behind tasks that hang.
        let is_wait_to_blame = recent.is_serving() && recent.waits().sum() > recent.runs().sum();
        let (late_from_waiting, late_from_running) = if is_wait_to_blame {
            (late, 0)
        } else {
            (0, late)
        };
        let expired = recent.count(|stats| stats.expired);
        let outside = recent.count(|stats| stats.refused_outside);
        let refusals = Reason::ALL.iter().map(|&reason| {
            let count = recent.count(|stats| stats.refusals.count(reason));
            let others = if reason == Reason::Overloaded {
                outside
            } else {
                0
            };
            (Loss::Refused(reason), count - others)
        });
        let others = [
            (Loss::RefusedOutside, outside),
            (Loss::NoRoom, recent.count(dropped) - expired),
            (Loss::WaitedTooLong, expired + late_from_waiting),
            (Loss::Abandoned, abandoned_in_numbers(recent)),
        ];
        let unfinished = match recent.count(|stats| stats.stopped) {
            stopped @ 2.. if !recent.is_serving() => stopped,
            _ => 0,
        };
        Self {
            ran: recent.runs().count() + overdue + unfinished,
            failures: Causes(vec![
                (Failure::Error, recent.count(|stats| stats.failed)),
                (Failure::Panic, recent.count(|stats| stats.panicked)),
                (Failure::TooSlow, late_from_running),
                (Failure::CallerLeft, unfinished),
            ]),
            latest: recent.now.latest_failure.map(|outcome| match outcome {
                Outcome::Panicked => Failure::Panic,
                Outcome::TimedOut => Failure::TooSlow,
                _ => Failure::Error,
            }),
            offered: recent.count(offered),
            losses: Causes(refusals.chain(others).collect()),
            hang: hang(recent),
        }
    }

    pub(super) fn most_fail(&self) -> bool {
        self.failures.total() * 2 > self.ran
    }

    /// Whether run times may be those of an outage, which are no basis for sizing a pool.
    pub(super) fn may_be_outage(&self) -> bool {
        let is_failing_now = self.latest.is_some() && self.failures.total() > 0;
        self.most_fail() || is_failing_now || self.hang.is_some()
    }

    pub(super) fn many_fail(&self) -> bool {
        is_many(self.failures.total(), self.ran)
    }
}

fn is_many(part: u64, whole: u64) -> bool {
    part > 0 && part * TOLERATED_ONE_IN >= whole
}

/// How many callers left, or 0 if too few did to say anything about the pool.
fn abandoned_in_numbers(recent: &Recent) -> u64 {
    let abandoned = recent.count(|stats| stats.abandoned);
    // One caller who was not kept waiting proves nothing.
    let is_isolated = abandoned == 1 && recent.count(cancelled_in_queue) == 0;
    if is_many(abandoned, recent.count(offered)) && !is_isolated {
        abandoned
    } else {
        0
    }
}

fn hang(recent: &Recent) -> Option<Duration> {
    let oldest = recent.running.first()?;
    let slowest_usual = recent.now.run_time.quantile(0.99);
    let is_unusual = slowest_usual.is_some_and(|usual| oldest.age / UNUSUAL_FACTOR > usual);
    let none_ended = recent.runs().count() == 0 && oldest.age >= recent.span;
    (none_ended && (is_unusual || oldest.stuck || oldest.overdue)).then_some(oldest.age)
}
