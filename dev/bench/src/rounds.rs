//! Taking samples in a fair order, and summing them up.

use std::thread;
use std::time::Duration;

/// Measures every contestant once a round, and returns each one's samples.
///
/// Each round starts one contestant later than the last, so that none always goes first.
///
/// ```
/// let mut turn = 0;
/// let turns = sluicegate_bench::interleave(2, &["a", "b"], |_| {
///     turn += 1;
///     turn
/// });
/// assert_eq!(turns, [[1, 4], [2, 3]]);
/// ```
pub fn interleave<C, S>(
    rounds: usize,
    contestants: &[C],
    mut measure: impl FnMut(&C) -> S,
) -> Vec<Vec<S>> {
    let mut samples: Vec<Vec<S>> = contestants.iter().map(|_| Vec::new()).collect();
    for round in 0..rounds {
        for turn in 0..contestants.len() {
            let index = (round + turn) % contestants.len();
            samples[index].push(measure(&contestants[index]));
        }
    }
    samples
}

/// Waits for threads that still spin or exit to settle. Call it just before each timing.
pub fn rest() {
    thread::sleep(Duration::from_millis(10));
}

/// The middle sample, or the lower of the two in the middle. NaN if there is none.
///
/// ```
/// assert_eq!(sluicegate_bench::median(&mut [9.0, 1.0, 2.0]), 2.0);
/// ```
pub fn median(samples: &mut [f64]) -> f64 {
    percentile(samples, 50.0)
}

/// The smallest sample that `percent` of all samples do not exceed. NaN if there is none.
///
/// ```
/// use sluicegate_bench::percentile;
///
/// let mut samples: Vec<f64> = (1..=200).rev().map(f64::from).collect();
/// assert_eq!(percentile(&mut samples, 0.0), 1.0);
/// assert_eq!(percentile(&mut samples, 99.0), 198.0);
/// assert_eq!(percentile(&mut samples, 100.0), 200.0);
/// assert!(percentile(&mut [], 99.0).is_nan());
/// ```
pub fn percentile(samples: &mut [f64], percent: f64) -> f64 {
    if samples.is_empty() {
        return f64::NAN;
    }
    let rank = (percent * samples.len() as f64 / 100.0).ceil() as usize;
    let index = rank.clamp(1, samples.len()) - 1;
    *samples.select_nth_unstable_by(index, f64::total_cmp).1
}

/// The smallest value. NaN if there is none, or if any is NaN: a missing figure is never hidden.
///
/// ```
/// assert_eq!(sluicegate_bench::least([2.0, 1.0]), 1.0);
/// assert!(sluicegate_bench::least([2.0, f64::NAN]).is_nan());
/// ```
pub fn least(values: impl IntoIterator<Item = f64>) -> f64 {
    let lesser = |a: f64, b| if a.is_nan() || a <= b { a } else { b };
    values.into_iter().reduce(lesser).unwrap_or(f64::NAN)
}

/// The largest value, or NaN as for [`least`].
pub fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    -least(values.into_iter().map(|value| -value))
}
