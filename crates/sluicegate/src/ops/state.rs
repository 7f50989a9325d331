//! A pool's state, in a word and a sentence or two.

use super::recent::{Recent, offered};
use super::trouble::{Causes, Failure, Loss, Trouble};
use super::words::{counted, number, thread, time};
use crate::{Reason, Stats};
use serde::Serialize;
use std::time::Duration;

/// A queue whose oldest task has waited this long is no passing burst, however much room is left.
const LONG_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    Closed,
    /// Every worker holds a stuck task.
    Stuck,
    /// Many of the tasks that ran have failed, panicked or taken too long; or the latest has.
    Failing,
    /// It has lately refused or dropped work, or many callers have left.
    Overloaded,
    /// It has lost nothing, but the queue is half used or slow, submitters wait, or tasks hang.
    Strained,
    Healthy,
    Idle,
}

pub(super) fn describe(recent: &Recent, trouble: &Trouble) -> (State, String) {
    let now = &recent.now;
    let stuck = recent.running.iter().filter(|task| task.stuck).count();
    let is_losing = trouble.losses.total() > 0;
    if now.closed {
        let left = counted(now.active + now.queued, "task");
        let text = format!("It takes no more work, and has {left} left.");
        return (State::Closed, text);
    }
    let (state, text) = if stuck >= now.thread_limit {
        let age = time(recent.running[stuck - 1].age);
        let text = format!(
            "Every {} has been on one task for {age} or more.",
            thread(now)
        );
        (State::Stuck, text)
    } else if trouble.most_fail() || (trouble.many_fail() && !is_losing) {
        // An outage often overloads the pool too, but it is the outage that needs mending.
        (State::Failing, failures(recent, trouble))
    } else if is_losing {
        (State::Overloaded, losses(recent, trouble))
    } else if let Some(failure) = trouble.latest {
        let how = failure_words(failure);
        let text = format!("The latest task {how}, and none has succeeded since.");
        (State::Failing, text)
    } else if let Some(strain) = strain(recent, trouble) {
        let text = format!("Nothing is refused, but {strain}.");
        (State::Strained, text)
    } else if now.active > 0 || trouble.offered > 0 {
        let rate = counted(number(recent.rate(offered)), "task");
        let text = format!("It takes {rate} a second and refuses none.");
        (State::Healthy, text)
    } else {
        return (
            State::Idle,
            format!("No work has arrived {}.", lately(recent)),
        );
    };
    (state, format!("{text} {}", load(now)))
}

fn lately(recent: &Recent) -> String {
    match recent.span.as_secs() {
        ..10 => "in the last few seconds".into(),
        _ => format!("in the last {}", time(recent.span)),
    }
}

fn load(now: &Stats) -> String {
    let threads = counted(now.thread_limit, thread(now));
    format!("{} of {threads} busy, {} queued.", now.active, now.queued)
}

fn failure_words(failure: Failure) -> &'static str {
    match failure {
        Failure::Error => "reported an error",
        Failure::Panic => "panicked",
        Failure::TooSlow => "timed out",
        Failure::CallerLeft => "stopped when the caller left",
    }
}

fn failures(recent: &Recent, trouble: &Trouble) -> String {
    let cause = cause(&trouble.failures, failure_words);
    let failed = trouble.failures.total();
    let ran = counted(trouble.ran, "task");
    let more = match trouble.losses.total() {
        0 => String::new(),
        lost => format!(" {lost} went unserved."),
    };
    format!(
        "{failed} of {ran} that ran {} failed{cause}.{more}",
        lately(recent)
    )
}

fn losses(recent: &Recent, trouble: &Trouble) -> String {
    let cause = cause(&trouble.losses, |loss| match loss {
        Loss::Refused(Reason::Full) => "refused for lack of room",
        Loss::Refused(Reason::Overloaded) if !recent.had_spare_threads() => {
            "refused to keep waits short"
        }
        Loss::Refused(Reason::NoThread) => "refused for lack of a thread",
        Loss::Refused(Reason::NoState) => "refused for lack of worker state",
        Loss::Refused(_) => "refused",
        Loss::RefusedOutside => "refused before they reached the pool",
        Loss::NoRoom => "dropped for lack of room",
        Loss::WaitedTooLong => "waited too long in the queue",
        Loss::Abandoned => "abandoned by the caller",
    });
    let lost = trouble.losses.total();
    // A task that is lost now may have been offered earlier.
    let of = counted(trouble.offered.max(lost), "task");
    let key = most_refused_key(recent).unwrap_or_default();
    format!(
        "{lost} of {of} {} went unserved{cause}.{key}",
        lately(recent)
    )
}

/// A further sentence, if one key among several has most of the refusals.
fn most_refused_key(recent: &Recent) -> Option<String> {
    let key = recent.keys.first()?;
    let refused = recent.count(|stats| stats.refused);
    let amount = if key.recently_refused == refused {
        "Only"
    } else {
        "Mostly"
    };
    let which = match &key.name {
        Some(name) => format!("the key {name:?}"),
        None => "one key".into(),
    };
    (recent.keys.len() > 1 && key.recently_refused * 2 > refused)
        .then(|| format!(" {amount} {which} was refused."))
}

/// The end of a sentence, which gives the commonest cause.
fn cause<T: Copy>(causes: &Causes<T>, words: impl Fn(T) -> &'static str) -> String {
    let mostly = if causes.is_single() { "" } else { "mostly " };
    let commonest = causes.commonest().map(words);
    commonest.map_or(String::new(), |words| format!(" ({mostly}{words})"))
}

fn strain(recent: &Recent, trouble: &Trouble) -> Option<String> {
    let now = &recent.now;
    let long_wait = now
        .timeout
        .map_or(LONG_WAIT, |timeout| LONG_WAIT.min(timeout / 4));
    if trouble.hang.is_some() {
        Some(format!("no task has ended {}", lately(recent)))
    } else if now.waiting > 0 {
        let submitters = counted(now.waiting, "submitter");
        Some(format!("{submitters} must wait for room"))
    } else if recent.count(|stats| stats.caller_runs) > 0 {
        Some("submitters have had to run their own tasks".into())
    } else if now.queued > 0 && now.queued >= now.limit.div_ceil(2) {
        Some("the queue is at least half full".into())
    } else {
        let wait = now.oldest_queued.filter(|wait| *wait >= long_wait)?;
        Some(format!("a task has waited {}", time(wait)))
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    fn state(recent: Recent) -> State {
        describe(&recent, &Trouble::of(&recent)).0
    }

    fn summary(recent: Recent) -> String {
        let (_, text) = describe(&recent, &Trouble::of(&recent));
        text.replace('\u{a0}', " ")
    }

    fn pool(change: impl FnOnce(&mut Stats)) -> Recent {
        Recent::example(change)
    }

    #[test]
    fn pressure_shows_before_the_first_refusal() {
        assert_eq!(state(pool(|_| ())), Idle);
        assert_eq!(
            state(pool(|now| (now.active, now.queued) = (4, 99))),
            Healthy
        );
        assert_eq!(
            state(pool(|now| (now.active, now.queued) = (4, 100))),
            Strained
        );
        assert_eq!(
            state(pool(|now| now.oldest_queued = Some(LONG_WAIT))),
            Strained
        );
        assert_eq!(state(pool(|now| now.waiting = 1)), Strained);
        assert_eq!(state(pool(|now| now.caller_runs = 1)), Strained);
        assert_eq!(state(pool(|now| now.evicted = 1)), Overloaded);
        assert_eq!(
            state(pool(|now| (now.evicted, now.closed) = (1, true))),
            Closed
        );
    }

    #[test]
    fn no_mix_of_causes_is_healthy_while_most_requests_fail() {
        let mut random = fastrand::Rng::with_seed(1);
        let idle = pool(|_| ()).now;
        for _ in 0..2000 {
            // Each cause is absent from half of the mixes.
            let counts = [(); 6].map(|()| random.u64(..8) * random.u64(..2));
            let [failed, panicked, timed_out, abandoned, expired, refused] = counts;
            let bad: u64 = counts.iter().sum();
            if bad < 2 {
                continue;
            }
            let mut now = idle.clone();
            now.failed = failed;
            now.panicked = panicked;
            now.timed_out = timed_out;
            (now.abandoned, now.expired, now.accepted) = (abandoned, expired, expired);
            let ran = random.u64(..bad) + failed + panicked + timed_out + abandoned;
            let recent = pool(|stats| *stats = now).ran(ran, random.u64(..20), 10);
            let state = state(recent.refused(refused, Reason::Overloaded));
            assert!(matches!(state, Failing | Overloaded), "{counts:?} of {ran}");
        }
    }

    #[test]
    fn a_few_failures_or_departures_are_no_alarm() {
        assert_eq!(state(pool(|now| now.abandoned = 1).ran(1, 0, 10)), Healthy);
        let few = |now: &mut Stats| (now.abandoned, now.failed) = (9, 9);
        assert_eq!(state(pool(few).ran(100, 0, 10)), Healthy);
        let left_a_run = |now: &mut Stats| (now.abandoned, now.cancelled, now.stopped) = (1, 1, 1);
        assert_eq!(state(pool(left_a_run).ran(1, 0, 10)), Healthy);
        let left_the_queue = |now: &mut Stats| (now.abandoned, now.cancelled) = (1, 1);
        assert_eq!(state(pool(left_the_queue).ran(1, 0, 10)), Overloaded);
    }

    #[test]
    fn runs_that_callers_leave_are_failures_only_while_none_succeeds() {
        let with = |completed| {
            let mut recent = pool(|now| now.completed = completed).ran(completed, 0, 10);
            recent.now.abandoned = 9;
            recent.now.cancelled = 9;
            recent.now.stopped = 9;
            state(recent)
        };
        assert_eq!(with(0), Failing);
        assert_eq!(with(5), Overloaded);
    }

    #[test]
    fn a_failure_shows_for_as_long_as_nothing_succeeds() {
        let long_ago = |now: &mut Stats| now.latest_failure = Some(crate::Outcome::TimedOut);
        assert_eq!(state(pool(long_ago).running_for(1, false)), Failing);
        assert_eq!(
            summary(pool(long_ago)),
            "The latest task timed out, and none has succeeded since. 0 of 4 threads busy, 0 queued."
        );
    }

    #[test]
    fn a_time_out_is_blamed_on_the_wait_or_the_run() {
        let with = |completed, wait, run| {
            let ended =
                |now: &mut Stats| (now.completed, now.timed_out) = (completed, 10 - completed);
            state(pool(ended).ran(10, wait, run))
        };
        assert_eq!(with(1, 990, 20), Overloaded);
        assert_eq!(with(1, 20, 990), Failing);
        assert_eq!(with(0, 990, 20), Failing);
    }

    #[test]
    fn tasks_that_hang_show_before_they_end() {
        assert_eq!(state(pool(|_| ()).running_for(1, true)), Failing);
        let after_runs_of = |millis| {
            let mut recent = pool(|_| ()).ran(100, 0, millis);
            recent.before = recent.now.clone();
            recent.running_for(6, false)
        };
        assert_eq!(state(after_runs_of(2)), Strained);
        assert_eq!(state(after_runs_of(4000)), Healthy);
    }

    #[test]
    fn trouble_says_how_many_why_and_how_full() {
        let full = |now: &mut Stats| (now.expired, now.active, now.queued) = (1, 4, 200);
        assert_eq!(
            summary(pool(full).ran(7, 0, 1).refused(3, Reason::Full)),
            "4 of 10 tasks in the last few seconds went unserved (mostly refused for \
             lack of room). 4 of 4 threads busy, 200 queued."
        );
        assert_eq!(
            summary(
                pool(|now| now.failed = 6)
                    .ran(7, 0, 1)
                    .refused(3, Reason::Full)
            ),
            "6 of 7 tasks that ran in the last few seconds failed (reported an error). \
             3 went unserved. 0 of 4 threads busy, 0 queued."
        );
    }
}
