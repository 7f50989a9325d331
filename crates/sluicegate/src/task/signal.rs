//! A running task's stop signal (P8).
//!
//! It leaves `OPEN` once, for `STOPPED` or for `COMMITTED`, and belongs to one task for good.
//! It is made on first use, so a task that nobody stops or asks pays nothing.

use crate::decide::Nanos;
use crate::engine::{Hooks, home};
use crate::sys::atomic::{AtomicU8, Ordering};
use crate::sys::{self, Condvar, Mutex, lock, thread};
use std::sync::Arc;
use std::time::Duration;

const OPEN: u8 = 0;
const STOPPED: u8 = 1;
const COMMITTED: u8 = 2;

pub(super) type Callback = Box<dyn FnOnce() + Send>;

pub(crate) struct Signal {
    phase: AtomicU8,
    pub(super) deadline: Nanos,
    pool: Arc<Hooks>,
    /// The task's cancel hooks. A guard knows its hook by position.
    hooks: Mutex<Vec<Hook>>,
    /// Notified on a stop, and when a hook returns.
    changed: Condvar,
}

enum Hook {
    Vacant,
    Armed(Callback),
    Running(thread::ThreadId),
    Done,
}

impl Signal {
    pub(crate) fn new(deadline: Nanos, pool: Arc<Hooks>) -> Arc<Self> {
        let (hooks, changed) = (Mutex::new(Vec::new()), Condvar::new());
        Arc::new(Self {
            phase: AtomicU8::new(OPEN),
            deadline,
            pool,
            hooks,
            changed,
        })
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.phase.load(Ordering::Acquire) == STOPPED
    }

    /// Moves to `phase` if still open, and says whether that is where the signal now stands.
    fn settle_on(&self, phase: u8) -> bool {
        let moved = self
            .phase
            .compare_exchange(OPEN, phase, Ordering::AcqRel, Ordering::Acquire);
        moved.is_ok() || moved == Err(phase)
    }

    /// False if the task has been stopped.
    pub(super) fn commit(&self) -> bool {
        self.settle_on(COMMITTED)
    }

    /// False if the task has committed. Otherwise [`Signal::fire`] must follow, outside the pool's locks.
    pub(crate) fn stop(&self) -> bool {
        self.settle_on(STOPPED)
    }

    /// Wakes the task's sleep and starts its hooks, each on a thread of its own: a hook may block,
    /// and the caller may be an async thread or the timer.
    pub(crate) fn fire(self: &Arc<Self>) {
        let hooks = lock(&self.hooks);
        let armed: Vec<_> = (0..hooks.len())
            .filter(|&at| matches!(hooks[at], Hook::Armed(_)))
            .collect();
        drop(hooks);
        self.changed.notify_all();
        for position in armed {
            let signal = Arc::clone(self);
            let started = thread::Builder::new()
                .name(format!("cancel:{}", self.pool.name))
                .spawn(move || {
                    home::settle_in(&signal.pool, home::Kind::Helper);
                    signal.run_hook(position);
                });
            if started.is_err() {
                // Holding up the caller is better than a task that is never stopped.
                self.run_hook(position);
            }
        }
    }

    /// Sleeps for `limit` or until the stop.
    pub(super) fn sleep(&self, limit: Duration) {
        drop(sys::wait_until(
            &self.changed,
            lock(&self.hooks),
            limit,
            |_| self.is_stopped(),
        ));
    }

    /// Arms a hook and returns its position, or runs it now if the stop has come.
    pub(super) fn add_hook(&self, callback: Callback) -> Option<usize> {
        let mut hooks = lock(&self.hooks);
        if self.is_stopped() {
            drop(hooks);
            self.pool.contain(callback);
            return None;
        }
        let vacant = hooks.iter().position(|hook| matches!(hook, Hook::Vacant));
        let position = vacant.unwrap_or_else(|| {
            hooks.push(Hook::Vacant);
            hooks.len() - 1
        });
        hooks[position] = Hook::Armed(callback);
        Some(position)
    }

    /// Afterwards the hook is not running and never will. If the stop came first, it has run.
    pub(super) fn remove_hook(&self, position: usize) {
        if self.is_stopped() {
            self.run_hook(position);
        }
        let me = thread::current().id();
        let mut hooks = sys::wait_until(
            &self.changed,
            lock(&self.hooks),
            Duration::MAX,
            |hooks| !matches!(hooks[position], Hook::Running(thread) if thread != me),
        );
        let _unused = std::mem::replace(&mut hooks[position], Hook::Vacant);
        drop(hooks);
    }

    /// Runs the hook, unless another thread has claimed it.
    fn run_hook(&self, position: usize) {
        let mut hooks = lock(&self.hooks);
        match std::mem::replace(&mut hooks[position], Hook::Running(thread::current().id())) {
            Hook::Armed(callback) => {
                drop(hooks);
                self.pool.contain(callback);
                lock(&self.hooks)[position] = Hook::Done;
                self.changed.notify_all();
            }
            claimed => hooks[position] = claimed,
        }
    }
}
