//! Describing a periodic job.

use super::Scheduler;
use super::cadence::{Cadence, Mode};
use super::periodic::{JobSettings, Periodic, Routine};
use crate::api::options::{Options, task_options};
use crate::task::job;
use crate::task::runtime::Runtime;
use crate::{ConfigError, Error, time};
use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

/// A periodic job's settings, from [`Scheduler::every`]. End with [`start`](Self::start).
///
/// Each run is a task of the pool, and the runs of one job never overlap. By default the ticks lie
/// on a fixed grid, the first one period from the start. A tick that passes while the job is
/// running, queued or late is skipped; one that the pool refuses is lost. The job goes on after
/// either, and after a panic, and [counts](Periodic::stats) all three.
///
/// ```
/// use sluicegate::{Ended, Pool, Scheduler};
/// use std::time::Duration;
///
/// let pool = Pool::builder("chores").build()?;
/// let scheduler = Scheduler::new(pool.handle());
/// let (beat, beats) = std::sync::mpsc::channel();
/// let job = scheduler
///     .every(Duration::from_millis(1))
///     .label("heartbeat")
///     .start(move || beat.send(()).unwrap())?;
///
/// assert_eq!(beats.iter().take(3).count(), 3);
/// job.cancel();
/// assert_eq!(job.await_end(Duration::MAX), Some(Ended::Cancelled));
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "there is no job until `start`"]
pub struct Every<'a> {
    scheduler: &'a Scheduler,
    period: Duration,
    first_after: Duration,
    mode: Mode,
    stop_on_panic: bool,
    options: Options,
}

impl<'a> Every<'a> {
    pub(super) fn new(scheduler: &'a Scheduler, period: Duration) -> Self {
        Self {
            scheduler,
            period,
            first_after: period,
            mode: Mode::Skip,
            stop_on_panic: false,
            options: Options::default(),
        }
    }

    /// The delay before the first run, in place of one period. It may be zero.
    pub fn first_after(mut self, delay: Duration) -> Self {
        self.first_after = delay;
        self
    }

    /// Counts each period from the end of the run before, rather than on a grid. No tick can then
    /// be missed, so [`catch_up`](Self::catch_up) has no effect.
    pub fn fixed_delay(mut self) -> Self {
        self.mode = Mode::FixedDelay;
        self
    }

    /// Runs missed ticks late, one straight after another, rather than skipping them.
    pub fn catch_up(mut self) -> Self {
        if self.mode == Mode::Skip {
            self.mode = Mode::CatchUp;
        }
        self
    }

    /// Ends the job at its first panic. With or without this, a panic goes to the pool's
    /// [panic hook](crate::Builder::on_panic).
    pub fn stop_on_panic(mut self) -> Self {
        self.stop_on_panic = true;
        self
    }

    task_options! {
        /// The [time-out](crate::TaskBuilder::timeout) of each run, from when it is due.
    }

    /// Starts the job.
    ///
    /// # Errors
    ///
    /// If the period is zero, the scheduler is full or the pool is closed.
    pub fn start<F>(self, mut job: F) -> Result<Periodic, Error>
    where
        F: FnMut() + Send + 'static,
    {
        self.start_routine(Box::new(move |_| job()), None)
    }

    /// As [`start`](Self::start), lending each run its [worker's state](crate::Builder::worker_state).
    ///
    /// ```
    /// use sluicegate::{Pool, Scheduler};
    /// use std::time::Duration;
    ///
    /// let pool = Pool::single("chores").worker_state(|| 0_u32).build()?;
    /// let scheduler = Scheduler::new(pool.handle());
    /// let (report, reports) = std::sync::mpsc::channel();
    /// scheduler.every(Duration::from_millis(1)).start_with(move |runs: &mut u32| {
    ///     *runs += 1;
    ///     _ = report.send(*runs);
    /// })?;
    /// assert!(reports.iter().take(3).eq([1, 2, 3]));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `start`, or if the pool has no state of that type.
    pub fn start_with<F, S>(self, mut job: F) -> Result<Periodic, Error>
    where
        F: FnMut(&mut S) + Send + 'static,
        S: 'static,
    {
        let routine: Routine = Box::new(move |state| job(job::downcast(state)));
        self.start_routine(routine, Some(TypeId::of::<S>()))
    }

    fn start_routine(self, routine: Routine, state: Option<TypeId>) -> Result<Periodic, Error> {
        if self.period.is_zero() {
            return Err(ConfigError::new("every", "the period must not be zero").into());
        }
        let timers = &self.scheduler.timers;
        let first = timers.after(self.first_after);
        let settings = JobSettings {
            options: self.options,
            state,
            runtime: Runtime::current(),
            stop_on_panic: self.stop_on_panic,
        };
        let cadence = Cadence::new(self.mode, time::nanos(self.period), first);
        let job = Periodic::new(Arc::clone(timers), routine, settings, cadence);
        job.arm(&mut *timers.admit(state)?, first);
        crate::api::request::note_timer(|| None);
        Ok(job)
    }
}
