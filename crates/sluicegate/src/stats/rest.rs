//! The figures that no label accounts for.

use super::{LabelStats, Outcome, Stats};
use std::iter::zip;

impl Stats {
    /// What remains of the totals once every entry of `labels` is taken out, under an empty label.
    pub(crate) fn unlabelled(&self) -> LabelStats {
        let mut rest = LabelStats {
            label: String::new(),
            refusals: self.refusals,
            abandoned: self.abandoned,
            wait_time: self.wait_time.clone(),
            run_time: self.run_time.clone(),
            outcomes: std::array::from_fn(|index| self.count(Outcome::ALL[index])),
        };
        for part in &self.labels {
            rest.abandoned -= part.abandoned;
            rest.wait_time = rest.wait_time.since(&part.wait_time);
            rest.run_time = rest.run_time.since(&part.run_time);
            let refusals = zip(&mut rest.refusals.0, &part.refusals.0);
            for (total, count) in refusals.chain(zip(&mut rest.outcomes, &part.outcomes)) {
                *total -= count;
            }
        }
        rest
    }
}
