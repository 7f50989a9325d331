//! When requests are sent, and how much work each one is.

use std::f64::consts::TAU;
use std::ops::Range;

use fastrand::Rng;

use crate::plan::{NEARLY_FULL, WORKERS};

pub(crate) const BURST: usize = 150;
/// The pause before the burst, and the time left after it.
const CALM: f64 = 50.0;
/// How many times slower all work is during a slow spell.
const SLOWDOWN: f64 = 20.0;

/// Run times, whose mean is 1, and the way that requests arrive: as a Poisson stream, unless said.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Workload {
    Constant,
    Exponential,
    /// One task in a hundred runs 200 times as long as the rest.
    Bimodal,
    /// Lognormal with a sigma of 1, arriving one to seven at a time.
    Clumped,
    /// Pareto with a shape of 1.5, cut off at 256 times the shortest.
    Pareto,
}

impl Workload {
    pub(crate) const ALL: [Self; 5] = [
        Self::Constant,
        Self::Exponential,
        Self::Bimodal,
        Self::Clumped,
        Self::Pareto,
    ];
    /// Those on which the policy was tuned.
    pub(crate) const TUNED: &[Self] = Self::ALL.split_at(3).0;
    pub(crate) const HELD_OUT: &[Self] = Self::ALL.split_at(3).1;

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Constant => "constant",
            Self::Exponential => "exponential",
            Self::Bimodal => "bimodal",
            Self::Clumped => "clumped lognormal",
            Self::Pareto => "Pareto",
        }
    }

    fn work(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Exponential => exponential(rng),
            Self::Bimodal if rng.u8(..100) == 0 => 200.0 / 2.99,
            Self::Bimodal => 1.0 / 2.99,
            Self::Clumped => {
                let normal = (2.0 * exponential(rng)).sqrt() * (TAU * rng.f64()).cos();
                (normal - 0.5).exp()
            }
            Self::Pareto => (exponential(rng) / 1.5).exp().min(256.0) / 2.875,
        }
    }

    fn largest_clump(self) -> usize {
        if self == Self::Clumped { 7 } else { 1 }
    }
}

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

/// The course of a trial.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    /// This multiple of capacity throughout.
    Steady(f64),
    /// Nearly full, so that every contestant learns what it can; a pause; then the burst.
    Burst,
    /// Slow spells at a moderate load, with clients that retry at once.
    Slowdown,
}

impl Shape {
    pub(crate) fn load(self) -> f64 {
        match self {
            Self::Steady(load) => load,
            Self::Burst => NEARLY_FULL,
            Self::Slowdown => 0.7,
        }
    }

    pub(crate) fn retries(self) -> usize {
        if self == Self::Slowdown { 3 } else { 0 }
    }

    pub(crate) fn slow_spells(self, length: f64) -> impl Iterator<Item = Range<f64>> {
        let starts = (0..).map(|spell| 200.0 + 300.0 * f64::from(spell));
        starts
            .take_while(move |start| self == Self::Slowdown && start + 200.0 <= length)
            .map(|start| start..start + 100.0)
    }

    /// When `work` that starts at `now` is done. A spell slows what is under way while it lasts.
    pub(crate) fn end_of(self, mut work: f64, mut now: f64, length: f64) -> f64 {
        for spell in self.slow_spells(length) {
            for (until, factor) in [(spell.start, 1.0), (spell.end, SLOWDOWN)] {
                let done = ((until - now) / factor).clamp(0.0, work);
                (work, now) = (work - done, now + done * factor);
            }
        }
        now + work
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    /// When it is meant to be sent.
    pub(crate) due: f64,
    pub(crate) work: f64,
}

pub(crate) fn burst_time(length: f64) -> f64 {
    length - CALM
}

pub(crate) fn requests(workload: Workload, shape: Shape, length: f64, seed: u64) -> Vec<Request> {
    let rng = &mut Rng::with_seed(seed);
    let (end, burst) = match shape {
        Shape::Burst => (burst_time(length) - CALM, BURST),
        _ => (length, 0),
    };
    let mean_clump = (1 + workload.largest_clump()) as f64 / 2.0;
    let gap = mean_clump / (shape.load() * WORKERS as f64);
    let mut times = Vec::new();
    let mut now = gap * exponential(rng);
    while now < end {
        times.extend(vec![now; rng.usize(1..=workload.largest_clump())]);
        now += gap * exponential(rng);
    }
    times.extend(vec![burst_time(length); burst]);
    let request = |due| Request {
        due,
        work: workload.work(rng),
    };
    times.into_iter().map(request).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_workload_offers_the_load_that_it_names() {
        for workload in Workload::ALL {
            let requests = requests(workload, Shape::Steady(10.0), 4_000.0, 1);
            let work: f64 = requests.iter().map(|request| request.work).sum();
            let load = work / 4_000.0 / WORKERS as f64;
            assert!((load - 10.0).abs() < 0.3, "{workload:?}: {load}");
        }
    }

    #[test]
    fn a_spell_slows_only_the_work_done_during_it() {
        let end_of = |work, start| Shape::Slowdown.end_of(work, start, 400.0);
        assert_eq!(end_of(1.0, 10.0), 11.0);
        assert_eq!(end_of(2.0, 199.0), 220.0);
        assert_eq!(end_of(2.0, 280.0), 301.0);
        assert_eq!(end_of(1.0, 350.0), 351.0);
    }
}
