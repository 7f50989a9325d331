//! The running counts behind [`Stats`](super::Stats). Each event is counted once, under its label.

use super::labels::{LabelId, Labels};
use super::{LabelStats, Outcome};
use crate::error::Reason;
use crate::time::Nanos;
use std::iter::zip;

#[derive(Clone, Default)]
pub(crate) struct Counts {
    /// One entry for each [`LabelId`] seen so far, whose `label` is filled in only in a snapshot.
    labels: Vec<LabelStats>,
    pub(crate) stopped: u64,
    pub(crate) refused_outside: u64,
    pub(crate) caller_runs: u64,
    pub(crate) latest_failure: Option<Outcome>,
}

impl Counts {
    /// Counts an outcome, with the waiting time and the run time of a task that ran.
    #[inline]
    pub(crate) fn ended(&mut self, label: LabelId, outcome: Outcome, ran: Option<(Nanos, Nanos)>) {
        match outcome {
            Outcome::Completed => self.latest_failure = None,
            Outcome::Failed | Outcome::Panicked | Outcome::TimedOut => {
                self.latest_failure = Some(outcome);
            }
            _ => {}
        }
        let counts = label.entry(&mut self.labels);
        counts.outcomes[outcome as usize] += 1;
        match ran {
            Some(_) if outcome == Outcome::Cancelled => self.stopped += 1,
            Some((wait, run)) => {
                counts.wait_time.record(wait);
                counts.run_time.record(run);
            }
            None => {}
        }
    }

    pub(crate) fn refused(&mut self, label: LabelId, reason: Reason) {
        label.entry(&mut self.labels).refusals.record(reason);
    }

    pub(crate) fn abandoned(&mut self, label: LabelId) {
        label.entry(&mut self.labels).abandoned += 1;
    }

    /// The sum over all tasks, with a label or without.
    pub(crate) fn total(&self) -> LabelStats {
        let mut total = LabelStats::default();
        for part in &self.labels {
            total.abandoned += part.abandoned;
            total.wait_time.add(&part.wait_time);
            total.run_time.add(&part.run_time);
            let refusals = zip(&mut total.refusals.0, part.refusals.0);
            for (sum, count) in refusals.chain(zip(&mut total.outcomes, part.outcomes)) {
                *sum += count;
            }
        }
        total
    }

    pub(crate) fn by_label(self, labels: &Labels) -> Vec<LabelStats> {
        let named = zip(LabelId::all(), self.labels).filter_map(|(id, counts)| {
            let label = labels.text(id)?.to_owned();
            Some(LabelStats { label, ..counts })
        });
        named.collect()
    }
}
