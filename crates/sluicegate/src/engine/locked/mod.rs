//! The pool while its lock is held, and the changes that are made to it then.
//!
//! Nothing here takes or releases the main lock, or runs user code. What has to wait until the lock is
//! free goes into [`Locked::after`].

pub(super) mod admit;
pub(super) mod grants;
pub(super) mod outcomes;
pub(super) mod settle;
pub(super) mod tasks;
pub(super) mod threads;
pub(super) mod waiting;

use super::parts::after_unlock::AfterUnlock;
use super::parts::inbox::Inbox;
use super::state::{Engine, State};
use crate::sync::{MutexGuard, lock};
use crate::time::Nanos;
use std::ops::{Deref, DerefMut};

/// The pool, standing still.
pub(super) struct Locked<'a> {
    pub(super) engine: &'a Engine,
    pub(super) now: Nanos,
    // Fields are dropped in this order: the locks first, then what was put off until they are free.
    inbox: Option<MutexGuard<'a, Inbox>>,
    state: MutexGuard<'a, State>,
    pub(super) after: AfterUnlock,
}

impl<'a> Locked<'a> {
    #[inline(always)]
    pub(super) fn new(engine: &'a Engine, now: Nanos, mut state: MutexGuard<'a, State>) -> Self {
        state.gate.advance(now);
        Self {
            engine,
            now,
            inbox: None,
            state,
            after: AfterUnlock::default(),
        }
    }

    /// Takes the inbox's lock too, if it is not held yet, and moves the inbox's tasks to the queue.
    ///
    /// The gate's counts are exact from then on, and the inbox's allowance will be renewed.
    #[inline]
    pub(super) fn hold_inbox(&mut self) -> &mut Inbox {
        let state = &mut *self.state;
        self.inbox.get_or_insert_with(|| {
            let mut inbox = lock(&self.engine.inbox);
            let count = inbox.empty_into(&mut state.queue, &mut state.new_flows);
            tell_gate_of_newest(state, count);
            inbox
        })
    }

    #[inline]
    pub(super) fn holds_inbox(&self) -> bool {
        self.inbox.is_some()
    }

    /// Moves the inbox's tasks to the queue, and keeps the submitters waiting no longer than that takes.
    /// Workers were woken for those tasks as they came in, so this calls for nothing further.
    #[inline]
    pub(super) fn collect_inbox(&mut self) {
        if self.inbox.is_none() {
            let state = &mut *self.state;
            let count = lock(&self.engine.inbox).empty_into(&mut state.queue, &mut state.new_flows);
            tell_gate_of_newest(state, count);
        }
    }

    /// Wakes a worker if a task could start, and too few are on their way for so many `tasks`.
    pub(super) fn wake_worker_for(&mut self, tasks: usize) {
        if self.gate.has_work()
            && let Some(sleeper) = self.hold_inbox().idle_workers().wake_one(tasks)
        {
            self.after.unpark(sleeper);
        }
    }

    pub(super) fn wake_all_workers(&mut self) {
        let sleepers: Vec<_> = self.hold_inbox().idle_workers().wake_all().collect();
        for sleeper in sleepers {
            self.after.unpark(sleeper);
        }
    }

    /// Has each joiner that waits for a key look again.
    #[inline]
    pub(super) fn wake_joiners(&mut self) {
        while let Some(parker) = self.joiners.pop_waiting_for_key() {
            self.after.unpark(parker);
        }
    }

    /// Has the timer look at the pool no later than `moment`.
    #[inline]
    pub(super) fn wake_timer_by(&mut self, moment: Nanos) {
        if let Some(parker) = self.timer.ring_by(moment) {
            self.after.unpark(parker);
        }
    }

    /// Counts a request that is new to the pool.
    pub(super) fn open_request(&mut self) {
        if self.engine.requests.open() {
            self.tell_gate_of_requests();
        }
    }

    /// Gives the gate the number of open requests: as a drain begins, and at each change from then on.
    pub(super) fn tell_gate_of_requests(&mut self) {
        let count = self.engine.requests.watch();
        self.gate.set_open_requests(count);
    }
}

/// Tells the gate of so many tasks that have just come from the inbox, which need not be locked for this.
#[inline]
fn tell_gate_of_newest(state: &mut State, count: usize) {
    if count == 0 {
        return;
    }
    let mut flows = state.new_flows.drain(..);
    for (id, task) in state.queue.newest(count) {
        let facts = &mut task.facts;
        if let Some((key, priority)) = flows.next() {
            facts.class.flow = state.gate.flow(key.as_ref(), priority, std::iter::empty());
        }
        state.gate.accepted(id, facts.class, facts.time_given());
    }
    state.watchers.note_backlog(state.gate.backlog());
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
