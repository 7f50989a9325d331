//! The JSON that the page reads. `page/api.js` has the same types. Times are in seconds.

use super::advice::advise;
use super::history::Point;
use super::recent::Recent;
use super::state::{State, describe};
use super::trouble::Trouble;
use super::usage::Usage;
use crate::pools::bounded;
use crate::{Admission, Handle, LabelStats, Outcome, Reason, RunningTask, Stats};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub(super) struct Report {
    /// It changes when the process restarts, and with it the history.
    pub(super) started: u64,
    pub(super) pools: Vec<PoolReport>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PoolReport {
    name: String,
    state: State,
    summary: String,
    advice: Vec<String>,
    tunable: bool,
    settings: SettingsReport,
    threads: usize,
    thread_limit: usize,
    /// Why it last moved, on a pool that chooses its own.
    thread_limit_reason: Option<String>,
    active: usize,
    queued: usize,
    limit: Option<usize>,
    accepted: u64,
    abandoned: u64,
    finished: BTreeMap<&'static str, u64>,
    refused: BTreeMap<&'static str, u64>,
    labels: Vec<LabelReport>,
    total: LabelReport,
    running: Vec<RunningReport>,
    priorities: Vec<Usage>,
    keys: Vec<Usage>,
    samples: Vec<Point>,
}

impl PoolReport {
    pub(super) fn new(pool: &Handle, recent: &Recent, samples: Vec<Point>, tunable: bool) -> Self {
        let stats = &recent.now;
        let trouble = Trouble::of(recent);
        let (state, summary) = describe(recent, &trouble);
        let finished = Outcome::ALL
            .iter()
            .map(|&outcome| (outcome.as_str(), stats.count(outcome)));
        let refused = Reason::ALL
            .iter()
            .map(|&reason| (reason.as_str(), stats.refusals.count(reason)));
        let labels = stats
            .labels
            .iter()
            .map(LabelReport::of)
            .chain([LabelReport::rest(stats)]);
        Self {
            name: pool.name().to_owned(),
            state,
            summary,
            advice: advise(recent, &trouble),
            tunable,
            settings: SettingsReport::of(stats),
            threads: stats.threads,
            thread_limit: stats.thread_limit,
            thread_limit_reason: stats.thread_limit_reason.map(|why| why.to_string()),
            active: stats.active,
            queued: stats.queued,
            limit: bounded(stats.limit),
            accepted: stats.accepted,
            abandoned: stats.abandoned,
            finished: finished.collect(),
            refused: refused.collect(),
            labels: labels.filter(LabelReport::has_counts).collect(),
            total: LabelReport::total(stats),
            running: recent.running.iter().map(RunningReport::of).collect(),
            priorities: recent.priorities.clone(),
            keys: recent.keys.clone(),
            samples,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SettingsReport {
    is_limiter: bool,
    threads: usize,
    max_threads: usize,
    auto_threads: bool,
    queue_capacity: Option<usize>,
    admission: String,
    timeout: Option<f64>,
}

impl SettingsReport {
    pub(super) fn of(stats: &Stats) -> Self {
        Self {
            is_limiter: stats.is_limiter,
            threads: stats.core_threads,
            max_threads: stats.max_threads,
            auto_threads: stats.thread_limit_reason.is_some(),
            queue_capacity: bounded(stats.capacity),
            admission: match stats.admission {
                Admission::Auto => "auto".into(),
                Admission::Fixed => "fixed".into(),
                Admission::Watermark(share) => format!("watermark {share}"),
                Admission::Adaptive => "adaptive".into(),
            },
            timeout: stats.timeout.map(|timeout| timeout.as_secs_f64()),
        }
    }
}

/// The tasks with one label, since the pool was built.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LabelReport {
    label: Option<String>,
    completed: u64,
    /// Ran, but did not complete.
    failed: u64,
    refused: u64,
    dropped: u64,
    abandoned: u64,
    run_p99: Option<f64>,
}

impl LabelReport {
    fn of(part: &LabelStats) -> Self {
        let count = |outcome| part.count(outcome);
        Self {
            label: Some(part.label.clone()),
            completed: count(Outcome::Completed),
            failed: [Outcome::Failed, Outcome::Panicked, Outcome::TimedOut]
                .map(count)
                .iter()
                .sum(),
            refused: part.refusals.total(),
            dropped: [Outcome::Discarded, Outcome::Evicted, Outcome::Expired]
                .map(count)
                .iter()
                .sum(),
            abandoned: part.abandoned,
            run_p99: part.run_time.quantile(0.99).map(|time| time.as_secs_f64()),
        }
    }

    fn has_counts(&self) -> bool {
        self.completed + self.failed + self.refused + self.dropped + self.abandoned > 0
    }

    /// What no label of `stats` accounts for.
    fn rest(stats: &Stats) -> Self {
        Self {
            label: None,
            ..Self::of(&stats.unlabelled())
        }
    }

    fn total(stats: &Stats) -> Self {
        let mut stats = stats.clone();
        stats.labels.clear();
        Self::rest(&stats)
    }
}

#[derive(Serialize)]
struct RunningReport {
    label: Option<String>,
    thread: String,
    age: f64,
    stuck: bool,
    overdue: bool,
}

impl RunningReport {
    fn of(task: &RunningTask) -> Self {
        Self {
            label: task.label.clone(),
            thread: task.thread.clone(),
            age: task.age.as_secs_f64(),
            stuck: task.stuck,
            overdue: task.overdue,
        }
    }
}
