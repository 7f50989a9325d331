//! Threads for user code that somebody else must not be held up by: the wakers that the timer would
//! call, the destructors of other callers' closures, and cancel hooks.
//!
//! Any of these may block, so none waits behind another: a helper that takes one wakes or starts the
//! next helper if more is left. Helpers start on first need, and end when they have been idle a while.

use super::{Engine, Locked, threads};
use crate::panic::ignore_panic;
use crate::queue::idle::Idle;
use crate::sync::parker::Parker;
use crate::task::QueuedTask;
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

/// Beyond this many helpers, only an urgent call gets a new one.
const MOST: usize = 256;
const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// User code other than a task. It must contain its own panics.
pub(crate) type Call = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Helpers {
    /// Wakers and cancel hooks go first: a caller or a running task is waiting for each.
    urgent: VecDeque<Call>,
    calls: VecDeque<Call>,
    idle: Idle<Arc<Parker>>,
    threads: usize,
}

impl Helpers {
    pub(super) fn wake(&mut self, waker: Waker) {
        self.call_urgently(Box::new(|| _ = ignore_panic(|| waker.wake())));
    }

    pub(super) fn call_urgently(&mut self, call: Call) {
        self.urgent.push_back(call);
    }

    pub(super) fn call(&mut self, call: Call) {
        self.calls.push_back(call);
    }

    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !(self.urgent.is_empty() && self.calls.is_empty())
    }

    pub(super) fn wake_all(&mut self) -> Vec<Arc<Parker>> {
        self.idle.wake_all().collect()
    }

    fn pop(&mut self) -> Option<Call> {
        self.urgent.pop_front().or_else(|| self.calls.pop_front())
    }
}

/// Has a helper drop what is left of a task that never ran. The gate counts it until then (P1).
pub(super) fn drop_task(pool: &mut Locked<'_>, task: QueuedTask) {
    let engine = pool.engine.arc();
    pool.gate.claims.undropped += 1;
    pool.helpers.call(Box::new(move || {
        engine.hooks.drop_safely(task);
        engine.lock().gate.claims.undropped -= 1;
    }));
}

/// Has helpers make these calls, which must contain their own panics.
pub(crate) fn call_each(engine: &Engine, calls: Vec<Call>) {
    if !calls.is_empty() {
        let mut pool = engine.lock();
        pool.may_block = false;
        (pool.helpers.calls).extend(calls);
    }
}

/// Sees that some helper is on its way to the work that there is.
pub(super) fn wake_or_start_one(pool: &mut Locked<'_>) {
    let helpers = &mut pool.helpers;
    if let Some(sleeper) = helpers.idle.wake_one(1) {
        return pool.after.unpark(sleeper);
    }
    if helpers.idle.has_searcher() || (helpers.threads >= MOST && helpers.urgent.is_empty()) {
        return;
    }
    if threads::start_other(pool, "helper", main).is_ok() {
        pool.helpers.threads += 1;
        pool.helpers.idle.add_searcher();
    } else if pool.helpers.threads == 0 {
        // To hold this thread up is better than a caller who is never woken.
        while let Some(code) = pool.helpers.pop() {
            pool.after.call(code);
        }
    }
}

/// The body of a helper thread.
fn main(engine: &Engine) {
    let parker = Parker::new();
    let mut was_woken = true;
    loop {
        let mut pool = engine.lock();
        (pool.helpers.idle).leave(|sleeper| Arc::ptr_eq(sleeper, &parker));
        while let Some(code) = pool.helpers.pop() {
            drop(pool);
            code();
            (pool, was_woken) = (engine.lock(), true);
        }
        if !was_woken || pool.gate.is_drained() {
            pool.helpers.threads -= 1;
            return;
        }
        pool.helpers.idle.sleep(Arc::clone(&parker));
        pool.may_block = false;
        drop(pool);
        was_woken = parker.park(KEEP_ALIVE);
    }
}
