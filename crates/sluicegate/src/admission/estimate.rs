//! How long one kind of task takes.
//!
//! The pool refuses tasks on this estimate, and a refused task corrects nothing. So the estimate is
//! only trusted while the evidence is neither thin, nor old, nor contradicted by the latest runs.

use crate::time::{MILLISECOND, Nanos};

/// The weight that the earlier runs keep at each new one, which makes a memory of 64 runs.
const DECAY: f64 = 1.0 - 1.0 / 64.0;
/// The weight of runs from which the estimate is trusted; nine runs reach it.
const ENOUGH: f64 = 8.0;
/// A run is *short* if it takes less than this part of the mean.
const SHORT: f64 = 0.25;
/// Short runs in a row contradict the mean once the chance of so many, so short, is below this.
const TOO_UNLIKELY: f64 = 1.0 / 256.0;
/// Where a few runs make up most of the mean, as after a pause of the whole process, it is lowered by
/// this many standard errors before a task is refused on it.
/// Needed by `a_pause_of_the_process`.
const STANDARD_ERRORS: f64 = 3.0;
/// The least run time that admission reckons with.
pub(super) const FLOOR: Nanos = 1_000;

/// How long evidence lasts for a task that has `time_left`: a few of its time-outs.
pub(super) fn lifetime(time_left: Nanos) -> Nanos {
    time_left.saturating_mul(4).max(100 * MILLISECOND)
}

/// A moving mean of run times that leaves out the longest, so that one outlier moves nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    /// 0 until a run has ended. It outlasts [`Estimate::forget`], as the best guess there is.
    mean: f64,
    /// These decay together: the runs, their sum, and the largest part of that.
    runs: f64,
    sum: f64,
    squares: f64,
    longest: f64,
    /// The short runs since the last that was not: their chance, were run times exponential with
    /// this mean, and the latest of them.
    streak: Option<(f64, f64)>,
}

impl Estimate {
    #[inline]
    pub(super) fn record(&mut self, run: Nanos) {
        let run = run.max(FLOOR) as f64;
        self.streak = (run < SHORT * self.mean).then(|| {
            let chance_so_far = self.streak.map_or(1.0, |it| it.0.max(TOO_UNLIKELY));
            (chance_so_far * run / self.mean, run)
        });
        self.runs = self.runs * DECAY + 1.0;
        self.sum = self.sum * DECAY + run;
        self.squares = self.squares * DECAY + run * run;
        self.longest = (self.longest * DECAY).max(run);
        self.mean = if self.runs > 1.0 {
            (self.sum - self.longest) / (self.runs - 1.0)
        } else {
            run
        };
    }

    pub(super) fn forget(&mut self) {
        *self = Self {
            mean: self.mean,
            ..Self::default()
        };
    }

    /// The best guess, once a run has ended. It is good for hints, but not for refusing a task.
    #[inline]
    pub(super) fn guess(&self) -> Option<Nanos> {
        (self.mean > 0.0).then_some((self.mean + 0.5) as Nanos)
    }

    /// The run time on which a task may be refused: 0 without enough evidence, and that of the latest
    /// run while the mean is contradicted. The mean is kept, as the long runs may only be rare.
    #[inline]
    pub(super) fn trusted(&self) -> Nanos {
        match self.streak {
            _ if self.runs < ENOUGH => 0,
            Some((chance, latest)) if chance < TOO_UNLIKELY => latest as Nanos,
            _ => (self.mean - STANDARD_ERRORS * self.doubt() + 0.5) as Nanos,
        }
    }

    /// The standard error of the mean, for the spread beyond that of exponential run times.
    #[inline]
    fn doubt(&self) -> f64 {
        // The variance is at most the square of the mean.
        if self.squares * self.runs <= 2.0 * self.sum * self.sum {
            return 0.0;
        }
        let mean = self.sum / self.runs;
        let variance = self.squares / self.runs - mean * mean;
        (variance.sqrt() - mean) / self.runs.sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(runs: impl IntoIterator<Item = Nanos>) -> Estimate {
        let mut estimate = Estimate::default();
        runs.into_iter()
            .for_each(|millis| estimate.record(millis * MILLISECOND));
        estimate
    }

    #[test]
    fn it_is_trusted_from_the_ninth_run_until_it_is_forgotten() {
        assert_eq!(after([5; 8]).trusted(), 0);
        let mut estimate = after([5; 9]);
        assert_eq!(estimate.trusted(), 5 * MILLISECOND);
        estimate.forget();
        assert_eq!(
            (estimate.trusted(), estimate.guess()),
            (0, Some(5 * MILLISECOND))
        );
    }

    #[test]
    fn one_outlier_moves_it_little_wherever_it_comes() {
        for position in 0..20 {
            let runs = (0..20).map(|n| if n == position { 10_000 } else { 2 });
            let estimate = after(runs).guess().unwrap();
            assert!(
                estimate.abs_diff(2 * MILLISECOND) < MILLISECOND / 10,
                "{estimate}"
            );
        }
    }

    #[test]
    fn short_runs_end_a_slow_spell_the_sooner_the_shorter_they_are() {
        let after_spell =
            |runs: &[Nanos]| after([&[1_000; 50], runs].concat()).trusted() / MILLISECOND;
        assert_eq!([after_spell(&[2]), after_spell(&[100; 3])], [2, 100]);
        assert!(after_spell(&[100; 2]) > 900);
    }

    #[test]
    fn rare_long_runs_stay_in_the_mean() {
        let runs = (0..1_019).map(|n| if n % 20 == 0 { 296 } else { 1 });
        let estimate = after(runs).guess().unwrap() / MILLISECOND;
        assert!((8..=16).contains(&estimate), "{estimate}");
    }
}
