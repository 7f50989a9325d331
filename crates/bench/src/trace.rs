//! What happened in an open-loop trial, and the figures that follow from it.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::{Arrival, Clock, percentile};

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

    /// The body of a task that sleeps for `work`, and that nothing interrupts.
    pub fn sleep(&self, work: f64) {
        self.run(|start| self.clock.sleep_until(start + work));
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
            let delay = this.clock.now() - arrival.due;
            let succeeded = call.await;
            let took = this.clock.now() - arrival.due;
            this.trace().answers.push(Answer {
                arrival,
                delay,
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
    /// How late it was sent.
    pub delay: f64,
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

    /// The tasks that ended in `window`.
    pub fn ended_in(&self, window: Range<f64>) -> impl Iterator<Item = &Range<f64>> {
        self.runs
            .iter()
            .filter(move |run| window.contains(&run.end))
    }

    /// The workers' time in tasks during `window`.
    pub fn busy(&self, window: Range<f64>) -> f64 {
        let overlap = |run: &Range<f64>| run.end.min(window.end) - run.start.max(window.start);
        self.runs.iter().map(|run| overlap(run).max(0.0)).sum()
    }

    /// How many tasks `workers` could end in `window`, at the mean run time measured in it.
    pub fn capacity(&self, workers: usize, window: Range<f64>) -> f64 {
        let mean = self.busy(window.clone()) / self.ended_in(window.clone()).count() as f64;
        workers as f64 * (window.end - window.start) / mean
    }

    /// Answers in time during `window`, in percent of [`capacity`](Self::capacity).
    pub fn goodput(&self, workers: usize, window: Range<f64>) -> f64 {
        100.0 * self.served_in(window.clone()).count() as f64 / self.capacity(workers, window)
    }

    /// The share of the requests due in `window` that were answered in time, from 0 to 1.
    pub fn success_rate(&self, window: Range<f64>) -> f64 {
        let in_time = self.due_in(window.clone()).filter(|it| it.in_time);
        in_time.count() as f64 / self.due_in(window).count() as f64
    }

    /// The p99 of the answers in time to requests due in `window`. NaN if there is none.
    pub fn p99(&self, window: Range<f64>) -> f64 {
        let in_time = self.due_in(window).filter(|it| it.in_time);
        percentile(&mut in_time.map(|it| it.took).collect::<Vec<_>>(), 99.0)
    }

    /// The p99 of how late requests were sent. If it nears a run time, the machine was too busy.
    pub fn sending_delay(&self) -> f64 {
        let mut delays: Vec<_> = self.answers.iter().map(|answer| answer.delay).collect();
        percentile(&mut delays, 99.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn goodput_counts_neither_idle_workers_nor_late_answers() {
        let times = (0..100).map(f64::from).flat_map(|time| [time; 4]);
        let answer = |(index, due)| Answer {
            arrival: Arrival { due, work: 1.0 },
            delay: 0.0,
            took: 1.0,
            in_time: index % 2 == 0,
        };
        let trace = Trace {
            answers: times.clone().enumerate().map(answer).collect(),
            runs: times.map(|start| start..start + 1.0).collect(),
        };
        assert_eq!(trace.goodput(8, 40.0..100.0), 25.0);
        assert_eq!(trace.success_rate(40.0..100.0), 0.5);
    }
}
