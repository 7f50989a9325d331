//! When requests are sent, and how much work each one is.

use std::ops::Range;

use fastrand::Rng;
use sluicegate_bench::{Arrival, RunTimes, Traffic};

pub(crate) const BURST: usize = 150;
/// The pause before the burst, and the time left after it.
const CALM: f64 = 50.0;
/// How many times slower all work is during a slow spell.
const SLOWDOWN: f64 = 20.0;
/// How long [`Workload::Shifting`] keeps one mean run time.
const SHIFT: f64 = 125.0;

/// Run times, and the way that requests arrive: as a Poisson stream, unless said.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Workload {
    Constant,
    Exponential,
    /// One task in ten runs 20 times as long as the rest.
    Mixed,
    /// One task in a hundred runs 200 times as long as the rest.
    Bimodal,
    /// One task in twenty runs 600 times as long as the rest, and so is nearly all of the work.
    Lopsided,
    /// Lognormal with a sigma of 1, arriving one to seven at a time.
    Clumped,
    Pareto,
    /// Lognormal with a sigma of 0.6, whose mean is a quarter and 2.5 by turns, at the same load.
    Shifting,
    /// Lognormal with a sigma of 1.25, arriving one to twelve at a time.
    Crowds,
}

impl Workload {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Constant => "constant",
            Self::Exponential => "exponential",
            Self::Mixed => "mixed",
            Self::Bimodal => "bimodal",
            Self::Lopsided => "lopsided",
            Self::Clumped => "clumped",
            Self::Pareto => "Pareto",
            Self::Shifting => "shifting",
            Self::Crowds => "crowds",
        }
    }

    /// The traffic at `time`, of tasks that together would keep `busy` workers busy.
    pub(crate) fn traffic(self, time: f64, busy: f64) -> Traffic {
        let bimodal = |slow, ratio| RunTimes::Bimodal { slow, ratio };
        let (run_times, largest_clump) = match self {
            Self::Constant => (RunTimes::Constant, 1),
            Self::Exponential => (RunTimes::Exponential, 1),
            Self::Mixed => (bimodal(0.1, 20.0), 1),
            Self::Bimodal => (bimodal(0.01, 200.0), 1),
            Self::Lopsided => (bimodal(0.05, 600.0), 1),
            Self::Clumped => (RunTimes::Lognormal(1.0), 7),
            Self::Pareto => (RunTimes::Pareto, 1),
            Self::Shifting => (RunTimes::Lognormal(0.6), 1),
            Self::Crowds => (RunTimes::Lognormal(1.25), 12),
        };
        let mean_work = match self {
            Self::Shifting => [0.25, 2.5][(time / SHIFT) as usize % 2],
            _ => 1.0,
        };
        Traffic {
            rate: busy / mean_work,
            run_times,
            mean_work,
            largest_clump,
        }
    }

    /// The arrivals of a trial, whose first tasks would keep `busy` workers busy.
    pub(crate) fn arrivals(self, shape: Shape, busy: f64, length: f64, seed: u64) -> Vec<Arrival> {
        let rng = &mut Rng::with_seed(seed);
        let (end, burst) = match shape {
            Shape::Burst => (burst_time(length) - CALM, BURST),
            _ => (length, 0),
        };
        let mut arrivals = Vec::new();
        let starts = (0..).map(|shift| SHIFT * f64::from(shift));
        for start in starts.take_while(|&start| start < end) {
            let window = start..end.min(start + SHIFT);
            arrivals.extend(self.traffic(start, busy).during(window, rng));
        }
        arrivals.extend(
            self.traffic(end, busy)
                .burst(burst, burst_time(length), rng),
        );
        arrivals
    }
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
            Self::Burst => 0.9,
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

pub(crate) fn burst_time(length: f64) -> f64 {
    length - CALM
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_load_stays_the_same_when_run_times_shift() {
        let arrivals = Workload::Shifting.arrivals(Shape::Steady(10.0), 80.0, 2.0 * SHIFT, 1);
        let (quick, slow): (Vec<&Arrival>, _) = arrivals.iter().partition(|it| it.due < SHIFT);
        assert!(quick.len() > 9 * slow.len());
        for arrivals in [quick, slow] {
            let busy = arrivals.iter().map(|it| it.work).sum::<f64>() / SHIFT;
            assert!((busy - 80.0).abs() < 5.0, "{busy}");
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
