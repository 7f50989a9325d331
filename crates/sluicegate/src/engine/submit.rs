//! The one way in, for single tasks, batches and the scheduler alike.

use super::local::{self, Role};
use super::waiters::{self, Place};
use super::{Engine, Locked, helpers, requests, run, tasks, threads, timer};
use crate::admission::gate::{Phase, Verdict};
use crate::error::{Reason, Refusal};
use crate::key::{Key, Priority};
use crate::policy::WhenFull;
use crate::stats::Outcome;
use crate::sync::lock;
use crate::task::cell::AnyCell;
use crate::task::context::Context;
use crate::task::job::Job;
use crate::task::runtime::Runtime;
use crate::task::{Class, Extras, QueuedTask, TaskId};
use crate::time::{self, NEVER, Nanos};
use std::any::TypeId;
use std::sync::Arc;

type MakeJob<'a> = &'a mut dyn FnMut() -> (Job, Option<AnyCell>);

/// Everything about a task but its closure.
pub(crate) struct Submission {
    pub(crate) now: Nanos,
    pub(crate) deadline: Nanos,
    pub(crate) key: Option<Key>,
    pub(crate) priority: Priority,
    /// Its flow is filled in from those two, under the lock.
    pub(crate) class: Class,
    /// The type of worker state that the closure takes.
    pub(crate) state: Option<TypeId>,
    pub(crate) when_full: WhenFull,
    pub(crate) submitter: Submitter,
    /// A place that was reserved for it.
    pub(crate) place: Option<Place>,
    /// It stands for a limiter's future, and has no closure.
    pub(crate) is_future: bool,
    /// Whether a closed pool resolves it as shut down, since its submitter cannot take a refusal.
    pub(crate) resolves_if_closed: bool,
    /// Whether its request is new to this pool. Then, if the task is accepted, a drain waits for the
    /// request until [`requests::end`].
    pub(crate) opens_request: bool,
    /// Kept for as long as the task waits for room, so that its submitter can count those that do.
    pub(crate) token: Option<Arc<()>>,
    pub(crate) context: Context,
    pub(crate) extras: Option<Box<Extras>>,
}

/// What the submitting thread may be made to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Submitter {
    /// Anything: wait for room, or run the task.
    Blocking,
    /// Neither of those, and no other task's hooks, waker or destructor (P7). A task that must wait
    /// for room is left with the pool to do so.
    Async,
    /// The same, but such a task is handed back, as the batch may have others to wait for first.
    Batch,
    /// As `Async`, and not even call a hook or a waker.
    Timer,
}

/// Why a task is not in the pool. Its closure has not been asked for.
pub(crate) enum Rejected {
    Refused(Refusal),
    /// A batch must [wait for a place](waiters::wait), until this moment at most.
    MustWait(Nanos),
}

impl Submission {
    /// The time that admission reckons with.
    #[inline]
    pub(super) fn time_left(&self) -> Nanos {
        match self.class.has_deadline {
            true => time::time_left(self.now, self.deadline),
            false => NEVER,
        }
    }

    /// Must be called under each new hold of the lock, before the gate is asked about the task.
    #[inline]
    pub(super) fn find_flow(&mut self, pool: &mut Locked<'_>) {
        self.class.flow = pool.flow(self.key.as_ref(), self.priority);
    }

    pub(crate) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    #[inline(always)]
    pub(super) fn queued(&mut self, (job, cell): (Job, Option<AnyCell>)) -> QueuedTask {
        QueuedTask {
            job,
            cell,
            accepted_at: self.now,
            deadline: self.deadline,
            class: self.class,
            runtime: if self.is_future {
                Runtime::default()
            } else {
                Runtime::current()
            },
            context: std::mem::take(&mut self.context),
            extras: self.extras.take(),
        }
    }
}

/// Offers a task to the pool. `job` is called only if the task is taken, so a refusal allocates
/// nothing and leaves the caller its closure. It is called under a lock, and must only move values.
#[inline]
pub(crate) fn submit(
    engine: &Engine,
    task: &mut Submission,
    job: impl FnOnce() -> (Job, Option<AnyCell>),
) -> Result<(), Rejected> {
    #[cfg(feature = "tokio")]
    if engine.hooks.holds_paused_time && task.extras().on_end.is_none() {
        // It is let go only after the caller is woken, or the clock could jump in between.
        task.extras().on_end = Runtime::current().hold_paused_time();
    }
    if !task.is_future
        && let mut inbox = lock(&engine.inbox)
        && inbox.allows(task)
        && engine.hooks.can_lend(task.state)
    {
        inbox.note_flow(task);
        if task.opens_request {
            requests::open(engine);
        }
        let sleeper = inbox.push(task.queued(job()));
        drop(inbox);
        if let Some(sleeper) = sleeper {
            sleeper.unpark();
        }
        return Ok(());
    }
    let mut job = Some(job);
    ask_the_gate(engine, task, &mut || {
        job.take().expect("it is called once")()
    })
}

/// Has the gate decide, and applies the policy if there is no room.
fn ask_the_gate(engine: &Engine, task: &mut Submission, job: MakeJob<'_>) -> Result<(), Rejected> {
    let mut pool = Locked::whole(engine, task.now);
    pool.may_block = task.submitter == Submitter::Blocking;
    let has_place = task.place.take().map(|place| place.redeem(&mut pool));
    let Err(reason) = admit(&mut pool, task, has_place.is_some()) else {
        accept(&mut pool, task, job);
        return Ok(());
    };
    if reason == Reason::Closed && task.resolves_if_closed {
        pool.shutdown.never_started += 1;
        accept_and_drop(pool, task, job, Outcome::ShutDown);
        return Ok(());
    }
    let policy = match reason.is_load() {
        true => possible_policy(engine, task),
        false => WhenFull::Refuse,
    };
    match policy {
        WhenFull::Refuse => {}
        WhenFull::Wait(limit) => {
            let until = (task.now).saturating_add(time::nanos(limit).min(task.time_left()));
            match task.submitter {
                Submitter::Blocking => {}
                Submitter::Batch => return Err(Rejected::MustWait(until)),
                _ if until != NEVER && timer::start(&mut pool).is_err() => {
                    let refusal = refuse_under(pool, task, Reason::NoThread);
                    return Err(Rejected::Refused(refusal));
                }
                Submitter::Async | Submitter::Timer => {
                    count_request(&mut pool, task);
                    waiters::leave_task(&mut pool, task, job(), until);
                    return Ok(());
                }
            }
            let (mut pool, waited) = waiters::block(pool, task, until);
            task.now = pool.now;
            task.find_flow(&mut pool);
            return match waited.and_then(|()| admit(&mut pool, task, true)) {
                Ok(()) => {
                    accept(&mut pool, task, job);
                    Ok(())
                }
                Err(reason) => Err(Rejected::Refused(refuse_under(pool, task, reason))),
            };
        }
        WhenFull::CallerRuns if !pool.gate.may_start_now(task.class.flow, None) => {}
        WhenFull::CallerRuns => {
            task.opens_request = false;
            run::on_caller(pool, task.queued(job()));
            return Ok(());
        }
        WhenFull::Discard => {
            accept_and_drop(pool, task, job, Outcome::Discarded);
            return Ok(());
        }
        WhenFull::EvictOldest => {
            if let Some(evicted) = tasks::evict_for(&mut pool, task.class) {
                accept(&mut pool, task, job);
                if task.submitter == Submitter::Blocking {
                    drop(pool);
                    engine.hooks.drop_safely(evicted);
                } else {
                    helpers::drop_task(&mut pool, evicted);
                }
                return Ok(());
            }
        }
    }
    Err(Rejected::Refused(refuse_under(pool, task, reason)))
}

/// Makes sure of all that the task needs: a place, a worker and, for a deadline, the timer.
///
/// A task is accepted only after its thread has started. So a start that fails can be answered with
/// a refusal, and never strands a task (P9).
fn admit(pool: &mut Locked<'_>, task: &mut Submission, has_place: bool) -> Result<(), Reason> {
    task.find_flow(pool);
    if !pool.engine.hooks.can_lend(task.state) {
        return Err(Reason::NoState);
    }
    if pool.engine.settings.is_limiter && !task.is_future {
        return Err(Reason::NoThread);
    }
    if pool.gate.phase == Phase::Draining && local::role_in(pool.engine) == Some(Role::Worker) {
        task.class.is_later_step = true;
    }
    let verdict = match has_place {
        true => pool.gate.decide_reserved(task.class),
        false => decide(pool, task),
    };
    follow(pool, verdict, task.deadline)
}

/// Starts the threads that a verdict calls for, for a task with this `deadline`.
pub(super) fn follow(
    pool: &mut Locked<'_>,
    verdict: Verdict,
    deadline: Nanos,
) -> Result<(), Reason> {
    if deadline != NEVER && verdict != Verdict::Refuse(Reason::Closed) {
        timer::start(pool).map_err(|_| Reason::NoThread)?;
    }
    match verdict {
        Verdict::Refuse(reason) => Err(reason),
        Verdict::Grow if threads::start_worker(pool).is_err() && pool.gate.workers.live == 0 => {
            Err(Reason::NoThread)
        }
        Verdict::Grow | Verdict::Accept => Ok(()),
    }
}

/// The gate's verdict on a newcomer, who comes after all of its flow that wait for room (P7).
pub(super) fn decide(pool: &mut Locked<'_>, task: &Submission) -> Verdict {
    let waiters = pool.waiters.ahead_of(task);
    pool.gate.decide(task.class, task.time_left(), waiters)
}

fn accept(pool: &mut Locked<'_>, task: &mut Submission, job: MakeJob<'_>) -> TaskId {
    count_request(pool, task);
    tasks::enqueue(pool, task.queued(job()))
}

pub(super) fn count_request(pool: &mut Locked<'_>, task: &Submission) {
    if task.opens_request {
        requests::open_under(pool);
    }
}

fn accept_and_drop(
    mut pool: Locked<'_>,
    task: &mut Submission,
    job: MakeJob<'_>,
    outcome: Outcome,
) {
    let id = accept(&mut pool, task, job);
    tasks::remove_and_drop(pool, id, outcome);
}

/// The policy that the task asks for, or `Refuse` if this thread cannot follow it (P7, P10).
fn possible_policy(engine: &Engine, task: &Submission) -> WhenFull {
    let is_possible = match task.when_full {
        WhenFull::Wait(_) if task.submitter == Submitter::Timer => true,
        WhenFull::Wait(limit) => !limit.is_zero() && local::role_in(engine).is_none(),
        WhenFull::CallerRuns => {
            task.submitter == Submitter::Blocking
                && task.state.is_none()
                && (engine.settings.fork_join.is_none()
                    || local::role_in(engine) == Some(Role::Worker))
        }
        _ => true,
    };
    if is_possible {
        task.when_full
    } else {
        WhenFull::Refuse
    }
}

/// Whether a new request is sure to pass a [`check`]. If not, only that can tell.
#[inline]
pub(crate) fn has_room_for_request(engine: &Engine, has_flow: bool) -> bool {
    lock(&engine.inbox).allows_request(has_flow)
}

/// Refuses, and counts it, if an async caller's task would be refused just now.
pub(crate) fn check(engine: &Engine, task: &mut Submission) -> Result<(), Refusal> {
    if lock(&engine.inbox).allows(task) {
        return Ok(());
    }
    let mut pool = engine.lock();
    task.find_flow(&mut pool);
    let copes = || possible_policy(engine, task) != WhenFull::Refuse;
    match decide(&mut pool, task) {
        Verdict::Refuse(reason) if !(reason.is_load() && copes()) => {
            Err(refuse_under(pool, task, reason))
        }
        _ => Ok(()),
    }
}

/// Counts a refusal and tells the hooks.
pub(crate) fn refuse(engine: &Engine, task: &mut Submission, reason: Reason) -> Refusal {
    let mut pool = engine.lock();
    task.find_flow(&mut pool);
    refuse_under(pool, task, reason)
}

/// The same for a task that the app has turned away by itself.
pub(crate) fn refuse_outside(engine: &Engine, task: &mut Submission) -> Refusal {
    let mut pool = engine.lock();
    pool.counts.refused_outside += 1;
    task.find_flow(&mut pool);
    refuse_under(pool, task, Reason::Overloaded)
}

fn refuse_under(mut pool: Locked<'_>, task: &Submission, reason: Reason) -> Refusal {
    let refusal = count_refusal(&mut pool, task.class, reason);
    let (engine, extras) = (pool.engine, task.extras.as_deref());
    if task.submitter == Submitter::Timer {
        report_refusal_later(&mut pool, refusal, task.class, extras);
    } else {
        drop(pool);
        report_refusal(engine, refusal, label_of(engine, task.class, extras));
    }
    refusal
}

pub(super) fn count_refusal(pool: &mut Locked<'_>, class: Class, reason: Reason) -> Refusal {
    pool.counts.refused(class.label, reason);
    if reason.is_load() {
        pool.gate.refused(class);
    }
    let mut refusal = pool.gate.refusal(reason);
    refusal.is_over_share = reason.is_load() && pool.gate.is_over_share(class.flow);
    refusal
}

fn label_of<'a>(engine: &'a Engine, class: Class, extras: Option<&'a Extras>) -> Option<&'a str> {
    let unlisted = extras.and_then(|it| it.unlisted_label.as_deref());
    unlisted.or(engine.labels.text(class.label))
}

/// Tells the hooks once the lock is free, on another thread if this one must not be held up.
pub(super) fn report_refusal_later(
    pool: &mut Locked<'_>,
    refusal: Refusal,
    class: Class,
    extras: Option<&Extras>,
) {
    let engine = pool.engine.arc();
    let label = label_of(&engine, class, extras).map(str::to_owned);
    pool.after
        .call(move || report_refusal(&engine, refusal, label.as_deref()));
}

fn report_refusal(engine: &Engine, refusal: Refusal, label: Option<&str>) {
    #[cfg(feature = "tracing")]
    if refusal.reason().is_load() {
        super::monitor::note_overload(engine);
    }
    let hooks = &engine.hooks;
    hooks.call_each(&hooks.refusal, |hook| hook(refusal, label));
}
