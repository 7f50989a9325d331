//! Closing a pool, stopping it by force, and waiting for its end (P14).
//!
//! The steps in between happen by themselves, as the lock is released: see `locked::settle`.

use super::guard::{self, MayBlock};
use super::local::{self, Role};
use super::locked::{outcomes, tasks, threads};
use super::parts::shutdown::Undone;
use super::state::{Engine, State};
use super::threads::helper;
use crate::admission::gate::Phase;
use crate::stats::Outcome;
use crate::sync::{self, Countdown, lock, thread};
use crate::task::QueuedTask;
use std::time::Duration;

/// What a closed pool still accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Accepts {
    Nothing,
    /// What its own tasks submit, and the later steps of requests for as long as it has a task.
    FollowUps,
    /// Those, and it waits for the requests that are between steps.
    Requests,
}

pub(crate) fn undone(engine: &Engine) -> Undone {
    lock(&engine.state).shutdown.undone()
}

pub(crate) fn is_closed(engine: &Engine) -> bool {
    lock(&engine.state).gate.phase() != Phase::Open
}

/// Closes the pool, or begins to drain one that is closed. If this thread may block, it drops the
/// schedulers' timers itself.
pub(crate) fn close(engine: &Engine, accepts: Accepts, may_block: MayBlock) {
    let mut pool = guard::lock(engine, may_block);
    let was_open = pool.gate.phase() == Phase::Open;
    if accepts == Accepts::Requests {
        pool.tell_gate_of_requests();
    }
    let may_drain = match accepts {
        Accepts::Nothing => false,
        Accepts::FollowUps => was_open,
        Accepts::Requests => !pool.shutdown.is_forced() && (was_open || !pool.is_over()),
    };
    if may_drain {
        pool.gate.set_phase(Phase::Draining);
    } else if was_open {
        pool.gate.set_phase(Phase::Closed);
    }
    if !was_open {
        return;
    }
    // Counted as a caller, this thread keeps the pool from terminating until those timers are dropped.
    pool.threads.add_caller();
    let clients = pool.timer.clients();
    drop(pool);
    let cleanups = clients.iter().flat_map(|client| client.pool_closed());
    match may_block {
        MayBlock::Yes => cleanups.for_each(|cleanup| cleanup()),
        MayBlock::No => helper::call_each(engine, cleanups.collect()),
    }
    guard::lock(engine, may_block).threads.remove_caller();
    #[cfg(feature = "tracing")]
    engine.monitor.wake();
}

/// Ends a drain. What has been accepted still runs.
pub(crate) fn refuse_follow_ups(engine: &Engine) {
    guard::lock(engine, MayBlock::Yes)
        .gate
        .set_phase(Phase::Closed);
}

/// So many delayed tasks will never run, and so many of them have no handle to tell.
pub(crate) fn note_lost_timers(engine: &Engine, lost: usize, unseen: usize) {
    let mut pool = guard::lock(engine, MayBlock::No);
    if pool.gate.phase() != Phase::Open {
        pool.shutdown.add_never_started(lost);
    }
    if unseen > 0 {
        outcomes::note_lost(&mut pool, unseen as u64);
    }
}

/// Empties the queue of a closed pool and stops its running tasks. Returns the jobs that have no
/// handle to tell. It runs no user code.
pub(crate) fn force_stop(engine: &Engine) -> Vec<QueuedTask> {
    let mut pool = guard::lock(engine, MayBlock::No);
    pool.gate.set_phase(Phase::Closed);
    let mut unstarted = Vec::new();
    while let Some((id, _)) = pool.queue.first() {
        let task = tasks::remove(&mut pool, id, Outcome::ShutDown).expect("it is queued");
        pool.shutdown.add_never_started(1);
        match task.cell {
            Some(_) => threads::drop_on_helper(&mut pool, task),
            None => unstarted.push(task),
        }
    }
    let slots: Vec<_> = pool.running.iter().map(|(slot, _)| slot).collect();
    let mut signalled = 0;
    for slot in slots {
        let cell = pool.running.get_mut(slot).expect("it is running").cell();
        signalled += usize::from(tasks::stop(&mut pool, &cell.state));
    }
    let requests = pool.gate.open_requests();
    pool.shutdown.force(signalled, requests);
    unstarted
}

/// Whether the pool cannot terminate without this thread.
pub(crate) fn is_own_thread(engine: &Engine) -> bool {
    if local::role_in(engine).is_some() {
        return true;
    }
    let me = thread::current().id();
    lock(&engine.state).running.has_task_on(me)
}

/// Waits until the pool has terminated and its threads are gone, and says whether they are.
/// A thread of the pool's own can only wait for the other workers.
pub(crate) fn await_termination(engine: &Engine, limit: Duration) -> bool {
    let is_own = is_own_thread(engine);
    let role = local::role_in(engine);
    let others_are_gone = |state: &State| {
        let me = usize::from(role == Some(Role::Worker));
        role == Some(Role::Other) || (state.gate.is_drained() && state.gate.workers().live <= me)
    };
    let done = |state: &State| state.shutdown.is_terminated() || (is_own && others_are_gone(state));
    let countdown = Countdown::new(limit);
    let state = sync::wait_until(&engine.changed, lock(&engine.state), limit, done);
    let is_terminated = state.shutdown.is_terminated();
    drop(state);
    is_terminated && (is_own || join_threads(engine, countdown.left().unwrap_or_default()))
}

/// Waits at most `limit` for the threads of a terminated pool to be gone, and says whether they are.
fn join_threads(engine: &Engine, limit: Duration) -> bool {
    // A join has no time limit, and a thread-local's destructor may block.
    let wait_group = lock(&engine.state).threads.wait_group();
    if !wait_group.await_empty(limit) {
        return false;
    }
    let handles = lock(&engine.state).threads.take_handles();
    for handle in handles {
        handle
            .join()
            .expect("a pool's threads contain their panics");
    }
    true
}
