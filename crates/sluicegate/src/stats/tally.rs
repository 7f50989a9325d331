//! The running counts behind [`Stats`](super::Stats).

use super::{Histogram, LabelStats, MAX_LABELS, OTHER_LABELS, Outcome};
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

/// A `T` for each label, in the order first seen.
#[derive(Clone, Default)]
pub(crate) struct ByLabel<T>(Vec<(Box<str>, T)>);

/// A label's position in the pool's list of labels.
pub(crate) type LabelId = u8;

impl<T: Default> ByLabel<T> {
    /// Finds or adds `label`. Once the list is full, new labels share one entry.
    pub(crate) fn entry(&mut self, label: &str) -> (LabelId, &mut T) {
        let find = |label: &str| self.0.iter().position(|entry| &*entry.0 == label);
        let full = self.0.len() >= MAX_LABELS;
        let found = find(label).or_else(|| find(OTHER_LABELS).filter(|_| full));
        let position = found.unwrap_or_else(|| {
            let label = if full { OTHER_LABELS } else { label };
            self.0.push((label.into(), T::default()));
            self.0.len() - 1
        });
        (position as LabelId, &mut self.0[position].1)
    }
}

impl ByLabel<super::Refusals> {
    /// Pairs each label's refusals with its entry in `tallies`.
    pub(crate) fn into_stats(self, tallies: Vec<Tally>) -> Vec<LabelStats> {
        let tallies = tallies
            .into_iter()
            .chain(std::iter::repeat_with(Tally::default));
        let stats = self
            .0
            .into_iter()
            .zip(tallies)
            .map(|((label, refusals), tally)| LabelStats {
                label: label.into(),
                refusals,
                outcomes: tally.outcomes,
                wait_time: tally.wait_time,
                run_time: tally.run_time,
            });
        stats.collect()
    }
}
