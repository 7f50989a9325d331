//! The last minutes of one pool, made from glances at it. It knows no thread or clock.

use crate::pools::bounded;
use crate::{Histogram, Stats};
use serde::Serialize;
use std::collections::VecDeque;
use std::time::Duration;

/// A queue comes and goes within a second, so each sample sums up several glances.
pub(super) const GLANCE_EVERY: Duration = Duration::from_millis(200);
const GLANCES_A_SAMPLE: usize = 5;
const SAMPLES_KEPT: usize = 300;
/// How many samples back [`Recent`] reaches.
const RECENT_SAMPLES: usize = 5;

/// About one second of a pool. Rates are per second, and times in seconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Sample {
    /// Its end, in milliseconds of Unix time.
    at: u64,
    accepted: f64,
    refused: f64,
    /// Discarded, evicted or expired.
    dropped: f64,
    /// The most seen.
    queued: usize,
    /// The highest seen, so that it can be compared with `queued`.
    limit: Option<usize>,
    /// The mean.
    busy: f64,
    max_threads: usize,
    /// The percentiles cover the last five samples: one second often holds too few tasks.
    wait_p50: Option<f64>,
    wait_p99: Option<f64>,
    run_p50: Option<f64>,
    run_p99: Option<f64>,
}

/// A pool now and a few seconds ago, which is what the page's words are about.
pub(super) struct Recent {
    pub(super) before: Stats,
    pub(super) now: Stats,
    pub(super) span: Duration,
}

impl Recent {
    /// How much a counter has grown.
    pub(super) fn count(&self, counter: impl Fn(&Stats) -> u64) -> u64 {
        counter(&self.now) - counter(&self.before)
    }

    pub(super) fn rate(&self, counter: impl Fn(&Stats) -> u64) -> f64 {
        self.count(counter) as f64 / self.span.as_secs_f64().max(0.001)
    }

    pub(super) fn waits(&self) -> Histogram {
        self.now.wait_time.since(&self.before.wait_time)
    }

    pub(super) fn runs(&self) -> Histogram {
        self.now.run_time.since(&self.before.run_time)
    }
}

/// Every task that was submitted.
pub(super) fn offered(stats: &Stats) -> u64 {
    stats.accepted + stats.refused + stats.caller_runs
}

pub(super) fn dropped(stats: &Stats) -> u64 {
    stats.discarded + stats.evicted + stats.expired
}

/// One pool's past. Times are since the Unix epoch.
pub(super) struct History {
    samples: VecDeque<Sample>,
    /// The pool at the end of each of the last few samples; never empty.
    marks: VecDeque<(Duration, Stats)>,
    /// Since the last sample.
    glances: Vec<Glance>,
}

struct Glance {
    active: usize,
    queued: usize,
    limit: usize,
}

impl History {
    pub(super) fn new(at: Duration, stats: Stats) -> Self {
        Self {
            samples: VecDeque::new(),
            marks: VecDeque::from([(at, stats)]),
            glances: Vec::new(),
        }
    }

    pub(super) fn glance(&mut self, at: Duration, stats: Stats) {
        let Stats {
            active,
            queued,
            limit,
            ..
        } = stats;
        self.glances.push(Glance {
            active,
            queued,
            limit,
        });
        if self.glances.len() < GLANCES_A_SAMPLE {
            return;
        }
        let second = self.since_mark(self.marks.len() - 1, at, stats.clone());
        let recent = self.recent(at, stats);
        self.samples
            .push_back(sum_up(at, &second, &recent, &self.glances));
        self.marks.push_back((at, second.now));
        self.glances.clear();
        if self.samples.len() > SAMPLES_KEPT {
            self.samples.pop_front();
        }
        if self.marks.len() > RECENT_SAMPLES {
            self.marks.pop_front();
        }
    }

    /// The last few seconds, up to a reading that is later than every glance.
    pub(super) fn recent(&self, at: Duration, now: Stats) -> Recent {
        self.since_mark(0, at, now)
    }

    pub(super) fn samples_after(&self, at: u64) -> Vec<Sample> {
        let known = self.samples.partition_point(|sample| sample.at <= at);
        self.samples.range(known..).cloned().collect()
    }

    fn since_mark(&self, mark: usize, at: Duration, now: Stats) -> Recent {
        let (then, before) = self.marks[mark].clone();
        Recent {
            before,
            now,
            span: at - then,
        }
    }
}

fn sum_up(at: Duration, second: &Recent, recent: &Recent, glances: &[Glance]) -> Sample {
    let most = |figure: fn(&Glance) -> usize| glances.iter().map(figure).max().unwrap_or(0);
    let active: usize = glances.iter().map(|glance| glance.active).sum();
    let seconds = |times: &Histogram, q| Some(times.quantile(q)?.as_secs_f64());
    let (waits, runs) = (recent.waits(), recent.runs());
    Sample {
        at: at.as_millis() as u64,
        accepted: second.rate(|stats| stats.accepted),
        refused: second.rate(|stats| stats.refused),
        dropped: second.rate(dropped),
        queued: most(|glance| glance.queued),
        limit: bounded(most(|glance| glance.limit)),
        busy: active as f64 / glances.len() as f64,
        max_threads: second.now.max_threads,
        wait_p50: seconds(&waits, 0.5),
        wait_p99: seconds(&waits, 0.99),
        run_p50: seconds(&runs, 0.5),
        run_p99: seconds(&runs, 0.99),
    }
}

#[cfg(test)]
impl Recent {
    /// Five seconds of an idle pool with 4 threads and 200 places, then changed by `change`.
    pub(super) fn example(change: impl FnOnce(&mut Stats)) -> Self {
        let before = crate::Pool::fixed("db", 4).build().unwrap().stats();
        let mut now = before.clone();
        change(&mut now);
        Self {
            before,
            now,
            span: Duration::from_secs(5),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A history after `seconds`, in which each glance finds what `change` makes of the last.
    fn recorded(seconds: u32, change: impl Fn(u32, &mut Stats)) -> History {
        let mut stats = Recent::example(|_| ()).now;
        let mut history = History::new(Duration::ZERO, stats.clone());
        for glance in 1..=seconds * GLANCES_A_SAMPLE as u32 {
            change(glance, &mut stats);
            history.glance(GLANCE_EVERY * glance, stats.clone());
        }
        history
    }

    #[test]
    fn a_sample_holds_its_own_second_and_a_spike_within_it() {
        let history = recorded(6, |glance, stats| {
            stats.accepted += 10;
            (stats.active, stats.queued) = if glance == 7 { (4, 90) } else { (1, 0) };
            stats.expired += u64::from(glance == 8);
            if glance == 2 {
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
    fn only_five_minutes_are_kept() {
        let history = recorded(310, |_, _| ());
        assert_eq!(
            (history.samples.len(), history.samples[0].at),
            (300, 11_000)
        );
        assert_eq!(history.marks[0].0, Duration::from_secs(306));
    }
}
