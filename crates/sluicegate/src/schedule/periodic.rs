//! A job that runs again and again, and the handle on it.

use super::agenda::Key;
use super::cadence::{Cadence, Next};
use super::desk::Desk;
use super::timer::Terms;
use crate::TaskError;
use crate::api::Options;
use crate::decide::Nanos;
use crate::engine::{Hooks, Turn};
use crate::sys::{self, Condvar, Mutex, local, lock};
use crate::task::Keeper;
use crate::task::job::State;
use std::any::TypeId;
use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The handle on a periodic job, from [`Every::start`](crate::Every::start). Cloning is cheap.
///
/// Dropping it lets the job run on, until its scheduler is dropped or its pool closes.
#[derive(Clone)]
pub struct Periodic(Arc<Record>);

/// Why a periodic job runs no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ended {
    /// [`Periodic::cancel`] was called.
    Cancelled,
    /// A run panicked, under [`Every::stop_on_panic`](crate::Every::stop_on_panic).
    Panicked,
    /// The pool closed, or the scheduler was dropped.
    ShutDown,
}

/// What has become of a periodic job's ticks. Each is run, skipped, refused or shed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PeriodicStats {
    /// Runs that are over, however they ended.
    pub runs: u64,
    /// Those of them that panicked.
    pub panicked: u64,
    /// Those of them that were still going at their deadline.
    pub timed_out: u64,
    /// Ticks that passed while the job was running, queued or late.
    pub skipped: u64,
    /// Runs that the pool refused.
    pub refused: u64,
    /// Runs that the pool accepted, and then evicted or let expire.
    pub shed: u64,
}

struct Record {
    desk: Arc<Desk>,
    key: Key,
    /// Taken inside the desk's lock.
    progress: Mutex<(PeriodicStats, Option<Ended>)>,
    has_ended: Condvar,
}

local! {
    static RUNNING: RefCell<Option<Periodic>> = const { RefCell::new(None) };
}

impl Periodic {
    pub(super) fn new(desk: Arc<Desk>, key: Key) -> Self {
        Self(Arc::new(Record {
            desk,
            key,
            progress: Mutex::new(Default::default()),
            has_ended: Condvar::new(),
        }))
    }

    /// The periodic job that is running on this thread, so that it can cancel itself.
    ///
    /// ```
    /// use sluicegate::{Ended, Periodic, Pool, Scheduler};
    /// use std::time::Duration;
    ///
    /// let pool = Pool::builder("poll").build()?;
    /// let scheduler = Scheduler::new(pool.handle());
    /// let mut tries = 0;
    /// let job = scheduler.every(Duration::from_millis(1)).start(move || {
    ///     tries += 1;
    ///     if tries == 3 {
    ///         Periodic::current().unwrap().cancel();
    ///     }
    /// })?;
    ///
    /// assert_eq!(job.await_end(Duration::MAX), Some(Ended::Cancelled));
    /// assert_eq!(job.stats().runs, 3);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn current() -> Option<Self> {
        RUNNING.try_with(|running| running.borrow().clone()).ok()?
    }

    /// Ends the job: no run starts after this, and one in progress is
    /// [asked to stop](crate::current). It never waits.
    pub fn cancel(&self) {
        if self.ended().is_none() {
            self.0.desk.cancel(self.0.key);
        }
    }

    /// Why the job has ended, once its last run is over and its closure has been dropped.
    pub fn ended(&self) -> Option<Ended> {
        lock(&self.0.progress).1
    }

    /// Blocks for at most `limit` until the job has [ended](Self::ended).
    pub fn await_end(&self, limit: Duration) -> Option<Ended> {
        let progress = lock(&self.0.progress);
        sys::wait_until(&self.0.has_ended, progress, limit, |now| now.1.is_some()).1
    }

    /// The job's counts so far.
    pub fn stats(&self) -> PeriodicStats {
        lock(&self.0.progress).0
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut PeriodicStats)) {
        change(&mut lock(&self.0.progress).0);
    }
}

impl fmt::Debug for Periodic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periodic")
            .field("stats", &self.stats())
            .field("ended", &self.ended())
            .finish()
    }
}

pub(super) type Routine = Box<dyn FnMut(State<'_>) + Send>;

/// The job itself.
pub(super) struct Recurring {
    pub(super) routine: Routine,
    pub(super) handle: Periodic,
    pub(super) cadence: Cadence,
    pub(super) options: Options,
    pub(super) state: Option<TypeId>,
    pub(super) stop_on_panic: bool,
    pub(super) has_panicked: bool,
}

impl Recurring {
    /// A job outlives whatever started it, so it carries no context from there.
    pub(super) fn terms(&self) -> Terms {
        Terms {
            options: self.options.clone(),
            state: self.state,
            ..Terms::default()
        }
    }

    /// Makes one run, and says whether it panicked.
    pub(super) fn run(&mut self, turn: &mut Turn<'_>) -> bool {
        let outer = RUNNING.with(|running| running.replace(Some(self.handle.clone())));
        let result = turn.call(&mut self.routine);
        RUNNING.with(|running| running.replace(outer));
        let panicked = result.map_err(|panic| turn.hooks().report(&panic)).is_err();
        self.has_panicked |= panicked;
        self.handle.count(|stats| {
            stats.runs += 1;
            stats.panicked += u64::from(panicked);
        });
        panicked
    }

    pub(super) fn count_unstarted(&self, why: &TaskError) {
        if matches!(why, TaskError::Evicted | TaskError::Expired) {
            self.handle.count(|stats| stats.shed += 1);
        }
    }

    /// Why the job must end of its own accord, if it must.
    pub(super) fn verdict(&self) -> Option<Ended> {
        (self.stop_on_panic && self.has_panicked).then_some(Ended::Panicked)
    }

    pub(super) fn after_run(&mut self, now: Nanos) -> Next {
        let next = self.cadence.after_run(now);
        self.handle.count(|stats| stats.skipped += next.skipped);
        next
    }

    pub(super) fn after_refusal(&mut self, now: Nanos) -> Next {
        let next = self.cadence.after_refusal(now);
        self.handle.count(|stats| {
            stats.refused += 1;
            stats.skipped += next.skipped;
        });
        next
    }

    pub(super) fn end(self, why: Ended, hooks: &Hooks) {
        hooks.drop_safely(self.routine);
        lock(&self.handle.0.progress).1 = Some(why);
        self.handle.0.has_ended.notify_all();
    }
}
