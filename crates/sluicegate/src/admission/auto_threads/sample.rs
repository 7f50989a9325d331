//! The run times of some tasks, and how those of two such samples compare.

use super::runs::Runs;

/// Twice the attempts for each success count as `2^FAILURE_WEIGHT` times the run time. With 1, a pool
/// keeps too far below a downstream's first errors.
/// Needed by `quick_errors_are_not_throughput`.
const FAILURE_WEIGHT: f64 = 0.5;

/// How a task's run ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    Failed,
    /// It was told to stop, after it had run for longer than it had waited.
    TooSlow,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sample {
    /// Indexed by the kind of task. Only tasks of one kind are compared.
    kinds: Vec<Runs>,
    tasks: f64,
    failed: f64,
    too_slow: f64,
    /// The sum, over the tasks, of how many were running as each started.
    threads: f64,
}

/// The logarithm of how many times longer tasks took for each success, and its standard error.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slowdown {
    pub(super) log: f64,
    pub(super) error: f64,
}

impl Slowdown {
    /// By how many standard errors it exceeds `log`. Negative if it falls short.
    pub(super) fn errors_above(self, log: f64) -> f64 {
        (self.log - log) / self.error
    }
}

impl Sample {
    #[inline]
    pub(super) fn of_kind(&mut self, kind: usize) -> &mut Runs {
        if self.kinds.len() <= kind {
            self.kinds.resize(kind + 1, Runs::default());
        }
        &mut self.kinds[kind]
    }

    /// A task has started, as one of so many `threads` that are in use.
    #[inline]
    pub(super) fn started(&mut self, kind: usize, threads: usize) {
        self.tasks += 1.0;
        self.threads += threads as f64;
        self.of_kind(kind).add_start();
    }

    /// So many tasks of a kind took this many nanoseconds each.
    #[inline]
    pub(super) fn ended(&mut self, kind: usize, count: f64, time: f64, ending: Ending) {
        match ending {
            Ending::Failed => self.failed += count,
            Ending::TooSlow => self.too_slow += count,
            Ending::Succeeded => {}
        }
        self.of_kind(kind).add(count, time, ending);
    }

    /// Adds `other`, and keeps this share of its own weight. A kind that `other` lacks keeps all.
    pub(super) fn blend(&mut self, other: &Self, keep: f64) {
        for (kind, theirs) in other.kinds.iter().enumerate() {
            if theirs.count > 0.0 {
                self.of_kind(kind).blend(theirs, keep);
            }
        }
        self.tasks = self.tasks * keep + other.tasks;
        self.failed = self.failed * keep + other.failed;
        self.too_slow = self.too_slow * keep + other.too_slow;
        self.threads = self.threads * keep + other.threads;
    }

    #[inline]
    pub(super) fn tasks(&self) -> f64 {
        self.tasks
    }

    /// The mean number of tasks that ran at once.
    pub(super) fn threads(&self) -> f64 {
        self.threads / self.tasks
    }

    /// In nanoseconds, of the tasks that did not fail together.
    pub(super) fn time(&self) -> f64 {
        self.kinds.iter().map(|it| it.time).sum()
    }

    pub(super) fn mean_time(&self) -> f64 {
        self.time() / (self.tasks - self.failed).max(1.0)
    }

    pub(super) fn share_failed(&self) -> f64 {
        self.failed / self.tasks
    }

    pub(super) fn share_too_slow(&self) -> f64 {
        self.too_slow / self.tasks
    }

    /// Each kind counts by its share of the time. `None` if the two have no kind in common.
    pub(super) fn slowdown_from(&self, other: &Self) -> Option<Slowdown> {
        let mut time = 0.0;
        let mut log = 0.0;
        let mut variance = 0.0;
        for (ours, theirs) in self.kinds.iter().zip(&other.kinds) {
            if ours.count > 0.0 && theirs.count > 0.0 {
                let weight = (ours.time / self.tasks).min(theirs.time / other.tasks);
                time += weight;
                log += weight * (ours.log_typical_time() - theirs.log_typical_time());
                variance += weight * weight * (ours.variance() + theirs.variance());
            }
        }
        let [ours, theirs] = [self, other].map(Self::attempts);
        (time > 0.0).then(|| Slowdown {
            log: log / time + ours.0 - theirs.0,
            error: (variance / (time * time) + ours.1 + theirs.1).sqrt(),
        })
    }

    /// What failures add to the logarithm of the run time, and the variance of that.
    fn attempts(&self) -> (f64, f64) {
        let all = self.tasks + 1.0;
        let good = self.tasks - self.failed + 1.0;
        (
            (all / good).ln() * FAILURE_WEIGHT,
            FAILURE_WEIGHT.powi(2) * self.failed / (all * good),
        )
    }
}
