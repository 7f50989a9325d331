//! The typical run time of a task, and what follows from it.

use super::Nanos;

/// Each run moves the estimate by one part in this many.
const WEIGHT: u64 = 32;
/// The least run time that admission reckons with.
const FLOOR: Nanos = 1_000;

/// A moving average of run times, kept as `WEIGHT` times its value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace(pub(crate) u64);

impl Pace {
    pub(crate) const UNKNOWN: Self = Self(0);

    /// A run that `timed_out` counts double. It may have been cut short, and taken as it is, it
    /// would hide a slowdown for as long as every task is stopped at its deadline.
    #[inline]
    pub(crate) fn record(&mut self, run: Nanos, timed_out: bool) {
        let run = run << u8::from(timed_out);
        self.0 = match self.typical() {
            None => run.saturating_mul(WEIGHT).max(1),
            // Clipped, so that one outlier cannot poison the estimate.
            Some(typical) => (self.0 - self.0 / WEIGHT).saturating_add(run.min(4 * typical)),
        };
    }

    /// `None` until a task has ended.
    #[inline]
    pub(crate) fn typical(self) -> Option<Nanos> {
        (self.0 != 0).then(|| (self.0 / WEIGHT).max(FLOOR))
    }

    /// Whether tasks are known to take less than `limit`.
    #[inline]
    pub(crate) fn is_under(self, limit: Nanos) -> bool {
        self.0 != 0 && self.0 / WEIGHT < limit
    }

    /// The longest queue at whose end a task can still finish within `time_left`.
    pub(crate) fn horizon(self, workers: usize, time_left: Nanos) -> usize {
        self.typical().map_or(usize::MAX, |typical| {
            let places = time_left
                .saturating_sub(typical)
                .saturating_mul(workers as u64)
                / typical;
            places.try_into().unwrap_or(usize::MAX)
        })
    }

    /// How long `workers` need for `tasks`.
    pub(crate) fn time_for(self, tasks: usize, workers: usize) -> Option<Nanos> {
        Some(self.typical()?.saturating_mul(tasks as u64) / workers as u64)
    }

    /// Whether a task with `time_left` would probably end too late.
    #[inline]
    pub(crate) fn is_hopeless(self, time_left: Nanos) -> bool {
        time_left < self.typical().unwrap_or(1)
    }
}
