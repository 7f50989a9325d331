//! The one way in, for single tasks, batches and the scheduler alike.

use super::guard::{self, Guard, MayBlock};
use super::local::{self, Role};
use super::locked::{Locked, admit, tasks, threads, waiting};
use super::parts::waiters::Holds;
use super::reserve::{self, Place};
use super::run;
use super::state::Engine;
use super::submission::{Rejected, Submission, Submitter};
use crate::admission::gate::{Phase, Verdict};
use crate::error::{Reason, Refusal};
use crate::policy::WhenFull;
use crate::stats::Outcome;
use crate::sync::lock;
use crate::task::TaskId;
use crate::task::cell::AnyCell;
use crate::task::job::Job;
use crate::time::{self, NEVER, Nanos};

type MakeJob<'a> = &'a mut dyn FnMut() -> (Job, Option<AnyCell>);

/// Offers a task to the pool, perhaps with a `place` that was reserved for it.
///
/// `job` is called only if the task is taken, so a refusal allocates nothing and leaves the caller its
/// closure. It is called under a lock, and must only move values.
#[inline]
pub(crate) fn submit(
    engine: &Engine,
    task: &mut Submission,
    place: Option<Place>,
    job: impl FnOnce() -> (Job, Option<AnyCell>),
) -> Result<(), Rejected> {
    #[cfg(feature = "tokio")]
    if engine.hooks.holds_paused_time && task.extras().on_end.is_none() {
        // It is let go only after the caller is woken, or the clock could jump in between.
        task.extras().on_end = crate::task::runtime::Runtime::current().hold_paused_time();
    }
    if place.is_none() && !task.is_future {
        let mut inbox = lock(&engine.inbox);
        if inbox.allows(task) && engine.hooks.can_lend(task.state) {
            inbox.note_flow(task);
            if task.opens_request {
                // Only a drain would have to be told, and during a drain the inbox allows nothing.
                engine.requests.open();
            }
            let sleeper = inbox.push(task.take_task(job()));
            drop(inbox);
            if let Some(sleeper) = sleeper {
                sleeper.unpark();
            }
            return Ok(());
        }
    }
    // The rest is not generic, so that it is compiled once and not for each closure.
    let mut job = Some(job);
    ask_the_gate(engine, task, place, &mut || {
        job.take().expect("it is called once")()
    })
}

/// Has the gate decide, and applies the policy if there is no room.
fn ask_the_gate(
    engine: &Engine,
    task: &mut Submission,
    place: Option<Place>,
    job: MakeJob<'_>,
) -> Result<(), Rejected> {
    let mut pool = guard::lock_at(engine, task.facts.accepted_at, may_block(task));
    let has_place = place.is_some();
    if let Some(place) = place {
        place.redeem(&mut pool);
    }
    let Err(reason) = try_to_admit(&mut pool, task, has_place) else {
        accept(&mut pool, task, job);
        return Ok(());
    };
    if reason == Reason::Closed && task.resolves_if_closed {
        pool.shutdown.add_never_started(1);
        accept_and_drop(pool, task, job, Outcome::ShutDown);
        return Ok(());
    }
    if reason.is_load() {
        apply_policy(pool, task, job, reason)
    } else {
        Err(Rejected::Refused(refuse_and_unlock(pool, task, reason)))
    }
}

fn may_block(task: &Submission) -> MayBlock {
    match task.submitter {
        Submitter::Blocking => MayBlock::Yes,
        Submitter::Async | Submitter::Batch | Submitter::Timer => MayBlock::No,
    }
}

/// Makes sure of all that the task needs: a place, a worker and, for a deadline, the timer.
fn try_to_admit(
    pool: &mut Locked<'_>,
    task: &mut Submission,
    has_place: bool,
) -> Result<(), Reason> {
    admit::find_flow(pool, task);
    if !pool.engine.hooks.can_lend(task.state) {
        return Err(Reason::NoState);
    }
    if pool.engine.settings.is_limiter && !task.is_future {
        return Err(Reason::NoThread);
    }
    // A drain lets running tasks submit their follow-ups (P14).
    if pool.gate.phase() == Phase::Draining && local::role_in(pool.engine) == Some(Role::Worker) {
        task.facts.class.is_later_step = true;
    }
    let verdict = if has_place {
        pool.gate.decide_reserved(task.facts.class)
    } else {
        admit::decide(pool, task)
    };
    admit::follow(pool, verdict, task.facts.deadline)
}

fn accept(pool: &mut Locked<'_>, task: &mut Submission, job: MakeJob<'_>) -> TaskId {
    if task.opens_request {
        pool.open_request();
    }
    tasks::enqueue(pool, task.take_task(job()))
}

/// Counts the task as accepted, and at once as having this `outcome`.
fn accept_and_drop(mut pool: Guard<'_>, task: &mut Submission, job: MakeJob<'_>, outcome: Outcome) {
    let id = accept(&mut pool, task, job);
    let removed = tasks::remove(&mut pool, id, outcome);
    pool.unlock_and_drop(removed);
}

/// Deals with a task that the gate has refused for load.
fn apply_policy(
    mut pool: Guard<'_>,
    task: &mut Submission,
    job: MakeJob<'_>,
    reason: Reason,
) -> Result<(), Rejected> {
    match possible_policy(pool.engine, task) {
        WhenFull::Wait(limit) => {
            let time = time::nanos(limit).min(task.facts.time_given());
            let until = task.facts.accepted_at.saturating_add(time);
            return wait_for_room(pool, task, job, until);
        }
        WhenFull::CallerRuns if pool.gate.may_start_now(task.facts.class.flow, None) => {
            task.opens_request = false;
            run::on_caller(pool, task.take_task(job()));
            return Ok(());
        }
        WhenFull::Discard => {
            accept_and_drop(pool, task, job, Outcome::Discarded);
            return Ok(());
        }
        WhenFull::EvictOldest => {
            if let Some(evicted) = tasks::evict_for(&mut pool, task.facts.class) {
                accept(&mut pool, task, job);
                match may_block(task) {
                    MayBlock::Yes => pool.unlock_and_drop(Some(evicted)),
                    MayBlock::No => threads::drop_on_helper(&mut pool, evicted),
                }
                return Ok(());
            }
        }
        WhenFull::Refuse | WhenFull::CallerRuns => {}
    }
    Err(Rejected::Refused(refuse_and_unlock(pool, task, reason)))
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

/// Has the task wait for a place until the moment `until`, in the way that its submitter can.
fn wait_for_room(
    mut pool: Guard<'_>,
    task: &mut Submission,
    job: MakeJob<'_>,
    until: Nanos,
) -> Result<(), Rejected> {
    let reason = match task.submitter {
        Submitter::Batch => return Err(Rejected::MustWait(until)),
        Submitter::Blocking => {
            let waited;
            (pool, waited) = reserve::block_until_room(pool, task, until);
            task.facts.accepted_at = pool.now;
            admit::find_flow(&mut pool, task);
            let Err(reason) = waited.and_then(|()| try_to_admit(&mut pool, task, true)) else {
                accept(&mut pool, task, job);
                return Ok(());
            };
            reason
        }
        _ if until != NEVER && threads::start_timer(&mut pool).is_err() => Reason::NoThread,
        Submitter::Async | Submitter::Timer => {
            if task.opens_request {
                pool.open_request();
            }
            let holds = Holds::Task(task.take_task(job()));
            waiting::join_line(&mut pool, task, holds, until);
            pool.waiters.make_urgent();
            return Ok(());
        }
    };
    Err(Rejected::Refused(refuse_and_unlock(pool, task, reason)))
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
    let mut pool = guard::lock(engine, MayBlock::Yes);
    admit::find_flow(&mut pool, task);
    let Verdict::Refuse(reason) = admit::decide(&mut pool, task) else {
        return Ok(());
    };
    if reason.is_load() && possible_policy(engine, task) != WhenFull::Refuse {
        return Ok(());
    }
    Err(refuse_and_unlock(pool, task, reason))
}

/// Counts a refusal and tells the hooks.
pub(crate) fn refuse(engine: &Engine, task: &mut Submission, reason: Reason) -> Refusal {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    admit::find_flow(&mut pool, task);
    refuse_and_unlock(pool, task, reason)
}

/// The same for a task that the app has turned away by itself.
pub(crate) fn refuse_outside(engine: &Engine, task: &mut Submission) -> Refusal {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    pool.counts.refused_outside += 1;
    admit::find_flow(&mut pool, task);
    refuse_and_unlock(pool, task, Reason::Overloaded)
}

fn refuse_and_unlock(mut pool: Guard<'_>, task: &Submission, reason: Reason) -> Refusal {
    let engine = pool.engine;
    let class = task.facts.class;
    let extras = task.extras.as_deref();
    let refusal = admit::count_refusal(&mut pool, class, reason);
    if task.submitter == Submitter::Timer {
        admit::report_refusal_later(&mut pool, refusal, class, extras);
    } else {
        drop(pool);
        report_refusal(engine, refusal, engine.label(class.label, extras));
    }
    refusal
}

/// Tells the log and the hooks. The caller must hold no lock.
pub(super) fn report_refusal(engine: &Engine, refusal: Refusal, label: Option<&str>) {
    #[cfg(feature = "tracing")]
    if refusal.reason().is_load() {
        super::monitor::note_overload(engine);
    }
    let hooks = &engine.hooks;
    hooks.call_each(&hooks.refusal, |hook| hook(refusal, label));
}
