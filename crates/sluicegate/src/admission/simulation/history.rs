//! What became of each call, and the measures taken from that.

use super::traffic::Call;
use crate::admission::gate::Gate;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Refused,
    RefusedMidway,
    /// Queued or running.
    Expired,
    Left,
    /// In time, at this moment.
    Answered(f64),
}

pub(super) struct History {
    pub(super) workers: usize,
    pub(super) calls: Vec<(Call, Fate)>,
    /// The call, start and end of each task that ran.
    pub(super) runs: Vec<(usize, f64, f64)>,
    /// As the last event left it.
    pub(super) gate: Gate,
}

impl History {
    /// For each call that arrived in `window`, how long its answer took, if it came in time.
    fn answers(&self, window: Range<f64>) -> impl Iterator<Item = Option<f64>> {
        let calls = self.calls.iter();
        calls
            .filter(move |(call, _)| window.contains(&call.arrival))
            .map(|(call, fate)| match fate {
                Fate::Answered(at) => Some(at - call.arrival),
                _ => None,
            })
    }

    /// The share of the calls that arrived in `window` which had no answer in time.
    pub(super) fn failed(&self, window: Range<f64>) -> f64 {
        let failed = self.answers(window.clone()).filter(Option::is_none).count();
        failed as f64 / self.answers(window).count() as f64
    }

    pub(super) fn p99(&self, window: Range<f64>) -> f64 {
        let mut times: Vec<_> = self.answers(window).flatten().collect();
        times.sort_by(f64::total_cmp);
        times[times.len() * 99 / 100]
    }

    /// The workers' time in `window` that went to these calls, as a share of all of it.
    fn busy(&self, window: &Range<f64>, counts: impl Fn(Fate) -> bool) -> f64 {
        let runs = self.runs.iter().filter(|run| counts(self.calls[run.0].1));
        let overlap =
            runs.map(|(_, start, end)| (end.min(window.end) - start.max(window.start)).max(0.0));
        overlap.sum::<f64>() / (self.workers as f64 * (window.end - window.start))
    }

    pub(super) fn busy_time(&self, window: Range<f64>) -> f64 {
        self.busy(&window, |_| true)
    }

    /// The share of the workers' time in `window` that gave answers in time.
    pub(super) fn useful_time(&self, window: Range<f64>) -> f64 {
        self.busy(&window, |fate| matches!(fate, Fate::Answered(_)))
    }

    /// Tasks that gave answers in time, as a share of those that the workers could have run in `window`.
    pub(super) fn goodput(&self, window: Range<f64>) -> f64 {
        let ended = || self.runs.iter().filter(|run| window.contains(&run.2));
        let in_time = ended().filter(|run| matches!(self.calls[run.0].1, Fate::Answered(_)));
        self.busy(&window, |_| true) * in_time.count() as f64 / ended().count() as f64
    }

    pub(super) fn count(&self, fate: Fate) -> usize {
        self.calls.iter().filter(|call| call.1 == fate).count()
    }
}
