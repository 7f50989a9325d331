//! The thread that makes deadlines hold even when every worker is stuck. It runs no user code.

use crate::admission::gate::Phase;
use crate::engine::guard::{self, Guard, MayBlock};
use crate::engine::locked::{Locked, grants, outcomes, tasks, threads, waiting};
use crate::engine::parts::os_thread::OsThread;
use crate::engine::parts::timer::{Due, TimerClient};
use crate::engine::state::{Engine, State};
use crate::error::Reason;
use crate::stats::Outcome;
use crate::task::QueuedTask;
use crate::time::{NEVER, Nanos};
use std::sync::{Arc, Weak};

pub(crate) fn add_client(engine: &Engine, client: Weak<dyn TimerClient>) -> Result<(), Reason> {
    let mut pool = guard::lock(engine, MayBlock::No);
    if pool.gate.phase() != Phase::Open {
        return Err(Reason::Closed);
    }
    threads::start_timer(&mut pool).map_err(|_| Reason::NoThread)?;
    pool.timer.add_client(client);
    Ok(())
}

/// Has the clients called no later than `moment`.
pub(crate) fn call_clients_by(engine: &Engine, moment: Nanos) {
    guard::lock(engine, MayBlock::No).wake_timer_by(moment);
}

pub(super) fn main(engine: &Engine) {
    let clock = &engine.settings.clock;
    let parker = clock.parker();
    let mut clients_due = NEVER;
    loop {
        let mut pool = guard::lock_at(engine, clock.exact(), MayBlock::No);
        if pool.is_over() {
            pool.timer.thread_ended();
            return;
        }
        pool.timer.set_parker(Arc::clone(&parker));
        let alarm = pool.timer.alarm().min(clients_due);
        clients_due = NEVER;
        if pool.now < alarm {
            pool.timer.set_alarm(alarm);
            drop(pool);
            clock.sleep_until(&parker, alarm, false);
            continue;
        }
        let next_alarm = handle_due_entries(&mut pool).min(time_out_running(&mut pool));
        pool.timer.set_alarm(next_alarm);
        let clients = pool.timer.clients();
        check_cpus_if_due(pool);
        for client in clients {
            clients_due = clients_due.min(client.run_due());
        }
    }
}

/// Deals with the queued tasks and the waiters that are due, and returns when the next one is.
fn handle_due_entries(pool: &mut Locked<'_>) -> Nanos {
    let now = pool.now;
    let state: &mut State = pool;
    state
        .timer
        .list_new_tasks(&state.queue, state.gate.may_add_thread());
    while let Some(due) = pool.timer.pop_due(now) {
        match due {
            Due::Deadline(id) => match pool.queue.get(id).map(QueuedTask::current_deadline) {
                Some(extended) if extended > now => _ = pool.timer.insert(extended, due),
                _ => tasks::expire(pool, id),
            },
            Due::LongWait(id) => {
                if pool.queue.get(id).is_some() {
                    pool.gate.fell_behind();
                }
            }
            Due::EndOfWait(id) => waiting::dismiss(pool, id, Reason::Full),
            Due::SlowDelivery => {
                if pool.gate.slow_delivery_wants_thread() {
                    _ = threads::start_worker(pool);
                }
            }
            Due::LogLostTasks => outcomes::log_lost(pool),
        }
    }
    let state: &mut State = pool;
    state.timer.next_due(&state.queue, state.waiters.len())
}

/// Stops the running tasks that are due, and returns the next deadline.
fn time_out_running(pool: &mut Locked<'_>) -> Nanos {
    let due = pool
        .running
        .iter()
        .filter(|(_, task)| task.alarm <= pool.now);
    let slots: Vec<_> = due.map(|(slot, _)| slot).collect();
    for slot in slots {
        if !grants::revoke(pool, slot, Outcome::Expired) {
            tasks::time_out(pool, slot);
        }
    }
    let alarms = pool.running.iter().map(|(_, task)| task.alarm);
    alarms.min().unwrap_or(NEVER)
}

/// Tells a pool that sizes itself how many of its running tasks compute. The lock is released while the
/// system is asked.
fn check_cpus_if_due(pool: Guard<'_>) {
    if pool.now < pool.gate.cpu_check_due() {
        return;
    }
    let engine = pool.engine;
    let tasks: Vec<_> = pool.running.on_workers().collect();
    drop(pool);
    let is_runnable =
        |(_, _, thread): &(_, _, Option<OsThread>)| thread.is_some_and(OsThread::is_runnable);
    let states: Vec<bool> = tasks.iter().map(is_runnable).collect();

    let mut pool = guard::lock(engine, MayBlock::No);
    let mut running = 0;
    let mut computing = 0;
    for (&(slot, id, _), is_runnable) in tasks.iter().zip(states) {
        // If its task has ended, the thread may have been asleep for want of another.
        if pool.running.get_mut(slot).is_some_and(|it| it.id == id) {
            running += 1;
            computing += usize::from(is_runnable);
        }
    }
    pool.gate.checked_cpus(running, computing);
    // A worker that is delivering counts as awake, but may be blocked. Then a spare one stands in for it.
    let spare = pool
        .gate
        .spare_workers()
        .saturating_sub(pool.gate.workers().delivering);
    pool.hold_inbox().idle_workers().set_spare(spare);
    pool.wake_worker_for(1);
}
