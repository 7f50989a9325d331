//! What a pool did over some interval, and how two intervals compare.

/// A pool counts as busy if it had no free slot for this share of the time.
const BUSY: f64 = 0.25;

/// The least [`Spread`] assumed: tasks that queue for one resource have alike run times, and yet
/// their throughput varies.
const LEAST_SPREAD: f64 = 1.0 / 16.0;

/// Totals over an interval, in seconds. Time in which no task ran is left out.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sample {
    pub(super) elapsed: f64,
    /// The time with no free slot.
    pub(super) full: f64,
    /// The time that threads spent in tasks, ended or not.
    pub(super) thread_time: f64,
    /// The quick tasks that ended, then the slow ones. Without keys, all are quick.
    pub(super) classes: [Runs; 2],
    /// Whether slow tasks had lately ended or been held back.
    pub(super) has_slow: bool,
}

/// Totals over the tasks of one class that ended.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Runs {
    pub(super) ended: f64,
    pub(super) succeeded: f64,
    pub(super) time: f64,
    pub(super) squares: f64,
}

/// How much run times vary in each class: their variance over their squared mean. It is
/// remembered from sample to sample, as a short one may miss the rare long tasks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    of: [f64; 2],
    /// The weight of the past, as a number of tasks.
    tasks_seen: [f64; 2],
}

/// The logarithm of a measured ratio.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub(super) log: f64,
    pub(super) variance: f64,
}

impl Estimate {
    pub(super) fn ratio(self) -> f64 {
        self.log.exp()
    }

    /// The ratio, less this many standard errors.
    pub(super) fn at_least(self, errors: f64) -> f64 {
        (self.log - errors * self.variance.sqrt()).exp()
    }

    /// Whether the ratio is above `ratio` by this many standard errors.
    pub(super) fn exceeds(self, ratio: f64, errors: f64) -> bool {
        self.at_least(errors) > ratio
    }
}

impl Sample {
    /// The mean number of threads in use.
    pub(super) fn threads(&self) -> f64 {
        self.thread_time / self.elapsed
    }

    pub(super) fn is_busy(&self) -> bool {
        self.full >= BUSY * self.elapsed
    }

    pub(super) fn ended(&self) -> f64 {
        self.classes.iter().map(|runs| runs.ended).sum()
    }

    pub(super) fn any_succeeded(&self) -> bool {
        self.classes.iter().any(|runs| runs.succeeded > 0.0)
    }

    /// The sum of the run times of the tasks that ended.
    pub(super) fn run_time(&self) -> f64 {
        self.classes.iter().map(|runs| runs.time).sum()
    }

    /// Adds `later`, after scaling what was here by `keep`.
    pub(super) fn blend(&mut self, keep: f64, later: &Self) {
        let blend = |total: &mut f64, more: f64| *total = *total * keep + more;
        blend(&mut self.elapsed, later.elapsed);
        blend(&mut self.full, later.full);
        blend(&mut self.thread_time, later.thread_time);
        for (runs, more) in self.classes.iter_mut().zip(&later.classes) {
            blend(&mut runs.ended, more.ended);
            blend(&mut runs.succeeded, more.succeeded);
            blend(&mut runs.time, more.time);
            blend(&mut runs.squares, more.squares);
        }
        self.has_slow = later.has_slow || (self.has_slow && keep == 1.0);
    }

    pub(super) fn add(&mut self, later: &Self) {
        self.blend(1.0, later);
    }

    /// How many times more a success cost here than in `other`.
    ///
    /// Each class is compared with itself and weighted by its thread time, so a change in the mix
    /// of quick and slow tasks is no stretch.
    pub(super) fn stretch(&self, other: &Self, spread: Spread) -> Estimate {
        let (mut log, mut variance, mut weights) = (0.0, 0.0, 0.0);
        for (class, (ours, theirs)) in self.classes.iter().zip(&other.classes).enumerate() {
            if ours.ended > 0.0 && theirs.ended > 0.0 {
                let (weight, spread) = (
                    self.shares()[class] + other.shares()[class],
                    spread.of[class],
                );
                log += weight * (ours.cost() / theirs.cost()).ln();
                variance += weight * weight * (ours.variance(spread) + theirs.variance(spread));
                weights += weight;
            }
        }
        if weights == 0.0 {
            return Estimate {
                log: 0.0,
                variance: f64::INFINITY,
            };
        }
        (log, variance) = (log / weights, variance / (weights * weights));
        // Run times miss the tasks that have not ended, and the pool's own overhead. Thread time
        // has both, but cannot be split between two classes. The difference is weak evidence: it
        // also grows when threads happen to meet rare long tasks.
        if !self.has_slow && !other.has_slow {
            let unseen = |sample: &Self| sample.thread_time / sample.run_time();
            let correction = (unseen(self) / unseen(other)).ln();
            log += correction;
            variance += 0.15 * correction * correction;
        }
        Estimate { log, variance }
    }

    /// How many times more tasks it took to get a success here than in `other`.
    pub(super) fn attempts_over(&self, other: &Self) -> Estimate {
        let [ours, theirs] = [self, other].map(|sample| Runs {
            ended: sample.ended(),
            succeeded: sample.classes.iter().map(|runs| runs.succeeded).sum(),
            ..Runs::default()
        });
        Estimate {
            log: (ours.ended / ours.successes() / (theirs.ended / theirs.successes())).ln(),
            variance: ours.variance_from_failures() + theirs.variance_from_failures(),
        }
    }

    /// The variance of the logarithm of this sample's cost.
    pub(super) fn variance(&self, spread: Spread) -> f64 {
        let shares = self.shares();
        let of =
            |class: usize| shares[class].powi(2) * self.classes[class].variance(spread.of[class]);
        of(0) + of(1)
    }

    /// The seconds that a pool takes to show the effect of a new limit: a run time, or more if a
    /// few long tasks take most of the time.
    pub(super) fn response_time(&self, spread: Spread) -> f64 {
        let shares = self.shares();
        let of = |class: usize| {
            let runs = &self.classes[class];
            let long_tail = ((1.0 + spread.of[class]) / 2.5).max(1.0);
            shares[class] * runs.time / runs.ended.max(f64::MIN_POSITIVE) * long_tail
        };
        of(0) + of(1)
    }

    fn classes_with_spread(&self) -> impl Iterator<Item = (usize, &Runs)> {
        self.classes
            .iter()
            .enumerate()
            .filter(|(_, runs)| runs.ended > 1.0)
    }

    /// Each class's share of the thread time. What quick tasks do not explain is the slow ones'.
    fn shares(&self) -> [f64; 2] {
        let quick = match self.has_slow {
            true => self.classes[0].time / self.thread_time.max(self.run_time()),
            false => 1.0,
        };
        [quick, 1.0 - quick]
    }
}

impl Runs {
    /// The run time spent for each success. Failures add time and no success, so that quick
    /// errors never look like throughput.
    fn cost(&self) -> f64 {
        self.time / self.successes()
    }

    /// Never zero, so that the cost is finite.
    fn successes(&self) -> f64 {
        self.succeeded.max(self.ended.min(1.0) / 2.0)
    }

    fn spread(&self) -> f64 {
        self.squares * self.ended / (self.time * self.time) - 1.0
    }

    /// The variance of the logarithm of the cost.
    fn variance(&self, spread: f64) -> f64 {
        if self.ended == 0.0 {
            return 1.0;
        }
        spread.max(LEAST_SPREAD) / self.ended + self.variance_from_failures()
    }

    /// Capped, so that a long run of failures counts as evidence.
    fn variance_from_failures(&self) -> f64 {
        (1.0 / self.successes() - 1.0 / self.ended).min(0.5)
    }
}

impl Default for Spread {
    /// That of exponential run times, until tasks show otherwise.
    fn default() -> Self {
        Self {
            of: [1.0; 2],
            tasks_seen: [4.0; 2],
        }
    }
}

impl Spread {
    /// This spread, or the sample's own where that is wider.
    pub(super) fn at_least(mut self, sample: &Sample) -> Self {
        for (class, runs) in sample.classes_with_spread() {
            self.of[class] = self.of[class].max(runs.spread());
        }
        self
    }

    /// Widens fast and narrows slowly.
    pub(super) fn learn(&mut self, sample: &Sample) {
        for (class, runs) in sample.classes_with_spread() {
            let (spread, seen) = (&mut self.of[class], &mut self.tasks_seen[class]);
            let least_weight = if runs.spread() > *spread {
                1.0 / 3.0
            } else {
                0.0
            };
            let weight = (runs.ended / (runs.ended + *seen)).max(least_weight);
            *spread += weight * (runs.spread() - *spread);
            *seen = (*seen + runs.ended).min(500.0);
        }
    }
}
