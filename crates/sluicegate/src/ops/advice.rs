//! Where a pool's settings contradict what is measured.

use super::history::{Recent, offered};
use super::words::{counted, number, time};
use crate::pools::bounded;
use crate::{Admission, Stats};
use std::time::Duration;

/// Fewer runs than this say too little about the next.
const ENOUGH_RUNS: u64 = 5;
/// A wait that few callers sit out.
const TOO_LONG: Duration = Duration::from_secs(30);

pub(super) fn advise(recent: &Recent) -> Vec<String> {
    let rules = [
        slow_tasks,
        too_few_threads,
        long_queue,
        short_queue,
        unused_threads,
        panics,
    ];
    rules.iter().filter_map(|rule| rule(recent)).collect()
}

/// The mean of the recent runs or, if they are too few, the pool's moving average.
fn run_time(recent: &Recent) -> Option<Duration> {
    let runs = recent.runs();
    if runs.count() >= ENOUGH_RUNS {
        runs.mean()
    } else {
        let known = recent.now.run_time.count() >= ENOUGH_RUNS;
        recent.now.typical_run_time.filter(|_| known)
    }
}

/// How many threads the recent arrivals would keep busy, by Little's law.
fn demand(recent: &Recent) -> Option<f64> {
    Some(recent.rate(offered) * run_time(recent)?.as_secs_f64())
}

fn slow_tasks(recent: &Recent) -> Option<String> {
    let (run, timeout) = (run_time(recent)?, recent.now.timeout?);
    (run >= timeout).then(|| {
        format!(
            "Tasks take about {}, but the time-out is {}. More threads will not help: \
             raise the time-out, or make the tasks faster.",
            time(run),
            time(timeout)
        )
    })
}

fn too_few_threads(recent: &Recent) -> Option<String> {
    let (demand, threads) = (demand(recent)?, recent.now.max_threads);
    let suffers = recent.count(Stats::shed) > 0 || recent.now.queued > recent.before.queued;
    let run = time(run_time(recent)?);
    (suffers && demand > threads as f64).then(|| {
        format!(
            "Work arrives at {} a second, of {run} each. That needs {} threads, and the pool \
             may have {threads}. A longer queue will not help.",
            counted(number(recent.rate(offered)), "task"),
            demand.ceil()
        )
    })
}

fn long_queue(recent: &Recent) -> Option<String> {
    let now = &recent.now;
    let run = run_time(recent)?;
    let place = run.as_secs_f64() / now.max_threads as f64;
    let wait_behind =
        |places: f64| Duration::try_from_secs_f64(places * place).unwrap_or(Duration::MAX);
    let Some(capacity) = bounded(now.capacity) else {
        let wait = wait_behind(now.queued as f64);
        return (wait > TOO_LONG).then(|| {
            format!(
                "The queue has no bound, and holds {} of work. Give it a capacity.",
                time(wait)
            )
        });
    };
    let places = match now.admission {
        Admission::Watermark(share) => (capacity as f64 * share).round(),
        _ => capacity as f64,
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

fn short_queue(recent: &Recent) -> Option<String> {
    let now = &recent.now;
    let usage = demand(recent)? / now.max_threads as f64;
    // The end of a real overload also mixes refusals with low use, but it begins with a backlog.
    let began_calm = recent.before.active < now.max_threads;
    let full = recent.count(|stats| stats.refusals.count(crate::Reason::Full));
    (full > 0 && usage < 0.5 && began_calm && now.active < now.max_threads).then(|| {
        format!(
            "Tasks were refused although they would use only {}% of the threads' time. \
             They come in bursts that a queue of {} cannot hold: raise the capacity.",
            number(usage * 100.0),
            now.capacity
        )
    })
}

fn unused_threads(recent: &Recent) -> Option<String> {
    let now = &recent.now;
    let is_held_back = |stats: &Stats| stats.queued > 0 && stats.threads < stats.max_threads;
    let wait = recent.waits().quantile(0.5)?;
    (is_held_back(&recent.before) && is_held_back(now) && wait > run_time(recent)?).then(|| {
        format!(
            "Tasks wait {} while the pool runs {} of its {} threads: it starts the rest only \
             when the queue is full. Raise threads, or let it grow before it queues.",
            time(wait),
            now.threads,
            now.max_threads
        )
    })
}

fn panics(recent: &Recent) -> Option<String> {
    let panicked = recent.count(|stats| stats.panicked);
    (panicked > 0).then(|| {
        format!(
            "{} panicked in the last few seconds.",
            counted(panicked, "task")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reason;

    /// The advice for 4 threads and 200 places that ran 100 tasks of `millis` each in 5 seconds.
    fn advice(millis: u64, change: impl FnOnce(&mut Stats)) -> String {
        let recent = Recent::example(|now| {
            now.accepted = 100;
            (0..100).for_each(|_| now.run_time.record(millis * 1_000_000));
            change(now);
        });
        advise(&recent).join("\n").replace('\u{a0}', " ")
    }

    fn refuse(now: &mut Stats, count: u64) {
        now.refused = count;
        (0..count).for_each(|_| now.refusals.record(Reason::Full));
    }

    const TWO_SECONDS: Option<Duration> = Some(Duration::from_secs(2));

    #[test]
    fn settings_that_fit_draw_no_advice() {
        assert_eq!(advice(10, |now| now.timeout = TWO_SECONDS), "");
        assert_eq!(advise(&Recent::example(|_| ())), [""; 0]);
    }

    #[test]
    fn a_queue_longer_than_the_time_out() {
        assert_eq!(
            advice(100, |now| now.timeout = TWO_SECONDS),
            "A full queue of 200 means a wait of 5 s, but the time-out is 2 s. \
             Only about 76 of its places can be used."
        );
        let marked = |now: &mut Stats| {
            (now.timeout, now.admission) = (TWO_SECONDS, Admission::Watermark(0.3))
        };
        assert_eq!(advice(100, marked), "");
    }

    #[test]
    fn a_long_queue_with_no_time_out_or_no_bound() {
        assert!(advice(1000, |_| ()).contains("a wait of 50 s, and the pool has no time-out"));
        let unbounded = |now: &mut Stats| (now.capacity, now.queued) = (usize::MAX, 120_000);
        assert_eq!(
            advice(10, unbounded),
            "The queue has no bound, and holds 5 min of work. Give it a capacity."
        );
    }

    #[test]
    fn tasks_slower_than_the_time_out() {
        let advice = advice(3000, |now| now.timeout = TWO_SECONDS);
        assert!(
            advice.starts_with("Tasks take about 3 s, but the time-out is 2 s."),
            "{advice}"
        );
        assert_eq!(advice.lines().count(), 1);
    }

    #[test]
    fn refusals_call_for_threads_or_for_places() {
        let flood = advice(100, |now| refuse(now, 400));
        assert!(
            flood.starts_with(
                "Work arrives at 100 tasks a second, of 100 ms each. That needs 10 threads"
            ),
            "{flood}"
        );
        let bursts = advice(10, |now| refuse(now, 100));
        assert!(bursts.contains("only 10% of the threads' time"), "{bursts}");
    }

    #[test]
    fn threads_that_the_queue_keeps_from_starting() {
        let mut recent = Recent::example(|now| {
            (now.threads, now.queued) = (1, 50);
            for _ in 0..100 {
                now.run_time.record(1_000_000);
                now.wait_time.record(50_000_000);
            }
        });
        assert_eq!(advise(&recent), [""; 0]);
        (recent.before.threads, recent.before.queued) = (1, 50);
        assert!(advise(&recent)[0].contains("runs 1 of its 4 threads"));
    }

    #[test]
    fn panics_are_told() {
        assert_eq!(
            advice(1, |now| now.panicked = 1),
            "1 task panicked in the last few seconds."
        );
    }
}
