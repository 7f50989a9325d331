//! One run of one task: its hooks, context and state around it, and its accounting after it.

use super::hooks::TaskHook;
use super::worker::Worker;
use super::{Hooks, Shared, TaskInfo, home};
use crate::decide::Ticket;
use crate::sys::{clock, lock, thread};
use crate::task::job::{Extras, Parcel, State};
use crate::task::panic::Payload;
use crate::{Panic, Reason};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a job needs of the thread that runs it.
pub(crate) struct Turn<'a> {
    shared: &'a Shared,
    seat: usize,
    runner: Runner<'a>,
    extras: Option<Box<Extras>>,
}

enum Runner<'a> {
    Worker(&'a mut Worker),
    /// A worker in the middle of another task, which joins this one.
    Inline,
    /// The submitter. Its task was never accepted.
    Caller,
}

impl<'a> Turn<'a> {
    #[inline]
    pub(super) fn of_worker(shared: &'a Shared, seat: usize, worker: &'a mut Worker) -> Self {
        Self {
            shared,
            seat,
            runner: Runner::Worker(worker),
            extras: None,
        }
    }

    /// Runs the task, which has been seated.
    #[inline]
    pub(super) fn take(mut self, parcel: Parcel) {
        let Parcel { mut job, extras } = parcel;
        self.extras = extras;
        job.run(&mut self);
        self.hooks().drop_safely(job);
    }

    #[inline]
    pub(crate) fn hooks(&self) -> &Hooks {
        &self.shared.hooks
    }

    /// Calls the task's closure.
    #[inline]
    pub(crate) fn call<T>(&mut self, mut work: impl FnMut(State<'_>) -> T) -> Result<T, Panic> {
        let hooks = self.hooks();
        if self.extras.is_none() && hooks.before_task.is_none() && hooks.after_task.is_none() {
            return catch_unwind(AssertUnwindSafe(|| work(None)))
                .map_err(|payload| self.panic(payload));
        }
        let mut value = None;
        self.call_in_full(&mut |state| value = Some(work(state)))?;
        Ok(value.expect("the closure has returned"))
    }

    fn call_in_full(&mut self, work: &mut dyn FnMut(State<'_>)) -> Result<(), Panic> {
        let (context, needs_state) = match self.extras.take() {
            Some(extras) => (extras.context, extras.state.is_some()),
            None => Default::default(),
        };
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
        lock(&self.shared.front).seats[self.seat].label()
    }

    #[cold]
    fn panic(&self, payload: Payload) -> Panic {
        Panic::new(payload, self.label())
    }

    /// Counts the task as ended, and says whether its deadline came first.
    pub(crate) fn finish(&mut self, panicked: bool) -> bool {
        let (shared, now) = (self.shared, clock::now());
        let mut front = lock(&shared.front);
        let marks = match self.runner {
            Runner::Caller => front.seats[self.seat].vacate(),
            _ => front.finish(self.seat, panicked, now),
        };
        shared.publish(&front);
        match &mut self.runner {
            Runner::Worker(worker) => worker.follow_on(shared, front, now),
            Runner::Inline | Runner::Caller => {
                front.give_up_seat(self.seat);
                shared.lock_back_too(front, now).settle();
            }
        }
        marks.is_some_and(|marks| {
            if marks.signal.is_some() {
                home::forget_signal();
            }
            marks.overdue
        })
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
        both.back.alarm.ring_by(parcel.deadline());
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

    fn run_in_extra_seat(&self, seat: usize, runner: Runner<'_>, parcel: Parcel) {
        home::in_seat(self.arc(), seat, || {
            Turn {
                shared: self,
                seat,
                runner,
                extras: None,
            }
            .take(parcel)
        });
    }
}
