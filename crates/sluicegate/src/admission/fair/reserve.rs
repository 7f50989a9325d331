//! How many workers to keep for the light flows of one tier.

use crate::time::{MILLISECOND, NEVER, Nanos};

/// Arrivals are random, so the number of workers in use varies by about its square root. This much
/// of that is kept too: more would shorten the waits, and leave more workers idle.
const MARGIN: f64 = 0.5;
/// A mean is over at least this many run times.
const FEWEST_RUNS: u64 = 16;
/// A silence this many times the longest of late means that the tasks have stopped.
const SILENCE: u64 = 3;
/// A shorter silence may only mean that the callers' threads had no core.
const HICCUP: Nanos = 10 * MILLISECOND;
/// No worker is kept for longer than this many windows without a task.
const LONGEST_SILENCE: u64 = 4;

/// The workers that the tier's tasks use, and a margin. When the tasks stop coming it falls to one
/// worker, and a window after the last of them to none.
#[derive(Default)]
pub(super) struct Reserve {
    /// The mean number of workers in use, when the last task ended.
    used: f64,
    last_end: Option<Nanos>,
    /// How long the tasks have been coming. Until that is a window, the mean is over this time.
    span: Nanos,
    /// The longest recent time between two ends.
    longest_gap: Nanos,
    /// Until the first of these the whole reserve is kept, and until the second one worker.
    lapses: [Nanos; 2],
}

impl Reserve {
    /// Learns from a `run`. The tier's tasks take about `cost`, and use is averaged over `window`.
    pub(super) fn record(&mut self, now: Nanos, run: Nanos, cost: Nanos, window: Nanos) {
        let gap = (self.last_end.replace(now)).map_or(NEVER, |last| now.saturating_sub(last));
        let shortest = cost.saturating_mul(FEWEST_RUNS);
        let longest = window.saturating_mul(LONGEST_SILENCE);
        let weight = self.span.min(window).max(shortest) as f64;
        self.used = (self.used * weight + run as f64) / (weight + gap as f64);

        let faded = self.longest_gap as f64 * window as f64 / (window as f64 + gap as f64);
        (self.span, self.longest_gap) = match gap < longest {
            true => (self.span.saturating_add(gap), gap.max(faded as Nanos)),
            // It starts afresh.
            false => (0, 0),
        };
        let silence = self.longest_gap.saturating_mul(SILENCE);
        let silence = silence.max(shortest).max(HICCUP).min(longest);
        self.lapses = [silence, silence.max(window)].map(|span| now.saturating_add(span));
    }

    pub(super) fn workers(&self, now: Nanos) -> usize {
        match self.lapses.map(|moment| now < moment) {
            [true, _] => (self.used + self.used.sqrt() * MARGIN).ceil() as usize,
            [false, keeps_one] => usize::from(keeps_one),
        }
    }

    /// When [`Reserve::workers`] may next fall for no other reason than time.
    pub(super) fn next_change(&self, now: Nanos) -> Nanos {
        (self.lapses.into_iter().find(|moment| now < *moment)).unwrap_or(NEVER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Nanos = MILLISECOND;
    const WINDOW: Nanos = 2_560 * MS;

    /// Ends a 10 ms task at each of these milliseconds.
    fn after(ends: impl IntoIterator<Item = u64>) -> Reserve {
        let mut reserve = Reserve::default();
        (ends.into_iter()).for_each(|end| reserve.record(end * MS, 10 * MS, 10 * MS, WINDOW));
        reserve
    }

    #[test]
    fn it_fits_the_use_from_the_start_even_if_the_first_tasks_end_together() {
        let reserve = after([10; 8].into_iter().chain((15..=600).step_by(5)));
        assert_eq!(reserve.workers(600 * MS), 3);
    }

    #[test]
    fn it_falls_to_one_worker_when_the_tasks_stop_and_later_to_none() {
        let reserve = after((0..=10_000).step_by(5));
        let stopped = reserve.next_change(10_000 * MS);
        let lapsed = reserve.next_change(stopped);
        assert_eq!((stopped, lapsed), (10_160 * MS, 10_000 * MS + WINDOW));
        let workers = [stopped - 1, stopped, lapsed].map(|now| reserve.workers(now));
        assert_eq!((workers, reserve.next_change(lapsed)), ([3, 1, 0], NEVER));
    }

    #[test]
    fn it_lasts_from_one_burst_to_the_next() {
        let burst = |second: u64| (0..200).map(move |task| second * 1_000 + task);
        let reserve = after((0..10).flat_map(burst));
        assert!((3..=4).contains(&reserve.workers(10_000 * MS)));
    }
}
