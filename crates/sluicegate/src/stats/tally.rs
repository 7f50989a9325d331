//! The running counts behind [`Stats`](super::Stats).

use super::labels::Labels;
use super::{Histogram, LabelStats, Outcome, Refusals};
use crate::decide::Nanos;

/// How tasks ended, and the times of those that ran.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub(crate) outcomes: [u64; Outcome::ALL.len()],
    pub(crate) wait_time: Histogram,
    pub(crate) run_time: Histogram,
}

impl Tally {
    #[inline]
    pub(crate) fn record(&mut self, outcome: Outcome, wait_and_run: Option<(Nanos, Nanos)>) {
        self.outcomes[outcome as usize] += 1;
        if let Some((wait, run)) = wait_and_run {
            self.wait_time.record(wait);
            self.run_time.record(run);
        }
    }
}

/// Pairs each label's refusals with its tally.
pub(crate) fn by_label(
    labels: &Labels,
    mut refusals: Vec<Refusals>,
    mut tallies: Vec<Tally>,
) -> Vec<LabelStats> {
    let stats = labels.ids(refusals.len().max(tallies.len())).map(|id| {
        let Tally {
            outcomes,
            wait_time,
            run_time,
        } = std::mem::take(id.entry(&mut tallies));
        LabelStats {
            label: labels.text(id).to_owned(),
            refusals: *id.entry(&mut refusals),
            outcomes,
            wait_time,
            run_time,
        }
    });
    stats.collect()
}
