//! The log lines about overload, failures and stuck tasks, and the thread that writes most of them.
//!
//! The thread starts only if a subscriber listens. It looks at the pool once a second, and is
//! *paused*, with no time-out, while every worker sleeps. It decides to pause under the pool's lock,
//! and a worker resumes it after taking that lock on waking; so no task runs unwatched, and a
//! submission never pays for it.

use super::{Engine, shutdown, snapshot, threads};
use crate::stats::episode::{Episodes, Phase, Report, Sample};
use crate::stats::{RunningTask, Stats};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::parker::Parker;
use crate::sync::{Mutex, lock};
use crate::task::TaskId;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tracing::{Dispatch, Level, dispatcher};

/// The time between looks is `stuck_after`, within these bounds.
const SHORTEST_TICK: Duration = Duration::from_millis(10);
const LONGEST_TICK: Duration = Duration::from_secs(1);

/// Where every line of this file appears to come from.
const TARGET: &str = "sluicegate";

pub(super) struct Monitor {
    /// The first that was found listening: where the pool was built, or else later.
    subscriber: OnceLock<Dispatch>,
    /// Changed under the pool's lock.
    is_started: AtomicBool,
    /// Also true until the thread starts.
    is_paused: AtomicBool,
    /// Whether an episode of overload is open, which is all that most refusals read.
    is_overloaded: AtomicBool,
    // Nothing is locked under either of these.
    overload: Mutex<Overload>,
    parker: Mutex<Option<Arc<Parker>>>,
}

#[derive(Default)]
struct Overload {
    episodes: Episodes,
    abandoned: u64,
    /// Those of them that left while a worker was free, which says nothing about load.
    abandoned_at_rest: u64,
}

impl Monitor {
    pub(super) fn new() -> Self {
        let monitor = Self {
            subscriber: OnceLock::new(),
            is_started: AtomicBool::new(false),
            is_paused: AtomicBool::new(true),
            is_overloaded: AtomicBool::new(false),
            overload: Mutex::new(Overload::default()),
            parker: Mutex::new(None),
        };
        monitor.is_heard();
        monitor
    }

    /// Has the thread, if there is one, look at the pool now.
    pub(super) fn wake(&self) {
        if let Some(parker) = &*lock(&self.parker) {
            parker.unpark();
        }
    }

    fn is_heard(&self) -> bool {
        if self.subscriber.get().is_none() && tracing::event_enabled!(target: TARGET, Level::WARN) {
            let current = dispatcher::get_default(Dispatch::clone);
            self.subscriber.get_or_init(|| current);
        }
        self.subscriber.get().is_some()
    }
}

/// For a worker that has started or woken, or a future that has its permit. It must hold no lock.
#[inline]
pub(super) fn note_activity(engine: &Engine) {
    if engine.monitor.is_paused.load(Ordering::Relaxed) && is_heard(engine) {
        resume(engine);
    }
}

/// For a thread that has been refused for load. It must hold no lock.
#[inline]
pub(super) fn note_overload(engine: &Engine) {
    if !engine.monitor.is_overloaded.load(Ordering::Relaxed) && is_heard(engine) {
        log_overload(engine, &snapshot::stats(engine), false);
        resume(engine);
    }
}

fn is_heard(engine: &Engine) -> bool {
    engine.hooks.contain(|| engine.monitor.is_heard()) == Some(true)
}

#[cold]
fn resume(engine: &Engine) {
    let (monitor, mut pool) = (&engine.monitor, engine.lock());
    // If the thread cannot start, the next worker to wake tries again.
    let runs = monitor.is_started.load(Ordering::Relaxed)
        || threads::start_other(&mut pool, "monitor", main).is_ok();
    monitor.is_started.store(runs, Ordering::Relaxed);
    monitor.is_paused.store(!runs, Ordering::Relaxed);
    monitor.wake();
}

/// The body of the monitor thread.
fn main(engine: &Engine) {
    let (monitor, parker) = (&engine.monitor, Parker::new());
    *lock(&monitor.parker) = Some(Arc::clone(&parker));
    let tick = (engine.settings.stuck_after).clamp(SHORTEST_TICK, LONGEST_TICK);
    let (mut failures, mut known_stuck, mut accepted) = (Episodes::default(), Vec::new(), 0);
    let mut was_quiet = false;
    loop {
        let mut pool = engine.lock();
        let is_over = shutdown::is_over(&pool);
        // Without the first condition, a trickle of tasks would resume it once for each.
        let is_idle = if engine.settings.is_limiter {
            pool.gate.load() == 0
        } else {
            pool.inbox().idle.asleep() == pool.gate.workers.live
        };
        let pauses = was_quiet && is_idle;
        monitor.is_paused.store(pauses, Ordering::Relaxed);
        drop(pool);

        let stats = snapshot::stats(engine);
        was_quiet = std::mem::replace(&mut accepted, stats.accepted) == stats.accepted;
        log_overload(engine, &stats, is_over);
        log_failures(engine, &stats, &mut failures);
        if is_over {
            return;
        }
        log_stuck(engine, &mut known_stuck);
        let awaits_recovery = monitor.is_overloaded.load(Ordering::Relaxed) || failures.is_open();
        parker.park(if pauses && !awaits_recovery {
            Duration::MAX
        } else {
            tick
        });
    }
}

/// Writes to the pool's subscriber, which is user code.
fn log(engine: &Engine, write: impl FnOnce(&str)) {
    if let Some(subscriber) = engine.monitor.subscriber.get() {
        let hooks = &engine.hooks;
        hooks.contain(|| dispatcher::with_default(subscriber, || write(&hooks.name)));
    }
}

#[cold]
fn log_overload(engine: &Engine, stats: &Stats, is_over: bool) {
    let mut overload = lock(&engine.monitor.overload);
    let newly_abandoned = stats.abandoned.saturating_sub(overload.abandoned);
    overload.abandoned += newly_abandoned;
    if stats.active < stats.thread_limit && newly_abandoned <= stats.thread_limit as u64 {
        overload.abandoned_at_rest += newly_abandoned;
    }
    let sample = Sample {
        now: engine.settings.clock.now(),
        lost: stats.shed().saturating_sub(overload.abandoned_at_rest),
        is_full: stats.active + stats.queued + stats.reserved
            >= stats.thread_limit.saturating_add(stats.limit),
    };
    let episodes = &mut overload.episodes;
    let reports = [
        episodes.observe(sample),
        is_over.then(|| episodes.end()).flatten(),
    ];
    (engine.monitor.is_overloaded).store(episodes.is_open(), Ordering::Relaxed);
    drop(overload);
    for report in reports.into_iter().flatten() {
        log(engine, |pool| write_overload(pool, stats, report));
    }
}

fn log_failures(engine: &Engine, stats: &Stats, episodes: &mut Episodes) {
    let sample = Sample {
        now: engine.settings.clock.now(),
        lost: stats.failed + stats.timed_out + stats.panicked,
        // It goes on until a task succeeds.
        is_full: stats.latest_failure.is_some(),
    };
    if let Some(Report {
        phase,
        lost: failed,
        lasted,
    }) = episodes.observe(sample)
    {
        let seconds = lasted.as_secs();
        log(engine, |pool| match phase {
            Phase::Ended => {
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

fn write_overload(pool: &str, stats: &Stats, report: Report) {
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
                shed = report.lost,
                seconds = report.lasted.as_secs(),
                abandoned = (stats.abandoned > 0).then_some(stats.abandoned),
                $message
            )
        };
    }
    match report.phase {
        Phase::Began => line!(Level::WARN, "pool overloaded"),
        Phase::Lasts => line!(Level::WARN, "pool still overloaded"),
        Phase::Ended if stats.closed => line!(Level::INFO, "pool closed before it recovered"),
        Phase::Ended => line!(Level::INFO, "pool recovered"),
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
