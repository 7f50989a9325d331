//! A task on its way from a user's call to the engine. Every way to submit goes through here.

use super::options::Options;
use super::request::{self, EarlierPools};
use super::steps::Steps;
use crate::engine::reserve::Place;
use crate::engine::submission::{Rejected, Submission, Submitter};
use crate::engine::{Engine, submit};
use crate::error::{Refusal, Refused};
use crate::policy::WhenFull;
use crate::stats::labels::LabelId;
use crate::task::cell::{AnyCell, Cell};
use crate::task::context::Context;
use crate::task::job::{self, Job, Work};
use crate::task::{Class, Extras, Facts, Task};
use crate::time::{self, NEVER, Nanos};
use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

/// The call that a task comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    /// `spawn` or `execute`, whose task may outlive its caller.
    Spawn,
    /// `run`, whose caller awaits the task.
    Run,
    /// `reserve`, whose task is yet to be made.
    Reserve,
}

pub(crate) struct Draft {
    pub(crate) submission: Submission,
    /// A place that was reserved for it.
    pub(crate) place: Option<Place>,
    /// The request of which it is a step.
    steps: Option<Arc<Steps>>,
    /// The other pools that must admit that request first.
    unasked: Vec<(Arc<Engine>, LabelId)>,
    lacks_layer: bool,
    has_used_other_pool: bool,
    /// It is a `run` of a request whose time was up already.
    is_late: bool,
}

impl Draft {
    /// Starts the clock of a task that takes worker state of the type `state`, or none.
    #[inline(always)]
    pub(crate) fn new(engine: &Engine, options: Options, state: Option<TypeId>, via: Via) -> Self {
        let now = engine.settings.clock.now();
        let label = engine.labels.id(options.label.as_deref());
        let when_full = options.when_full.unwrap_or(engine.settings.when_full);
        let step = request::with_current(|request| request.next_step(engine)).unwrap_or_default();
        let deadline = match via {
            Via::Reserve => NEVER,
            Via::Spawn => deadline(engine, &options, now),
            Via::Run => deadline(engine, &options, now).min(
                step.time_left
                    .map_or(NEVER, |it| now.saturating_add(time::nanos(it))),
            ),
        };
        let class = Class {
            label,
            has_deadline: deadline != NEVER,
            may_be_abandoned: via == Via::Run,
            waits_for_room: via == Via::Reserve || matches!(when_full, WhenFull::Wait(_)),
            in_request: step.of.is_some(),
            is_later_step: step.status.is_later,
            ..Class::default()
        };
        // Work that has begun is not given up for want of a place, if it can wait for one.
        let when_full = match (when_full, options.when_full) {
            (WhenFull::Refuse | WhenFull::CallerRuns, None)
                if step.status.is_later && via == Via::Run =>
            {
                WhenFull::Wait(Duration::MAX)
            }
            _ => when_full,
        };
        let unlisted_label = options.label.filter(|_| label == LabelId::OTHER);
        let submission = Submission {
            facts: Facts {
                class,
                accepted_at: now,
                deadline,
            },
            key: options.key.or(step.key),
            priority: options.priority.unwrap_or(step.priority),
            state,
            when_full,
            submitter: if via == Via::Spawn {
                Submitter::Blocking
            } else {
                Submitter::Async
            },
            is_future: false,
            resolves_if_closed: false,
            opens_request: step.status.is_first,
            token: None,
            context: Context::default(),
            extras: unlisted_label.is_some().then(|| {
                Box::new(Extras {
                    unlisted_label,
                    ..Extras::default()
                })
            }),
        };
        Self {
            submission,
            place: None,
            steps: step.of,
            unasked: step.status.unasked,
            lacks_layer: step.status.lacks_layer,
            has_used_other_pool: step.status.has_used_other_pool,
            is_late: via == Via::Run && step.time_left == Some(Duration::ZERO),
        }
    }

    #[inline(always)]
    pub(crate) fn capture_context(&mut self, engine: &Engine) {
        let task = &mut self.submission;
        let propagators = &engine.settings.propagators;
        task.context = Context::capture(propagators, &engine.hooks);
        if !propagators.is_empty() {
            // That ran user code, whose time is not the pool's.
            task.facts.accepted_at = engine.settings.clock.now();
        }
    }

    pub(crate) fn use_place(&mut self, engine: &Engine, place: Place) {
        self.place = Some(place);
        self.submission.facts.accepted_at = engine.settings.clock.now();
    }

    /// Asks whether the task would be accepted, and if so, notes that its request has been admitted.
    pub(crate) fn check(&mut self, engine: &Arc<Engine>) -> Result<(), Refusal> {
        submit::check(engine, &mut self.submission)?;
        if let Some(steps) = &self.steps {
            steps.admitted_by(engine);
        }
        Ok(())
    }

    /// Asks about a task of the current request that is yet to be made. Its `label` is a guess, which is
    /// good enough to count a refusal under, but not to estimate by.
    pub(crate) fn check_ahead(engine: &Engine, label: LabelId) -> Result<(), Refusal> {
        let has_flow = request::with_current(request::Request::has_flow).unwrap_or(false);
        if submit::has_room_for_request(engine, has_flow) {
            return Ok(());
        }
        let mut task = Self::new(engine, Options::default(), None, Via::Run).submission;
        task.facts.class.label = label;
        task.facts.class.has_deadline = false;
        task.facts.class.is_later_step = false;
        task.facts.deadline = NEVER;
        submit::check(engine, &mut task)
    }

    /// Whether its request's time was up before it was submitted. That is no sign of load, so the pool
    /// is not to hear of it.
    #[inline]
    pub(super) fn gives_up_as_late(&self) -> bool {
        if self.is_late
            && let Some(steps) = &self.steps
        {
            steps.note_late();
        }
        self.is_late
    }

    /// The other pools in which its request has waited, if there are any.
    #[inline]
    pub(super) fn earlier_pools(&self, engine: &Engine) -> Option<Box<EarlierPools>> {
        self.has_used_other_pool
            .then(|| EarlierPools::before(engine))?
    }

    #[cold]
    fn ask_other_pools(&mut self) -> Result<(), Refusal> {
        for (engine, label) in std::mem::take(&mut self.unasked) {
            Self::check_ahead(&engine, label)?;
            if let Some(steps) = &self.steps {
                steps.admitted_by(&engine);
            }
        }
        Ok(())
    }

    /// Lets `start` begin the task with no queue and no handle, unless other pools must be asked first.
    #[inline]
    pub(super) fn start_with<T>(
        &mut self,
        engine: &Arc<Engine>,
        start: impl FnOnce(&Engine, &mut Submission) -> Option<T>,
    ) -> Option<T> {
        let started = self
            .unasked
            .is_empty()
            .then(|| start(engine, &mut self.submission))??;
        self.note_step(engine, || None);
        Some(started)
    }

    /// Submits `work` with no handle, or hands it back.
    #[inline]
    pub(crate) fn execute<W: Work>(
        &mut self,
        engine: &Arc<Engine>,
        work: W,
    ) -> Result<(), (Rejected, W)> {
        self.send(engine, work, |work| job::new(work, None))?;
        self.note_step(engine, || None);
        Ok(())
    }

    /// Submits `work`, or hands it back.
    #[inline]
    pub(crate) fn spawn<W: Work>(
        &mut self,
        engine: &Arc<Engine>,
        work: W,
    ) -> Result<Task<W::Output>, (Rejected, W)> {
        self.spawn_from(engine, work, |work| work)
    }

    /// Submits the work that `make` makes of `input`, or hands `input` back.
    #[inline]
    pub(crate) fn spawn_from<I, W: Work>(
        &mut self,
        engine: &Arc<Engine>,
        input: I,
        make: impl FnOnce(I) -> W,
    ) -> Result<Task<W::Output>, (Rejected, I)> {
        let cell = self.send_for_cell(engine, input, make)?;
        Ok(Task::new(cell, Arc::clone(engine) as _))
    }

    /// As [`Draft::spawn_from`], for a caller who has a reference to the engine to give to the handle.
    #[inline]
    pub(super) fn send_for_cell<I, W: Work>(
        &mut self,
        engine: &Arc<Engine>,
        input: I,
        make: impl FnOnce(I) -> W,
    ) -> Result<Arc<Cell<W::Output>>, (Rejected, I)> {
        let mut cell = None;
        self.send(engine, input, |input| {
            job::new(make(input), Some(cell.insert(Cell::new())))
        })?;
        let cell = cell.expect("the job has been made");
        self.note_step(engine, || Some(Arc::clone(&cell) as _));
        Ok(cell)
    }

    /// Submits the job that `make` makes of `work`, or hands `work` back.
    #[inline]
    pub(crate) fn send<W>(
        &mut self,
        engine: &Engine,
        work: W,
        make: impl FnOnce(W) -> (Job, Option<AnyCell>),
    ) -> Result<(), (Rejected, W)> {
        if !self.unasked.is_empty()
            && let Err(refusal) = self.ask_other_pools()
        {
            return Err((Rejected::Refused(refusal), work));
        }
        let mut work = Some(work);
        let job = || make(work.take().expect("it is called once"));
        let result = submit::submit(engine, &mut self.submission, self.place.take(), job);
        if self.lacks_layer && matches!(result, Err(Rejected::Refused(it)) if it.reason().is_load())
        {
            log_missing_layer(engine);
        }
        result.map_err(|rejected| (rejected, work.take().expect("it was not asked for")))
    }

    #[inline]
    fn note_step(&self, engine: &Arc<Engine>, cell: impl FnOnce() -> Option<AnyCell>) {
        if let Some(steps) = &self.steps {
            let task = &self.submission;
            steps.add(engine, task.facts, cell(), task.opens_request);
        }
    }

    /// The error for any submitter but a batch.
    pub(crate) fn refused<W: Work>((rejected, work): (Rejected, W)) -> Refused<W::Closure> {
        match rejected {
            Rejected::Refused(refusal) => Refused::new(refusal, work.into_closure()),
            Rejected::MustWait(_) => unreachable!("only a batch is told to wait"),
        }
    }
}

#[cold]
fn log_missing_layer(engine: &Engine) {
    let mut is_first = false;
    engine.missing_layer.call_once(|| is_first = true);
    if is_first {
        engine.hooks.log_error(format_args!(
            "refused a request whose work had begun on another pool. With a `ShedLayer` for this pool \
             on the same route, such requests are refused before they begin"
        ));
    }
}

/// The task's own deadline or time-out, whichever is earlier, or else the pool's.
#[inline]
fn deadline(engine: &Engine, options: &Options, now: Nanos) -> Nanos {
    let timeout = match options.deadline {
        Some(_) => options.timeout,
        None => options.timeout.or(engine.settings.timeout),
    };
    let by_timeout = timeout.map_or(NEVER, |timeout| now.saturating_add(time::nanos(timeout)));
    let by_deadline = options.deadline.map(|at| engine.settings.clock.moment(at));
    by_timeout.min(by_deadline.unwrap_or(NEVER))
}
