//! What the scene's callers do, and the handlers that they start.

use super::{Event, Requests, World, nanos, seconds};
use crate::time::{NEVER, Nanos};
use scenes::{Answer, Call, Fate, Habit, Leaving, Source, Step};

/// From the end of a task to its handler's next step: enough for a newcomer to take the place.
const BETWEEN_STEPS: f64 = 50e-6;
/// Of a caller that retries.
const TRIES: usize = 3;

/// How far a call has got.
pub(super) struct CallState {
    pub(super) call: Call,
    pub(super) answer: Option<Answer>,
    gives_up_at: Nanos,
    handlers: Vec<usize>,
}

impl From<Call> for CallState {
    fn from(call: Call) -> Self {
        Self {
            call,
            answer: None,
            gives_up_at: NEVER,
            handlers: Vec::new(),
        }
    }
}

/// One try at a call. It goes on after its caller has left, unless the server sees that.
pub(super) struct Handler {
    pub(super) call: usize,
    pub(super) pool: usize,
    pub(super) deadline: Nanos,
    pub(super) is_request: bool,
    /// Whether the pool has accepted one of its tasks.
    pub(super) is_admitted: bool,
    next_step: usize,
    /// The tasks of its present step that have not ended.
    awaits: Vec<usize>,
    is_over: bool,
}

impl<'a> World<'a> {
    pub(super) fn source_of(&self, call: usize) -> &'a Source {
        &self.scene.sources[self.calls[call].call.source]
    }

    pub(super) fn expect_planned_call(&mut self, call: usize) {
        if call < self.planned {
            self.schedule(nanos(self.calls[call].call.at), Event::Arrival(call));
        }
    }

    pub(super) fn arrive(&mut self, call: usize) {
        self.expect_planned_call(call + 1);
        let source = self.source_of(call);
        let gives_up_at = self.now.saturating_add(nanos(source.patience));
        self.calls[call].gives_up_at = gives_up_at;
        self.start_handler(call);
        if self.calls[call].answer.is_some() {
            return;
        }
        self.schedule(gives_up_at, Event::CallerGivesUp(call));
        if let Some(delay) = self.calls[call].call.hangs_up {
            self.schedule_in(delay, Event::CallerHangsUp(call));
        }
        if let Habit::Hedges(delay) = source.habit {
            self.schedule_in(delay, Event::CallerTriesAgain(call));
        }
    }

    pub(super) fn start_handler(&mut self, call: usize) {
        if self.calls[call].answer.is_some() {
            return;
        }
        let source = self.source_of(call);
        let by_timeout = self.now.saturating_add(nanos(self.setup.timeout));
        let deadline = match source.leaving {
            Leaving::Deadline => by_timeout.min(self.calls[call].gives_up_at),
            _ => by_timeout,
        };
        let is_request = match self.setup.requests {
            Requests::None => false,
            Requests::OfSeveralTasks => source.tasks() > 1,
            Requests::All => !matches!(source.leaving, Leaving::Spawned | Leaving::Batch),
        };
        self.calls[call].handlers.push(self.handlers.len());
        self.handlers.push(Handler {
            call,
            pool: self.rng.usize(..self.pools.len()),
            deadline,
            is_request,
            is_admitted: false,
            next_step: 0,
            awaits: Vec::new(),
            is_over: false,
        });
        self.take_step(self.handlers.len() - 1);
    }

    pub(super) fn take_step(&mut self, handler: usize) {
        let Handler {
            call,
            next_step,
            is_over,
            ..
        } = self.handlers[handler];
        if is_over {
            return;
        }
        let source = self.source_of(call);
        self.handlers[handler].next_step += 1;
        match source.steps.get(next_step) {
            None => self.end_handler(handler, Fate::Served),
            Some(Step::Await(time)) => self.schedule_in(*time, Event::Step(handler)),
            Some(Step::Tasks(count)) => {
                for _ in 0..*count {
                    let Some(task) = self.submit(handler) else {
                        return self.note_refusal(handler);
                    };
                    self.handlers[handler].awaits.push(task);
                }
            }
        }
    }

    fn note_refusal(&mut self, handler: usize) {
        if self.handlers[handler].is_admitted {
            self.end_handler(handler, Fate::RefusedMidway);
        } else {
            self.end_handler(handler, Fate::Refused);
        }
    }

    /// Tells a task's handler how the task ended.
    pub(super) fn deliver(&mut self, task: usize, fate: Fate) {
        let handler = self.tasks[task].handler;
        let awaits = &mut self.handlers[handler].awaits;
        let Some(position) = awaits.iter().position(|it| *it == task) else {
            return;
        };
        awaits.remove(position);
        let is_last = awaits.is_empty();
        let Handler {
            call, next_step, ..
        } = self.handlers[handler];
        if fate != Fate::Served || (is_last && next_step == self.source_of(call).steps.len()) {
            self.end_handler(handler, fate);
        } else if is_last {
            self.schedule_in(BETWEEN_STEPS, Event::Step(handler));
        }
    }

    /// The handler answers its caller, who may try again.
    fn end_handler(&mut self, handler: usize, fate: Fate) {
        self.drop_handler(handler);
        let call = self.handlers[handler].call;
        let handlers = &self.calls[call].handlers;
        match self.source_of(call).habit {
            Habit::Retries(back_off) if fate != Fate::Served && handlers.len() < TRIES => {
                let delay = back_off * handlers.len() as f64 * (0.5 + self.rng.f64());
                self.schedule_in(delay, Event::CallerTriesAgain(call));
            }
            // The loss of the second copy changes nothing.
            Habit::Hedges(_) if fate != Fate::Served && handlers[0] != handler => {}
            _ => self.conclude(call, fate),
        }
    }

    fn drop_handler(&mut self, handler: usize) {
        if !std::mem::replace(&mut self.handlers[handler].is_over, true) {
            for task in std::mem::take(&mut self.handlers[handler].awaits) {
                self.abandon(task);
            }
        }
    }

    /// The call is over for its caller, unless it was already.
    pub(super) fn conclude(&mut self, call: usize, fate: Fate) {
        let progress = &mut self.calls[call];
        if progress.answer.is_some() {
            return;
        }
        let made = progress.call;
        let at = seconds(self.now);
        let fate = match fate {
            _ if made.hangs_up.is_some() => Fate::HungUp,
            // Only the end of a pause can make an answer come before its caller has noticed the time.
            Fate::Served if self.now > progress.gives_up_at => Fate::Late,
            _ => fate,
        };
        progress.answer = Some(Answer {
            call: made,
            fate,
            at,
        });
        if matches!(
            self.source_of(call).leaving,
            Leaving::Seen | Leaving::Deadline
        ) {
            for handler in self.calls[call].handlers.clone() {
                self.drop_handler(handler);
            }
        }
        if let Some(next) = self.callers[made.source].next_call(&made, at) {
            self.schedule(nanos(next.at), Event::Arrival(self.calls.len()));
            self.calls.push(next.into());
        }
    }
}
