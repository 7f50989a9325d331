//! One run of one task: its hooks, context and state around it, and its accounting after it.

use super::hooks::TaskHook;
use super::worker::Worker;
use super::{Hooks, Shared, TaskInfo, home};
use crate::Panic;
use crate::decide::NEVER;
use crate::stats::labels::LabelId;
use crate::sys::{clock, lock};
use crate::task::context::Context;
use crate::task::job::{BoxedPromise, State};
use crate::task::panic::Payload;
use crate::task::parcel::{Parcel, Tag};
use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// What a job needs of the thread that runs it.
pub(crate) struct Turn<'a> {
    shared: &'a Shared,
    seat: usize,
    runner: Runner<'a>,
    tag: Tag,
    context: Option<&'a mut Context>,
    sends_husk_back: bool,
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
    /// Runs a task that has been seated, and says whether what is left of it is a
    /// [husk](super::husks).
    #[inline(always)]
    pub(super) fn take(
        shared: &'a Shared,
        seat: usize,
        runner: Runner<'a>,
        parcel: &mut Parcel,
    ) -> bool {
        let mut turn = Self {
            shared,
            seat,
            runner,
            tag: parcel.tag,
            context: None,
            sends_husk_back: parcel.job.is_heap(),
        };
        parcel.job.run(&mut turn);
        turn.sends_husk_back && parcel.job.is_husk()
    }

    /// The same turn, for a task with a context.
    pub(crate) fn carrying<'b>(&'b mut self, context: &'b mut Context) -> Turn<'b> {
        let runner = match &mut self.runner {
            Runner::Worker(worker, next) => Runner::Worker(worker, next),
            Runner::Inline => Runner::Inline,
            Runner::Caller => Runner::Caller,
        };
        Turn {
            runner,
            context: Some(context),
            ..*self
        }
    }

    /// Notes that the job, though not allocated itself, holds an allocation of the submitter's.
    #[inline]
    pub(crate) fn send_husk_back(&mut self) {
        self.sends_husk_back = true;
    }

    #[inline]
    pub(crate) fn hooks(&self) -> &Arc<Hooks> {
        &self.shared.hooks
    }

    /// Calls the task's closure.
    #[inline]
    pub(crate) fn call<T>(&mut self, mut work: impl FnMut(State<'_>) -> T) -> Result<T, Panic> {
        if self.context.is_none() && !self.tag.needs_state() && !self.hooks().surround_tasks() {
            return catch_unwind(AssertUnwindSafe(|| work(None)))
                .map_err(|payload| self.panic(payload));
        }
        let mut value = None;
        self.call_in_context(&mut |state| value = Some(work(state)))?;
        Ok(value.expect("the closure has returned"))
    }

    fn call_in_context(&mut self, work: &mut dyn FnMut(State<'_>)) -> Result<(), Panic> {
        let Some(context) = self.context.take() else {
            return self.call_between_hooks(Ok(()), work);
        };
        let mut result = Ok(());
        context.around(self.hooks(), &mut |installed| {
            result = self.call_between_hooks(installed, work);
        });
        result
    }

    #[inline(always)]
    fn call_between_hooks(
        &self,
        installed: Result<(), Payload>,
        work: &mut dyn FnMut(State<'_>),
    ) -> Result<(), Panic> {
        let hooks = self.hooks();
        let label = hooks.surround_tasks().then(|| self.label()).flatten();
        let tell = |hook: &TaskHook, panic: Option<&Panic>| {
            if let Some(hook) = hook {
                let label = label.as_deref();
                hooks.contain(|| hook(&TaskInfo { label, panic }));
            }
        };
        let caught = installed.and_then(|()| {
            tell(&hooks.before_task, None);
            if self.tag.needs_state() {
                call_with_state(hooks, work)
            } else {
                catch_unwind(AssertUnwindSafe(|| work(None)))
            }
        });
        let result = caught.map_err(|payload| self.panic(payload));
        tell(&hooks.after_task, result.as_ref().err());
        result
    }

    #[inline]
    fn label(&self) -> Option<Cow<'a, str>> {
        let Shared { front, labels, .. } = self.shared;
        match self.tag.label()? {
            LabelId::OTHER => lock(front).seats[self.seat].label(labels).map(Cow::Owned),
            listed => Some(Cow::Borrowed(labels.text(listed))),
        }
    }

    #[cold]
    fn panic(&self, payload: Payload) -> Panic {
        Panic::new(payload, self.label().map(Cow::into_owned))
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
        let mut front = match &mut self.runner {
            Runner::Worker(worker, _) => worker.lock_front(shared),
            Runner::Inline | Runner::Caller => lock(&shared.front),
        };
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

/// Lends the worker's state to `work`, building it first if need be.
fn call_with_state(hooks: &Hooks, work: &mut dyn FnMut(State<'_>)) -> Result<(), Payload> {
    // It outlives the catch: dropped while unwinding, a panicking destructor would abort.
    let mut state = home::lend_state();
    let caught = catch_unwind(AssertUnwindSafe(|| {
        if state.is_none() {
            state = hooks.state.as_ref().map(|state| state.1());
        }
        work(state.as_deref_mut());
    }));
    if caught.is_err() {
        // The panic may have left it half changed.
        hooks.drop_safely(state.take());
    }
    home::return_state(state);
    caught
}

impl Shared {
    /// Runs a seated task inside the one that joins it.
    pub(super) fn run_inline(&self, seat: usize, parcel: Parcel) {
        #[cfg(feature = "tracing")]
        if !parcel.has_span() {
            let run = || self.run_in_extra_seat(seat, Runner::Inline, parcel);
            return crate::task::context::outside_spans(&self.hooks, run);
        }
        self.run_in_extra_seat(seat, Runner::Inline, parcel);
    }

    pub(super) fn run_in_extra_seat(&self, seat: usize, runner: Runner<'_>, mut parcel: Parcel) {
        home::in_seat(self.arc(), seat, || {
            Turn::take(self, seat, runner, &mut parcel)
        });
    }
}
