//! Describing a delayed task.

use super::Scheduler;
use super::timer::{Terms, Timer};
use crate::api::Options;
use crate::task::Address;
use crate::task::answer;
use crate::task::context::Context;
use crate::task::job::{self, Plain, Stateful, Work};
use crate::{Refused, Task};
use std::borrow::Cow;
use std::marker::PhantomData;
use std::time::Duration;

/// A delayed task's options, from [`Scheduler::once`]. End with [`spawn`](Self::spawn).
///
/// ```
/// use sluicegate::{Pool, Scheduler};
/// use std::time::Duration;
///
/// let pool = Pool::builder("mail").build()?;
/// let scheduler = Scheduler::new(pool.handle());
/// let retry = scheduler.once(Duration::from_millis(1)).label("retry").spawn(|| "sent")?;
/// assert_eq!(retry.join()?, "sent");
/// assert_eq!(pool.stats().labels[0].label, "retry");
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "no timer is set yet"]
pub struct Once<'a> {
    pub(super) scheduler: &'a Scheduler,
    pub(super) delay: Duration,
    pub(super) options: Options,
}

impl Once<'_> {
    /// The task's [label](crate::TaskBuilder::label).
    pub fn label(mut self, label: impl Into<Cow<'static, str>>) -> Self {
        self.options.label = Some(label.into());
        self
    }

    /// The task's [time-out](crate::TaskBuilder::timeout), from when it is due.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// See [`Scheduler::after`].
    #[inline]
    pub fn spawn<F, T>(self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.spawn_work(Plain(task))
            .map_err(|refused| refused.map(|work| work.0))
    }

    /// As [`spawn`](Self::spawn), lending the task its [worker's state](crate::Builder::worker_state).
    ///
    /// ```
    /// use sluicegate::{Pool, Scheduler};
    /// use std::time::Duration;
    ///
    /// let pool = Pool::single("db").worker_state(|| vec![4, 2]).build()?;
    /// let scheduler = Scheduler::new(pool.handle());
    /// let rows = scheduler.once(Duration::from_millis(1)).spawn_with(|db: &mut Vec<i32>| db.len())?;
    /// assert_eq!(rows.join()?, 2);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn spawn_with<F, S, T>(self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        S: 'static,
        T: Send + 'static,
    {
        self.spawn_work(Stateful(task, PhantomData))
            .map_err(|refused| refused.map(|work| work.0))
    }

    #[inline]
    fn spawn_work<W: Work>(self, work: W) -> Result<Task<W::Output>, Refused<W>> {
        let desk = &self.scheduler.desk;
        let mut terms = Terms {
            options: self.options,
            state: W::STATE,
            context: Context::default(),
        };
        terms.context.capture(&desk.pool);
        let (terms, (promise, answer)) = (terms.unless_plain(), answer::channel());
        let key = match desk.admit(W::STATE) {
            Ok(room) => room.set(self.delay, |_, _| {
                Timer::Once(job::erase(work, Some(promise)), terms)
            }),
            Err(refusal) => return Err(Refused::new(refusal, work)),
        };
        Ok(Task::new(answer, Address::Held(desk.clone()), key))
    }
}
