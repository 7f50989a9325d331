//! One run of one task: its hooks, context and state around it, and its accounting after it.

use super::hooks::TaskHook;
use super::worker::Worker;
use super::{Hooks, Shared, TaskInfo, home};
use crate::decide::{NEVER, Ticket};
use crate::sys::{clock, lock, thread};
use crate::task::job::{BoxedPromise, Luggage, Parcel, State};
use crate::task::panic::Payload;
use crate::{Panic, Reason};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// What a job needs of the thread that runs it.
pub(crate) struct Turn<'a> {
    shared: &'a Shared,
    seat: usize,
    runner: Runner<'a>,
    luggage: Option<Box<Luggage>>,
    needs_state: bool,
}

pub(super) enum Runner<'a> {
    /// With the slot for its next task.
    Worker(&'a mut Worker, &'a mut Option<Parcel>),
    /// A worker in the middle of another task, which joins this one.
    Inline,
    /// The submitter. Its task was never accepted.
    Caller,
}

impl<'a> Turn<'a> {
    /// Runs a task that has been seated. What is left of it holds nothing of the user's.
    #[inline(always)]
    pub(super) fn take(shared: &'a Shared, seat: usize, runner: Runner<'a>, parcel: &mut Parcel) {
        let (luggage, needs_state) = (parcel.luggage.take(), parcel.needs_state);
        parcel.job.run(&mut Self {
            shared,
            seat,
            runner,
            luggage,
            needs_state,
        });
    }

    #[inline]
    pub(crate) fn hooks(&self) -> &Arc<Hooks> {
        &self.shared.hooks
    }

    /// Calls the task's closure.
    #[inline]
    pub(crate) fn call<T>(&mut self, mut work: impl FnMut(State<'_>) -> T) -> Result<T, Panic> {
        let hooks = self.hooks();
        if self.luggage.is_none()
            && !self.needs_state
            && hooks.before_task.is_none()
            && hooks.after_task.is_none()
        {
            return catch_unwind(AssertUnwindSafe(|| work(None)))
                .map_err(|payload| self.panic(payload));
        }
        let mut value = None;
        self.call_in_full(&mut |state| value = Some(work(state)))?;
        Ok(value.expect("the closure has returned"))
    }

    fn call_in_full(&mut self, work: &mut dyn FnMut(State<'_>)) -> Result<(), Panic> {
        let context = self
            .luggage
            .take()
            .map(|luggage| luggage.context)
            .unwrap_or_default();
        let needs_state = self.needs_state;
        let hooks = self.hooks();
        let has_hooks = hooks.before_task.is_some() || hooks.after_task.is_some();
        let label = has_hooks.then(|| self.label()).flatten();
        let tell = |hook: &TaskHook, panic: Option<&Panic>| {
            if let Some(hook) = hook {
                hooks.contain(|| {
                    hook(&TaskInfo {
                        label: label.as_deref(),
                        panic,
                    })
                });
            }
        };

        // These outlive the catch: dropped while unwinding, a panicking destructor would abort.
        let mut installed = Vec::new();
        let mut state = needs_state.then(home::lend_state).flatten();
        let caught = catch_unwind(AssertUnwindSafe(|| {
            context.install(&mut installed);
            tell(&hooks.before_task, None);
            if needs_state && state.is_none() {
                state = hooks.state.as_ref().map(|state| state.1());
            }
            work(state.as_deref_mut());
        }));
        let result = caught.map_err(|payload| self.panic(payload));

        if needs_state {
            // A panic may have left the state half changed.
            hooks.drop_safely(state.take_if(|_| result.is_err()));
            home::return_state(state);
        }
        tell(&hooks.after_task, result.as_ref().err());
        installed
            .into_iter()
            .rev()
            .for_each(|guard| hooks.drop_safely(guard));
        result
    }

    fn label(&self) -> Option<String> {
        lock(&self.shared.front).seats[self.seat].label(&self.shared.labels)
    }

    #[cold]
    fn panic(&self, payload: Payload) -> Panic {
        Panic::new(payload, self.label())
    }

    /// Takes the task out of the timer's reach, with its promise unless the timer has kept it.
    pub(crate) fn reclaim_promise(&self) -> Option<BoxedPromise> {
        let seat = &mut lock(&self.shared.front).seats[self.seat];
        seat.deadline = NEVER;
        seat.promise.take()
    }

    /// Drops a value after [`Turn::finish`], when the pool may be counting on this worker to search.
    #[cold]
    pub(crate) fn drop_late<T>(&mut self, value: T) {
        if let Runner::Worker(worker, _) = &mut self.runner {
            worker.stand_down(self.shared);
        }
        self.hooks().drop_safely(value);
    }

    /// Counts the task as ended, and says whether its deadline came first.
    pub(crate) fn finish(&mut self, panicked: bool) -> bool {
        let (shared, now) = (self.shared, clock::now());
        let mut front = lock(&shared.front);
        let leavings = match self.runner {
            Runner::Caller => front.seats[self.seat].vacate(),
            _ => front.finish(self.seat, panicked, now),
        };
        shared.publish(&front);
        match &mut self.runner {
            Runner::Worker(worker, next) => worker.follow_on(shared, front, next, now),
            Runner::Inline | Runner::Caller => {
                front.give_up_seat(self.seat);
                shared.lock_back_too(front, now).settle();
            }
        }
        if leavings.signal.is_some() {
            home::forget_signal();
        }
        leavings.overdue
    }
}

impl Shared {
    /// Runs a task for which there is no room on the thread that submits it, unless the pool has
    /// closed since it was admitted: a forced stop may have passed, and would never signal it.
    pub(super) fn run_on_caller(&self, mut parcel: Parcel) -> Result<Ticket, (Reason, Parcel)> {
        let mut both = self.lock_both();
        if both.back.gate.closed {
            return Err((Reason::Closed, parcel));
        }
        both.back.life.callers += 1;
        let (seat, now) = (both.front.take_seat(thread::current()), both.now);
        let ticket = both.back.gate.ticket(now);
        both.back.alarm.ring_by(parcel.deadline);
        both.front.seats[seat].occupy(ticket, &mut parcel, now);
        both.front.caller_runs += 1;
        both.settle();
        self.run_in_extra_seat(seat, Runner::Caller, parcel);
        self.caller_leaves();
        Ok(ticket)
    }

    /// Runs a seated task inside the one that joins it.
    pub(super) fn run_inline(&self, seat: usize, parcel: Parcel) {
        self.run_in_extra_seat(seat, Runner::Inline, parcel);
    }

    fn run_in_extra_seat(&self, seat: usize, runner: Runner<'_>, mut parcel: Parcel) {
        home::in_seat(self.arc(), seat, || {
            Turn::take(self, seat, runner, &mut parcel)
        });
    }
}
