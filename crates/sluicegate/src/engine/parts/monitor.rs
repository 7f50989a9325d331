//! What the monitor thread shares with those who start it and wake it. Unlike the other parts, this is
//! outside the pool's lock, since most who look at it only read one flag.

use crate::stats::Stats;
use crate::stats::episode::{Episodes, News, Observation};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::parker::Parker;
use crate::sync::{Mutex, lock};
use crate::time::Nanos;
use std::sync::{Arc, OnceLock};
use tracing::{Dispatch, Level, dispatcher};

/// Where the monitor's lines appear to come from.
pub(crate) const TARGET: &str = "sluicegate";

pub(crate) struct Monitor {
    /// The first that was found listening: where the pool was built, or else later.
    subscriber: OnceLock<Dispatch>,
    /// These two are changed under the pool's lock. It counts as paused until the thread starts.
    is_started: AtomicBool,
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
    pub(crate) fn new() -> Self {
        let monitor = Self {
            subscriber: OnceLock::new(),
            is_started: AtomicBool::new(false),
            is_paused: AtomicBool::new(true),
            is_overloaded: AtomicBool::new(false),
            overload: Mutex::new(Overload::default()),
            parker: Mutex::new(None),
        };
        monitor.find_subscriber();
        monitor
    }

    /// Says whether one listens, and looks on this thread if none has so far. That runs user code.
    pub(crate) fn find_subscriber(&self) -> bool {
        if self.subscriber.get().is_none() && tracing::event_enabled!(target: TARGET, Level::WARN) {
            let current = dispatcher::get_default(Dispatch::clone);
            self.subscriber.get_or_init(|| current);
        }
        self.subscriber.get().is_some()
    }

    pub(crate) fn subscriber(&self) -> Option<&Dispatch> {
        self.subscriber.get()
    }

    /// Ends a pause, and first has `start` start the thread if it does not run. If that fails, the pause
    /// goes on, so that the next worker to wake tries again.
    pub(crate) fn resume(&self, start: impl FnOnce() -> bool) {
        let runs = self.is_started.load(Ordering::Relaxed) || start();
        self.is_started.store(runs, Ordering::Relaxed);
        self.set_paused(!runs);
        self.wake();
    }

    pub(crate) fn set_paused(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn is_overloaded(&self) -> bool {
        self.is_overloaded.load(Ordering::Relaxed)
    }

    pub(crate) fn set_parker(&self, parker: Arc<Parker>) {
        *lock(&self.parker) = Some(parker);
    }

    /// Has the thread, if there is one, look at the pool now.
    pub(crate) fn wake(&self) {
        if let Some(parker) = &*lock(&self.parker) {
            parker.unpark();
        }
    }

    /// Takes in a snapshot, and returns what there is to log about overload.
    pub(crate) fn observe(&self, now: Nanos, stats: &Stats, is_over: bool) -> [Option<News>; 2] {
        let mut overload = lock(&self.overload);
        let newly_abandoned = stats.abandoned.saturating_sub(overload.abandoned);
        overload.abandoned += newly_abandoned;
        if stats.active < stats.thread_limit && newly_abandoned <= stats.thread_limit as u64 {
            overload.abandoned_at_rest += newly_abandoned;
        }
        let taken = stats.active + stats.queued + stats.reserved;
        let observation = Observation {
            now,
            lost: stats.shed().saturating_sub(overload.abandoned_at_rest),
            is_full: taken >= stats.thread_limit.saturating_add(stats.limit),
        };
        let episodes = &mut overload.episodes;
        let news = episodes.observe(observation);
        let last_news = if is_over { episodes.end() } else { None };
        self.is_overloaded
            .store(episodes.is_open(), Ordering::Relaxed);
        [news, last_news]
    }
}
