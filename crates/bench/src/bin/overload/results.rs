//! What happened in each trial, and the figures that follow from it.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use sluicegate_bench::{Answer, Trace, median, most};

use crate::contestants::Fate;
use crate::driver::Scale;
use crate::trial::{Patience, Trial};
use crate::workload::{self, Workload};

/// The first part of a trial, which the settled figures leave out.
const WARM_UP: f64 = 0.4;

pub(crate) fn settled(length: f64) -> Range<f64> {
    WARM_UP * length..length
}

pub(crate) struct Results {
    scale: Scale,
    outcomes: RefCell<Vec<Rc<Outcome>>>,
}

impl Results {
    pub(crate) fn new(scale: Scale, outcomes: Vec<Outcome>) -> Self {
        let outcomes = RefCell::new(outcomes.into_iter().map(Rc::new).collect());
        Self { scale, outcomes }
    }

    /// The trials that `report` looks at, found by letting it report on nothing.
    pub(crate) fn needed_by(scale: Scale, report: impl FnOnce(&Self)) -> Vec<Trial> {
        let results = Self::new(scale, Vec::new());
        report(&results);
        results.outcomes.take().iter().map(|it| it.trial).collect()
    }

    /// A trial that was not run has an empty outcome, whose figures are NaN.
    pub(crate) fn of(&self, trial: Trial) -> Rc<Outcome> {
        let mut outcomes = self.outcomes.borrow_mut();
        if let Some(outcome) = outcomes.iter().find(|it| it.trial == trial) {
            return Rc::clone(outcome);
        }
        let empty = Rc::new(Outcome {
            trial,
            length: self.scale.length,
            trace: Trace::default(),
            requests: Vec::new(),
        });
        outcomes.push(Rc::clone(&empty));
        empty
    }

    pub(crate) fn millis(&self, time: f64) -> f64 {
        time * self.scale.run.as_secs_f64() * 1e3
    }

    /// The p99 of how late requests were sent, in the trial where it was worst.
    pub(crate) fn sending_delay(&self) -> f64 {
        let outcomes = self.outcomes.borrow();
        most(outcomes.iter().map(|it| it.trace.sending_delay()))
    }
}

pub(crate) struct Outcome {
    pub(crate) trial: Trial,
    pub(crate) length: f64,
    pub(crate) trace: Trace,
    pub(crate) requests: Vec<Ended>,
}

/// What the trace does not say of a request.
pub(crate) struct Ended {
    pub(crate) due: f64,
    pub(crate) fate: Fate,
    /// Its tasks that ended in the settled part of the trial; none unless it was answered in time.
    pub(crate) useful_tasks: usize,
}

impl Outcome {
    fn settled(&self) -> Range<f64> {
        settled(self.length)
    }

    /// With a heavy tail, a task that would be late even on an idle pool is not a miss.
    fn is_excused(&self, work: f64) -> bool {
        [Workload::Clumped, Workload::Pareto].contains(&self.trial.workload)
            && matches!(self.trial.patience, Patience::Of(time) if work > time)
    }

    fn succeeded(&self, answer: &Answer) -> bool {
        answer.in_time || self.is_excused(answer.arrival.work)
    }

    /// The settled tasks that led to answers in time, in percent of capacity.
    pub(crate) fn goodput(&self) -> f64 {
        let Self { trial, trace, .. } = self;
        let served: usize = self.requests.iter().map(|it| it.useful_tasks).sum();
        let ended = trace.ended_in(self.settled());
        let excused = ended.filter(|run| self.is_excused(run.end - run.start));
        100.0 * (served + excused.count()) as f64 / trace.capacity(trial.workers, self.settled())
    }

    /// The percentage of the workers' settled time that gave answers in time. Unlike goodput, it
    /// weighs a task by its length.
    pub(crate) fn useful_time(&self) -> f64 {
        let served = self.trace.answers.iter().filter(|answer| answer.in_time);
        let runs = served.map(|answer| {
            let end = answer.arrival.due + answer.took;
            end - answer.arrival.work..end
        });
        let useful = Trace {
            runs: runs.collect(),
            ..Trace::default()
        };
        let available = self.trial.workers as f64 * (1.0 - WARM_UP) * self.length;
        100.0 * useful.busy(self.settled()) / available
    }

    pub(crate) fn p99(&self) -> f64 {
        self.trace.p99(self.settled())
    }

    pub(crate) fn p99_at_onset(&self) -> f64 {
        self.trace.p99(0.0..self.settled().start)
    }

    /// The median time until a settled request learns that it has failed.
    pub(crate) fn wait_for_no(&self) -> f64 {
        let failed = self.trace.due_in(self.settled()).filter(|it| !it.in_time);
        median(&mut failed.map(|it| it.took).collect::<Vec<_>>())
    }

    /// The percentage of settled requests that were refused or timed out.
    pub(crate) fn failed(&self) -> f64 {
        100.0 * (1.0 - self.success_rate(self.settled()))
    }

    /// The percentage of settled requests that were refused, at any step.
    pub(crate) fn refused(&self) -> f64 {
        let refused = self.count(|fate| matches!(fate, Fate::Refused | Fate::RefusedMidway));
        100.0 * refused / self.count(|_| true)
    }

    /// The percentage of settled, admitted requests that were refused at a later step.
    pub(crate) fn refused_midway(&self) -> f64 {
        let admitted = self.count(|fate| fate != Fate::Refused);
        100.0 * self.count(|fate| fate == Fate::RefusedMidway) / admitted
    }

    fn count(&self, is_counted: impl Fn(Fate) -> bool) -> f64 {
        let counts = |it: &&Ended| self.settled().contains(&it.due) && is_counted(it.fate);
        self.requests.iter().filter(counts).count() as f64
    }

    fn success_rate(&self, window: Range<f64>) -> f64 {
        let due = || self.trace.due_in(window.clone());
        due().filter(|it| self.succeeded(it)).count() as f64 / due().count() as f64
    }

    pub(crate) fn served_of_burst(&self) -> f64 {
        let burst = workload::burst_time(self.length)..self.length;
        let answers = self.trace.due_in(burst);
        answers.filter(|answer| self.succeeded(answer)).count() as f64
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
        most(spells.iter().map(after))
    }
}
