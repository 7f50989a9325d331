//! A pool on injected time: the real [`Gate`] and [`Pace`] decide, and events stand in for threads.
//!
//! Times here are in mean run times.

mod tests;
mod traffic;

use super::gate::{Gate, Verdict};
use super::limits::{Change, Limits};
use super::pace::Pace;
use super::{NEVER, Nanos};
use crate::{Admission, Growth};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use traffic::Task;

/// The mean run time in nanoseconds.
const RUN: f64 = 50e6;

const TIME_TO_STOP: f64 = 0.001;

fn nanos(time: f64) -> Nanos {
    (time * RUN) as Nanos
}

#[derive(Clone, Copy, Debug)]
struct Setup {
    workers: usize,
    capacity: usize,
    admission: Admission,
    timeout: f64,
    /// Whether a running task stops at its deadline.
    stops: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Refused,
    Expired,
    Ran { start: f64, end: f64 },
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End,
    Deadline,
    Arrival,
}

struct Model<'a> {
    setup: Setup,
    tasks: &'a [Task],
    gate: Gate,
    pace: Pace,
    now: Nanos,
    running: usize,
    finished: u64,
    queue: VecDeque<usize>,
    events: BinaryHeap<Reverse<(Nanos, Event, usize)>>,
    fates: Vec<Fate>,
}

impl Setup {
    /// Runs the tasks, which must be in order of arrival.
    fn run(self, tasks: &[Task]) -> History {
        let change = Change {
            capacity: Some(self.capacity),
            ..Change::default()
        };
        let limits = Limits::defaults(self.workers).with(change, self.admission);
        let mut model = Model {
            setup: self,
            tasks,
            gate: Gate::new(limits.unwrap(), self.admission, Growth::QueueFirst),
            pace: Pace::UNKNOWN,
            now: 0,
            running: 0,
            finished: 0,
            queue: VecDeque::new(),
            events: BinaryHeap::new(),
            fates: vec![Fate::Refused; tasks.len()],
        };
        model.gate.threads = self.workers;
        model.expect_arrival(0);
        while let Some(Reverse((now, event, task))) = model.events.pop() {
            model.now = now;
            match event {
                Event::Arrival => model.arrive(task),
                Event::Deadline => model.expire_if_queued(task),
                Event::End => model.end(task),
            }
            model.start_tasks();
        }
        History {
            setup: self,
            records: tasks.iter().copied().zip(model.fates).collect(),
        }
    }
}

impl Model<'_> {
    fn expect_arrival(&mut self, task: usize) {
        if let Some(Task { arrival, .. }) = self.tasks.get(task) {
            self.schedule(*arrival, Event::Arrival, task);
        }
    }

    fn schedule(&mut self, time: f64, event: Event, task: usize) {
        self.events.push(Reverse((nanos(time), event, task)));
    }

    fn observe(&mut self) {
        self.gate.observe(self.now, self.finished, self.pace);
    }

    fn time_left(&self, task: usize) -> Nanos {
        match nanos(self.tasks[task].arrival + self.setup.timeout) {
            NEVER => NEVER,
            deadline => deadline.saturating_sub(self.now),
        }
    }

    fn arrive(&mut self, task: usize) {
        self.expect_arrival(task + 1);
        self.observe();
        if self.gate.decide(self.time_left(task)) != Verdict::Accept {
            return self.gate.shed();
        }
        self.gate.accept(self.now);
        self.queue.push_back(task);
        if self.setup.timeout.is_finite() {
            let deadline = self.tasks[task].arrival + self.setup.timeout;
            self.schedule(deadline, Event::Deadline, task);
        }
    }

    fn expire_if_queued(&mut self, task: usize) {
        if let Ok(position) = self.queue.binary_search(&task) {
            self.queue.remove(position);
            self.expire(task);
        }
    }

    fn expire(&mut self, task: usize) {
        self.fates[task] = Fate::Expired;
        self.finished += 1;
        self.observe();
        self.gate.shed();
    }

    fn end(&mut self, task: usize) {
        let Fate::Ran { start, end } = self.fates[task] else {
            unreachable!("only a task that has started ends")
        };
        self.pace
            .record(nanos(end - start), self.time_left(task) == 0);
        self.running -= 1;
        self.finished += 1;
        self.observe();
        self.gate.task_ended();
    }

    fn start_tasks(&mut self) {
        while self.running < self.setup.workers
            && let Some(task) = self.queue.pop_front()
        {
            if self.gate.drops(self.time_left(task)) {
                self.expire(task);
                continue;
            }
            let start = self.now as f64 / RUN;
            let Task { arrival, work } = self.tasks[task];
            let mut end = start + work;
            if self.setup.stops {
                end = end.min(arrival + self.setup.timeout + TIME_TO_STOP);
            }
            self.fates[task] = Fate::Ran { start, end };
            self.running += 1;
            self.schedule(end, Event::End, task);
        }
    }
}

/// What became of each task.
struct History {
    setup: Setup,
    records: Vec<(Task, Fate)>,
}

impl History {
    /// For each task that arrived in `window`, how long its answer took, if it came in time.
    fn answers(&self, window: Range<f64>) -> impl Iterator<Item = Option<f64>> {
        let records = self.records.iter();
        records
            .filter(move |(task, _)| window.contains(&task.arrival))
            .map(|(task, fate)| match fate {
                Fate::Ran { end, .. } => {
                    Some(end - task.arrival).filter(|&took| took <= self.setup.timeout)
                }
                _ => None,
            })
    }

    /// The share of the tasks that arrived in `window` which had no answer in time.
    fn failed(&self, window: Range<f64>) -> f64 {
        let failed = self.answers(window.clone()).filter(Option::is_none).count();
        failed as f64 / self.answers(window).count() as f64
    }

    fn p99(&self, window: Range<f64>) -> f64 {
        let mut times: Vec<_> = self.answers(window).flatten().collect();
        times.sort_by(f64::total_cmp);
        times[times.len() * 99 / 100]
    }

    /// Answers in time, as a share of the tasks that the workers could have run in `window`.
    fn goodput(&self, window: Range<f64>) -> f64 {
        let (mut busy, mut ended, mut in_time) = (0.0, 0.0, 0.0);
        for (task, fate) in &self.records {
            if let Fate::Ran { start, end } = *fate {
                busy += (end.min(window.end) - start.max(window.start)).max(0.0);
                if window.contains(&end) {
                    ended += 1.0;
                    in_time += f64::from(end - task.arrival <= self.setup.timeout);
                }
            }
        }
        busy / (self.setup.workers as f64 * (window.end - window.start)) * in_time / ended
    }

    fn count(&self, fate: Fate) -> usize {
        self.records.iter().filter(|task| task.1 == fate).count()
    }
}
