//! What to do about a pool's trouble, and where its settings contradict what is measured.

use super::recent::{Recent, cancelled_in_queue, offered};
use super::trouble::{Failure, Loss, Trouble};
use super::words::{counted, number, pool, thread, time};
use crate::pools::bounded;
use crate::{Admission, Reason, Stats};
use std::time::Duration;

/// Fewer runs than this say too little about the next.
const ENOUGH_RUNS: u64 = 5;
/// A wait that few callers put up with.
const TOO_LONG: Duration = Duration::from_secs(30);

/// The most urgent first.
pub(super) fn advise(recent: &Recent, trouble: &Trouble) -> Vec<String> {
    let mut advice = vec![hang(&recent.now, trouble).or_else(|| failures(recent, trouble))];
    if !trouble.may_be_outage() {
        advice.extend([
            losses(recent, trouble),
            too_few_threads(recent, trouble),
            long_queue(recent),
            unused_threads(recent),
        ]);
    }
    advice.into_iter().flatten().collect()
}

/// The mean of the recent runs or, if they are too few, the pool's moving average. After a failure,
/// that average may be one of tasks that were stopped.
fn run_time(recent: &Recent) -> Option<Duration> {
    let runs = recent.runs();
    let now = &recent.now;
    if runs.count() >= ENOUGH_RUNS {
        runs.mean()
    } else {
        let known = now.run_time.count() >= ENOUGH_RUNS && now.latest_failure.is_none();
        now.typical_run_time.filter(|_| known)
    }
}

fn is_adaptive(now: &Stats) -> bool {
    matches!(now.admission, Admission::Auto | Admission::Adaptive)
}

fn hang(now: &Stats, trouble: &Trouble) -> Option<String> {
    Some(format!(
        "Tasks seem to hang, the oldest for {}. Check what they wait for, such as a database or \
         a lock. More {}s would hang too.",
        time(trouble.hang?),
        thread(now)
    ))
}

fn failures(recent: &Recent, trouble: &Trouble) -> Option<String> {
    let now = &recent.now;
    let failed = counted(trouble.failures.total(), "task");
    let pool = pool(now);
    let thread = thread(now);
    let check = "what the tasks wait for, such as a database or a lock";
    // A time-out that is blamed on the queue gets the advice on losses instead.
    let latest = trouble.latest.filter(|_| trouble.losses.total() == 0);
    let text = match trouble.failures.commonest().or(latest)? {
        Failure::Panic => format!(
            "{} panicked. The service's log should say where.",
            counted(recent.count(|stats| stats.panicked).max(1), "task")
        ),
        _ if !trouble.many_fail() && latest.is_none() => {
            format!("{failed} failed, of {} that ran.", trouble.ran)
        }
        Failure::Error => format!(
            "Look in the service's log for the error, and check {check}. Resizing the {pool} \
             will not help."
        ),
        // How long they would take is not known, since they may have been stopped.
        Failure::TooSlow => format!(
            "Tasks do not finish within their time-out. Check {check}, or raise the \
             time-out. More {thread}s will not help."
        ),
        Failure::CallerLeft if now.queued > 0 && !is_adaptive(now) => format!(
            "Callers leave before any task finishes. Check {check}. If tasks wait only in the \
             queue, lower its capacity."
        ),
        Failure::CallerLeft => {
            format!("Callers leave before any task finishes. Check {check}.")
        }
    };
    Some(text)
}

/// The losses that more threads would not cure.
fn losses(recent: &Recent, trouble: &Trouble) -> Option<String> {
    let now = &recent.now;
    let is_spare = recent.had_spare_threads();
    let pool = pool(now);
    let thread = thread(now);
    let text = match trouble.losses.commonest()? {
        Loss::Refused(Reason::Full) | Loss::NoRoom if is_spare => format!(
            "The {thread}s were mostly free. Tasks come in bursts that a queue of {} cannot hold: \
             raise the capacity.",
            now.capacity
        ),
        Loss::Refused(Reason::Overloaded) if is_spare => {
            format!(
                "The {thread}s were mostly free. Look for bursts of tasks with short time-outs."
            )
        }
        Loss::RefusedOutside => format!(
            "Look for a limit outside the {pool}, such as on connections, and for a client that \
             uses it up. Resizing the {pool} will not help."
        ),
        Loss::Refused(Reason::NoThread) if now.is_limiter => {
            "A limiter runs only futures. Give closures to a pool.".into()
        }
        Loss::Refused(Reason::NoThread) => {
            "Raise the process's limits on threads and memory, or give the pool fewer threads."
                .into()
        }
        Loss::Abandoned if recent.count(cancelled_in_queue) == 0 && now.queued == 0 => {
            "Callers leave while their tasks run, not in the queue. Make the tasks faster, or \
             the callers' time-out longer."
                .into()
        }
        Loss::Abandoned if !is_adaptive(now) => {
            "The queue is longer than callers will wait. Lower \
            its capacity, or build the pool with the default admission, which shortens it."
                .into()
        }
        _ => return None,
    };
    Some(text)
}

fn too_few_threads(recent: &Recent, trouble: &Trouble) -> Option<String> {
    let now = &recent.now;
    let run = run_time(recent)?;
    if trouble.losses.commonest() == Some(Loss::RefusedOutside) {
        return None;
    }
    let arrivals = recent.rate(|stats| offered(stats) - stats.refused_outside);
    // Little's law.
    let needed = arrivals * run.as_secs_f64();
    let is_behind = trouble.losses.total() > 0 || now.queued > recent.before.queued;
    // Without a recent success, the run time may be left over from an outage.
    let is_serving = recent.is_serving();
    (is_behind && is_serving && needed > now.thread_limit as f64 && !recent.had_spare_threads()).then(|| {
        let arrivals = counted(number(arrivals), "task");
        let verdict = if now.thread_limit < now.max_threads && now.thread_limit_reason.is_some() {
            format!(
                "That is too much for {}. The pool adds more by itself if they help; if it does \
                 not, look for what slows the tasks.",
                counted(now.thread_limit, "thread")
            )
        } else {
            format!(
                "That needs {} {}s, and the {} may have {}. A longer queue will not help.",
                needed.ceil(),
                thread(now),
                pool(now),
                now.max_threads
            )
        };
        format!(
            "Work arrives at {arrivals} a second, of {} each. {verdict}",
            time(run)
        )
    })
}

fn long_queue(recent: &Recent) -> Option<String> {
    let now = &recent.now;
    let run = run_time(recent)?;
    let place = run.as_secs_f64() / now.thread_limit as f64;
    let wait_behind =
        |places: f64| Duration::try_from_secs_f64(places * place).unwrap_or(Duration::MAX);
    let places = match (bounded(now.capacity), now.admission) {
        (Some(capacity), Admission::Fixed) => capacity as f64,
        (Some(capacity), Admission::Watermark(share)) => (capacity as f64 * share).round(),
        // This queue's capacity says little about how long it gets, so judge it as it is.
        (capacity, _) => {
            let wait = wait_behind(now.queued as f64);
            let remedy = capacity.map_or("give it a capacity", |_| "lower its capacity");
            return (wait > TOO_LONG && now.timeout.is_none()).then(|| {
                let wait = time(wait);
                format!("The queue holds {wait} of work. If that is too long, set a time-out, or {remedy}.")
            });
        }
    };
    let wait = wait_behind(places);
    let fact = format!("A full queue of {places} means a wait of {}", time(wait));
    match now.timeout {
        Some(timeout) => (run < timeout && wait > timeout).then(|| {
            format!(
                "{fact}, but the time-out is {}. Only about {} of its places can be used.",
                time(timeout),
                ((timeout - run).as_secs_f64() / place).round()
            )
        }),
        None => (wait > TOO_LONG).then(|| {
            format!("{fact}, and the pool has no time-out. If callers give up sooner, set one, or lower the capacity.")
        }),
    }
}

fn unused_threads(recent: &Recent) -> Option<String> {
    let now = &recent.now;
    let could_grow = |stats: &Stats| {
        stats.thread_limit_reason.is_none()
            && stats.queued > 0
            && (stats.core_threads..stats.thread_limit).contains(&stats.active)
    };
    let wait = recent.waits().quantile(0.5)?;
    (could_grow(&recent.before) && could_grow(now) && wait > run_time(recent)?).then(|| {
        format!(
            "Tasks wait {} while the pool runs {} of its {} threads: it queues before it starts \
             the rest. Raise its threads, or build it with Growth::ThreadsFirst.",
            time(wait),
            now.threads,
            now.max_threads
        )
    })
}

#[cfg(test)]
mod tests {
    use super::super::recent::failed;
    use super::*;

    /// 4 threads and 200 places that ran 100 tasks of `millis` each in 5 seconds.
    fn pool(millis: u64, change: impl FnOnce(&mut Stats)) -> Recent {
        let mut recent = Recent::example(change).ran(100, 0, millis);
        recent.now.completed = 100 - failed(&recent.now);
        recent
    }

    fn advice(recent: &Recent) -> String {
        let advice = advise(recent, &Trouble::of(recent));
        advice.join("\n").replace('\u{a0}', " ")
    }

    #[track_caller]
    fn assert_only(recent: Recent, part: &str) {
        let advice = advice(&recent);
        assert!(advice.contains(part) && !advice.contains('\n'), "{advice}");
    }

    const TWO_SECONDS: Option<Duration> = Some(Duration::from_secs(2));

    #[test]
    fn default_settings_draw_no_advice_until_something_is_wrong() {
        assert_eq!(advice(&Recent::example(|_| ())), "");
        assert_eq!(advice(&pool(100, |now| now.timeout = TWO_SECONDS)), "");
        assert_eq!(advice(&pool(1000, |_| ())), "");
    }

    #[test]
    fn a_fixed_queue_longer_than_callers_wait() {
        let with = |admission| {
            pool(100, |now| {
                (now.timeout, now.admission) = (TWO_SECONDS, admission)
            })
        };
        assert_eq!(
            advice(&with(Admission::Fixed)),
            "A full queue of 200 means a wait of 5 s, but the time-out is 2 s. \
             Only about 76 of its places can be used."
        );
        assert_eq!(advice(&with(Admission::Watermark(0.3))), "");
        let fixed = |now: &mut Stats| now.admission = Admission::Fixed;
        assert_only(
            pool(1000, fixed),
            "a wait of 50 s, and the pool has no time-out",
        );
        let mut deserted = pool(10, fixed);
        deserted.now.abandoned = 50;
        deserted.now.cancelled = 50;
        assert_only(deserted, "the default admission");
    }

    #[test]
    fn a_queue_that_holds_much_work() {
        let unbounded = |now: &mut Stats| (now.capacity, now.queued) = (usize::MAX, 120_000);
        assert_only(
            pool(10, unbounded),
            "holds 5 min of work. If that is too long, set a time-out, or give it a capacity",
        );
    }

    #[test]
    fn refusals_call_for_threads_for_places_or_for_a_look_elsewhere() {
        assert_only(
            pool(100, |_| ()).refused(400, Reason::Full),
            "Work arrives at 100 tasks a second, of 100 ms each. That needs 10 threads",
        );
        assert_only(
            pool(10, |_| ()).refused(100, Reason::Full),
            "raise the capacity",
        );
        assert_only(
            pool(10, |_| ()).refused(9000, Reason::Overloaded),
            "short time-outs",
        );
        let busy = |now: &mut Stats| (now.active, now.refused_outside) = (4, 9000);
        assert_only(
            pool(200, busy).refused(9000, Reason::Overloaded),
            "outside the pool",
        );
    }

    #[test]
    fn a_pool_that_chooses_its_threads_is_told_to_have_more_only_at_its_maximum() {
        let flooded = |max_threads| {
            let mut recent = pool(100, |now| now.max_threads = max_threads);
            recent.now.thread_limit_reason = Some(crate::LimitReason::NoGain);
            recent.refused(400, Reason::Full)
        };
        assert_only(flooded(64), "adds more by itself");
        assert_only(flooded(4), "That needs 10 threads");
    }

    #[test]
    fn an_outage_does_not_call_for_threads() {
        let flooded = |recent: Recent| recent.refused(400, Reason::Full);
        assert_only(
            flooded(pool(100, |now| now.failed = 90)),
            "the service's log",
        );
        assert_only(
            flooded(pool(3000, |now| {
                (now.timeout, now.timed_out) = (TWO_SECONDS, 100)
            })),
            "Tasks do not finish within their time-out. Check what the tasks wait for, such as a database",
        );
        let just_begun = |now: &mut Stats| {
            now.failed = 4;
            now.latest_failure = Some(crate::Outcome::Failed);
        };
        assert_only(flooded(pool(100, just_begun)), "4 tasks failed");
        let hung = Recent::example(|_| ()).running_for(9, true);
        assert_only(flooded(hung), "hang, the oldest for 9 s");
    }

    #[test]
    fn callers_who_leave_running_tasks() {
        assert_only(pool(10, |now| now.abandoned = 50), "while their tasks run");
    }

    #[test]
    fn threads_that_the_queue_keeps_from_starting() {
        let one_of_four = |stats: &mut Stats| {
            stats.core_threads = 1;
            stats.threads = 1;
            stats.active = 1;
            stats.queued = 50;
        };
        let mut recent = Recent::example(one_of_four).ran(100, 50, 1);
        assert_eq!(advice(&recent), "");
        one_of_four(&mut recent.before);
        assert_only(recent, "runs 1 of its 4 threads");
    }

    #[test]
    fn even_one_failure_is_told() {
        assert_only(pool(1, |now| now.panicked = 1), "1 task panicked.");
        assert_only(
            pool(1, |now| now.failed = 1),
            "1 task failed, of 100 that ran.",
        );
    }
}
