//! The log lines about overload and stuck tasks, and the thread that writes most of them.
//!
//! The thread starts only if a subscriber listens. It looks at the pool once a second, and *dozes*,
//! with no time-out, while every worker sleeps. It decides to doze under the pool's locks, and a
//! worker rouses it after taking those locks on waking; so no task runs unwatched, and a
//! submission never pays for it.

use super::Shared;
use crate::decide::Ticket;
use crate::decide::episode::{Episodes, News, Phase, Sight};
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::bell::Bell;
use crate::sys::{Countdown, Mutex, clock, lock};
use crate::{RunningTask, Stats};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tracing::{Dispatch, Level, dispatcher};

/// The time between looks is `stuck_after`, within these bounds.
const SHORTEST_TICK: Duration = Duration::from_millis(10);
const LONGEST_TICK: Duration = Duration::from_secs(1);

/// Where every line of this file appears to come from.
const TARGET: &str = "sluicegate";

pub(super) struct Watch {
    /// The first that was found listening: where the pool was built, or else later.
    subscriber: OnceLock<Dispatch>,
    started: AtomicBool,
    /// Also true until the thread starts.
    dozing: AtomicBool,
    /// A copy of `episodes.is_open()`, which is all that most refusals read.
    overloaded: AtomicBool,
    // Nothing is locked under either of these.
    episodes: Mutex<Episodes>,
    bell: Mutex<Option<Arc<Bell>>>,
}

impl Watch {
    pub(super) fn new() -> Self {
        let watch = Self {
            subscriber: OnceLock::new(),
            started: AtomicBool::new(false),
            dozing: AtomicBool::new(true),
            overloaded: AtomicBool::new(false),
            episodes: Mutex::new(Episodes::default()),
            bell: Mutex::new(None),
        };
        watch.is_heard();
        watch
    }

    /// Has the thread, if there is one, look at the pool now.
    pub(super) fn wake(&self) {
        if let Some(bell) = &*lock(&self.bell) {
            bell.ring();
        }
    }

    fn is_heard(&self) -> bool {
        if self.subscriber.get().is_none() && tracing::event_enabled!(target: TARGET, Level::WARN) {
            let current = dispatcher::get_default(Dispatch::clone);
            self.subscriber.get_or_init(|| current);
        }
        self.subscriber.get().is_some()
    }

    fn update(&self, change: impl FnOnce(&mut Episodes) -> Option<News>) -> Option<News> {
        let mut episodes = lock(&self.episodes);
        let news = change(&mut episodes);
        self.overloaded.store(episodes.is_open(), Ordering::Relaxed);
        news
    }
}

impl Shared {
    /// For a worker that has started or woken. It must hold no lock.
    #[inline]
    pub(super) fn rouse_watch(&self) {
        if self.watch.dozing.load(Ordering::Relaxed) && self.is_heard() {
            self.watch.dozing.store(false, Ordering::Relaxed);
            self.start_or_wake_watch();
        }
    }

    /// For a thread that has been refused for load. It must hold no lock.
    #[inline]
    pub(super) fn note_overload(&self) {
        if !self.watch.overloaded.load(Ordering::Relaxed) && self.is_heard() {
            self.log_overload(&self.stats());
            self.start_or_wake_watch();
        }
    }

    fn is_heard(&self) -> bool {
        self.hooks.contain(|| self.watch.is_heard()) == Some(true)
    }

    #[cold]
    fn start_or_wake_watch(&self) {
        let Watch {
            started, dozing, ..
        } = &self.watch;
        if started.load(Ordering::Acquire) {
            self.watch.wake();
        } else if self.start_helper("watch", started, keep_watch).is_err() {
            // The next worker to wake tries again.
            dozing.store(true, Ordering::Relaxed);
        }
    }

    #[cold]
    fn log_overload(&self, stats: &Stats) {
        let sight = Sight {
            now: clock::now(),
            shed: stats.shed(),
            is_full: stats.active + stats.queued + stats.reserved
                >= stats.max_threads.saturating_add(stats.limit),
        };
        if let Some(news) = self.watch.update(|episodes| episodes.observe(sight)) {
            self.log(|pool| write_news(pool, stats, news));
        }
    }

    /// Writes to the pool's subscriber, which is user code.
    fn log(&self, write: impl FnOnce(&str)) {
        if let Some(subscriber) = self.watch.subscriber.get() {
            self.hooks
                .contain(|| dispatcher::with_default(subscriber, || write(&self.hooks.name)));
        }
    }
}

/// The body of the watch thread.
fn keep_watch(shared: &Shared) {
    let (watch, bell) = (&shared.watch, Bell::new());
    *lock(&watch.bell) = Some(Arc::clone(&bell));
    let tick = shared
        .settings
        .stuck_after
        .clamp(SHORTEST_TICK, LONGEST_TICK);
    let mut accepted = 0;
    let mut known_stuck: Vec<Ticket> = Vec::new();
    loop {
        let both = shared.lock_both();
        let gate = &both.back.gate;
        let is_over = both.back.is_over();
        // Without the first condition, a trickle of tasks would rouse it once for each.
        let dozes = std::mem::replace(&mut accepted, gate.accepted()) == gate.accepted()
            && both.back.idle.asleep() == gate.threads;
        watch.dozing.store(dozes, Ordering::Relaxed);
        drop(both);

        let stats = shared.stats();
        shared.log_overload(&stats);
        if is_over {
            if let Some(news) = watch.update(Episodes::end) {
                shared.log(|pool| write_news(pool, &stats, news));
            }
            return;
        }

        let mut stuck = shared.running();
        stuck.retain(|task| task.stuck);
        for task in &stuck {
            if !known_stuck.contains(&task.ticket) {
                shared.log(|pool| write_stuck(pool, task));
            }
        }
        known_stuck = stuck.iter().map(|task| task.ticket).collect();

        let awaits_recovery = watch.overloaded.load(Ordering::Relaxed);
        bell.sleep(&Countdown::new(if dozes && !awaits_recovery {
            Duration::MAX
        } else {
            tick
        }));
    }
}

fn write_news(pool: &str, stats: &Stats, news: News) {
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
                threads = stats.threads,
                queued = stats.queued,
                limit = stats.limit,
                capacity = stats.capacity,
                completed = stats.completed,
                refused = stats.refused,
                shed = news.shed,
                seconds = news.lasted.as_secs(),
                $message
            )
        };
    }
    match news.phase {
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
