//! What happened in a trial, and the figures that follow from it.

use std::ops::Range;

use sluicegate_bench::{median, percentile};

use crate::contestants::Contestant;
use crate::driver::Scale;
use crate::plan::{Trial, WORKERS};
use crate::traffic::{self, Request, Shape, Workload};

/// The first part of a trial, which the settled figures leave out.
const WARM_UP: f64 = 0.4;

/// The first try of one request. Its times count from when it was due.
pub(crate) struct Answer {
    pub(crate) request: Request,
    pub(crate) delay: f64,
    pub(crate) took: f64,
    pub(crate) in_time: bool,
}

pub(crate) struct Trace {
    pub(crate) trial: Trial,
    pub(crate) length: f64,
    pub(crate) answers: Vec<Answer>,
    /// When each task ran, whether or not anybody waited for it.
    pub(crate) runs: Vec<Range<f64>>,
}

pub(crate) struct Results {
    pub(crate) scale: Scale,
    pub(crate) traces: Vec<Trace>,
}

impl Results {
    pub(crate) fn of(&self, trial: Trial) -> &Trace {
        let trace = self.traces.iter().find(|trace| trace.trial == trial);
        trace.unwrap_or_else(|| panic!("{trial:?} is not in the plan"))
    }

    /// One of the trials that every contestant runs.
    pub(crate) fn exponential(&self, contestant: Contestant, shape: Shape) -> &Trace {
        self.of(Trial::ours(Workload::Exponential, shape).by(contestant))
    }

    pub(crate) fn millis(&self, time: f64) -> f64 {
        time * self.scale.run.as_secs_f64() * 1e3
    }

    /// The p99 of how late requests were sent, in the trial where it was worst.
    pub(crate) fn sending_delay(&self) -> f64 {
        let p99 = |trace: &Trace| {
            let mut delays: Vec<_> = trace.answers.iter().map(|answer| answer.delay).collect();
            percentile(&mut delays, 99.0)
        };
        self.traces.iter().map(p99).fold(0.0, f64::max)
    }
}

impl Trace {
    pub(crate) fn onset(&self) -> Range<f64> {
        0.0..WARM_UP * self.length
    }

    pub(crate) fn settled(&self) -> Range<f64> {
        WARM_UP * self.length..self.length
    }

    /// On a held-out workload, a task that would be late even on an idle pool is not a miss.
    fn is_excused(&self, work: f64) -> bool {
        work > self.trial.deadline && Workload::HELD_OUT.contains(&self.trial.workload)
    }

    fn due_in(&self, window: Range<f64>) -> impl Iterator<Item = &Answer> {
        let answers = self.answers.iter();
        answers.filter(move |answer| window.contains(&answer.request.due))
    }

    fn succeeded(&self, answer: &Answer) -> bool {
        answer.in_time || self.is_excused(answer.request.work)
    }

    /// Settled answers in time, in percent of capacity: the workers over the mean run time. That
    /// mean is measured over the same window, as busy time over tasks ended.
    pub(crate) fn goodput(&self) -> f64 {
        let window = self.settled();
        let overlap = |run: &Range<f64>| run.end.min(window.end) - run.start.max(window.start);
        let busy: f64 = self.runs.iter().map(|run| overlap(run).max(0.0)).sum();
        let ended = || self.runs.iter().filter(|run| window.contains(&run.end));
        let capacity = WORKERS as f64 * (window.end - window.start) * ended().count() as f64 / busy;

        let excused = ended().filter(|run| self.is_excused(run.end - run.start));
        let in_time = self.answers.iter().filter(|answer| {
            answer.in_time && window.contains(&(answer.request.due + answer.took))
        });
        100.0 * (in_time.count() + excused.count()) as f64 / capacity
    }

    /// Of the answers in time; NaN if there is none.
    pub(crate) fn p99(&self, window: Range<f64>) -> f64 {
        percentile(&mut self.times(window, true), 99.0)
    }

    pub(crate) fn settled_p99(&self) -> f64 {
        self.p99(self.settled())
    }

    /// The median time until a settled request learns that it has failed.
    pub(crate) fn wait_for_no(&self) -> f64 {
        median(&mut self.times(self.settled(), false))
    }

    fn times(&self, window: Range<f64>, in_time: bool) -> Vec<f64> {
        let answers = self.due_in(window).filter(|it| it.in_time == in_time);
        answers.map(|answer| answer.took).collect()
    }

    /// The percentage of settled requests that were refused or timed out.
    pub(crate) fn failed(&self) -> f64 {
        100.0 * (1.0 - self.success_rate(self.settled()))
    }

    fn success_rate(&self, window: Range<f64>) -> f64 {
        let succeeded = self.due_in(window.clone()).filter(|it| self.succeeded(it));
        succeeded.count() as f64 / self.due_in(window).count() as f64
    }

    pub(crate) fn served_of_burst(&self) -> usize {
        let burst = self.due_in(traffic::burst_time(self.length)..self.length);
        burst.filter(|answer| self.succeeded(answer)).count()
    }

    /// How long after its worst slow spell first tries succeed at 95% of their rate before the
    /// first spell, and go on doing so in every later window of 20. Infinite if not within 80.
    pub(crate) fn recovery(&self) -> f64 {
        let spells: Vec<_> = self.trial.shape.slow_spells(self.length).collect();
        let before = self.success_rate(spells[0].start - 100.0..spells[0].start - 40.0);
        let after = |spell: &Range<f64>| {
            let starts = (0..=80).rev().map(|time| spell.end + f64::from(time));
            let is_well = |&start: &f64| self.success_rate(start..start + 20.0) >= 0.95 * before;
            starts.take_while(is_well).last().unwrap_or(f64::INFINITY) - spell.end
        };
        spells.iter().map(after).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn goodput_counts_neither_idle_workers_nor_late_answers() {
        let times = (0..100).map(f64::from).flat_map(|time| [time; WORKERS / 2]);
        let answer = |(index, due)| Answer {
            request: Request { due, work: 1.0 },
            delay: 0.0,
            took: 1.0,
            in_time: index % 2 == 0,
        };
        let trace = Trace {
            trial: Trial::ours(Workload::Constant, Shape::Steady(0.5)),
            length: 100.0,
            answers: times.clone().enumerate().map(answer).collect(),
            runs: times.map(|start| start..start + 1.0).collect(),
        };
        assert_eq!((trace.goodput(), trace.failed()), (25.0, 50.0));
    }
}
