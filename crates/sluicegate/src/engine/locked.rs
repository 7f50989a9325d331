//! The guard on the pool's state. Dropping it does whatever the changes made under it call for.

use super::inbox::Inbox;
use super::{Engine, State, helpers, shutdown, threads, timer, waiters};
use crate::admission::gate::Phase;
use crate::panic::ignore_panic;
use crate::sync::parker::{Parker, Wakeup};
use crate::sync::{MutexGuard, lock};
use crate::time::{self, Nanos};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Waker;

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
    /// Takes the state's lock alone. Only a worker does that: see [`Engine::lock`].
    #[inline]
    pub(super) fn new(engine: &'a Engine) -> Self {
        let now = engine.settings.clock.now();
        let mut state = lock(&engine.state);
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
    pub(super) fn open_inbox(&mut self) -> &mut Inbox {
        let (engine, state) = (self.engine, &mut *self.state);
        self.inbox.get_or_insert_with(|| {
            let mut inbox = lock(&engine.inbox);
            if !inbox.tasks.is_empty() {
                for (id, task) in inbox.tasks.after(0) {
                    let time_left = time::time_left(task.accepted_at, task.deadline);
                    state.gate.accepted(id, task.class, time_left);
                }
                state.queue.append(&mut inbox.tasks);
                state.watchers.note_backlog(state.gate.backlog());
            }
            inbox
        })
    }

    pub(super) fn wake_all_workers(&mut self) {
        let sleepers: Vec<_> = self.open_inbox().idle.wake_all().collect();
        sleepers.into_iter().for_each(|it| self.after.unpark(it));
    }

    /// Whether a worker may leave the inbox alone: nothing that it did can concern anybody else.
    #[inline]
    pub(super) fn is_routine(&self) -> bool {
        self.inbox.is_none()
            && self.gate.phase == Phase::Open
            && self.gate.is_plain()
            && !self.waiters.are_due(&self.gate)
    }

    /// Restores what must hold whenever the locks are free.
    fn reconcile(&mut self) {
        self.open_inbox();
        self.gate.observe();
        waiters::serve(self);
        while self.gate.phase != Phase::Closed
            && self.gate.backlog_wants_thread()
            && threads::start_worker(self).is_ok()
        {}
        if self.gate.slow_delivery_wants_thread() {
            timer::watch_delivery(self);
        }
        // The wake-up rule of `queue::idle`.
        if self.gate.has_work()
            && let Some(sleeper) = self.open_inbox().idle.wake_one()
        {
            self.after.unpark(sleeper);
        }
        let next_change = self.gate.next_change();
        if next_change < self.timer.alarm() && timer::start(self).is_ok() {
            timer::wake_by(self, next_change);
        }
        let (backlog, load) = (self.gate.backlog(), self.gate.load());
        self.watchers.note_backlog(backlog);
        if load == 0 && self.watchers.note_idle() {
            self.engine.changed.notify_all();
        }
        let (allowance, alarm) = (self.gate.allowance(self.waiters.len()), self.timer.alarm());
        self.open_inbox().renew(allowance, alarm);
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_routine() {
            self.reconcile();
        }
        if !self.may_block && self.after.has_user_code() {
            helpers::take_over(self);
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

/// User code other than a task. It must contain its own panics.
pub(super) enum UserCode {
    Wake(Waker),
    Call(Box<dyn FnOnce() + Send>),
}

impl UserCode {
    #[inline]
    pub(super) fn run(self) {
        match self {
            Self::Wake(waker) => _ = ignore_panic(|| waker.wake()),
            Self::Call(call) => call(),
        }
    }
}

/// What must wait until the locks are free. Dropping it does it, threads first.
#[derive(Default)]
pub(super) struct AfterUnlock {
    parkers: Few<Arc<Parker>>,
    user_code: Few<UserCode>,
}

impl AfterUnlock {
    #[inline]
    pub(super) fn unpark(&mut self, parker: Arc<Parker>) {
        self.parkers.push(parker);
    }

    #[inline]
    pub(super) fn wake(&mut self, wakeup: Option<Wakeup>) {
        match wakeup {
            None => {}
            Some(Wakeup::Thread(parker)) => self.unpark(parker),
            Some(Wakeup::Future(waker)) => self.run(UserCode::Wake(waker)),
        }
    }

    #[inline]
    pub(super) fn run(&mut self, code: UserCode) {
        self.user_code.push(code);
    }

    pub(super) fn call(&mut self, call: impl FnOnce() + Send + 'static) {
        self.run(UserCode::Call(Box::new(call)));
    }

    #[inline]
    pub(super) fn has_user_code(&self) -> bool {
        self.user_code.first.is_some()
    }

    pub(super) fn drain_user_code(&mut self, each: impl FnMut(UserCode)) {
        self.user_code.drain(each);
    }
}

impl Drop for AfterUnlock {
    #[inline]
    fn drop(&mut self) {
        self.parkers.drain(|parker| parker.unpark());
        self.user_code.drain(UserCode::run);
    }
}

/// A list that allocates only from its second item.
struct Few<T> {
    first: Option<T>,
    rest: Vec<T>,
}

impl<T> Default for Few<T> {
    #[inline]
    fn default() -> Self {
        Self {
            first: None,
            rest: Vec::new(),
        }
    }
}

impl<T> Few<T> {
    #[inline]
    fn push(&mut self, item: T) {
        match self.first {
            None => self.first = Some(item),
            Some(_) => self.rest.push(item),
        }
    }

    #[inline]
    fn drain(&mut self, mut each: impl FnMut(T)) {
        if let Some(first) = self.first.take() {
            each(first);
            self.rest.drain(..).for_each(each);
        }
    }
}
