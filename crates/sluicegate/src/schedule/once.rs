//! Describing a delayed task.

use super::Scheduler;
use super::periodic::Ended;
use super::timers::{Cleanup, State, Timer, Timers};
use crate::api::options::{Options, task_options};
use crate::api::request;
use crate::engine::local::{self, Role};
use crate::engine::submission::Rejected;
use crate::engine::{Engine, shutdown};
use crate::panic::ignore_panic;
use crate::queue::timers::TimerKey;
use crate::stats::Outcome;
use crate::task::cell::{AnyCell, Cell};
use crate::task::context::Context;
use crate::task::hooks::Hooks;
use crate::task::job::{self, Job, Plain, Stateful, Work};
use crate::task::runtime::Runtime;
use crate::task::state::TaskState;
use crate::task::{CancelCause, Owner};
use crate::{Cancel, Reason, Refused, Task, TaskError, WhenFull};
use std::any::TypeId;
use std::sync::Arc;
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
    task_options! {
        /// The task's [time-out](crate::TaskBuilder::timeout), from when it is due.
    }

    /// See [`Scheduler::after`].
    ///
    /// # Errors
    ///
    /// If the scheduler is full or the pool is closed.
    #[inline]
    pub fn spawn<F, T>(self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.spawn_work(Plain(task))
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
    ///
    /// # Errors
    ///
    /// As for `spawn`, or if the pool has no state of that type.
    pub fn spawn_with<F, S, T>(self, task: F) -> Result<Task<T>, Refused<F>>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        S: 'static,
        T: Send + 'static,
    {
        self.spawn_work(Stateful::new(task))
    }

    fn spawn_work<W: Work>(self, work: W) -> Result<Task<W::Output>, Refused<W::Closure>> {
        let timers = &self.scheduler.timers;
        let context = Context::capture(&timers.engine.settings.propagators, &timers.engine.hooks);
        let due = timers.after(self.delay);
        let needs = W::state_type();
        let mut state = match timers.admit(needs) {
            Ok(state) => state,
            Err(refusal) => return Err(Refused::new(refusal, work.into_closure())),
        };
        let cell = Cell::new();
        let (job, _) = job::new(work, Some(&cell));
        let is_plain = self.options == Options::default() && needs.is_none() && context.is_empty();
        let task = Delayed {
            job,
            cell: Arc::clone(&cell) as _,
            runtime: Runtime::current(),
            terms: (!is_plain).then(|| Box::new((self.options, needs, context))),
        };
        request::note_timer(|| Some(Arc::clone(&cell) as _));
        let key = timers.arm(&mut state, due, Timer::Once(task));
        Ok(Task::new(
            cell,
            Arc::new(DelayedOwner(Arc::clone(timers), key)),
        ))
    }
}

/// A delayed task that is not yet due.
pub(super) struct Delayed {
    job: Job,
    cell: AnyCell,
    runtime: Runtime,
    /// Most tasks have none.
    terms: Option<Box<Terms>>,
}

/// A task's options, the type of worker state that it needs, and its context.
type Terms = (Options, Option<TypeId>, Context);

impl Delayed {
    /// Offers the task to the pool. If it is refused, the caller must clean up after unlocking.
    pub(super) fn submit(mut self, timers: &Timers, state: &mut State) -> Option<Cleanup> {
        let (options, needs, context) = self.terms.take().map(|it| *it).unwrap_or_default();
        let mut draft = timers.draft(options, needs, WhenFull::Wait(Duration::MAX));
        // It was accepted when it was set, and is not judged again.
        draft.submission.facts.class.is_later_step = true;
        draft.submission.token = Some(Arc::clone(&timers.waiting));
        draft.submission.context = context;
        state.stats.pending -= 1;
        let rejected = self.runtime.clone().around(&timers.engine.hooks, || {
            let sent = draft.send(&timers.engine, self, |task| (task.job, Some(task.cell)));
            sent.err()
        });
        let Some((Rejected::Refused(refusal), mut task)) = rejected else {
            state.stats.submitted += 1;
            return None;
        };
        let context = std::mem::take(&mut draft.submission.context);
        task.terms = Some(Box::new((Options::default(), None, context)));
        if refusal.reason() != Reason::Closed {
            state.stats.refused += 1;
            task.job.store_error(TaskError::Refused(refusal));
        }
        shutdown::note_lost_timers(&timers.engine, 1, usize::from(task.is_detached()));
        Some(task.end(Ended::ShutDown, &timers.engine))
    }

    pub(super) fn is_detached(&self) -> bool {
        self.cell.state.is_detached()
    }

    /// Resolves the handle of a task that will never run.
    pub(super) fn end(self, why: Ended, engine: &Engine) -> Cleanup {
        let wakeup = self.cell.state.resolve(match why {
            Ended::Cancelled => Outcome::Cancelled,
            _ => Outcome::ShutDown,
        });
        let hooks = Arc::clone(&engine.hooks);
        Box::new(move || {
            ignore_panic(|| wakeup.into_iter().for_each(|wakeup| wakeup.wake()));
            hooks.drop_safely(self.job);
            hooks.drop_safely(self.terms);
        })
    }
}

/// A handle's way to its delayed task, before it is due and after.
struct DelayedOwner(Arc<Timers>, TimerKey);

impl Owner for DelayedOwner {
    fn cancel(&self, task: &TaskState, cause: CancelCause) -> Cancel {
        let timers = &self.0;
        let mut state = self.0.lock();
        let timer = state.queue.remove(self.1);
        let cleanup = timer.map(|timer| timers.end(&mut state, timer, Ended::Cancelled));
        drop(state);
        match cleanup {
            Some(cleanup) => {
                cleanup();
                Cancel::Removed
            }
            None => timers.engine.cancel(task, cause),
        }
    }

    /// A worker first waits for the task to fall due, as it may be the only one to run it (P10).
    fn run_inline(&self, task: &TaskState) {
        if local::role_in(&self.0.engine) == Some(Role::Worker) {
            self.0.await_due(self.1);
            self.0.engine.run_inline(task);
        }
    }

    fn hooks(&self) -> &Hooks {
        &self.0.engine.hooks
    }
}
