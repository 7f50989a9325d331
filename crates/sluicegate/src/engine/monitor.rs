//! The log lines about overload, failures and stuck tasks, and the thread that writes most of them.
//!
//! The thread starts only if a subscriber listens. It looks at the pool once a second, and is
//! *paused*, with no time-out, while every worker sleeps. It decides to pause under the pool's lock,
//! and a worker resumes it after taking that lock on waking; so no task runs unwatched, and a
//! submission never pays for it.

use super::guard::{self, MayBlock};
use super::locked::threads;
use super::parts::monitor::TARGET;
use super::parts::threads::ThreadKind;
use super::snapshot;
use super::state::Engine;
use crate::stats::episode::{Episodes, News, Observation, Stage};
use crate::stats::{RunningTask, Stats};
use crate::sync::parker::Parker;
use crate::task::TaskId;
use std::sync::Arc;
use std::time::Duration;
use tracing::{Level, dispatcher};

/// The time between looks is `stuck_after`, within these bounds.
const SHORTEST_TICK: Duration = Duration::from_millis(10);
const LONGEST_TICK: Duration = Duration::from_secs(1);

/// For a worker that has started or woken, or a future that has its permit. It must hold no lock.
#[inline]
pub(super) fn note_activity(engine: &Engine) {
    if engine.monitor.is_paused() && is_heard(engine) {
        resume(engine);
    }
}

/// For a thread that has been refused for load. It must hold no lock.
#[inline]
pub(super) fn note_overload(engine: &Engine) {
    if !engine.monitor.is_overloaded() && is_heard(engine) {
        log_overload(engine, &snapshot::stats(engine), false);
        resume(engine);
    }
}

fn is_heard(engine: &Engine) -> bool {
    engine.hooks.contain(|| engine.monitor.find_subscriber()) == Some(true)
}

#[cold]
fn resume(engine: &Engine) {
    let mut pool = guard::lock(engine, MayBlock::Yes);
    let start = || threads::start(&mut pool, ThreadKind::Monitor).is_ok();
    engine.monitor.resume(start);
}

/// The body of the monitor thread.
pub(super) fn main(engine: &Engine) {
    let monitor = &engine.monitor;
    let parker = Parker::new();
    monitor.set_parker(Arc::clone(&parker));
    let tick = engine
        .settings
        .stuck_after
        .clamp(SHORTEST_TICK, LONGEST_TICK);
    let mut failures = Episodes::default();
    let mut known_stuck = Vec::new();
    let mut accepted = 0;
    let mut was_quiet = false;
    loop {
        let mut pool = guard::lock(engine, MayBlock::Yes);
        let is_over = pool.is_over();
        // Without the first condition, a trickle of tasks would resume it once for each.
        let is_idle = if engine.settings.is_limiter {
            pool.gate.load() == 0
        } else {
            pool.hold_inbox().idle_workers().asleep() == pool.gate.workers().live
        };
        let pauses = was_quiet && is_idle;
        monitor.set_paused(pauses);
        drop(pool);

        let stats = snapshot::stats(engine);
        was_quiet = std::mem::replace(&mut accepted, stats.accepted) == stats.accepted;
        log_overload(engine, &stats, is_over);
        log_failures(engine, &stats, &mut failures);
        if is_over {
            return;
        }
        log_stuck(engine, &mut known_stuck);
        let awaits_recovery = monitor.is_overloaded() || failures.is_open();
        parker.park(if pauses && !awaits_recovery {
            Duration::MAX
        } else {
            tick
        });
    }
}

/// Writes to the pool's subscriber, which is user code.
fn log(engine: &Engine, write: impl FnOnce(&str)) {
    if let Some(subscriber) = engine.monitor.subscriber() {
        let hooks = &engine.hooks;
        hooks.contain(|| dispatcher::with_default(subscriber, || write(&hooks.name)));
    }
}

#[cold]
fn log_overload(engine: &Engine, stats: &Stats, is_over: bool) {
    let all_news = engine
        .monitor
        .observe(engine.settings.clock.now(), stats, is_over);
    for news in all_news.into_iter().flatten() {
        log(engine, |pool| write_overload(pool, stats, news));
    }
}

fn log_failures(engine: &Engine, stats: &Stats, episodes: &mut Episodes) {
    let observation = Observation {
        now: engine.settings.clock.now(),
        lost: stats.failed + stats.timed_out + stats.panicked,
        // It goes on until a task succeeds.
        is_full: stats.latest_failure.is_some(),
    };
    if let Some(News {
        stage,
        lost: failed,
        lasted,
    }) = episodes.observe(observation)
    {
        let seconds = lasted.as_secs();
        log(engine, |pool| match stage {
            Stage::Ended => {
                tracing::info!(target: TARGET, pool, failed, seconds, "tasks no longer failing")
            }
            _ => tracing::warn!(target: TARGET, pool, failed, seconds, "tasks failing"),
        });
    }
}

fn log_stuck(engine: &Engine, known: &mut Vec<TaskId>) {
    let mut stuck = snapshot::running(engine);
    stuck.retain(|task| task.stuck);
    for task in stuck.iter().filter(|task| !known.contains(&task.id)) {
        log(engine, |pool| write_stuck(pool, task));
    }
    *known = stuck.iter().map(|task| task.id).collect();
}

fn write_overload(pool: &str, stats: &Stats, news: News) {
    // A macro, because an event's level is a constant. The line is about the pool, so it belongs
    // to no span of the request that happened to be refused first.
    macro_rules! line {
        ($level:expr, $message:literal) => {
            tracing::event!(
                target: TARGET,
                parent: None,
                $level,
                pool,
                active = stats.active,
                threads = (!stats.is_limiter).then_some(stats.threads),
                queued = stats.queued,
                limit = stats.limit,
                capacity = stats.capacity,
                completed = stats.completed,
                refused = stats.refused,
                shed = news.lost,
                seconds = news.lasted.as_secs(),
                abandoned = (stats.abandoned > 0).then_some(stats.abandoned),
                $message
            )
        };
    }
    match news.stage {
        Stage::Began => line!(Level::WARN, "pool overloaded"),
        Stage::Lasts => line!(Level::WARN, "pool still overloaded"),
        Stage::Ended if stats.closed => line!(Level::INFO, "pool closed before it recovered"),
        Stage::Ended => line!(Level::INFO, "pool recovered"),
    }
}

fn write_stuck(pool: &str, task: &RunningTask) {
    tracing::warn!(
        target: TARGET,
        pool,
        label = task.label.as_deref(),
        thread = task.thread.as_str(),
        seconds = task.age.as_secs(),
        "task stuck"
    );
}
