//! A pool on injected time: the real [`Gate`] decides, and events stand in for threads and callers.
//!
//! Times here are in mean run times.

mod callers;
mod estimates;
mod history;
mod steady;
mod traffic;

use super::gate::{Finished, Gate, Started, Verdict};
use super::limits::{Change, Limits};
use crate::policy::{Admission, Growth};
use crate::stats::Outcome;
use crate::stats::labels::LabelId;
use crate::task::Class;
use crate::time::{self, NEVER, Nanos};
use history::{Fate, History};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use traffic::Call;

/// The mean run time in nanoseconds.
const RUN: f64 = 25e6;
const SECOND: f64 = 1e9 / RUN;
const TIME_TO_STOP: f64 = 0.001;
const ENDLESS: f64 = f64::INFINITY;

fn nanos(time: f64) -> Nanos {
    (time * RUN) as Nanos
}

#[derive(Clone, Copy, Debug)]
struct Setup {
    /// The most threads, and how many of them are core threads.
    workers: usize,
    core: usize,
    capacity: usize,
    admission: Admission,
    timeout: f64,
    /// After how long a caller leaves.
    patience: f64,
    /// Whether a running task stops at its deadline.
    stops: bool,
    /// How many tasks of a mean length a batch keeps in the pool, for each thread.
    batch: usize,
}

impl Setup {
    /// A pool with nothing set but its threads.
    const fn of(workers: usize) -> Self {
        Self {
            workers,
            core: workers,
            capacity: 200,
            admission: Admission::Auto,
            timeout: ENDLESS,
            patience: ENDLESS,
            stops: false,
            batch: 0,
        }
    }

    fn gate(self) -> Gate {
        let change = Change {
            max_threads: Some(self.workers),
            capacity: Some(self.capacity),
            ..Change::default()
        };
        let limits = Limits::defaults(self.core).with(change, self.admission);
        Gate::new(limits.unwrap(), self.admission, Growth::QueueFirst)
    }

    /// Makes the calls, which must be in order of arrival.
    fn run(self, calls: &[Call]) -> History {
        let mut model = Model {
            setup: self,
            calls,
            gate: self.gate(),
            now: 0.0,
            queue: VecDeque::new(),
            events: BinaryHeap::new(),
            progress: vec![Progress::default(); calls.len()],
            in_batch: 0,
            runs: Vec::new(),
        };
        // Only a fair queue would look at the ids of tasks, so here all are 0.
        model.expect_arrival(0);
        while let Some(Reverse((now, event, call))) = model.events.pop() {
            model.now = now as f64 / RUN;
            model.gate.advance(now);
            model.handle(event, call);
            model.feed_batch();
            model.start_tasks();
        }
        let fates = model
            .progress
            .iter()
            .map(|it| it.fate.expect("each call ends"));
        History {
            workers: self.workers,
            calls: calls.iter().copied().zip(fates).collect(),
            runs: model.runs,
            gate: model.gate,
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End,
    BatchItemEnd,
    NextStep,
    Late,
    Deadline,
    CallerLeaves,
    Arrival,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    steps_accepted: usize,
    /// The class of its task, while that is in the pool.
    in_pool: Option<Class>,
    started: f64,
    fate: Option<Fate>,
}

fn batch_item() -> Class {
    Class {
        waits_for_room: true,
        ..Class::default()
    }
}

fn ran(outcome: Outcome, time: f64) -> Finished {
    Finished {
        outcome,
        wait: 0,
        time: nanos(time),
        was_stopped: false,
    }
}

struct Model<'a> {
    setup: Setup,
    calls: &'a [Call],
    gate: Gate,
    now: f64,
    /// Calls, or `None` for an item of the batch.
    queue: VecDeque<Option<usize>>,
    events: BinaryHeap<Reverse<(Nanos, Event, usize)>>,
    progress: Vec<Progress>,
    in_batch: usize,
    /// The call, start and end of each task that ran.
    runs: Vec<(usize, f64, f64)>,
}

impl Model<'_> {
    fn handle(&mut self, event: Event, call: usize) {
        match event {
            Event::Arrival => {
                self.expect_arrival(call + 1);
                let (timeout, patience) = (self.timeout(call), self.patience(call));
                self.schedule(self.now + timeout / 4.0, Event::Late, call);
                self.schedule(self.now + timeout, Event::Deadline, call);
                self.schedule(self.now + patience, Event::CallerLeaves, call);
                self.submit(call);
            }
            Event::End => self.end(call),
            Event::BatchItemEnd => {
                self.in_batch -= 1;
                self.gate.ended(
                    batch_item(),
                    Started::default(),
                    ran(Outcome::Completed, 1.0),
                );
            }
            _ if self.progress[call].fate.is_some() => {}
            Event::NextStep => self.submit(call),
            Event::Late if self.queue.contains(&Some(call)) => self.gate.fell_behind(),
            Event::Late => {}
            Event::Deadline => self.give_up(call, Outcome::Expired, Fate::Expired),
            Event::CallerLeaves => {
                self.give_up(call, Outcome::Cancelled, Fate::Left);
                self.gate.abandoned(Class::default());
            }
        }
    }

    fn expect_arrival(&mut self, call: usize) {
        if let Some(Call { arrival, .. }) = self.calls.get(call) {
            self.schedule(*arrival, Event::Arrival, call);
        }
    }

    fn schedule(&mut self, time: f64, event: Event, call: usize) {
        if time.is_finite() {
            self.events.push(Reverse((nanos(time), event, call)));
        }
    }

    fn timeout(&self, call: usize) -> f64 {
        self.calls[call].timeout.unwrap_or(self.setup.timeout)
    }

    fn patience(&self, call: usize) -> f64 {
        self.calls[call].patience.unwrap_or(self.setup.patience)
    }

    fn time_left(&self, call: usize) -> Nanos {
        let deadline = nanos(self.calls[call].arrival + self.timeout(call));
        time::time_left(nanos(self.now), deadline)
    }

    /// Says whether the gate takes a task, starting a thread if it asks for one.
    fn admits(&mut self, class: Class, time_left: Nanos) -> bool {
        let verdict = self.gate.decide(class, time_left, 0);
        self.gate.workers.live += usize::from(verdict == Verdict::Grow);
        let is_accepted = !matches!(verdict, Verdict::Refuse(_));
        if is_accepted {
            self.gate.accepted(0, class, time_left);
        }
        is_accepted
    }

    fn submit(&mut self, call: usize) {
        let (time_left, is_later_step) =
            (self.time_left(call), self.progress[call].steps_accepted > 0);
        let class = Class {
            label: LabelId(self.calls[call].label),
            has_deadline: time_left != NEVER,
            may_be_abandoned: true,
            in_request: true,
            is_later_step,
            ..Class::default()
        };
        if !self.admits(class, time_left) {
            self.gate.refused(class);
            return self.conclude(
                call,
                if is_later_step {
                    Fate::RefusedMidway
                } else {
                    Fate::Refused
                },
            );
        }
        self.gate.claims.requests += usize::from(!is_later_step);
        self.progress[call].steps_accepted += 1;
        self.progress[call].in_pool = Some(class);
        self.queue.push_back(Some(call));
    }

    /// As a real batch: a task for each thread, and more only while the queue is under half full.
    fn feed_batch(&mut self) {
        let Setup { workers, batch, .. } = self.setup;
        let has_more = self
            .calls
            .last()
            .is_some_and(|last| self.now < last.arrival);
        while has_more && self.in_batch < batch * workers {
            let half = workers + self.gate.typical_queue_limit(batch_item(), NEVER) / 2;
            if (self.in_batch >= workers && self.gate.load() >= half)
                || !self.admits(batch_item(), NEVER)
            {
                return;
            }
            self.in_batch += 1;
            self.queue.push_back(None);
        }
    }

    fn conclude(&mut self, call: usize, fate: Fate) {
        self.progress[call].fate = Some(fate);
        self.gate.claims.requests -= usize::from(self.progress[call].steps_accepted > 0);
    }

    /// Ends a call whose time is up. Its task leaves the queue, or runs on for nothing.
    fn give_up(&mut self, call: usize, outcome: Outcome, fate: Fate) {
        if let Some(position) = self.queue.iter().position(|it| *it == Some(call)) {
            self.queue.remove(position);
            let class = self.progress[call].in_pool.take().unwrap();
            self.gate.removed(0, class, outcome);
        }
        self.conclude(call, fate);
    }

    fn end(&mut self, call: usize) {
        let Progress {
            in_pool,
            started,
            fate,
            steps_accepted,
        } = self.progress[call];
        let outcome = if fate == Some(Fate::Expired) {
            Outcome::TimedOut
        } else {
            Outcome::Completed
        };
        self.gate.ended(
            in_pool.unwrap(),
            Started::default(),
            ran(outcome, self.now - started),
        );
        self.progress[call].in_pool = None;
        match fate {
            Some(_) => {}
            None if steps_accepted == self.calls[call].steps => {
                self.conclude(call, Fate::Answered(self.now))
            }
            // Long enough for a newcomer to take the place that has just been freed.
            None => self.schedule(self.now + 0.1, Event::NextStep, call),
        }
    }

    fn start_tasks(&mut self) {
        while self.gate.backlog_wants_thread() {
            self.gate.workers.live += 1;
        }
        while self.gate.running() < self.gate.workers.live
            && let Some(&next) = self.queue.front()
        {
            let Some(call) = next else {
                self.queue.pop_front();
                self.gate.started(0, batch_item(), false);
                self.schedule(self.now + 1.0, Event::BatchItemEnd, 0);
                continue;
            };
            let class = self.progress[call].in_pool.unwrap();
            let waited = nanos(self.now - self.calls[call].arrival);
            if self.gate.drops(class, waited, self.time_left(call)) {
                self.give_up(call, Outcome::Expired, Fate::Expired);
                continue;
            }
            let Call { arrival, work, .. } = self.calls[call];
            let mut end = self.now + work;
            if self.setup.stops {
                end = end.min(arrival + self.timeout(call) + TIME_TO_STOP);
            }
            self.queue.pop_front();
            self.gate.started(0, class, false);
            self.progress[call].started = self.now;
            self.runs.push((call, self.now, end));
            self.schedule(end, Event::End, call);
        }
    }
}
