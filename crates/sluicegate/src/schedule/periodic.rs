//! A job that runs again and again, and the handle on it.

use super::cadence::{Cadence, Next};
use super::timers::{Cleanup, State, Timer, Timers};
use crate::api::options::Options;
use crate::engine::submission::Rejected;
use crate::queue::timers::TimerKey;
use crate::sync::{self, Condvar, Mutex, local, lock};
use crate::task::cell::{self, AnyCell};
use crate::task::hooks::Hooks;
use crate::task::job::{Job, Run, WorkerState};
use crate::task::runtime::Runtime;
use crate::task::{CancelCause, Owner};
use crate::time::Nanos;
use crate::{Outcome, Reason, TaskError};
use std::any::TypeId;
use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The handle on a periodic job, from [`Every::start`](crate::Every::start). Cloning is cheap.
///
/// Dropping it lets the job run on, until its scheduler is dropped or its pool closes.
#[derive(Clone)]
pub struct Periodic(Arc<JobRecord>);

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

pub(super) type Routine = Box<dyn FnMut(WorkerState<'_>) + Send>;

pub(super) struct JobSettings {
    pub(super) options: Options,
    pub(super) state: Option<TypeId>,
    pub(super) runtime: Runtime,
    pub(super) stop_on_panic: bool,
}

struct JobRecord {
    timers: Arc<Timers>,
    settings: JobSettings,
    /// Locked only by a run, and to drop it at the end.
    routine: Mutex<Option<Routine>>,
    /// Taken inside the scheduler's lock.
    progress: Mutex<Progress>,
    has_ended: Condvar,
}

struct Progress {
    stats: PeriodicStats,
    cadence: Cadence,
    /// The job is in one place at a time, which is why its runs cannot overlap.
    place: Whereabouts,
    /// Why it must end once its run is over.
    must_end: Option<Ended>,
    ended: Option<Ended>,
}

enum Whereabouts {
    Timers(TimerKey),
    Pool(AnyCell),
    Nowhere,
}

local! {
    static RUNNING: RefCell<Option<Periodic>> = const { RefCell::new(None) };
}

impl Periodic {
    pub(super) fn new(
        timers: Arc<Timers>,
        routine: Routine,
        settings: JobSettings,
        cadence: Cadence,
    ) -> Self {
        let progress = Progress {
            stats: PeriodicStats::default(),
            cadence,
            place: Whereabouts::Nowhere,
            must_end: None,
            ended: None,
        };
        Self(Arc::new(JobRecord {
            timers,
            settings,
            routine: Mutex::new(Some(routine)),
            progress: Mutex::new(progress),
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
        let (timers, mut state) = (&self.0.timers, self.0.timers.lock());
        let mut progress = lock(&self.0.progress);
        progress.must_end.get_or_insert(Ended::Cancelled);
        let place = std::mem::replace(&mut progress.place, Whereabouts::Nowhere);
        drop(progress);
        match place {
            Whereabouts::Timers(key) => {
                let timer = state.queue.remove(key);
                let cleanup = timer.map(|timer| timers.end(&mut state, timer, Ended::Cancelled));
                drop(state);
                cleanup.into_iter().for_each(|cleanup| cleanup());
            }
            Whereabouts::Pool(cell) => {
                drop(state);
                timers.engine.cancel(&cell.state, CancelCause::Choice);
            }
            Whereabouts::Nowhere => {}
        }
    }

    /// Why the job has ended, once its last run is over and its closure has been dropped.
    pub fn ended(&self) -> Option<Ended> {
        lock(&self.0.progress).ended
    }

    /// Blocks for at most `limit` until the job has [ended](Self::ended).
    pub fn await_end(&self, limit: Duration) -> Option<Ended> {
        let progress = lock(&self.0.progress);
        sync::wait_until(&self.0.has_ended, progress, limit, |now| {
            now.ended.is_some()
        })
        .ended
    }

    /// The job's counts so far.
    pub fn stats(&self) -> PeriodicStats {
        lock(&self.0.progress).stats
    }

    pub(super) fn arm(&self, state: &mut State, due: Nanos) {
        let key = self.0.timers.arm(state, due, Timer::Periodic(self.clone()));
        lock(&self.0.progress).place = Whereabouts::Timers(key);
    }

    fn rearm(&self, state: &mut State, next: impl FnOnce(&mut Cadence, Nanos) -> Next) {
        let mut progress = lock(&self.0.progress);
        let next = next(&mut progress.cadence, self.0.timers.now());
        progress.stats.skipped += next.skipped;
        state.stats.skipped += next.skipped;
        drop(progress);
        self.arm(state, next.due);
    }

    /// Offers the pool a run. A job outlives whatever started it, so it carries no context from
    /// there, only the runtime.
    pub(super) fn submit(self, state: &mut State) -> Option<Cleanup> {
        let timers = Arc::clone(&self.0.timers);
        let settings = &self.0.settings;
        let mut draft = timers.draft(
            settings.options.clone(),
            settings.state,
            crate::WhenFull::Refuse,
        );
        // The job is armed again only once its place is free, or its last run might refuse its next.
        let job = self.clone();
        draft.submission.extras().on_end = Some(Box::new(move |outcome| job.after_run(outcome)));
        let cell = cell::detached();
        let make =
            |job| -> (Job, _) { (smallbox::smallbox!(OneRun(job)), Some(Arc::clone(&cell))) };
        let send = || draft.send(&timers.engine, self.clone(), make);
        match settings.runtime.around(&timers.engine.hooks, send) {
            Err((Rejected::Refused(refusal), _)) if refusal.reason() == Reason::Closed => {
                return Some(timers.end(state, Timer::Periodic(self), Ended::ShutDown));
            }
            Err(_) => {
                state.stats.refused += 1;
                lock(&self.0.progress).stats.refused += 1;
                self.rearm(state, Cadence::after_refusal);
            }
            Ok(()) => {
                state.stats.submitted += 1;
                lock(&self.0.progress).place = Whereabouts::Pool(cell);
            }
        }
        None
    }

    fn after_run(self, outcome: Outcome) {
        use Outcome::{Completed, Evicted, Expired, Failed, Panicked, TimedOut};
        let timers = Arc::clone(&self.0.timers);
        let mut state = timers.lock();
        let mut progress = lock(&self.0.progress);
        progress.stats.runs +=
            u64::from(matches!(outcome, Completed | Failed | Panicked | TimedOut));
        progress.stats.timed_out += u64::from(outcome == TimedOut);
        progress.stats.shed += u64::from(matches!(outcome, Evicted | Expired));
        let ending = progress
            .must_end
            .or(state.is_closed.then_some(Ended::ShutDown));
        drop(progress);
        let Some(why) = ending else {
            return self.rearm(&mut state, Cadence::after_run);
        };
        let cleanup = timers.end(&mut state, Timer::Periodic(self), why);
        drop(state);
        cleanup();
    }

    pub(super) fn end(self, why: Ended) -> Cleanup {
        lock(&self.0.progress).place = Whereabouts::Nowhere;
        Box::new(move || {
            let routine = lock(&self.0.routine).take();
            self.0.timers.engine.hooks.drop_safely(routine);
            lock(&self.0.progress).ended = Some(why);
            self.0.has_ended.notify_all();
        })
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

/// One run of a job, as a task of the pool.
struct OneRun(Periodic);

impl Run for OneRun {
    fn call(&mut self, state: WorkerState<'_>, _: &Hooks) {
        struct Restore(Option<Periodic>);
        impl Drop for Restore {
            fn drop(&mut self) {
                RUNNING.with(|running| running.replace(self.0.take()));
            }
        }
        let _restore = Restore(RUNNING.with(|running| running.replace(Some(self.0.clone()))));
        lock(&self.0.0.routine)
            .as_mut()
            .expect("a job that has ended is not run")(state);
    }

    fn needs_state(&self) -> bool {
        self.0.0.settings.state.is_some()
    }

    /// Handing the error back has it reported.
    fn store_error(&mut self, error: TaskError) -> Option<TaskError> {
        if matches!(error, TaskError::Panicked(_)) {
            let mut progress = lock(&self.0.0.progress);
            progress.stats.panicked += 1;
            if self.0.0.settings.stop_on_panic {
                progress.must_end = Some(Ended::Panicked);
            }
        }
        Some(error)
    }
}
