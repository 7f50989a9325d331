//! What the controller remembers of the work.

use super::cpu::CpuLoad;
use super::sample::{Estimate, Sample, Spread};

/// A stretch above this is too large to come from a small step, or from a soft knee.
pub(super) const STRETCHED: f64 = 1.4;

/// The weight that the past keeps when a sample is recorded.
const KEEP: f64 = 0.8;

/// A record low counts only if its variance is below this. Otherwise it may be luck.
const TRUSTED: f64 = 1.0 / 64.0;

#[derive(Debug)]
pub(super) struct History {
    pub(super) cpu: CpuLoad,
    pub(super) spread: Spread,
    /// What the pool has lately done at its level.
    pub(super) usual: Sample,
    /// What it did when tasks cost least, presumably because they queued for nothing.
    pub(super) best: Sample,
}

impl History {
    pub(super) fn new(cpus: usize) -> Self {
        Self {
            cpu: CpuLoad::new(cpus),
            spread: Spread::default(),
            usual: Sample::default(),
            best: Sample::default(),
        }
    }

    /// How many times more a success cost in `sample` than in `other`.
    pub(super) fn stretch(&self, sample: &Sample, other: &Sample) -> Estimate {
        sample.stretch(other, self.spread.at_least(sample).at_least(other))
    }

    /// How many times more a success cost in `sample` than at best.
    pub(super) fn congestion(&self, sample: &Sample) -> Estimate {
        self.stretch(sample, &self.best)
    }

    /// Whether tasks surely cost so much more than at best that fewer threads are worth a try.
    pub(super) fn is_congested(&self, sample: &Sample) -> bool {
        self.congestion(sample).exceeds(2.0, 2.0)
    }

    /// Whether tasks seem to cost much more than usual, beyond a factor that is `expected`.
    ///
    /// This goes by the remembered spread alone. A sample from the middle of a change has a wide
    /// spread of its own, which would excuse the change as chance.
    pub(super) fn suggests_slowdown(&self, sample: &Sample, expected: f64) -> bool {
        sample
            .stretch(&self.usual, self.spread)
            .exceeds(STRETCHED * expected, 2.5)
    }

    /// The variance of the logarithm of a sample's cost.
    pub(super) fn variance(&self, sample: &Sample) -> f64 {
        sample.variance(self.spread.at_least(sample))
    }

    /// The seconds that the pool takes to show the effect of a new limit, if that is known.
    pub(super) fn response_time(&self) -> Option<f64> {
        let known = [&self.usual, &self.best]
            .into_iter()
            .find(|sample| sample.ended() > 0.0);
        known.map(|sample| sample.response_time(self.spread))
    }

    /// Adds a sample that was taken at the level.
    pub(super) fn record(&mut self, sample: &Sample) {
        self.usual.blend(KEEP, sample);
        if self.best.ended() == 0.0 || self.variance(&self.best) > TRUSTED {
            self.best = self.usual;
        } else if !self.congestion(&self.usual).exceeds(1.0, 1.5) {
            self.best.blend(KEEP, sample);
        }
    }

    /// Forgets what tasks cost before `sample`.
    pub(super) fn restart(&mut self, sample: &Sample) {
        (self.usual, self.best) = (*sample, *sample);
    }
}
