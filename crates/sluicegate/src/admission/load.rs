//! The tasks that are in a pool, by label, and how long they will take.

use super::estimate::{self, Estimate};
use crate::stats::labels::LabelId;
use crate::task::Class;
use crate::time::Nanos;

#[derive(Debug, Default)]
pub(super) struct Load {
    queued: usize,
    running: usize,
    /// Those of both that are steps of a request.
    in_requests: usize,
    by_label: Vec<Kind>,
    overall: Estimate,
    /// No label's trusted estimate is above this.
    slowest: Nanos,
}

/// The tasks with one label.
#[derive(Debug, Default)]
struct Kind {
    queued: usize,
    running: usize,
    estimate: Estimate,
    last_end: Nanos,
}

impl Load {
    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    pub(super) fn running(&self) -> usize {
        self.running
    }

    pub(super) fn total(&self) -> usize {
        self.queued + self.running
    }

    pub(super) fn in_requests(&self) -> usize {
        self.in_requests
    }

    pub(super) fn outside_requests(&self) -> usize {
        self.total() - self.in_requests
    }

    pub(super) fn overall(&self) -> &Estimate {
        &self.overall
    }

    pub(super) fn slowest(&self) -> Nanos {
        self.slowest
    }

    #[inline]
    pub(super) fn add(&mut self, class: Class) {
        self.queued += 1;
        self.in_requests += usize::from(class.in_request);
        class.label.entry(&mut self.by_label).queued += 1;
    }

    pub(super) fn remove(&mut self, class: Class) {
        self.queued -= 1;
        self.in_requests -= usize::from(class.in_request);
        class.label.entry(&mut self.by_label).queued -= 1;
    }

    #[inline]
    pub(super) fn start(&mut self, class: Class) {
        let kind = class.label.entry(&mut self.by_label);
        kind.queued -= 1;
        kind.running += 1;
        self.queued -= 1;
        self.running += 1;
    }

    /// Counts a running task out. `run` is its run time, if that is evidence about others.
    #[inline]
    pub(super) fn end(&mut self, now: Nanos, class: Class, run: Option<Nanos>) {
        let kind = class.label.entry(&mut self.by_label);
        kind.running -= 1;
        kind.last_end = now;
        self.running -= 1;
        self.in_requests -= usize::from(class.in_request);
        if let Some(run) = run {
            self.overall.record(run);
            kind.estimate.record(run);
            self.slowest = self.slowest.max(kind.estimate.trusted());
        }
    }

    /// The trusted run time of a task with this label, or 0.
    #[inline]
    pub(super) fn run_time(&self, label: LabelId) -> Nanos {
        let kind = self.by_label.get(usize::from(label.0));
        kind.map_or(0, |kind| kind.estimate.trusted())
    }

    /// The mean of the trusted run times of the queued tasks, if there are any.
    pub(super) fn mean_queued_run_time(&self) -> Option<Nanos> {
        let work = |kind: &Kind| kind.queued as u128 * u128::from(kind.estimate.trusted());
        let total: u128 = self.by_label.iter().map(work).sum();
        Some(total.checked_div(self.queued as u128)? as Nanos)
    }

    /// Drops the evidence about this label if it is too old to judge a task that has `time_left`.
    #[inline]
    pub(super) fn forget_if_old(&mut self, now: Nanos, label: LabelId, time_left: Nanos) {
        let kind = label.entry(&mut self.by_label);
        if kind.running == 0 && now.saturating_sub(kind.last_end) > estimate::lifetime(time_left) {
            kind.estimate.forget();
            if self.running == 0 {
                self.overall.forget();
            }
        }
    }

    /// Lowers `slowest` again after a slow spell. It takes a look at every label.
    pub(super) fn recount_slowest(&mut self) {
        let run_times = self.by_label.iter().map(|kind| kind.estimate.trusted());
        self.slowest = run_times.max().unwrap_or(0);
    }
}
