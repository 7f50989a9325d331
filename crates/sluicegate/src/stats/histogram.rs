//! A histogram of durations that is cheap enough to be always on.

use crate::time::Nanos;
use std::fmt;
use std::time::Duration;

/// Each doubling of the time is split into 2 to the power of this many buckets.
const SPLIT: u32 = 2;
/// Enough for 2^42 ns, about 73 minutes; the last bucket takes all that is longer too.
const BUCKETS: usize = (42 - SPLIT as usize + 1) << SPLIT;

/// Counts of durations, in buckets at most 25% wide. Every power of two of nanoseconds up to an
/// hour is the edge of a bucket.
///
/// ```
/// # use std::time::Duration;
/// let pool = sluicegate::Pool::builder("db").build()?;
/// pool.spawn(|| std::thread::sleep(Duration::from_millis(2)))?.join()?;
///
/// let run_time = pool.stats().run_time;
/// assert_eq!(run_time.count(), 1);
/// assert!(run_time.quantile(0.99) > Some(Duration::from_millis(1)));
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Histogram {
    sum: u128,
    counts: [u64; BUCKETS],
}

impl Default for Histogram {
    fn default() -> Self {
        Self {
            sum: 0,
            counts: [0; BUCKETS],
        }
    }
}

impl Histogram {
    #[inline]
    pub(crate) fn record(&mut self, time: Nanos) {
        self.sum += u128::from(time);
        self.counts[bucket_of(time)] += 1;
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.sum += other.sum;
        std::iter::zip(&mut self.counts, other.counts).for_each(|(count, more)| *count += more);
    }

    /// How many durations were recorded.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their exact total.
    pub fn sum(&self) -> Duration {
        Duration::new(
            (self.sum / 1_000_000_000) as u64,
            (self.sum % 1_000_000_000) as u32,
        )
    }

    /// Their exact mean, if there are any.
    pub fn mean(&self) -> Option<Duration> {
        let mean = self.sum.checked_div(self.count().into())?;
        Some(Duration::from_nanos(mean as u64))
    }

    /// The duration that a share `q` of the recorded ones did not exceed, to within 12.5%: 0.99
    /// gives the 99th percentile. `None` if there are none, or if `q` is not from 0 to 1.
    pub fn quantile(&self, q: f64) -> Option<Duration> {
        if !(0.0..=1.0).contains(&q) {
            return None;
        }
        let rank = ((q * self.count() as f64).ceil() as u64).max(1);
        let mut seen = 0;
        let bucket = self.counts.iter().position(|count| {
            seen += count;
            seen >= rank
        })?;
        Some(Duration::from_nanos(
            start_of(bucket).midpoint(start_of(bucket + 1)),
        ))
    }

    /// Each bucket's exclusive upper edge and its count, shortest first. The last edge is
    /// `Duration::MAX`.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let edges = (1..BUCKETS).map(|next| Duration::from_nanos(start_of(next)));
        edges.chain([Duration::MAX]).zip(self.counts)
    }

    /// What was recorded after `earlier`, a snapshot of the same histogram.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            sum: self.sum.saturating_sub(earlier.sum),
            counts: std::array::from_fn(|i| self.counts[i].saturating_sub(earlier.counts[i])),
        }
    }
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram")
            .field("count", &self.count())
            .field("p50", &self.quantile(0.5))
            .field("p99", &self.quantile(0.99))
            .finish()
    }
}

#[inline]
fn bucket_of(time: Nanos) -> usize {
    let shift = (time | 1 << SPLIT).ilog2() - SPLIT;
    (((shift as usize) << SPLIT) + (time >> shift) as usize).min(BUCKETS - 1)
}

fn start_of(bucket: usize) -> Nanos {
    let shift = (bucket >> SPLIT).saturating_sub(1);
    ((bucket - (shift << SPLIT)) as Nanos) << shift
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_the_whole_range() {
        for bucket in 0..BUCKETS {
            assert_eq!(bucket_of(start_of(bucket)), bucket);
            assert_eq!(bucket_of(start_of(bucket + 1) - 1), bucket);
        }
        assert_eq!((start_of(0), start_of(BUCKETS)), (0, 1 << 42));
        assert_eq!(bucket_of(Nanos::MAX), BUCKETS - 1);
    }

    #[test]
    fn quantiles_are_within_an_eighth() {
        let mut histogram = Histogram::default();
        assert_eq!((histogram.quantile(0.5), histogram.mean()), (None, None));
        (1..=1000).for_each(|micros| histogram.record(micros * 1000));
        for (q, exact) in [(0.0, 1e-6), (0.5, 500e-6), (0.99, 990e-6), (1.0, 1e-3)] {
            let ratio = histogram.quantile(q).unwrap().as_secs_f64() / exact;
            assert!((0.875..=1.125).contains(&ratio), "{q}: {ratio}");
        }
        assert_eq!(histogram.mean(), Some(Duration::from_nanos(500_500)));
        assert_eq!(histogram.quantile(f64::NAN), None);
    }

    #[test]
    fn since_keeps_only_what_is_new() {
        let mut histogram = Histogram::default();
        histogram.record(10);
        let earlier = histogram.clone();
        histogram.record(5_000);
        let new = histogram.since(&earlier);
        assert_eq!((new.count(), new.sum()), (1, Duration::from_micros(5)));
    }
}
