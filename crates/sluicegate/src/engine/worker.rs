//! A worker's life: take a task, run it, count it, deliver its outcome; sleep; retire.

use super::running::Slot;
use super::{Engine, Locked, local, run, tasks, threads, waiters};
use crate::sync::parker::Parker;
use crate::task::QueuedTask;
use crate::time::{self, NEVER, Nanos};
use std::sync::Arc;

/// The body of a worker thread.
pub(super) fn main(engine: &Engine) {
    let slot = engine.lock().running.acquire();
    loop {
        match engine.settings.fork_join {
            #[cfg(feature = "rayon")]
            Some(size) => super::fork_join::lead(engine, size, slot),
            _ => work_between_hooks(engine, slot),
        }
        // No thread could be started in place of this one until its state was gone. If one is
        // needed by now, this one begins again, which cannot fail.
        let mut pool = engine.lock();
        pool.gate.workers.exiting -= 1;
        if !pool.gate.backlog_wants_thread() {
            return pool.running.release(slot);
        }
        threads::count_new_worker(&mut pool);
    }
}

pub(super) fn work_between_hooks(engine: &Engine, slot: Slot) {
    let hooks = &*engine.hooks;
    hooks.call_each(&hooks.thread_start, |hook| hook());
    // If this fails, the first task that needs the state tries again and reports the panic.
    let failure = run::build_state(hooks).err();
    threads::worker_is_ready(engine, failure);

    local::with_slot(engine, slot, || work(engine, slot));

    hooks.drop_safely(local::lend_state());
    local::return_state(None);
    hooks.call_each(&hooks.thread_stop, |hook| hook());
}

/// What a worker does next. It is decided under the lock, and done outside it.
enum Step {
    Run(QueuedTask),
    /// Wake callers and call hooks.
    Deliver,
    Sleep {
        until: Nanos,
        may_spin: bool,
    },
    Retire,
}

fn work(engine: &Engine, slot: Slot) {
    let parker = engine.settings.clock.parker();
    let mut idle_since = Some(NEVER);
    let mut pool = engine.lock();
    loop {
        let step = next_step(&mut pool, slot, &parker, &mut idle_since);
        // A waker or a hook may block, so a worker calls none while anything depends on it.
        pool.may_block = matches!(step, Step::Deliver);
        drop(pool);
        match step {
            Step::Run(task) => {
                if idle_since.take().is_some() {
                    #[cfg(feature = "tracing")]
                    super::monitor::note_activity(engine);
                }
                let panicked = run::on_worker(engine, task);
                pool = Locked::new(engine);
                tasks::finish(&mut pool, slot, panicked);
            }
            Step::Deliver => {
                pool = Locked::new(engine);
                pool.gate.workers.delivering -= 1;
            }
            Step::Sleep { until, may_spin } => {
                engine.settings.clock.sleep_until(&parker, until, may_spin);
                pool = engine.lock();
                (pool.open_inbox().idle).leave(|sleeper| Arc::ptr_eq(sleeper, &parker));
            }
            Step::Retire => return,
        }
    }
}

#[inline]
fn next_step(
    pool: &mut Locked<'_>,
    slot: Slot,
    parker: &Arc<Parker>,
    idle_since: &mut Option<Nanos>,
) -> Step {
    if !pool.is_routine() {
        waiters::serve(pool);
    }
    if pool.after.has_user_code() {
        pool.gate.workers.delivering += 1;
        return Step::Deliver;
    }
    if pool.gate.has_excess_threads() {
        return retire(pool);
    }
    if let Some(task) = tasks::start_next(pool, slot) {
        return Step::Run(task);
    }

    let since = idle_since.map_or(pool.now, |since| since.min(pool.now));
    *idle_since = Some(since);
    let limits = pool.gate.limits();
    // The last worker stays for tasks that wait for their key, as another might fail to start.
    let until =
        match pool.gate.workers.live > limits.threads.max(usize::from(!pool.queue.is_empty())) {
            true => since.saturating_add(time::nanos(limits.keep_alive)),
            false => NEVER,
        };
    if until <= pool.now || pool.gate.is_drained() {
        return retire(pool);
    }
    let may_spin = pool.open_inbox().idle.sleep(Arc::clone(parker));
    Step::Sleep { until, may_spin }
}

fn retire(pool: &mut Locked<'_>) -> Step {
    // The inbox's allowance counts on this worker, and must be renewed without it.
    pool.open_inbox();
    pool.gate.workers.live -= 1;
    pool.gate.workers.exiting += 1;
    Step::Retire
}
