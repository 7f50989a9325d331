//! All that a pool consists of.

use super::parts::helpers::Helpers;
use super::parts::inbox::Inbox;
use super::parts::joiners::Joiners;
use super::parts::lost::LostTasks;
#[cfg(feature = "tracing")]
use super::parts::monitor::Monitor;
use super::parts::requests::OpenRequests;
use super::parts::running::Slots;
use super::parts::shutdown::Shutdown;
use super::parts::threads::{ThreadKind, Threads};
use super::parts::timer::Timer;
use super::parts::waiters::Waiters;
use super::parts::watchers::Watchers;
use crate::admission::gate::Gate;
use crate::error::Refusal;
use crate::key::{Flow, Key, Priority};
use crate::policy::WhenFull;
use crate::queue::fifo::Fifo;
use crate::stats::counts::Counts;
use crate::stats::labels::{LabelId, Labels};
use crate::sync::{Condvar, Mutex};
use crate::task::context::Propagator;
use crate::task::hooks::Hooks;
use crate::task::{Extras, QueuedTask};
use crate::time::Clock;
use crossbeam_utils::CachePadded;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

/// The settings that never change. Those that admission uses, or that a resize can change, are in the gate.
pub(crate) struct Settings {
    pub(crate) when_full: WhenFull,
    pub(crate) timeout: Option<Duration>,
    /// It has no workers, and its tasks are futures that their callers poll.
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

/// Code that takes the lock, and that code under the lock has to set going. It is passed in, so that
/// the imports run one way.
pub(super) struct Callbacks {
    /// The body of each thread that the pool starts.
    pub(super) run_thread: fn(&Engine, ThreadKind),
    /// Tells the log and the hooks of a refused task, given its label.
    pub(super) report_refusal: fn(&Engine, Refusal, Option<&str>),
}

/// One pool or limiter. Its handles, its threads and its tasks' handles all share it.
pub(crate) struct Engine {
    pub(super) state: CachePadded<Mutex<State>>,
    pub(super) inbox: CachePadded<Mutex<Inbox>>,
    /// Pairs with `state`, for those who wait until the pool is ready, idle or terminated.
    pub(super) changed: Condvar,
    pub(super) requests: CachePadded<OpenRequests>,
    /// A hint, which spares a limiter's callers a look under the lock.
    pub(super) has_queued_futures: AtomicBool,
    pub(crate) settings: Settings,
    pub(crate) hooks: Arc<Hooks>,
    pub(crate) labels: Labels,
    /// Completed once the pool has logged that it broke a request whose layers do not name it.
    pub(crate) missing_layer: Once,
    #[cfg(feature = "tracing")]
    pub(super) monitor: Monitor,
    pub(super) callbacks: Callbacks,
    me: Weak<Self>,
}

/// What is under the main lock.
pub(super) struct State {
    pub(super) gate: Gate,
    pub(super) queue: Fifo<QueuedTask>,
    /// The keys and priorities of tasks on their way from the inbox. It is empty whenever the lock is
    /// free, and is kept only for its memory.
    pub(super) new_flows: Vec<(Option<Key>, Priority)>,
    pub(super) running: Slots,
    pub(super) counts: Counts,
    pub(super) waiters: Waiters,
    pub(super) joiners: Joiners,
    pub(super) threads: Threads,
    pub(super) timer: Timer,
    pub(super) helpers: Helpers,
    pub(super) lost: LostTasks,
    pub(super) shutdown: Shutdown,
    pub(super) watchers: Watchers,
}

impl Engine {
    pub(super) fn new(
        mut gate: Gate,
        settings: Settings,
        hooks: Hooks,
        callbacks: Callbacks,
    ) -> Arc<Self> {
        // Calibrates the clock now rather than in somebody's first submission.
        settings.clock.now();
        if settings.is_limiter {
            gate.set_permits(gate.thread_limit());
        }
        let state = State {
            gate,
            queue: Fifo::default(),
            new_flows: Vec::new(),
            running: Slots::default(),
            counts: Counts::default(),
            waiters: Waiters::default(),
            joiners: Joiners::default(),
            threads: Threads::default(),
            timer: Timer::default(),
            helpers: Helpers::default(),
            lost: LostTasks::default(),
            shutdown: Shutdown::default(),
            watchers: Watchers::default(),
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
            monitor: Monitor::new(),
            callbacks,
            me: me.clone(),
        })
    }

    #[inline]
    pub(super) fn arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("it is borrowed, so it is alive")
    }

    /// The text of a task's label. One for which the table had no room is in its `extras`.
    #[inline]
    pub(crate) fn label<'a>(&'a self, id: LabelId, extras: Option<&'a Extras>) -> Option<&'a str> {
        let unlisted = extras.and_then(|it| it.unlisted_label.as_deref());
        unlisted.or(self.labels.text(id))
    }
}

impl State {
    /// The flow of a task with this key and priority. It must be looked up under each hold of the lock.
    #[inline]
    pub(super) fn flow(&mut self, key: Option<&Key>, priority: Priority) -> Flow {
        // Lazily, as only the pool's first key or priority needs the queued ids.
        let queued = std::iter::once(&self.queue).flat_map(|queue| queue.after(0));
        self.gate.flow(key, priority, queued.map(|(id, _)| id))
    }

    /// Whether no task is running, and none ever will.
    pub(super) fn is_over(&self) -> bool {
        let workers = self.gate.workers();
        self.gate.is_drained() && workers.live + workers.exiting + self.threads.callers() == 0
    }
}
