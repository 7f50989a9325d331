//! The last minutes of one pool, made from readings of it. It knows no thread or clock.

use super::recent::{Recent, dropped, failed};
use super::usage;
use crate::pools::bounded;
use crate::{Histogram, RunningTask, Stats};
use serde::Serialize;
use std::collections::VecDeque;
use std::time::Duration;

/// Busy threads and the queue's limit change within a second, so a sample takes several readings.
pub(super) const READ_EVERY: Duration = Duration::from_millis(200);
const READINGS_A_SAMPLE: usize = 5;
const SAMPLES_KEPT: usize = 300;
/// How many samples back [`Recent`] reaches, at least and at most.
const SHORTEST_WINDOW: usize = 5;
const LONGEST_WINDOW: usize = 60;
/// Within those bounds it spans this many mean run times, or slow tasks could all fail and leave
/// no trace in it.
const RUNS_A_WINDOW: u32 = 3;

/// About one second of a pool. Rates are per second, and times in seconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Point {
    /// Its end, in milliseconds of Unix time.
    at: u64,
    accepted: f64,
    refused: f64,
    dropped: f64,
    failed: f64,
    abandoned: f64,
    /// The longest that the queue was.
    queued: usize,
    /// The highest seen, so that it can be compared with `queued`.
    limit: Option<usize>,
    /// The mean.
    busy: f64,
    /// The highest seen, so that it can be compared with `busy`.
    thread_limit: usize,
    max_threads: usize,
    /// The percentiles cover all of [`Recent`]: one second often holds too few tasks.
    wait_p50: Option<f64>,
    wait_p99: Option<f64>,
    run_p50: Option<f64>,
    run_p99: Option<f64>,
}

/// One pool's past. Times are since the Unix epoch.
pub(super) struct History {
    samples: VecDeque<Point>,
    /// The pool at the end of each of the latest samples; never empty.
    snapshots: VecDeque<(Duration, Stats)>,
    /// Since the last sample.
    readings: Vec<Reading>,
}

struct Reading {
    active: usize,
    thread_limit: usize,
    queue_peak: usize,
    queue_limit: usize,
}

impl History {
    pub(super) fn new(at: Duration, stats: Stats) -> Self {
        Self {
            samples: VecDeque::new(),
            snapshots: VecDeque::from([(at, stats)]),
            readings: Vec::new(),
        }
    }

    /// `queue_peak` is the greatest length to which the queue has grown since the last reading.
    pub(super) fn record(&mut self, at: Duration, stats: Stats, queue_peak: usize) {
        self.readings.push(Reading {
            active: stats.active,
            thread_limit: stats.thread_limit,
            queue_peak: queue_peak.max(stats.queued),
            queue_limit: stats.limit,
        });
        if self.readings.len() < READINGS_A_SAMPLE {
            return;
        }
        let second = self.window(1, at, stats.clone(), Vec::new());
        let recent = self.recent(at, stats, Vec::new());
        self.samples
            .push_back(sum_up(at, &second, &recent, &self.readings));
        self.snapshots.push_back((at, second.now));
        self.readings.clear();
        if self.samples.len() > SAMPLES_KEPT {
            self.samples.pop_front();
        }
        if self.snapshots.len() > LONGEST_WINDOW {
            self.snapshots.pop_front();
        }
    }

    /// The last few seconds, up to a moment that is later than every reading.
    pub(super) fn recent(&self, at: Duration, now: Stats, running: Vec<RunningTask>) -> Recent {
        let runs = now.run_time.since(&self.snapshots[0].1.run_time);
        let wanted = runs.mean().unwrap_or_default() * RUNS_A_WINDOW;
        let samples = SHORTEST_WINDOW.max(wanted.as_secs() as usize);
        self.window(samples, at, now, running)
    }

    pub(super) fn samples_after(&self, at: u64) -> Vec<Point> {
        let known = self.samples.partition_point(|sample| sample.at <= at);
        self.samples.range(known..).cloned().collect()
    }

    fn window(
        &self,
        samples: usize,
        at: Duration,
        now: Stats,
        running: Vec<RunningTask>,
    ) -> Recent {
        let first = self.snapshots.len().saturating_sub(samples);
        let window: Vec<_> = self
            .snapshots
            .range(first..)
            .map(|(_, stats)| stats)
            .collect();
        let (then, before) = self.snapshots[first].clone();
        Recent {
            priorities: usage::priorities(&window, &now),
            keys: usage::keys(&window, &now),
            before,
            now,
            span: at - then,
            running,
        }
    }
}

fn sum_up(at: Duration, second: &Recent, recent: &Recent, readings: &[Reading]) -> Point {
    let most = |figure: fn(&Reading) -> usize| readings.iter().map(figure).max().unwrap_or(0);
    let active: usize = readings.iter().map(|reading| reading.active).sum();
    let seconds = |times: &Histogram, q| Some(times.quantile(q)?.as_secs_f64());
    let waits = recent.waits();
    let runs = recent.runs();
    Point {
        at: at.as_millis() as u64,
        accepted: second.rate(|stats| stats.accepted),
        refused: second.rate(|stats| stats.refused),
        dropped: second.rate(dropped),
        failed: second.rate(failed),
        abandoned: second.rate(|stats| stats.abandoned),
        // A queue that only shrank was longest at the start.
        queued: most(|reading| reading.queue_peak).max(second.before.queued),
        limit: bounded(most(|reading| reading.queue_limit).max(second.before.limit)),
        busy: active as f64 / readings.len() as f64,
        thread_limit: most(|reading| reading.thread_limit),
        max_threads: second.now.max_threads,
        wait_p50: seconds(&waits, 0.5),
        wait_p99: seconds(&waits, 0.99),
        run_p50: seconds(&runs, 0.5),
        run_p99: seconds(&runs, 0.99),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A history after `seconds`, in which each reading finds what `change` makes of the last.
    fn recorded(seconds: u32, change: impl Fn(u32, &mut Stats)) -> History {
        let mut stats = Recent::example(|_| ()).now;
        let mut history = History::new(Duration::ZERO, stats.clone());
        for reading in 1..=seconds * READINGS_A_SAMPLE as u32 {
            change(reading, &mut stats);
            history.record(READ_EVERY * reading, stats.clone(), 0);
        }
        history
    }

    #[test]
    fn a_sample_holds_its_own_second_and_a_spike_within_it() {
        let history = recorded(6, |reading, stats| {
            stats.accepted += 10;
            (stats.active, stats.queued) = if reading == 7 { (4, 90) } else { (1, 0) };
            stats.expired += u64::from(reading == 8);
            if reading == 2 {
                stats.run_time.record(1 << 30);
            }
        });
        let [first, second] = [0, 1].map(|index| &history.samples[index]);
        assert_eq!((first.at, first.accepted, first.dropped), (1000, 50.0, 0.0));
        assert_eq!(
            (second.at, second.accepted, second.dropped),
            (2000, 50.0, 1.0)
        );
        assert_eq!(
            (first.queued, first.busy, second.queued, second.busy),
            (0, 1.0, 90, 1.6)
        );
        assert!(history.samples[4].run_p99 > Some(1.0));
        assert_eq!(history.samples[5].run_p99, None);
    }

    #[test]
    fn a_slow_tasks_failure_is_remembered_until_the_next_has_ended() {
        let history = recorded(30, |reading, stats| {
            if reading == 100 {
                stats.failed += 1;
                stats.run_time.record(12_000_000_000);
            }
        });
        let (at, now) = history.snapshots.back().unwrap().clone();
        assert_eq!(history.recent(at, now, Vec::new()).count(failed), 1);
    }

    #[test]
    fn only_five_minutes_are_kept() {
        let history = recorded(310, |_, _| ());
        assert_eq!(
            (history.samples.len(), history.samples[0].at),
            (300, 11_000)
        );
        assert_eq!(history.snapshots.len(), LONGEST_WINDOW);
    }
}
