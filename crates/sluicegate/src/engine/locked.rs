//! The guard on the pool's state. Dropping it does whatever the changes made under it call for.

use super::after_unlock::AfterUnlock;
use super::inbox::Inbox;
use super::{Engine, State, helpers, permit, shutdown, threads, timer, waiters};
use crate::admission::gate::Phase;
use crate::sync::{self, MutexGuard, lock};
use crate::time::Nanos;
use std::ops::{Deref, DerefMut};

/// The pool, standing still. By convention a guard is called `pool`.
pub(super) struct Locked<'a> {
    pub(super) engine: &'a Engine,
    pub(super) now: Nanos,
    /// False if this thread has something to do next that must not wait, such as a task to run or
    /// deadlines to keep. Helper threads then take the user code in `after`.
    pub(super) may_block: bool,
    // Fields are dropped in this order: the locks first, then what was put off until they are free.
    inbox: Option<MutexGuard<'a, Inbox>>,
    state: MutexGuard<'a, State>,
    pub(super) after: AfterUnlock,
}

impl<'a> Locked<'a> {
    /// Takes the state's lock alone, and leaves the inbox to the submitters until it is needed. The
    /// caller has just read the time.
    #[inline]
    pub(super) fn for_worker(engine: &'a Engine, now: Nanos) -> Self {
        let (state, now) = match sync::lock_if_free(&engine.state) {
            Some(state) => (state, now),
            // The wait must not count as part of the next task's run, or its key could seem slow.
            None => (
                sync::lock_contended(&engine.state),
                engine.settings.clock.now(),
            ),
        };
        Self::new(engine, now, state)
    }

    /// Takes both locks. The caller has just read the time.
    #[inline]
    pub(super) fn whole(engine: &'a Engine, now: Nanos) -> Self {
        let mut pool = Self::new(engine, now, lock(&engine.state));
        pool.drain_inbox();
        pool
    }

    #[inline]
    fn new(engine: &'a Engine, now: Nanos, mut state: MutexGuard<'a, State>) -> Self {
        state.gate.advance(now);
        Self {
            engine,
            now,
            may_block: true,
            inbox: None,
            state,
            after: AfterUnlock::default(),
        }
    }

    /// Takes the inbox's lock too, if it is not held yet, and moves the inbox's tasks to the queue.
    #[inline]
    pub(super) fn inbox(&mut self) -> &mut Inbox {
        let (engine, state) = (self.engine, &mut *self.state);
        self.inbox.get_or_insert_with(|| {
            let mut inbox = lock(&engine.inbox);
            let count = state.take_tasks(&mut inbox);
            state.tell_gate(count);
            inbox
        })
    }

    /// Moves the inbox's tasks to the queue, and keeps the submitters waiting no longer than that takes.
    /// The wake-up rule was kept as each came in, so this calls for nothing further.
    #[inline]
    pub(super) fn collect_inbox(&mut self) {
        if self.inbox.is_none() {
            let count = self.state.take_tasks(&mut lock(&self.engine.inbox));
            self.state.tell_gate(count);
        }
    }

    /// As [`Locked::inbox`], for the sake of what it does: the gate's counts are exact from now on, and
    /// the guard will renew the inbox's allowance.
    #[inline]
    pub(super) fn drain_inbox(&mut self) {
        self.inbox();
    }

    /// Wakes a worker if a task could start, and too few are on their way for so many `tasks`.
    pub(super) fn wake_worker_for(&mut self, tasks: usize) {
        if self.gate.has_work()
            && let Some(sleeper) = self.inbox().idle.wake_one(tasks)
        {
            self.after.unpark(sleeper);
        }
    }

    pub(super) fn wake_all_workers(&mut self) {
        let sleepers: Vec<_> = self.inbox().idle.wake_all().collect();
        sleepers.into_iter().for_each(|it| self.after.unpark(it));
    }

    /// False only for a worker that stays awake, while nobody waits for a place or a thread. No task was
    /// stalled before and none is now, so the wake-up rule holds as it did.
    #[inline]
    pub(super) fn needs_reconciling(&self) -> bool {
        self.inbox.is_some()
            || self.gate.phase != Phase::Open
            || self.gate.has_new_thread_limit()
            || self.gate.is_stalled()
            || self.gate.slow_delivery_wants_thread()
            || self.waiters.are_due(&self.gate)
    }

    /// Restores what must hold whenever the locks are free.
    fn reconcile(&mut self) {
        self.drain_inbox();
        waiters::serve(self);
        let is_limiter = self.engine.settings.is_limiter;
        while is_limiter && permit::grant(self) && self.waiters.len() > 0 {
            waiters::serve(self);
        }
        self.gate.settle_threads();
        while self.gate.phase != Phase::Closed
            && self.gate.backlog_wants_thread()
            && threads::start_worker(self).is_ok()
        {}
        if self.gate.slow_delivery_wants_thread() {
            timer::watch_delivery(self);
        }
        // The wake-up rule of `queue::idle`.
        let spare = self.gate.spare_workers();
        self.inbox().idle.set_spare(spare);
        self.wake_worker_for(1);
        let next_change = self.gate.next_change();
        if next_change < self.timer.alarm() && timer::start(self).is_ok() {
            timer::wake_by(self, next_change);
        }
        let (backlog, load) = (self.gate.backlog(), self.gate.load());
        self.watchers.note_backlog(backlog);
        if load == 0 && self.watchers.note_idle() {
            self.engine.changed.notify_all();
        }
        // A limiter has no worker to empty the inbox.
        if !is_limiter {
            let (allowance, alarm) = (self.gate.allowance(self.waiters.len()), self.timer.alarm());
            self.inbox().renew(allowance, alarm);
        }
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.needs_reconciling() {
            self.reconcile();
        }
        if let Some(after) = &mut self.after.0 {
            after.offload(&mut self.state.helpers, self.may_block);
        }
        if self.helpers.has_work() {
            helpers::wake_or_start_one(self);
        }
        if self.gate.phase != Phase::Open {
            shutdown::wind_down(self);
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}
