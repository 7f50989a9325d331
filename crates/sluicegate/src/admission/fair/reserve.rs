//! How many workers to keep for the light flows of one tier.

use crate::time::{NEVER, Nanos};

/// Arrivals are random, so the number of workers in use varies by about its square root. This much
/// of that is kept too: more would shorten the waits, and leave more workers idle.
const MARGIN: f64 = 0.5;
/// A mean is over at least this many run times.
const FEWEST_RUNS: u64 = 16;
/// A silence this many times the longest of late means that the tasks have stopped.
const SILENCE: u64 = 3;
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
        let silence = (self.longest_gap.saturating_mul(SILENCE).max(shortest)).min(longest);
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
