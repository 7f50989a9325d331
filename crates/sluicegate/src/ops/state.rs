//! A pool's state, in a word and a sentence or two.

use super::history::{Recent, dropped, offered};
use super::words::{counted, number, time};
use crate::pools::bounded;
use crate::{Reason, RunningTask, Stats};
use serde::Serialize;
use std::time::Duration;

/// A queue whose oldest task has waited this long is no passing burst, however much room is left.
const LONG_WAIT: Duration = Duration::from_secs(1);

/// The first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    Closed,
    /// Every worker holds a stuck task.
    Stuck,
    /// It has lately refused or dropped work.
    Overloaded,
    /// It has shed nothing, but the queue is half used or slow, or submitters are held up.
    Strained,
    Healthy,
    Idle,
}

pub(super) fn describe(recent: &Recent, running: &[RunningTask]) -> (State, String) {
    let now = &recent.now;
    let stuck = running.iter().filter(|task| task.stuck).count();
    let load = load(now);
    if now.closed {
        let left = counted(now.active + now.queued, "task");
        (
            State::Closed,
            format!("It takes no more work, and has {left} left."),
        )
    } else if stuck >= now.max_threads {
        let age = time(running[stuck - 1].age);
        (
            State::Stuck,
            format!("Every thread has been on one task for {age} or more. {load}"),
        )
    } else if let Some(losses) = losses(recent) {
        (State::Overloaded, format!("{losses} {load}"))
    } else if let Some(strain) = strain(recent) {
        (
            State::Strained,
            format!("Nothing is refused, but {strain}. {load}"),
        )
    } else if now.active > 0 || recent.count(offered) > 0 {
        let rate = counted(number(recent.rate(offered)), "task");
        (
            State::Healthy,
            format!("It takes {rate} a second and refuses none. {load}"),
        )
    } else {
        (
            State::Idle,
            "No work has arrived in the last few seconds.".into(),
        )
    }
}

fn load(now: &Stats) -> String {
    let threads = format!(
        "{} of {} busy",
        now.active,
        counted(now.max_threads, "thread")
    );
    match bounded(now.limit) {
        Some(limit) => format!(
            "{threads}; {} queued, against a limit of {limit}.",
            now.queued
        ),
        None => format!("{threads}; {} queued.", now.queued),
    }
}

/// How much was lost, and the commonest cause.
fn losses(recent: &Recent) -> Option<String> {
    let refused = |reason| recent.count(|stats| stats.refusals.count(reason));
    let causes = [
        (refused(Reason::Full), "there was no room"),
        (
            refused(Reason::Overloaded),
            "the queue was at the limit that keeps waits short",
        ),
        (
            refused(Reason::NoThread),
            "the operating system would not start a thread",
        ),
        (
            refused(Reason::NoState),
            "they asked for worker state that the pool lacks",
        ),
        (
            recent.count(|stats| stats.discarded + stats.evicted),
            "there was no room",
        ),
        (
            recent.count(|stats| stats.expired),
            "they ran out of time in the queue",
        ),
    ];
    let (_, cause) = causes.into_iter().filter(|cause| cause.0 > 0).max()?;
    let (refused, dropped) = (recent.count(|stats| stats.refused), recent.count(dropped));
    let verb = match (refused, dropped) {
        (_, 0) => "Refused",
        (0, _) => "Dropped",
        _ => "Refused or dropped",
    };
    let lost = refused + dropped;
    // A task that is dropped now may have been offered earlier.
    let of = counted(recent.count(offered).max(lost), "task");
    Some(format!(
        "{verb} {lost} of {of} in the last few seconds: {cause}."
    ))
}

fn strain(recent: &Recent) -> Option<String> {
    let now = &recent.now;
    let long_wait = now
        .timeout
        .map_or(LONG_WAIT, |timeout| LONG_WAIT.min(timeout / 4));
    if now.waiting > 0 {
        Some(format!(
            "{} must wait for room",
            counted(now.waiting, "submitter")
        ))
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
    use super::*;

    fn state_of(change: impl FnOnce(&mut Stats)) -> State {
        describe(&Recent::example(change), &[]).0
    }

    #[test]
    fn pressure_shows_before_the_first_refusal() {
        assert_eq!(state_of(|_| ()), State::Idle);
        assert_eq!(
            state_of(|now| (now.active, now.queued) = (4, 99)),
            State::Healthy
        );
        assert_eq!(
            state_of(|now| (now.active, now.queued) = (4, 100)),
            State::Strained
        );
        assert_eq!(
            state_of(|now| now.oldest_queued = Some(LONG_WAIT)),
            State::Strained
        );
        assert_eq!(state_of(|now| now.waiting = 1), State::Strained);
        assert_eq!(state_of(|now| now.caller_runs = 1), State::Strained);
        assert_eq!(state_of(|now| now.evicted = 1), State::Overloaded);
        assert_eq!(
            state_of(|now| (now.evicted, now.closed) = (1, true)),
            State::Closed
        );
    }

    #[test]
    fn an_overload_says_how_many_why_and_how_full() {
        let recent = Recent::example(|now| {
            (now.accepted, now.refused, now.expired) = (7, 3, 1);
            (0..3).for_each(|_| now.refusals.record(Reason::Full));
            (now.active, now.queued) = (4, 200);
        });
        assert_eq!(
            describe(&recent, &[]).1,
            "Refused or dropped 4 of 10 tasks in the last few seconds: there was no room. \
             4 of 4 threads busy; 200 queued, against a limit of 200."
        );
    }
}
