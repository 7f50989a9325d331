//! Submitting one task, with options of its own.

use super::draft::{Draft, Via};
use super::options::{Options, task_options};
use super::{Reservation, coop};
use crate::engine::{Engine, submit};
use crate::task::job::{Plain, Stateful, Work};
use crate::{Error, Handle, Refusal, Refused, Task, TaskError, WhenFull};
use std::sync::Arc;
use std::time::Instant;

/// One task's options, from [`Handle::task`]. End with a way to submit it.
///
/// ```
/// # use std::time::Duration;
/// let pool = sluicegate::Pool::builder("db").build()?;
/// let task = pool.task().label("search").timeout(Duration::from_secs(2)).spawn(|| 3)?;
/// assert_eq!(task.join()?, 3);
/// assert_eq!(pool.stats().labels[0].label, "search");
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is submitted yet"]
pub struct TaskBuilder<'a> {
    pub(crate) pool: &'a Handle,
    pub(crate) options: Options,
}

impl TaskBuilder<'_> {
    task_options! {
        /// Gives the task this long from submission, in place of the pool's
        /// [`timeout`](crate::Builder::timeout). `Duration::MAX` is no limit.
    }

    /// Gives the task until this moment, in place of the pool's time-out. If it has a
    /// [`timeout`](Self::timeout) of its own too, the earlier counts.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.options.deadline = Some(deadline);
        self
    }

    /// Replaces the pool's policy for this task.
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.options.when_full = Some(policy);
        self
    }

    /// See [`Handle::spawn`].
    ///
    /// # Errors
    ///
    /// If the pool refuses the task.
    #[inline]
    pub fn spawn<F, T>(self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.spawn_work(Plain(task))
    }

    /// See [`Handle::execute`].
    ///
    /// # Errors
    ///
    /// If the pool refuses the task.
    #[inline]
    pub fn execute<F>(self, task: F) -> Result<(), Refused<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_work(Plain(task))
    }

    /// See [`Handle::run`].
    #[inline]
    pub fn run<F, T>(
        self,
        task: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + 'static + use<F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        run(Arc::clone(&self.pool.engine), self.options, Plain(task))
    }

    /// As [`spawn`](Self::spawn), lending the task its [worker's state](crate::Builder::worker_state).
    ///
    /// # Errors
    ///
    /// If the pool refuses the task, as it does if it has no state of that type.
    pub fn spawn_with<F, S, T>(self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        S: 'static,
        T: Send + 'static,
    {
        self.spawn_work(Stateful::new(task))
    }

    /// As [`execute`](Self::execute), lending the task its worker's state.
    ///
    /// # Errors
    ///
    /// If the pool refuses the task, as it does if it has no state of that type.
    pub fn execute_with<F, S>(self, task: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut S) + Send + 'static,
        S: 'static,
    {
        self.execute_work(Stateful::new(task))
    }

    /// As [`run`](Self::run), lending the task its worker's state.
    pub fn run_with<F, S, T>(
        self,
        task: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + 'static + use<F, S, T>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        S: 'static,
        T: Send + 'static,
    {
        run(
            Arc::clone(&self.pool.engine),
            self.options,
            Stateful::new(task),
        )
    }

    /// See [`Handle::reserve`]. The task that uses the place gets these options, and its time-out
    /// starts then.
    pub fn reserve(
        self,
    ) -> impl Future<Output = Result<Reservation, Refusal>> + Send + 'static + use<> {
        Reservation::wait_for(Arc::clone(&self.pool.engine), self.options)
    }

    /// Asks whether [`run`](Self::run) would accept such a task just now, so that a request can be
    /// turned away before any effort is spent on it. A "no" counts as a refusal; a "yes" reserves
    /// nothing. Under a policy that waits, discards or evicts, only a closed pool says no.
    ///
    /// # Errors
    ///
    /// The refusal that such a task would get.
    pub fn check(self) -> Result<(), Refusal> {
        Draft::new(&self.pool.engine, self.options, None, Via::Run).check(&self.pool.engine)
    }

    /// Counts a refusal that was made on the pool's behalf, such as at a limit on connections, so
    /// that it shows in the pool's stats, logs and page.
    pub fn refuse(self) -> Refusal {
        let mut draft = Draft::new(&self.pool.engine, self.options, None, Via::Spawn);
        submit::refuse_outside(&self.pool.engine, &mut draft.submission)
    }

    #[inline]
    fn spawn_work<W: Work>(self, work: W) -> Result<Task<W::Output>, Refused<W::Closure>> {
        let engine = &self.pool.engine;
        let mut draft = Draft::new(engine, self.options, W::state_type(), Via::Spawn);
        draft.capture_context(engine);
        draft.spawn(engine, work).map_err(Draft::refused)
    }

    #[inline]
    fn execute_work<W: Work>(self, work: W) -> Result<(), Refused<W::Closure>> {
        let engine = &self.pool.engine;
        let mut draft = Draft::new(engine, self.options, W::state_type(), Via::Spawn);
        draft.capture_context(engine);
        draft.execute(engine, work).map_err(Draft::refused)
    }
}

async fn run<W: Work>(engine: Arc<Engine>, options: Options, work: W) -> Result<W::Output, Error> {
    let earlier_pools;
    let submitted = {
        let mut draft = Draft::new(&engine, options, W::state_type(), Via::Run);
        earlier_pools = draft.earlier_pools(&engine);
        if draft.gives_up_as_late() {
            return Err(TaskError::Expired.into());
        }
        draft.capture_context(&engine);
        match draft.send_for_cell(&engine, work, |work| work) {
            Ok(cell) => Ok(Task::new(cell, engine)),
            Err(rejected) => Err(Draft::refused(rejected).refusal()),
        }
    };
    match submitted {
        Ok(task) => match coop::count(task.cancel_on_drop()).await {
            // It waited for room in vain.
            Err(TaskError::Refused(refusal)) => Err(refusal.into()),
            Err(error) => Err(error.into()),
            Ok(output) => {
                if let Some(mut pools) = earlier_pools {
                    pools.step_succeeded();
                }
                Ok(output)
            }
        },
        Err(refusal) => {
            coop::yield_now_and_then().await;
            Err(refusal.into())
        }
    }
}
