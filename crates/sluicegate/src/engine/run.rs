//! One run of one task, with its context, hooks and worker state around it.

use super::guard::{self, Guard, MayBlock};
use super::local;
use super::locked::tasks;
use super::parts::running::Slot;
use super::state::Engine;
use crate::error::{StateError, TaskError};
use crate::panic::{Panic, PanicSink, Payload};
use crate::task::hooks::{Hooks, TaskHooks};
use crate::task::job::{Job, WorkerState};
use crate::task::{QueuedTask, TaskInfo};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Runs a task that has been started, drops it, and says whether it panicked. It never unwinds.
#[inline]
pub(super) fn on_worker(engine: &Engine, to_run: &mut Option<QueuedTask>) -> bool {
    let task = to_run.as_mut().expect("it has been started");
    let panicked = run(engine, task);
    engine.hooks.contain(|| *to_run = None);
    local::forget_current_task();
    panicked
}

/// Runs a started task inside the one that joins it (P10).
pub(super) fn inline(engine: &Engine, slot: Slot, task: QueuedTask) {
    let run_it = |task| run_in_slot(engine, slot, task);
    #[cfg(feature = "tracing")]
    let panicked = if task.context.has_span() {
        run_it(task)
    } else {
        crate::task::trace::outside_spans(&engine.hooks, || run_it(task))
    };
    #[cfg(not(feature = "tracing"))]
    let panicked = run_it(task);
    let mut pool = guard::lock(engine, MayBlock::Yes);
    let now = pool.now;
    tasks::finish(&mut pool, slot, panicked, now);
    pool.running.release(slot);
}

/// Runs a task for which there is no room on the thread that submits it. It is never accepted, but
/// has a slot, so that its deadline and a shutdown can stop it.
pub(super) fn on_caller(mut pool: Guard<'_>, mut task: QueuedTask) {
    let engine = pool.engine;
    let id = pool.hold_inbox().assign_id(&task);
    let slot = pool.running.acquire();
    let started = pool.gate.started_on_caller(task.facts.class);
    let now = pool.now;
    pool.wake_timer_by(task.facts.deadline);
    pool.running.occupy(slot, id, &mut task, started, now);
    pool.counts.caller_runs += 1;
    pool.threads.add_caller();
    drop(pool);

    let panicked = run_in_slot(engine, slot, task);

    let mut pool = guard::lock(engine, MayBlock::Yes);
    let now = pool.now;
    let task = pool.running.vacate(slot);
    let outcome = task.outcome(panicked);
    let run = now.saturating_sub(task.started_at);
    let cell = task.cell.take();
    let started = std::mem::take(&mut task.started);
    task.extras = None;
    pool.after
        .wake(cell.and_then(|cell| cell.state.resolve(outcome)));
    pool.gate.ended_on_caller(started, run);
    pool.wake_joiners();
    pool.running.release(slot);
    pool.threads.remove_caller();
}

/// Runs a job that a shutdown handed back, in its context. A panic goes to the caller.
pub(crate) fn outside_the_pool(engine: &Engine, mut task: QueuedTask, mut state: WorkerState<'_>) {
    let hooks = &*engine.hooks;
    let mut result = Ok(());
    let mut context = std::mem::take(&mut task.context);
    task.runtime.around(hooks, || {
        context.around(&engine.settings.propagators, hooks, &mut |installed| {
            result = installed.and_then(|()| call(&mut task.job, state.take(), hooks));
        });
    });
    drop(task);
    result.unwrap_or_else(|payload| resume_unwind(payload));
}

fn run_in_slot(engine: &Engine, slot: Slot, mut task: QueuedTask) -> bool {
    local::with_slot(engine, slot, || {
        let panicked = run(engine, &mut task);
        engine.hooks.drop_safely(task);
        panicked
    })
}

#[inline]
fn run(engine: &Engine, task: &mut QueuedTask) -> bool {
    let hooks = &*engine.hooks;
    let mut panic = None;
    let job = &mut task.job;
    let label = engine.label(task.facts.class.label, task.extras.as_deref());
    let runtime = &task.runtime;
    let context = &mut task.context;
    runtime.around(hooks, || {
        if context.is_empty() {
            panic = between_hooks(hooks, job, label, Ok(()));
        } else {
            context.around(&engine.settings.propagators, hooks, &mut |installed| {
                panic = between_hooks(hooks, job, label, installed);
            })
        }
    });
    let Some(panic) = panic else { return false };
    // If no handle takes it, dropping it tells the panic hook (P9).
    let panic = panic.report_if_undelivered(engine.hooks.clone());
    drop(job.store_error(TaskError::Panicked(panic)));
    true
}

#[inline(always)]
fn between_hooks(
    hooks: &Hooks,
    job: &mut Job,
    label: Option<&str>,
    context_installed: Result<(), Payload>,
) -> Option<Panic> {
    let tell = |list: &TaskHooks, panic: Option<&Panic>| {
        hooks.call_each(list, |hook| hook(&TaskInfo { label, panic }));
    };
    let caught = context_installed.and_then(|()| {
        tell(&hooks.before_task, None);
        if job.needs_state() {
            call_with_state(job, hooks)
        } else {
            call(job, None, hooks)
        }
    });
    let panic = caught
        .err()
        .map(|payload| Panic::new(payload, label.map(str::to_owned)));
    tell(&hooks.after_task, panic.as_ref());
    panic
}

#[inline]
fn call(job: &mut Job, state: WorkerState<'_>, hooks: &Hooks) -> Result<(), Payload> {
    catch_unwind(AssertUnwindSafe(|| job.call(state, hooks)))
}

/// Lends the worker's state to the job, building it first if need be.
fn call_with_state(job: &mut Job, hooks: &Hooks) -> Result<(), Payload> {
    // It outlives the catch: dropped while unwinding, a panicking destructor would abort.
    let mut state = local::lend_state();
    let caught = catch_unwind(AssertUnwindSafe(|| {
        if state.is_none() {
            match hooks.build_state() {
                Ok(built) => state = built,
                Err(error) => return fail_unstarted(job, error, hooks),
            }
        }
        job.call(state.as_deref_mut(), hooks);
    }));
    if caught.is_err() {
        // The panic may have left it half changed.
        hooks.drop_safely(state.take());
    }
    local::return_state(state);
    caught
}

/// Ends the current task without calling its closure.
#[cold]
fn fail_unstarted(job: &mut Job, error: StateError, hooks: &Hooks) {
    if let Some(task) = local::current_task() {
        task.cell.state.fail_unstarted();
    }
    if let Some(unheard) = job.store_error(TaskError::StateFailed(error)) {
        let cause = unheard.to_string();
        hooks.log_error(format_args!(
            "a task that nobody joins did not start: {cause:?}"
        ));
    }
}

/// Builds this worker's state, if the pool has any, or says why that failed.
pub(super) fn build_state(hooks: &Hooks) -> Result<(), String> {
    let build = || {
        hooks
            .build_state()
            .map_err(|error| error.get_ref().to_string())
    };
    let state = catch_unwind(AssertUnwindSafe(build)).map_err(|payload| {
        let panic = Panic::new(payload, None);
        hooks.report(&panic);
        panic.message().to_owned()
    })??;
    local::return_state(state);
    Ok(())
}
