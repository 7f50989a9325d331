//! The pool itself: two halves under a lock each, and the threads that move tasks between them.
//!
//! Submitters push onto the [`Back`]. Workers pop from the [`Front`], and take the back's oldest
//! lane when theirs runs dry. So the two sides rarely meet, and order is kept. Everything
//! rarer takes [`Both`] locks and sees the whole pool standing still.
//!
//! 1. Locks are taken in the order `launcher`, `front`, `back`.
//! 2. No user code runs under `front` or `back`; that includes wakers and destructors.
//! 3. A task is in exactly one lane or seat from acceptance to outcome, and moves only under the
//!    locks of both ends. Whoever takes it out for good counts its outcome in the same step and
//!    answers its handle after unlocking (P3, P12).
//! 4. Whoever changes anything under both locks ends with [`Both::settle`].

mod back;
mod control;
#[cfg(feature = "rayon")]
pub(crate) mod crew;
mod detour;
mod front;
mod headroom;
pub(crate) mod home;
mod hooks;
mod husks;
mod life;
mod reaper;
mod snapshot;
mod stop;
mod submit;
#[cfg(test)]
mod tests;
mod timer;
mod turn;
mod wait;
#[cfg(feature = "tracing")]
mod watch;
mod worker;

pub(crate) use headroom::Headroom;
pub(crate) use hooks::Hooks;
pub use hooks::TaskInfo;
pub(crate) use life::Guest;
pub(crate) use reaper::Reaper;
pub(crate) use submit::{Request, Submitter, Way};
pub(crate) use turn::Turn;
pub(crate) use wait::Permit;

use crate::decide::gate::Gate;
use crate::decide::pace::Pace;
use crate::decide::{Nanos, Ticket};
use crate::stats::labels::Labels;
use crate::sys::atomic::{AtomicBool, AtomicU64, Ordering};
use crate::sys::census::Census;
use crate::sys::{Condvar, Mutex, MutexGuard, clock, lock};
use crate::task::Listing;
use crate::task::parcel::Parcel;
use crate::{Outcome, TaskError, WhenFull};
use back::Back;
use crossbeam_utils::CachePadded;
use front::Front;
use life::Launcher;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// The settings that never change.
pub(crate) struct Settings {
    pub(crate) when_full: WhenFull,
    pub(crate) timeout: Option<Duration>,
    pub(crate) stack_size: Option<usize>,
    /// In a fork/join pool, how many threads work on each task.
    pub(crate) crew: Option<usize>,
    pub(crate) stuck_after: Duration,
}

pub(crate) struct Shared {
    back: CachePadded<Mutex<Back>>,
    front: CachePadded<Mutex<Front>>,
    progress: CachePadded<Progress>,
    /// Tells the spinning worker that a task may be queued. Only a hint.
    stocked: CachePadded<AtomicBool>,
    pub(crate) settings: Settings,
    pub(crate) hooks: Arc<Hooks>,
    pub(crate) listing: Listing,
    pub(crate) labels: Labels,
    has_timer: AtomicBool,
    #[cfg(feature = "tracing")]
    watch: watch::Watch,
    launcher: Mutex<Launcher>,
    census: Arc<Census>,
    /// Pairs with `back`; notified when a thread ends and when the pool terminates.
    thread_ended: Condvar,
    me: Weak<Self>,
}

/// What each side needs to know of the other without taking its lock.
struct Progress {
    /// Copies of the front's figures, which submitters read when the pool looks full.
    finished: AtomicU64,
    pace: AtomicU64,
    /// From this value of `finished` on, the back must hear of every task that ends.
    settle_at: AtomicU64,
}

impl Shared {
    pub(crate) fn new(gate: Gate, settings: Settings, hooks: Hooks) -> Arc<Self> {
        // Calibrates the clock now rather than in somebody's first submission.
        clock::now();
        let progress = Progress {
            finished: AtomicU64::new(0),
            settle_at: AtomicU64::new(0),
            pace: AtomicU64::new(Pace::UNKNOWN.0),
        };
        Arc::new_cyclic(|me: &Weak<Self>| Self {
            back: Mutex::new(Back::new(gate)).into(),
            front: Mutex::new(Front::new()).into(),
            progress: progress.into(),
            stocked: AtomicBool::new(false).into(),
            settings,
            hooks: Arc::new(hooks),
            listing: Listing::new(me.clone()),
            labels: Labels::new(),
            has_timer: AtomicBool::new(false),
            #[cfg(feature = "tracing")]
            watch: watch::Watch::new(),
            launcher: Mutex::new(Launcher::default()),
            census: Arc::default(),
            thread_ended: Condvar::new(),
            me: me.clone(),
        })
    }

    fn arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("it is borrowed, so it is alive")
    }

    #[inline]
    fn publish(&self, front: &Front) {
        self.progress.pace.store(front.pace.0, Ordering::Relaxed);
        self.progress
            .finished
            .store(front.finished, Ordering::Release);
    }

    /// Brings the gate up to date without the front's lock.
    #[inline]
    fn refresh(&self, back: &mut Back, now: Nanos) {
        let finished = self.progress.finished.load(Ordering::Acquire);
        back.gate.observe(
            now,
            finished,
            Pace(self.progress.pace.load(Ordering::Relaxed)),
        );
    }

    #[inline]
    fn set_settle_at(&self, back: &Back) {
        let always = back.gate.is_adapting() || back.gate.has_excess();
        let at = if always { 0 } else { back.line.serve_at() };
        if self.progress.settle_at.load(Ordering::Relaxed) != at {
            self.progress.settle_at.store(at, Ordering::Relaxed);
        }
    }

    fn lock_both(&self) -> Both<'_> {
        let now = clock::now();
        self.lock_back_too(lock(&self.front), now)
    }

    #[inline]
    fn lock_back_too<'a>(&'a self, front: MutexGuard<'a, Front>, now: Nanos) -> Both<'a> {
        let mut back = lock(&self.back);
        back.gate.observe(now, front.finished, front.pace);
        Both {
            back,
            front,
            shared: self,
            now,
        }
    }

    /// Answers the handle of a task that will never run, and drops its closure.
    fn abandon(&self, mut parcel: Parcel, why: TaskError) {
        parcel.job.fail(why);
        self.hooks.drop_safely(parcel);
    }
}

/// Both locks, with the gate up to date.
struct Both<'a> {
    back: MutexGuard<'a, Back>,
    front: MutexGuard<'a, Front>,
    shared: &'a Shared,
    now: Nanos,
}

impl<'a> Both<'a> {
    /// Lets go of the front. Nothing may have been changed.
    fn into_back(self) -> MutexGuard<'a, Back> {
        self.back
    }

    /// The tasks in the queue with a ticket above `ticket`, oldest first.
    fn queue_after(&self, ticket: Ticket) -> impl Iterator<Item = (Ticket, &Parcel)> {
        self.front
            .lane
            .after(ticket)
            .chain(self.back.backlog.after(ticket))
    }

    fn find(&self, ticket: Ticket) -> Option<&Parcel> {
        self.front
            .lane
            .get(ticket)
            .or_else(|| self.back.backlog.get(ticket))
    }

    /// The oldest task that is not bound for an idle worker.
    fn oldest_waiting(&self) -> Option<Ticket> {
        let in_queue = self.front.lane.len() + self.back.backlog.len();
        let bound = in_queue.saturating_sub(self.back.gate.waiting());
        self.queue_after(crate::decide::NO_TICKET)
            .nth(bound)
            .map(|entry| entry.0)
    }

    /// Moves the oldest task into `slot`.
    #[inline]
    fn pop_into<'s>(&mut self, slot: &'s mut Option<Parcel>) -> Option<(Ticket, &'s mut Parcel)> {
        if self.front.lane.is_empty() && !self.back.backlog.is_empty() {
            self.back.backlog.hand_over(&mut self.front.lane);
            self.front.husks.pass_to(&mut self.back.husks);
        }
        self.front.lane.pop_into(slot)
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Parcel> {
        self.front
            .lane
            .remove(ticket)
            .or_else(|| self.back.backlog.remove(ticket))
    }

    /// Counts an accepted task that will never run, which frees its place (P5).
    fn write_off(&mut self, parcel: &Parcel, outcome: Outcome) {
        self.front.count(outcome, parcel.tag.label(), None);
        self.shared.publish(&self.front);
        self.back
            .gate
            .observe(self.now, self.front.finished, self.front.pace);
        if matches!(
            outcome,
            Outcome::Discarded | Outcome::Evicted | Outcome::Expired
        ) {
            self.back.gate.shed();
        }
    }

    /// Removes a task from the queue and writes it off.
    fn strike(&mut self, ticket: Ticket, outcome: Outcome) -> Option<Parcel> {
        self.remove(ticket)
            .inspect(|parcel| self.write_off(parcel, outcome))
    }

    /// Gives free places to waiting submitters, applies the wake-up rule, and unlocks.
    #[inline]
    fn settle(mut self) {
        let served = if self.back.line.is_empty() {
            Vec::new()
        } else {
            self.serve_line()
        };
        self.shared.set_settle_at(&self.back);
        if self.front.running == 0 {
            self.back.idle.none_is_running();
        }
        let stocked = !(self.front.lane.is_empty() && self.back.backlog.is_empty());
        let sleeper = self.back.advertise(self.shared, stocked);
        drop(self);
        if let Some(sleeper) = sleeper {
            sleeper.ring();
        }
        for (promise, served) in served {
            promise.keep(served);
        }
    }
}
