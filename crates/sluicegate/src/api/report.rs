//! What a shutdown leaves behind.

use crate::RunningTask;
use crate::engine::{Engine, run};
use crate::task::QueuedTask;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// The result of a [shutdown](crate::Pool::shutdown). Its `Display` is one line for a log.
///
/// ```
/// # use std::time::Duration;
/// let pool = sluicegate::Pool::single("mail").build()?;
/// let (open, gate) = std::sync::mpsc::channel::<()>();
/// let (started, has_started) = std::sync::mpsc::channel();
/// pool.task().label("stuck").spawn(move || (started.send(()), gate.recv()))?;
/// pool.task().label("receipt").execute(|| println!("sent"))?;
/// has_started.recv().unwrap();
///
/// let report = pool.shutdown(Duration::ZERO, Duration::ZERO);
/// assert!(!report.is_clean());
/// assert_eq!(report.still_running[0].label.as_deref(), Some("stuck"));
/// for job in report.unstarted {
///     assert_eq!(job.label(), Some("receipt"));
///     job.run();
/// }
/// # drop(open);
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "it says whether work was lost, and holds the jobs that never started"]
pub struct ShutdownReport {
    /// Whether the pool's threads are gone.
    pub terminated: bool,
    /// How many accepted tasks never started, with or without a handle. Delayed tasks that were not yet
    /// due are among them.
    pub never_started: usize,
    /// How many running tasks were asked to stop.
    pub signalled: usize,
    /// How many [requests](crate::Request) had begun and outlasted the drain. Their next steps are refused.
    pub unfinished_requests: usize,
    /// The tasks that outlasted the grace, oldest first.
    pub still_running: Vec<RunningTask>,
    /// The `execute` jobs that never started, in order. They have no handle to tell anybody.
    pub unstarted: Vec<Unstarted>,
}

impl ShutdownReport {
    /// Whether the threads are gone, and the shutdown kept no task from starting, asked none to stop,
    /// and cut no request short. A shutdown that is not clean is logged.
    pub fn is_clean(&self) -> bool {
        self.terminated && self.never_started + self.signalled + self.unfinished_requests == 0
    }
}

impl fmt::Display for ShutdownReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.is_clean() { "clean" } else { "unclean" };
        let Self {
            never_started,
            signalled,
            still_running,
            ..
        } = self;
        write!(
            f,
            "{verdict} shutdown: {never_started} never started, {signalled} asked to stop, {} still running",
            still_running.len()
        )?;
        if self.unfinished_requests > 0 {
            write!(f, ", {} requests unfinished", self.unfinished_requests)?;
        }
        still_running
            .iter()
            .try_for_each(|task| write!(f, "; {task}"))
    }
}

/// An `execute` job that a shutdown handed back.
pub struct Unstarted {
    label: Option<String>,
    /// Never locked: it makes the report `Sync`.
    task: Mutex<QueuedTask>,
    /// It knows how to install the context.
    pool: Arc<Engine>,
}

impl Unstarted {
    pub(crate) fn new(task: QueuedTask, pool: Arc<Engine>) -> Self {
        let label = pool.label(task.facts.class.label, task.extras.as_deref());
        Self {
            label: label.map(str::to_owned),
            task: Mutex::new(task),
            pool,
        }
    }

    /// Its label.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// Calls the closure on this thread, in the span and the context of its submitter.
    ///
    /// # Panics
    ///
    /// If the closure does, or if it needs worker state: use [`run_with`](Self::run_with) then.
    pub fn run(self) {
        self.run_with(&mut ());
    }

    /// As [`run`](Self::run), lending the closure `state` if it needs worker state.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let pool = sluicegate::Pool::single("log").worker_state(String::new).build()?;
    /// pool.spawn(|| sluicegate::current().sleep(Duration::MAX))?;
    /// pool.task().execute_with(|log: &mut String| log.push_str("goodbye"))?;
    ///
    /// let mut log = String::new();
    /// for job in pool.shutdown(Duration::ZERO, Duration::from_secs(60)).unstarted {
    ///     job.run_with(&mut log);
    /// }
    /// assert_eq!(log, "goodbye");
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the closure does, or if it needs state of another type.
    pub fn run_with<S: 'static>(self, state: &mut S) {
        let task = self
            .task
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        run::outside_the_pool(&self.pool, task, Some(state));
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unstarted")
            .field("label", &self.label)
            .finish_non_exhaustive()
    }
}
