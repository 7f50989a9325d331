//! The timers of one scheduler, which the pool's timer thread submits when they are due.
//!
//! The lock here is taken around the pool's, never inside it, and no user code runs under it. A timer
//! is submitted under it, so a cancel finds its task either here or in the pool.

use super::SchedulerStats;
use super::once::Delayed;
use super::periodic::{Ended, Periodic};
use crate::api::draft::{Draft, Via};
use crate::api::options::Options;
use crate::engine::submission::Submitter;
use crate::engine::threads::{helper, timer};
use crate::engine::{Engine, TimerClient, shutdown};
use crate::queue::timers::{TimerKey, TimerQueue};
use crate::sync::{self, Condvar, Mutex, MutexGuard, lock};
use crate::time::{self, NEVER, Nanos};
use crate::{Reason, Refusal, WhenFull};
use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

/// How many timers are submitted before the timer thread sees to the pool's deadlines again.
const MOST_AT_ONCE: usize = 64;

/// User code that is left to run once a timer has been taken out: wakers and destructors.
pub(super) type Cleanup = Box<dyn FnOnce() + Send>;

pub(super) struct Timers {
    pub(super) engine: Arc<Engine>,
    state: Mutex<State>,
    /// Notified, if a worker is joining a delayed task, whenever a timer leaves the queue.
    left: Condvar,
    /// Each delayed task that is due, and waits for room in the pool, has a clone of this.
    pub(super) waiting: Arc<()>,
}

pub(super) struct State {
    pub(super) queue: TimerQueue<Timer>,
    pub(super) stats: SchedulerStats,
    pub(super) is_closed: bool,
    is_registered: bool,
    /// The pool's timer will call no later than this.
    alarm: Nanos,
    joiners: usize,
}

pub(super) enum Timer {
    Once(Delayed),
    Periodic(Periodic),
}

impl Timers {
    pub(super) fn new(engine: Arc<Engine>, capacity: usize) -> Arc<Self> {
        let state = State {
            queue: TimerQueue::default(),
            stats: SchedulerStats {
                capacity,
                ..SchedulerStats::default()
            },
            is_closed: false,
            is_registered: false,
            alarm: NEVER,
            joiners: 0,
        };
        Arc::new(Self {
            engine,
            state: Mutex::new(state),
            left: Condvar::new(),
            waiting: Arc::new(()),
        })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn now(&self) -> Nanos {
        self.engine.settings.clock.exact()
    }

    pub(super) fn after(&self, delay: Duration) -> Nanos {
        self.now().saturating_add(time::nanos(delay))
    }

    /// Counts a new timer whose task needs this type of worker state. It must then be [armed](Self::arm).
    pub(super) fn admit(
        self: &Arc<Self>,
        needs: Option<TypeId>,
    ) -> Result<MutexGuard<'_, State>, Refusal> {
        let refusal = |reason| Refusal::new(reason, Duration::from_secs(1));
        if !self.engine.hooks.can_lend(needs) {
            return Err(refusal(Reason::NoState));
        }
        let mut state = self.lock();
        if !state.is_registered {
            timer::add_client(&self.engine, Arc::downgrade(self) as _).map_err(refusal)?;
            state.is_registered = true;
        }
        if state.is_closed {
            return Err(refusal(Reason::Closed));
        }
        if state.stats.pending + Arc::strong_count(&self.waiting) > state.stats.capacity {
            state.stats.turned_away += 1;
            return Err(refusal(Reason::Full));
        }
        state.stats.pending += 1;
        Ok(state)
    }

    pub(super) fn arm(&self, state: &mut State, due: Nanos, timer: Timer) -> TimerKey {
        if due < state.alarm {
            state.alarm = due;
            timer::call_clients_by(&self.engine, due);
        }
        state.queue.insert(due, timer)
    }

    /// Takes out a timer that is not yet due, and ends it. The caller must clean up after unlocking.
    #[must_use]
    pub(super) fn end(&self, state: &mut State, timer: Timer, why: Ended) -> Cleanup {
        state.stats.pending -= 1;
        self.wake_joiners(state);
        match timer {
            Timer::Once(task) => task.end(why, &self.engine),
            Timer::Periodic(job) => job.end(why),
        }
    }

    /// Blocks until a timer has been submitted or has ended.
    pub(super) fn await_due(&self, key: TimerKey) {
        let mut state = self.lock();
        state.joiners += 1;
        let has_left = |state: &State| !state.queue.contains(key);
        sync::wait_until(&self.left, state, Duration::MAX, has_left).joiners -= 1;
    }

    fn wake_joiners(&self, state: &State) {
        if state.joiners > 0 {
            self.left.notify_all();
        }
    }

    /// Ends the timers that are waiting. Tasks already in the pool are the pool's.
    #[must_use]
    pub(super) fn close(&self) -> Vec<Cleanup> {
        let mut state = self.lock();
        let mut cleanups = Vec::new();
        state.is_closed = true;
        let mut lost = 0;
        let mut unseen = 0;
        while let Some(timer) = state.queue.pop_due(NEVER) {
            if let Timer::Once(task) = &timer {
                lost += 1;
                unseen += usize::from(task.is_detached());
            }
            cleanups.push(self.end(&mut state, timer, Ended::ShutDown));
        }
        if lost > 0 {
            shutdown::note_lost_timers(&self.engine, lost, unseen);
        }
        cleanups
    }

    /// Starts the clock of a task that is due. The pool's own policy could hold up the timer thread,
    /// with a task or the destructor of one, so it has another.
    pub(super) fn draft(
        &self,
        mut options: Options,
        state: Option<TypeId>,
        when_full: WhenFull,
    ) -> Draft {
        options.when_full = Some(when_full);
        let mut draft = Draft::new(&self.engine, options, state, Via::Spawn);
        draft.submission.submitter = Submitter::Timer;
        draft
    }
}

impl TimerClient for Timers {
    fn run_due(&self) -> Nanos {
        let mut state = self.lock();
        let now = self.now();
        let mut cleanups = Vec::new();
        for _ in 0..MOST_AT_ONCE {
            match state.queue.pop_due(now) {
                Some(Timer::Once(task)) => cleanups.extend(task.submit(self, &mut state)),
                Some(Timer::Periodic(job)) => cleanups.extend(job.submit(&mut state)),
                None => break,
            }
        }
        self.wake_joiners(&state);
        let next = state.queue.next_due();
        state.alarm = next;
        drop(state);
        helper::call_each(&self.engine, cleanups);
        next
    }

    fn pool_closed(&self) -> Vec<Cleanup> {
        self.close()
    }
}
