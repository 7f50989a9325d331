//! The resource that running tasks share.

use super::{Event, World, nanos, seconds};
use crate::time::Nanos;
use scenes::Downstream;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

/// In seconds, for a thread that waits for a mutex.
const TIME_TO_WAKE: f64 = 50e-6;
/// How often it still gets there before the next task of the thread that woke it.
const WAKES_IN_TIME: f64 = 0.25;

pub(super) struct State {
    kind: Downstream,
    /// The tasks that hold a server, and those that wait for one.
    served: BTreeSet<usize>,
    line: VecDeque<usize>,
    /// The tasks that share the resource, by the `progress` at which they finish.
    sharing: BinaryHeap<Reverse<(Nanos, usize)>>,
    /// The service that a task would have had by now, had it shared the resource from the start.
    progress: f64,
    /// When the first of them finishes.
    due: Nanos,
}

impl State {
    pub(super) fn new(kind: Downstream) -> Self {
        Self {
            kind,
            served: BTreeSet::new(),
            line: VecDeque::new(),
            sharing: BinaryHeap::new(),
            progress: 0.0,
            due: 0,
        }
    }

    /// How many tasks are on the process's CPUs, or wait for one.
    pub(super) fn computing(&self) -> usize {
        self.sharing.len() * usize::from(self.kind == Downstream::Cpus)
    }

    /// How fast each sharing task progresses.
    fn speed(&self) -> f64 {
        let users = self.sharing.len().max(1);
        self.kind.capacity(users) / users as f64
    }
}

impl World<'_> {
    pub(super) fn advance_downstream(&mut self, now: Nanos) {
        let state = &mut self.downstream;
        let passed = seconds(now - self.now);
        state.progress += passed * state.speed();
    }

    pub(super) fn replace_downstream(&mut self, kind: Downstream) {
        self.downstream.kind = kind;
        self.serve_line();
        self.expect_shared_work();
    }

    pub(super) fn use_downstream(&mut self, task: usize) {
        let service = self.service_of(task);
        let state = &mut self.downstream;
        match state.kind {
            Downstream::Rejecting(count) if state.served.len() >= count => self.fail(task),
            Downstream::Unfair(count) if state.served.len() < count => {
                state.line.push_front(task);
                self.serve_line();
            }
            Downstream::Servers(_) | Downstream::Unfair(_) | Downstream::Rejecting(_) => {
                state.line.push_back(task);
                self.serve_line();
            }
            Downstream::Thrashing(_) => {
                state.served.insert(task);
                let users = state.served.len();
                let slowdown = users as f64 / state.kind.capacity(users);
                self.schedule_in(slowdown * service, Event::TaskEnds(task));
            }
            Downstream::Cpus | Downstream::Shared(_) | Downstream::Contended(_) => {
                let done = nanos(state.progress + service);
                state.sharing.push(Reverse((done, task)));
                self.expect_shared_work();
            }
        }
    }

    pub(super) fn leave_downstream(&mut self, task: usize) {
        let was_served = self.downstream.served.remove(&task);
        match self.downstream.kind {
            Downstream::Unfair(_) if self.rng.f64() > WAKES_IN_TIME => {
                self.schedule_in(TIME_TO_WAKE, Event::WaiterWakes)
            }
            _ if was_served => self.serve_line(),
            _ => {}
        }
    }

    pub(super) fn finish_shared_work(&mut self) {
        if self.downstream.due <= self.now
            && let Some(Reverse((_, task))) = self.downstream.sharing.pop()
        {
            self.expect_shared_work();
            self.end_task(task);
        }
    }

    fn expect_shared_work(&mut self) {
        let state = &mut self.downstream;
        if let Some(Reverse((done, _))) = state.sharing.peek() {
            let due = self.now + nanos((seconds(*done) - state.progress) / state.speed());
            state.due = due;
            self.schedule(due, Event::DownstreamIsDue);
        }
    }

    pub(super) fn serve_line(&mut self) {
        while self.has_free_server()
            && let Some(task) = self.downstream.line.pop_front()
        {
            self.downstream.served.insert(task);
            self.schedule_in(self.service_of(task), Event::TaskEnds(task));
        }
    }

    fn has_free_server(&self) -> bool {
        let users = self.downstream.served.len();
        self.downstream.kind.capacity(users + 1) > users as f64
    }

    fn service_of(&self, task: usize) -> f64 {
        let call = self.handlers[self.tasks[task].handler].call;
        let events = self.scene.events_at(seconds(self.now));
        let slowdowns = events.filter_map(|it| match it.0 {
            scenes::Event::Slowdown(factor) => Some(factor),
            _ => None,
        });
        let work = self.calls[call].call.work * slowdowns.product::<f64>();
        work * self.source_of(call).downstream_share
    }
}
