//! How long the tasks of one kind took.

use super::sample::Ending;

/// Behind an unfair lock, most tasks are quick while a few hold their threads for very long. A sample
/// then misses those few, or has too many of them. So its mean is kept between these multiples of the
/// time that threads were in use for each task.
/// Needed by `an_unfair_lock_does_not_draw_every_thread`.
const OF_TIME_IN_USE: (f64, f64) = (1.0 / 1.3, 2.0);
/// Nor may the few hide in the mean of roots. It is at least this share of the least mean, about as it is
/// for times that vary exponentially.
/// Needed by `an_unfair_lock_does_not_draw_every_thread`.
const LEAST_TYPICAL: f64 = 0.75;

/// Sums over the tasks of one kind that started in some period. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Runs {
    starts: f64,
    time_with_failures: f64,
    /// Of those that did not fail: their number, their time, and the sum of their times' square roots.
    /// A mean of roots is not thrown by a few very long runs.
    pub(super) count: f64,
    pub(super) time: f64,
    roots: f64,
    /// Of all tasks of the kind, whenever they started: how many ended in the period, what those took, and
    /// for how long all had threads in it.
    ends: f64,
    time_of_ends: f64,
    time_in_use: f64,
}

impl Runs {
    #[inline]
    pub(super) fn add_start(&mut self) {
        self.starts += 1.0;
    }

    #[inline]
    pub(super) fn add_end(&mut self, time: f64) {
        self.time_of_ends += time;
        self.ends += 1.0;
    }

    #[inline]
    pub(super) fn add_time_in_use(&mut self, time: f64) {
        self.time_in_use += time;
    }

    /// So many of its tasks took this long each.
    #[inline]
    pub(super) fn add(&mut self, count: f64, time: f64, ending: Ending) {
        let time = time.max(1.0);
        self.time_with_failures += count * time;
        if ending != Ending::Failed {
            self.count += count;
            self.time += count * time;
            self.roots += count * time.sqrt();
        }
    }

    /// Adds `other`, and keeps this share of its own weight.
    pub(super) fn blend(&mut self, other: &Self, keep: f64) {
        *self = Self {
            starts: keep * self.starts + other.starts,
            time_with_failures: keep * self.time_with_failures + other.time_with_failures,
            count: keep * self.count + other.count,
            time: keep * self.time + other.time,
            roots: keep * self.roots + other.roots,
            ends: keep * self.ends + other.ends,
            time_of_ends: keep * self.time_of_ends + other.time_of_ends,
            time_in_use: keep * self.time_in_use + other.time_in_use,
        };
    }

    pub(super) fn log_typical_time(&self) -> f64 {
        let mean = self.time_with_failures / self.starts;
        // While the number of threads changes, the truth is between the time for each start and each end.
        let least = OF_TIME_IN_USE.0 * self.time_in_use / self.starts.max(self.ends);
        // Tasks that end and start in waves make a period too short for its time in use to say anything.
        let in_use = self.time_in_use.max(self.time_of_ends).max(1.0);
        let most = OF_TIME_IN_USE.1 * in_use / self.starts.min(self.ends);
        let correction = mean.min(most).max(least) / mean;
        let typical = (self.roots / self.count).powi(2) * correction;
        typical.max(LEAST_TYPICAL * least).ln()
    }

    /// The variance of that. A few runs may look alike by chance, so it counts two more whose times
    /// vary exponentially.
    pub(super) fn variance(&self) -> f64 {
        let spread = 4.0 * (self.time * self.count / (self.roots * self.roots) - 1.0);
        (spread * self.count + 2.0) / ((self.count + 1.0) * self.count)
    }
}
