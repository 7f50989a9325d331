//! The pool itself: its state under one lock, and the threads that act on it.
//!
//! A task comes in through [`submit`], is taken by a [`worker`], is [`run`], and leaves through
//! [`tasks`]. Four invariants hold throughout.
//!
//! 1. Everything is in [`State`], under one lock. The [`Inbox`] has a second, taken after the first,
//!    so that most submitters need not meet the workers. The sleeping workers are listed there, for
//!    those submitters to wake. [`Engine::lock`] takes both, and empties the inbox into the queue.
//! 2. No user code runs under either lock. That includes wakers and destructors.
//! 3. An accepted task is in the inbox, the queue or a running slot until it has an outcome. Whoever
//!    takes it out counts it and resolves its handle in the same step (P3, P12).
//! 4. A change may call for a waiter to be served, or a thread to be started or woken. Dropping the
//!    [`Locked`] guard sees to all of that, so no caller has to.

mod after_unlock;
mod cancel;
mod cpu_check;
#[cfg(feature = "rayon")]
pub(crate) mod fork_join;
pub(crate) mod helpers;
mod inbox;
mod join;
pub(crate) mod local;
mod locked;
#[cfg(feature = "tracing")]
mod monitor;
mod outcomes;
pub(crate) mod permit;
pub(crate) mod requests;
pub(crate) mod run;
mod running;
pub(crate) mod shutdown;
pub(crate) mod snapshot;
pub(crate) mod submit;
mod tasks;
#[cfg(all(test, not(sluicegate_loom)))]
mod tests;
pub(crate) mod threads;
pub(crate) mod timer;
pub(crate) mod waiters;
mod worker;

use crate::admission::gate::Gate;
use crate::admission::limits::Change;
use crate::error::ConfigError;
use crate::key::{Flow, Key, Priority};
use crate::policy::WhenFull;
use crate::queue::fifo::Fifo;
use crate::stats::counts::Counts;
use crate::stats::labels::Labels;
use crate::sync::{Condvar, Mutex};
use crate::task::QueuedTask;
use crate::task::context::Propagator;
use crate::task::hooks::Hooks;
use crate::time::Clock;
use crossbeam_utils::CachePadded;
use inbox::Inbox;
use locked::Locked;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

/// The settings that never change.
pub(crate) struct Settings {
    pub(crate) when_full: WhenFull,
    pub(crate) timeout: Option<Duration>,
    /// Its tasks are futures that their callers poll: see [`permit`].
    pub(crate) is_limiter: bool,
    /// Its tasks take no key or priority from a request, unless one of that request's layers names it.
    pub(crate) keeps_order: bool,
    /// It finds its own thread count, and asks the system which of its workers compute.
    pub(crate) watches_cpus: bool,
    pub(crate) stack_size: Option<usize>,
    /// In a fork/join pool, how many threads work on each task.
    pub(crate) fork_join: Option<usize>,
    pub(crate) stuck_after: Duration,
    pub(crate) propagators: Vec<Propagator>,
    pub(crate) clock: Clock,
}

pub(crate) struct Engine {
    state: CachePadded<Mutex<State>>,
    inbox: CachePadded<Mutex<Inbox>>,
    /// Pairs with `state`, for those who wait until the pool is ready, idle or terminated.
    changed: Condvar,
    requests: CachePadded<requests::OpenRequests>,
    /// A hint, which spares a limiter's callers a look under the lock.
    has_queued_futures: AtomicBool,
    pub(crate) settings: Settings,
    pub(crate) hooks: Arc<Hooks>,
    pub(crate) labels: Labels,
    /// Completed once the pool has logged that it broke a request whose layers do not name it.
    pub(crate) missing_layer: Once,
    #[cfg(feature = "tracing")]
    monitor: monitor::Monitor,
    me: Weak<Self>,
}

struct State {
    gate: Gate,
    queue: Fifo<QueuedTask>,
    /// Swapped with [`Inbox::flows`], and empty again before the lock is released.
    new_flows: Vec<(Option<Key>, Priority)>,
    running: running::Slots,
    counts: Counts,
    waiters: waiters::Waiters,
    joiners: join::Joiners,
    threads: threads::Threads,
    timer: timer::Timer,
    helpers: helpers::Helpers,
    unseen: outcomes::Unseen,
    shutdown: shutdown::Progress,
    watchers: snapshot::Watchers,
}

impl State {
    #[inline]
    fn flow(&mut self, key: Option<&Key>, priority: Priority) -> Flow {
        // Lazily, as only the first key or priority needs them.
        let queued = std::iter::once(&self.queue).flat_map(|queue| queue.after(0));
        self.gate.flow(key, priority, queued.map(|(id, _)| id))
    }
}

impl Engine {
    pub(crate) fn new(mut gate: Gate, settings: Settings, hooks: Hooks) -> Arc<Self> {
        // Calibrates the clock now rather than in somebody's first submission.
        settings.clock.now();
        if settings.is_limiter {
            // To the gate, each permit is a worker that is always there.
            gate.workers.live = gate.thread_limit();
        }
        let state = State {
            gate,
            queue: Fifo::default(),
            new_flows: Vec::new(),
            running: Default::default(),
            counts: Counts::default(),
            waiters: Default::default(),
            joiners: Default::default(),
            threads: Default::default(),
            timer: Default::default(),
            helpers: Default::default(),
            unseen: Default::default(),
            shutdown: Default::default(),
            watchers: Default::default(),
        };
        Arc::new_cyclic(|me| Self {
            state: Mutex::new(state).into(),
            inbox: Mutex::new(Inbox::default()).into(),
            changed: Condvar::new(),
            requests: CachePadded::default(),
            has_queued_futures: AtomicBool::new(false),
            settings,
            hooks: Arc::new(hooks),
            labels: Labels::new(),
            missing_layer: Once::new(),
            #[cfg(feature = "tracing")]
            monitor: monitor::Monitor::new(),
            me: me.clone(),
        })
    }

    /// The whole pool, standing still.
    fn lock(&self) -> Locked<'_> {
        Locked::whole(self, self.settings.clock.now())
    }

    fn arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("it is borrowed, so it is alive")
    }

    /// Changes the limits together or not at all (P13).
    pub(crate) fn resize(&self, change: Change) -> Result<(), ConfigError> {
        let mut pool = self.lock();
        pool.gate.resize(change)?;
        // Each sleeper must think again about retiring.
        pool.wake_all_workers();
        Ok(())
    }
}
