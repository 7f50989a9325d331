//! What became of each call, and the figures that follow from that.

use crate::Call;
use std::ops::Range;

/// One scene, as one pool played it.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The scene's threads.
    pub workers: usize,
    /// One for each call.
    pub answers: Vec<Answer>,
    /// One for each task that ran.
    pub runs: Vec<Run>,
}

/// How a call ended for its caller.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// The call.
    pub call: Call,
    /// How it ended.
    pub fate: Fate,
    /// When.
    pub at: f64,
}

/// The ways for a call to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It was answered in time.
    Served,
    /// Its first task was refused.
    Refused,
    /// A later task was refused.
    RefusedMidway,
    /// Its caller ran out of patience, or the pool gave up on its deadline.
    Late,
    /// Its task failed.
    Failed,
    /// Its caller lost interest early, so it does not count.
    HungUp,
}

/// A task's time on a worker.
#[derive(Clone, Debug)]
pub struct Run {
    /// The index of its call's answer.
    pub answer: usize,
    /// From its start to its end.
    pub time: Range<f64>,
}

/// Some sources of a [`History`], during some time.
#[derive(Clone, Debug)]
pub struct Selection<'a> {
    history: &'a History,
    sources: Range<usize>,
    window: Range<f64>,
}

impl History {
    /// All sources during `window`.
    pub fn during(&self, window: Range<f64>) -> Selection<'_> {
        Selection {
            history: self,
            sources: 0..usize::MAX,
            window,
        }
    }

    /// All sources at all times.
    pub fn all(&self) -> Selection<'_> {
        self.during(0.0..f64::INFINITY)
    }
}

impl Selection<'_> {
    /// Only the source at this index.
    pub fn of(self, source: usize) -> Self {
        let sources = source..source + 1;
        Self { sources, ..self }
    }

    /// The calls that were made in the window, and count.
    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.history.answers.iter().filter(|it| {
            self.sources.contains(&it.call.source)
                && self.window.contains(&it.call.at)
                && it.fate != Fate::HungUp
        })
    }

    /// How many of them ended so.
    pub fn count(&self, fate: Fate) -> usize {
        self.answers().filter(|it| it.fate == fate).count()
    }

    /// The share of them that was served.
    pub fn served(&self) -> f64 {
        self.count(Fate::Served) as f64 / self.answers().count() as f64
    }

    /// The same, but for calls whose task alone takes longer than `patience`. No pool can serve those.
    pub fn served_of_possible(&self, patience: f64) -> f64 {
        let possible = self.answers().filter(|it| it.call.work < patience);
        self.count(Fate::Served) as f64 / possible.count() as f64
    }

    /// The 99th percentile of the time to an answer, among those served. NaN if none was.
    pub fn p99(&self) -> f64 {
        let served = self.answers().filter(|it| it.fate == Fate::Served);
        let mut times: Vec<_> = served.map(|it| it.at - it.call.at).collect();
        times.sort_by(f64::total_cmp);
        let p99 = times.get(times.len() * 99 / 100);
        p99.copied().unwrap_or(f64::NAN)
    }

    /// The share of the workers' time that was spent in tasks.
    pub fn busy(&self) -> f64 {
        self.share_of_time(|_| true)
    }

    /// The share of the workers' time that was spent on calls that were served.
    pub fn useful_time(&self) -> f64 {
        self.share_of_time(|fate| fate == Fate::Served)
    }

    /// The tasks of calls that were served, as a share of those that the workers could have run.
    pub fn goodput(&self) -> f64 {
        let ended = || {
            self.runs()
                .filter(|it| self.window.contains(&it.0.time.end))
        };
        let served = ended().filter(|it| it.1 == Fate::Served);
        self.busy() * served.count() as f64 / ended().count().max(1) as f64
    }

    /// The calls that were served in the window, for each second.
    pub fn throughput(&self) -> f64 {
        let served = self.history.answers.iter().filter(|it| {
            it.fate == Fate::Served
                && self.sources.contains(&it.call.source)
                && self.window.contains(&it.at)
        });
        served.count() as f64 / (self.window.end - self.window.start)
    }

    fn runs(&self) -> impl Iterator<Item = (&Run, Fate)> {
        self.history.runs.iter().filter_map(|run| {
            let Answer { call, fate, .. } = self.history.answers[run.answer];
            self.sources.contains(&call.source).then_some((run, fate))
        })
    }

    fn share_of_time(&self, counts: impl Fn(Fate) -> bool) -> f64 {
        let Range { start, end } = self.window;
        let runs = self.runs().filter(|it| counts(it.1));
        let overlaps = runs.map(|(run, _)| run.time.end.min(end) - run.time.start.max(start));
        let time: f64 = overlaps.filter(|overlap| *overlap > 0.0).sum();
        time / (self.history.workers as f64 * (end - start))
    }
}
