//! What must happen when a running task is stopped: its sleep ends, and its hooks run (P8).

use super::hooks::Hooks;
use super::state::TaskState;
use crate::sync::{self, Condvar, Mutex, lock, thread};
use std::time::Duration;

pub(crate) type Callback = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct StopHooks {
    /// A guard knows its hook by position.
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

impl StopHooks {
    /// Ends the sleep of a task that has just been stopped. The caller must have the hooks at the
    /// returned positions [run](Self::run), on threads that may block.
    pub(crate) fn fire(&self) -> Vec<usize> {
        let hooks = lock(&self.hooks);
        self.changed.notify_all();
        let is_armed = |&position: &usize| matches!(hooks[position], Hook::Armed(_));
        (0..hooks.len()).filter(is_armed).collect()
    }

    /// Sleeps for `limit` or until the stop.
    pub(crate) fn sleep(&self, task: &TaskState, limit: Duration) {
        let is_stopped = |_: &_| task.is_stopped();
        drop(sync::wait_until(
            &self.changed,
            lock(&self.hooks),
            limit,
            is_stopped,
        ));
    }

    /// Arms a hook and returns its position, or runs it now if the stop has come.
    pub(crate) fn add(&self, task: &TaskState, pool: &Hooks, callback: Callback) -> Option<usize> {
        let mut hooks = lock(&self.hooks);
        if task.is_stopped() {
            drop(hooks);
            pool.contain(callback);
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
    pub(crate) fn remove(&self, task: &TaskState, pool: &Hooks, position: usize) {
        if task.is_stopped() {
            self.run(pool, position);
        }
        let me = thread::current().id();
        let mut hooks = sync::wait_until(
            &self.changed,
            lock(&self.hooks),
            Duration::MAX,
            |hooks| !matches!(hooks[position], Hook::Running(thread) if thread != me),
        );
        let _unused = std::mem::replace(&mut hooks[position], Hook::Vacant);
        drop(hooks);
    }

    /// Runs the hook, unless another thread has claimed it.
    pub(crate) fn run(&self, pool: &Hooks, position: usize) {
        let mut hooks = lock(&self.hooks);
        match std::mem::replace(&mut hooks[position], Hook::Running(thread::current().id())) {
            Hook::Armed(callback) => {
                drop(hooks);
                pool.contain(callback);
                lock(&self.hooks)[position] = Hook::Done;
                self.changed.notify_all();
            }
            claimed => hooks[position] = claimed,
        }
    }
}
