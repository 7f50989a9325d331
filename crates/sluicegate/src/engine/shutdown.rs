//! Closing, the stages of a shutdown, and termination (P14).

use super::local::{self, Role};
use super::{Engine, Locked, State, helpers, outcomes, requests, tasks, threads, timer};
use crate::admission::gate::Phase;
use crate::stats::Outcome;
use crate::sync::{self, Countdown, lock, thread};
use crate::task::QueuedTask;
use std::time::Duration;

/// How far a closed pool has come. It only moves forward.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    is_forced: bool,
    is_terminating: bool,
    is_terminated: bool,
    /// Queued tasks that a forced stop has removed.
    pub(crate) never_started: usize,
    /// Running tasks that it has asked to stop.
    pub(crate) signalled: usize,
    /// Requests that had not ended by then.
    pub(crate) unfinished_requests: usize,
}

impl Progress {
    pub(super) fn is_terminating(&self) -> bool {
        self.is_terminating
    }
}

pub(crate) fn progress(engine: &Engine) -> Progress {
    lock(&engine.state).shutdown
}

pub(crate) fn is_closed(engine: &Engine) -> bool {
    lock(&engine.state).gate.phase != Phase::Open
}

/// What a closed pool still accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Accepts {
    Nothing,
    /// What its own tasks submit, and the later steps of requests for as long as it has a task.
    FollowUps,
    /// Those, and it waits for the requests that are between steps.
    Requests,
}

/// Closes the pool, or begins to drain one that is closed. If this thread `may_block`, it drops the
/// schedulers' timers itself.
pub(crate) fn close(engine: &Engine, accepts: Accepts, may_block: bool) {
    let mut pool = engine.lock();
    let was_open = pool.gate.phase == Phase::Open;
    if accepts == Accepts::Requests {
        requests::tell_gate(&mut pool);
    }
    let may_drain = match accepts {
        Accepts::Nothing => false,
        Accepts::FollowUps => was_open,
        Accepts::Requests => !pool.shutdown.is_forced && (was_open || !is_over(&pool)),
    };
    if may_drain {
        pool.gate.phase = Phase::Draining;
    } else if was_open {
        pool.gate.phase = Phase::Closed;
    }
    pool.may_block = may_block;
    if was_open {
        // The pool must not terminate before its schedulers' timers have been dropped.
        pool.threads.add_caller();
        let clients = pool.timer.clients();
        drop(pool);
        let cleanups = clients.iter().flat_map(|client| client.pool_closed());
        if may_block {
            cleanups.for_each(|cleanup| cleanup());
        } else {
            helpers::call_each(engine, cleanups.collect());
        }
        let mut pool = engine.lock();
        pool.may_block = may_block;
        pool.threads.remove_caller();
        drop(pool);
        #[cfg(feature = "tracing")]
        engine.monitor.wake();
    }
}

/// Ends a drain. What has been accepted still runs.
pub(crate) fn refuse_follow_ups(engine: &Engine) {
    engine.lock().gate.phase = Phase::Closed;
}

/// So many delayed tasks will never run, and so many of them have no handle to tell.
pub(crate) fn note_lost_timers(engine: &Engine, lost: usize, unseen: usize) {
    let mut pool = engine.lock();
    pool.may_block = false;
    if pool.gate.phase != Phase::Open {
        pool.shutdown.never_started += lost;
    }
    if unseen > 0 {
        outcomes::note_unseen(&mut pool, unseen as u64);
    }
}

/// Empties the queue of a closed pool and stops its running tasks. Returns the jobs that have no
/// handle to tell. It runs no user code.
pub(crate) fn force_stop(engine: &Engine) -> Vec<QueuedTask> {
    let (mut pool, mut unstarted) = (engine.lock(), Vec::new());
    (pool.may_block, pool.shutdown.is_forced, pool.gate.phase) = (false, true, Phase::Closed);
    let unfinished = pool.shutdown.unfinished_requests;
    pool.shutdown.unfinished_requests = unfinished.max(pool.gate.claims.requests);
    while let Some((id, _)) = pool.queue.first() {
        let task = tasks::remove(&mut pool, id, Outcome::ShutDown).expect("it is queued");
        pool.shutdown.never_started += 1;
        match task.cell {
            Some(_) => helpers::drop_task(&mut pool, task),
            None => unstarted.push(task),
        }
    }
    let mut signalled = 0;
    for slot in pool.running.iter().map(|it| it.0).collect::<Vec<_>>() {
        let cell = pool.running.get_mut(slot).expect("it is running").cell();
        signalled += usize::from(tasks::stop(&mut pool, &cell.state));
    }
    pool.shutdown.signalled = pool.shutdown.signalled.max(signalled);
    unstarted
}

/// Whether no task is running, and none ever will.
pub(super) fn is_over(state: &State) -> bool {
    let workers = state.gate.workers;
    state.gate.is_drained() && workers.live + workers.exiting + state.threads.callers() == 0
}

/// Takes a closed pool as far towards termination as it can go just now.
pub(super) fn wind_down(pool: &mut Locked<'_>) {
    if !pool.gate.is_drained() || pool.shutdown.is_terminating {
        return;
    }
    pool.wake_all_workers();
    for helper in pool.helpers.wake_all() {
        pool.after.unpark(helper);
    }
    pool.engine.changed.notify_all();
    if !is_over(pool) {
        return;
    }
    timer::wake(pool);
    #[cfg(feature = "tracing")]
    pool.engine.monitor.wake();
    // A thread that must not run the last hook leaves that to a helper, as the last thread to end.
    let has_hook = !pool.engine.hooks.terminated.is_empty();
    if pool.threads.alive() == 0 && has_hook && !pool.may_block {
        _ = threads::start_other(pool, "helper", |_| ());
    }
    if pool.threads.alive() == 0 {
        pool.shutdown.is_terminating = true;
        outcomes::log_unseen(pool);
        let engine = pool.engine.arc();
        pool.after.call(move || {
            (engine.hooks).call_each(&engine.hooks.terminated, |hook| hook());
            lock(&engine.state).shutdown.is_terminated = true;
            engine.changed.notify_all();
        });
    }
}

/// Whether the pool cannot terminate without this thread.
pub(crate) fn is_own_thread(engine: &Engine) -> bool {
    local::role_in(engine).is_some() || {
        let (me, state) = (thread::current().id(), lock(&engine.state));
        state.running.of_thread(me).next().is_some()
    }
}

/// Waits until the pool has terminated and its threads are gone, and says whether they are.
/// A thread of the pool's own can only wait for the other workers.
pub(crate) fn await_termination(engine: &Engine, limit: Duration) -> bool {
    let (is_own, role) = (is_own_thread(engine), local::role_in(engine));
    let others_are_gone = |state: &State| {
        let me = usize::from(role == Some(Role::Worker));
        role == Some(Role::Other) || (state.gate.is_drained() && state.gate.workers.live <= me)
    };
    let done = |state: &State| state.shutdown.is_terminated || (is_own && others_are_gone(state));
    let countdown = Countdown::new(limit);
    let state = sync::wait_until(&engine.changed, lock(&engine.state), limit, done);
    let is_terminated = state.shutdown.is_terminated;
    drop(state);
    is_terminated && (is_own || threads::join_all(engine, countdown.left().unwrap_or_default()))
}
