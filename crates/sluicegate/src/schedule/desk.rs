//! The timers of one scheduler, under their lock: setting, cancelling and closing.
//!
//! 1. The lock is taken inside the pool's `back` lock, never around any of the pool's.
//! 2. No user code runs under it; that includes wakers and destructors.
//! 3. A timer is in the agenda or in the pool, and moves into the pool under both their locks. So a
//!    cancel finds it in one or the other, and never waits for the scheduler's thread.

use super::SchedulerStats;
use super::agenda::{Agenda, Key};
use super::cadence::Next;
use super::periodic::{Ended, Recurring};
use super::stamp::Stamper;
use super::timer::Timer;
use crate::decide::{self, Nanos, Ticket};
use crate::engine::{Hooks, Shared, home};
use crate::sys::{Condvar, Mutex, MutexGuard, clock, lock, thread};
use crate::task::Keeper;
use crate::{Cancel, Reason, Refusal};
use std::any::TypeId;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) struct Desk {
    pub(super) pool: Arc<Shared>,
    pub(super) book: Mutex<Book>,
    /// Pairs with `book`; wakes the scheduler's thread.
    pub(super) bell: Condvar,
    /// Held while the thread is started.
    starting: Mutex<()>,
    /// The pool's clock drifts by seconds a day, which a long delay cannot afford.
    origin: Instant,
    #[cfg(test)]
    pub(super) jumped: std::sync::atomic::AtomicU64,
}

pub(super) struct Book {
    pub(super) agenda: Agenda<Stage>,
    /// When the thread will wake by itself; 0 while it is awake.
    pub(super) alarm: Nanos,
    pub(super) stats: SchedulerStats,
    pub(super) closed: bool,
    has_thread: bool,
    pub(super) stamper: Stamper,
    /// Workers that join a task which is not yet in the pool.
    joiners: Vec<(Key, thread::Thread)>,
}

pub(super) enum Stage {
    Waiting(Timer),
    InPool { ticket: Ticket, cancelled: bool },
}

/// The right to set one timer. It holds the lock.
pub(super) struct Room<'a>(&'a Desk, MutexGuard<'a, Book>);

impl Room<'_> {
    /// Sets the timer that `make` gives for a key and a due time.
    #[inline(always)]
    pub(super) fn set(self, delay: Duration, make: impl FnOnce(Key, Nanos) -> Timer) -> Key {
        let Room(desk, mut book) = self;
        let now = book.stamper.stamp(clock::now(), || desk.now());
        let due = now.saturating_add(decide::nanos(delay));
        book.stats.pending += 1;
        let key = book.agenda.insert(|key| Stage::Waiting(make(key, due)));
        desk.arm(book, key, due);
        key
    }
}

impl Book {
    /// Tells whoever joins this timer that it has stopped waiting.
    #[inline]
    pub(super) fn wake_joiner(&mut self, key: Key) {
        if let Some(position) = self.joiners.iter().position(|joiner| joiner.0 == key) {
            self.joiners.swap_remove(position).1.unpark();
        }
    }

    /// Takes out a timer that is waiting, which frees its room.
    #[inline(always)]
    pub(super) fn strike(&mut self, key: Key) -> Timer {
        self.stats.pending -= 1;
        self.wake_joiner(key);
        match self.agenda.remove(key) {
            Stage::Waiting(timer) => timer,
            Stage::InPool { .. } => unreachable!("the timer is waiting"),
        }
    }
}

impl Desk {
    pub(super) fn new(pool: Arc<Shared>, capacity: usize) -> Arc<Self> {
        let book = Book {
            agenda: Agenda::new(),
            alarm: 0,
            stats: SchedulerStats {
                capacity,
                ..SchedulerStats::default()
            },
            closed: false,
            has_thread: false,
            stamper: Stamper::default(),
            joiners: Vec::new(),
        };
        Arc::new(Self {
            pool,
            book: Mutex::new(book),
            bell: Condvar::new(),
            starting: Mutex::new(()),
            origin: Instant::now(),
            #[cfg(test)]
            jumped: 0.into(),
        })
    }

    #[inline]
    pub(super) fn now(&self) -> Nanos {
        let now = decide::nanos(self.origin.elapsed());
        #[cfg(test)]
        let now = now + self.jumped.load(std::sync::atomic::Ordering::SeqCst);
        now
    }

    /// Finds room for a timer whose task needs this type of worker `state`.
    #[inline(always)]
    pub(super) fn admit(self: &Arc<Self>, state: Option<TypeId>) -> Result<Room<'_>, Refusal> {
        let refusal = |reason| Refusal::new(reason, Duration::from_secs(1));
        if !self.pool.hooks.can_lend(state) {
            return Err(refusal(Reason::NoState));
        }
        let mut book = lock(&self.book);
        if !book.has_thread {
            drop(book);
            self.start_thread().map_err(refusal)?;
            book = lock(&self.book);
        }
        if book.closed {
            return Err(refusal(Reason::Closed));
        }
        if book.stats.pending >= book.stats.capacity {
            book.stats.turned_away += 1;
            return Err(refusal(Reason::Full));
        }
        Ok(Room(self, book))
    }

    #[cold]
    fn start_thread(self: &Arc<Self>) -> Result<(), Reason> {
        let _starting = lock(&self.starting);
        if !lock(&self.book).has_thread {
            self.pool.host("scheduler", self.clone())?;
            lock(&self.book).has_thread = true;
        }
        Ok(())
    }

    /// Arms a timer, unlocks, and wakes the thread if it would oversleep.
    #[inline(always)]
    fn arm(&self, mut book: MutexGuard<'_, Book>, key: Key, due: Nanos) {
        book.agenda.arm(key, due);
        if due < book.alarm {
            book.alarm = due;
            drop(book);
            self.bell.notify_one();
        }
    }

    /// Arms a periodic job for its next run.
    pub(super) fn rearm(&self, mut book: MutexGuard<'_, Book>, key: Key, next: Next) {
        book.stats.skipped += next.skipped;
        self.arm(book, key, next.due);
    }

    /// Receives a periodic job whose run is over or never began, and ends it or keeps it, unarmed.
    pub(super) fn take_back(&self, key: Key, job: Box<Recurring>) {
        let mut book = lock(&self.book);
        let closed = book.closed.then_some(Ended::ShutDown);
        let stage = book.agenda.get_mut(key).expect("its entry is kept for it");
        let cancelled = matches!(
            stage,
            Stage::InPool {
                cancelled: true,
                ..
            }
        );
        let ending = job
            .verdict()
            .or(cancelled.then_some(Ended::Cancelled))
            .or(closed);
        *stage = Stage::Waiting(Timer::Periodic(job));
        if let Some(why) = ending {
            let timer = book.strike(key);
            drop(book);
            timer.end(why, self.hooks());
        }
    }

    /// Forgets a delayed task, or arms a periodic job again. That waits until the job's place in the
    /// pool is free, or its next run might be refused because of its last.
    pub(super) fn left_pool(&self, key: Key) {
        let mut book = lock(&self.book);
        match book.agenda.get_mut(key) {
            Some(Stage::Waiting(Timer::Periodic(job))) => {
                let next = job.after_run(self.now());
                self.rearm(book, key, next);
            }
            Some(_) => drop(book.agenda.remove(key)),
            None => {}
        }
    }

    /// Ends the timers that are waiting, and the thread. Tasks already in the pool are the pool's.
    pub(super) fn close(&self) {
        let mut book = lock(&self.book);
        book.closed = true;
        let waiting = book
            .agenda
            .keys_where(|stage| matches!(stage, Stage::Waiting(_)));
        let timers: Vec<_> = waiting.into_iter().map(|key| book.strike(key)).collect();
        drop(book);
        self.bell.notify_one();
        for timer in timers {
            timer.end(Ended::ShutDown, self.hooks());
        }
    }
}

impl Keeper for Desk {
    fn cancel(&self, key: Key) -> Cancel {
        let mut book = lock(&self.book);
        match book.agenda.get_mut(key) {
            None => Cancel::TooLate,
            Some(Stage::Waiting(_)) => {
                let timer = book.strike(key);
                drop(book);
                timer.end(Ended::Cancelled, self.hooks());
                Cancel::Removed
            }
            Some(Stage::InPool { ticket, cancelled }) => {
                *cancelled = true;
                let ticket = *ticket;
                drop(book);
                self.pool.cancel(ticket)
            }
        }
    }

    /// A worker first waits for the task to fall due, as it may be the only one to run it (P10).
    fn help(&self, key: Key) {
        if home::kind_in(self.hooks()) != Some(home::Kind::Worker) {
            return;
        }
        let mut book = lock(&self.book);
        while let Some(Stage::Waiting(_)) = book.agenda.get_mut(key) {
            book.joiners.retain(|joiner| joiner.0 != key);
            book.joiners.push((key, thread::current()));
            drop(book);
            thread::park();
            book = lock(&self.book);
        }
        if let Some(&mut Stage::InPool { ticket, .. }) = book.agenda.get_mut(key) {
            drop(book);
            self.pool.help(ticket);
        }
    }

    fn hooks(&self) -> &Hooks {
        &self.pool.hooks
    }
}
