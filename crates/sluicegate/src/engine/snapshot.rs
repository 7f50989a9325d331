//! Reading the whole pool at one moment (P12), and watching it.

use super::guard::{self, MayBlock};
use super::locked::tasks;
use super::state::{Engine, State};
use crate::admission::gate::Phase;
use crate::error::Reason;
use crate::stats::{Outcome, RunningTask, Stats};
use crate::sync::{self, lock};
use crate::task::Class;
use crate::time::{self, NEVER, Nanos};
use std::time::Duration;

/// A number that the pool raises to each length that its queue reaches.
#[cfg(feature = "ops")]
pub(crate) fn watch_queue_peak(engine: &Engine) -> std::sync::Arc<std::sync::atomic::AtomicUsize> {
    guard::lock(engine, MayBlock::Yes)
        .watchers
        .watch_queue_peak()
}

/// Waits at most `limit` for a moment at which no task is queued or running.
pub(crate) fn await_idle(engine: &Engine, limit: Duration) -> bool {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    pool.watchers.await_idle();
    let before = pool.watchers.times_idle();
    drop(pool);
    let was_idle = |state: &State| state.watchers.times_idle() > before;
    was_idle(&sync::wait_until(
        &engine.changed,
        lock(&engine.state),
        limit,
        was_idle,
    ))
}

pub(crate) fn stats(engine: &Engine) -> Stats {
    let pool = guard::lock(engine, MayBlock::Yes);
    let gate = &pool.gate;
    let timeout = engine.settings.timeout;
    let limits = gate.limits();
    let total = pool.counts.total();
    let ended: u64 = Outcome::ALL.iter().map(|&it| total.count(it)).sum();
    let age = |since| time::between(since, pool.now);
    let time_left = timeout.map_or(NEVER, time::nanos);
    let typical_task = Class {
        has_deadline: time_left != NEVER,
        may_be_abandoned: true,
        ..Class::default()
    };
    let active = gate.load() - gate.backlog();
    // A retiring worker begins again if a task needs it.
    let needed = active.max(usize::from(gate.queued() > 0));
    let threads = needed.clamp(
        gate.workers().live,
        gate.workers().live + gate.workers().exiting,
    );
    let is_limiter = engine.settings.is_limiter;
    let (priorities, keys) = gate.shares();
    let mut stats = Stats {
        is_limiter,
        threads: if is_limiter { 0 } else { threads },
        active,
        queued: gate.backlog(),
        reserved: gate.reserved(),
        waiting: pool.waiters.len(),
        closed: gate.phase() != Phase::Open,
        core_threads: limits.threads,
        max_threads: limits.max_threads,
        thread_limit: gate.thread_limit(),
        thread_limit_reason: gate.thread_limit_reason(),
        capacity: limits.capacity,
        keep_alive: limits.keep_alive,
        admission: gate.admission(),
        timeout,
        limit: gate.typical_queue_limit(typical_task, time_left),
        accepted: ended + gate.load() as u64,
        completed: total.count(Outcome::Completed),
        failed: total.count(Outcome::Failed),
        panicked: total.count(Outcome::Panicked),
        timed_out: total.count(Outcome::TimedOut),
        cancelled: total.count(Outcome::Cancelled),
        stopped: pool.counts.stopped,
        discarded: total.count(Outcome::Discarded),
        evicted: total.count(Outcome::Evicted),
        expired: total.count(Outcome::Expired),
        shut_down: total.count(Outcome::ShutDown),
        abandoned: total.abandoned,
        refused: total.refusals.total(),
        refusals: total.refusals,
        refused_outside: pool.counts.refused_outside,
        caller_runs: pool.counts.caller_runs,
        latest_failure: pool.counts.latest_failure,
        wait_time: total.wait_time,
        run_time: total.run_time,
        typical_run_time: gate.typical_run_time().map(Duration::from_nanos),
        oldest_queued: tasks::oldest_waiting(&pool).map(|(_, task)| age(task.facts.accepted_at)),
        oldest_running: pool
            .running
            .iter()
            .map(|(.., task)| age(task.started_at))
            .max(),
        labels: Vec::new(),
        priorities,
        keys,
    };
    let counts = pool.counts.clone();
    drop(pool);
    stats.labels = counts.by_label(&engine.labels);
    stats
}

/// The running tasks, oldest first.
pub(crate) fn running(engine: &Engine) -> Vec<RunningTask> {
    let pool = guard::lock(engine, MayBlock::Yes);
    let tasks = pool.running.iter().map(|(slot, task)| {
        let age = time::between(task.started_at, pool.now);
        let thread = pool.running.thread(slot);
        RunningTask {
            label: engine
                .label(task.facts.class.label, task.extras.as_deref())
                .map(str::to_owned),
            thread: thread
                .map_or("its caller", |it| it.name().unwrap_or("(unnamed)"))
                .to_owned(),
            age,
            stuck: age >= engine.settings.stuck_after,
            overdue: task.has_timed_out(),
            id: task.id,
        }
    });
    let mut tasks: Vec<_> = tasks.collect();
    tasks.sort_by_key(|task| (std::cmp::Reverse(task.age), task.id));
    tasks
}

/// The hint that a refusal for load would carry just now.
pub(crate) fn retry_after(engine: &Engine) -> Duration {
    guard::lock(engine, MayBlock::Yes)
        .gate
        .refusal(Reason::Full)
        .retry_after()
}

/// How much room a pool has. It is out of date as soon as it is read.
pub(crate) struct Headroom {
    pub(crate) threads: usize,
    /// How long the queue may grow.
    pub(crate) queue_limit: usize,
    /// Running, queued and reserved tasks.
    pub(crate) taken: usize,
    pub(crate) typical_run_time: Option<Nanos>,
}

pub(crate) fn headroom(engine: &Engine) -> Headroom {
    let gate = &guard::lock(engine, MayBlock::Yes).gate;
    Headroom {
        threads: gate.thread_limit(),
        queue_limit: gate.typical_queue_limit(Class::default(), NEVER),
        taken: gate.taken(),
        typical_run_time: gate.typical_run_time(),
    }
}
