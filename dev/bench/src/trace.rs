//! What happened in an open-loop trial, and the figures that follow from it.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::{Arrival, Clock};

/// Collects the [`Trace`] of a trial, or of one kind of request in it. Clones share the trace.
#[derive(Clone, Debug)]
pub struct Recorder {
    clock: Clock,
    end: f64,
    trace: Arc<Mutex<Trace>>,
}

impl Recorder {
    /// Tasks that start after `end` are skipped, so that a backlog does not prolong the trial.
    /// They seem to succeed at once, so put `end` past the last deadline.
    pub fn new(clock: Clock, end: f64) -> Self {
        let trace = Arc::default();
        Self { clock, end, trace }
    }

    /// The trial's clock.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// The body of a task: calls `work` with the time, and records how long it ran.
    pub fn run(&self, work: impl FnOnce(f64)) {
        let start = self.clock.now();
        if start < self.end {
            work(start);
            let run = start..self.clock.now();
            self.trace().runs.push(run);
        }
    }

    /// Awaits `call`, which says whether it succeeded, and records the answer. It is in time if it
    /// succeeded within `limit` of when it was due. Giving up at that limit is left to `call`.
    pub fn answer<F: Future<Output = bool>>(
        &self,
        arrival: Arrival,
        limit: f64,
        call: F,
    ) -> impl Future<Output = bool> + use<F> {
        let this = self.clone();
        async move {
            let succeeded = call.await;
            let took = this.clock.now() - arrival.due;
            this.trace().answers.push(Answer {
                arrival,
                took,
                in_time: succeeded && took <= limit,
            });
            succeeded
        }
    }

    /// Takes the trace. Drop the pool first, so that the tasks still running are in it.
    pub fn finish(&self) -> Trace {
        std::mem::take(&mut self.trace())
    }

    fn trace(&self) -> MutexGuard<'_, Trace> {
        self.trace.lock().expect("no panic under this lock")
    }
}

/// The fate of one request. Its times count from when it was due.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// The request.
    pub arrival: Arrival,
    /// The time until it succeeded or failed.
    pub took: f64,
    /// Whether it succeeded within its limit.
    pub in_time: bool,
}

/// The requests and tasks of a trial.
#[derive(Debug, Default)]
pub struct Trace {
    /// In the order in which they came.
    pub answers: Vec<Answer>,
    /// When each task ran, whether or not anybody waited for it.
    pub runs: Vec<Range<f64>>,
}

impl Trace {
    /// The answers to the requests that were due in `window`.
    pub fn due_in(&self, window: Range<f64>) -> impl Iterator<Item = &Answer> {
        let answers = self.answers.iter();
        answers.filter(move |answer| window.contains(&answer.arrival.due))
    }

    /// The answers in time that came in `window`.
    pub fn served_in(&self, window: Range<f64>) -> impl Iterator<Item = &Answer> {
        let answers = self.answers.iter().filter(|answer| answer.in_time);
        answers.filter(move |answer| window.contains(&(answer.arrival.due + answer.took)))
    }

    /// The workers' time in tasks during `window`.
    pub fn busy(&self, window: Range<f64>) -> f64 {
        let overlap = |run: &Range<f64>| run.end.min(window.end) - run.start.max(window.start);
        self.runs.iter().map(|run| overlap(run).max(0.0)).sum()
    }
}
