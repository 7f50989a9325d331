//! A worker's life: take a task, run it, count it, deliver its outcome; sleep; retire.

use crate::engine::guard::{self, MayBlock};
use crate::engine::locked::{Locked, settle, tasks, threads, waiting};
use crate::engine::parts::os_thread::OsThread;
use crate::engine::parts::running::Slot;
use crate::engine::state::Engine;
use crate::engine::{local, run};
use crate::sync::lock;
use crate::sync::parker::Parker;
use crate::task::QueuedTask;
use crate::time::{self, NEVER, Nanos};
use std::sync::Arc;

/// The body of a worker thread.
pub(super) fn main(engine: &Engine) {
    let os_thread = engine.settings.watches_cpus.then(OsThread::current);
    let slot = guard::lock(engine, MayBlock::Yes)
        .running
        .acquire_for_life(os_thread.flatten());
    loop {
        match engine.settings.fork_join {
            #[cfg(feature = "rayon")]
            Some(size) => super::fork_join::lead(engine, size, slot, work_between_hooks),
            _ => work_between_hooks(engine, slot),
        }
        // No thread could be started in place of this one until its state was gone. If one is
        // needed by now, this one begins again, which cannot fail.
        let mut pool = guard::lock(engine, MayBlock::Yes);
        pool.gate.worker_exited();
        if !pool.gate.backlog_wants_thread() {
            return pool.running.release(slot);
        }
        threads::count_new_worker(&mut pool);
    }
}

fn work_between_hooks(engine: &Engine, slot: Slot) {
    let hooks = &*engine.hooks;
    hooks.call_each(&hooks.thread_start, |hook| hook());
    // If this fails, the first task that needs the state tries again and reports the panic.
    let failure = run::build_state(hooks).err();
    lock(&engine.state).threads.worker_is_ready(failure);
    engine.changed.notify_all();

    local::with_slot(engine, slot, || work(engine, slot));

    hooks.drop_safely(local::lend_state());
    local::return_state(None);
    hooks.call_each(&hooks.thread_stop, |hook| hook());
}

/// What a worker does next. It is decided under the lock, and done outside it.
#[derive(Clone, Copy)]
enum Action {
    /// The task that it has just started.
    Run,
    /// Wake callers and call hooks.
    Deliver,
    Sleep {
        until: Nanos,
        may_spin: bool,
    },
    Retire,
}

/// What a worker has just done, and must report under the lock.
#[derive(Clone, Copy)]
enum Done {
    Nothing,
    Ran { panicked: bool },
    Delivered,
    Slept,
}

struct Worker {
    slot: Slot,
    parker: Arc<Parker>,
    task: Option<QueuedTask>,
    /// When it began to find nothing; `None` if it has run a task since.
    idle_since: Option<Nanos>,
}

fn work(engine: &Engine, slot: Slot) {
    let mut worker = Worker {
        slot,
        parker: engine.settings.clock.parker(),
        task: None,
        // It has run no task, but nor has it looked for one.
        idle_since: Some(NEVER),
    };
    let mut done = Done::Nothing;
    loop {
        let now = engine.settings.clock.now();
        let mut pool = guard::lock_without_inbox(engine, now, MayBlock::No);
        report(&mut pool, &worker, done, now);
        let action = next_action(&mut pool, &mut worker);
        // A waker or a hook may block, so a worker calls none while anything depends on it.
        pool.unlock(match action {
            Action::Deliver => MayBlock::Yes,
            _ => MayBlock::No,
        });
        done = match action {
            Action::Run => {
                if worker.idle_since.take().is_some() {
                    #[cfg(feature = "tracing")]
                    crate::engine::monitor::note_activity(engine);
                }
                let panicked = run::on_worker(engine, &mut worker.task);
                Done::Ran { panicked }
            }
            // Unlocking has done it.
            Action::Deliver => Done::Delivered,
            Action::Sleep { until, may_spin } => {
                engine
                    .settings
                    .clock
                    .sleep_until(&worker.parker, until, may_spin);
                Done::Slept
            }
            Action::Retire => return,
        };
    }
}

#[inline]
fn report(pool: &mut Locked<'_>, worker: &Worker, done: Done, done_at: Nanos) {
    if pool.gate.is_stalled() {
        // Other workers may be asleep beside tasks that this report will let start.
        pool.hold_inbox();
    }
    match done {
        Done::Nothing => {}
        Done::Ran { panicked } => tasks::finish(pool, worker.slot, panicked, done_at),
        Done::Delivered => pool.gate.end_delivery(),
        Done::Slept => {
            let idle = pool.hold_inbox().idle_workers();
            idle.leave(|it| Arc::ptr_eq(it, &worker.parker));
        }
    }
}

#[inline]
fn next_action(pool: &mut Locked<'_>, worker: &mut Worker) -> Action {
    if settle::is_unsettled(pool) {
        waiting::serve(pool);
    }
    if pool.after.has_user_code() {
        pool.gate.begin_delivery();
        return Action::Deliver;
    }
    if pool.gate.has_excess_threads() {
        return retire(pool);
    }
    if let Some(id) = tasks::next(pool) {
        tasks::start(pool, worker.slot, id, false, &mut worker.task);
        return Action::Run;
    }

    let since = worker
        .idle_since
        .map_or(pool.now, |since| since.min(pool.now));
    worker.idle_since = Some(since);
    let limits = pool.gate.limits();
    // The last worker stays for tasks that wait for their key, as another might fail to start.
    let kept = limits.threads.max(usize::from(!pool.queue.is_empty()));
    let until = if pool.gate.workers().live > kept {
        since.saturating_add(time::nanos(limits.keep_alive))
    } else {
        NEVER
    };
    if until <= pool.now || pool.gate.is_drained() {
        return retire(pool);
    }
    let may_spin = pool
        .hold_inbox()
        .idle_workers()
        .sleep(Arc::clone(&worker.parker));
    Action::Sleep { until, may_spin }
}

fn retire(pool: &mut Locked<'_>) -> Action {
    // The inbox's allowance counts on this worker, and must be renewed without it.
    pool.hold_inbox();
    pool.gate.retire_worker();
    Action::Retire
}
