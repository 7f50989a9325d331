//! What a timer holds, and how it travels through the pool.
//!
//! A timer is one value that is either in the agenda or in the pool. That is why the runs of a
//! periodic job cannot overlap.

use super::agenda::Key;
use super::desk::Desk;
use super::periodic::{Ended, Recurring};
use crate::api::Options;
use crate::engine::{Hooks, Request, Shared, Turn};
use crate::sys::clock;
use crate::task::context::Context;
use crate::task::job::{BoxedJob, BoxedPromise, Job, State};
use crate::task::parcel::Extras;
use crate::{TaskError, WhenFull};
use smallbox::smallbox;
use std::any::TypeId;
use std::sync::Arc;

pub(super) enum Timer {
    /// Most have no terms, and so save the room.
    Once(BoxedJob, Option<Box<Terms>>),
    Periodic(Box<Recurring>),
}

/// What a timer's task asks of the pool when it is due.
#[derive(Default)]
pub(super) struct Terms {
    pub(super) options: Options,
    pub(super) state: Option<TypeId>,
    pub(super) context: Context,
}

impl Terms {
    #[inline(always)]
    pub(super) fn unless_plain(self) -> Option<Box<Self>> {
        let is_plain = self.options.label.is_none()
            && self.options.timeout.is_none()
            && self.state.is_none()
            && self.context.is_empty();
        (!is_plain).then(|| Box::new(self))
    }

    /// Starts the task's clock. Every policy but `Refuse` could hold up the scheduler's thread: with
    /// a wait, a task, or the destructor of a task that is dropped.
    pub(super) fn into_request(self, pool: &Shared) -> Request {
        let now = clock::now();
        Request {
            now,
            when_full: WhenFull::Refuse,
            extras: Extras {
                deadline: self.options.deadline(pool, now),
                label: self.options.label,
                state: self.state,
                context: self.context,
            },
        }
    }
}

impl Timer {
    /// The terms for the run that is due.
    pub(super) fn terms(&mut self) -> Terms {
        match self {
            Self::Once(_, terms) => terms.take().map_or_else(Terms::default, |terms| *terms),
            Self::Periodic(job) => job.terms(),
        }
    }

    /// Ends a timer that will not run again, and drops what it has captured.
    #[inline(always)]
    pub(super) fn end(self, why: Ended, hooks: &Hooks) {
        match self {
            Self::Once(mut job, terms) => {
                job.fail(match why {
                    Ended::Cancelled => TaskError::Cancelled,
                    _ => TaskError::ShutDown,
                });
                hooks.drop_safely(job);
                if terms.is_some() {
                    hooks.drop_safely(terms);
                }
            }
            Self::Periodic(job) => job.end(why, hooks),
        }
    }
}

/// A timer while it is in the pool. However it leaves, dropping it tells the desk.
pub(super) struct Flight {
    desk: Arc<Desk>,
    key: Key,
    /// `None` once it has started.
    timer: Option<Timer>,
}

impl Flight {
    pub(super) fn of(desk: Arc<Desk>, key: Key, timer: Timer) -> BoxedJob {
        smallbox!(Self {
            desk,
            key,
            timer: Some(timer)
        })
    }
}

impl Job for Flight {
    fn run(&mut self, turn: &mut Turn<'_>) {
        let mut job = match self.timer.take().expect("a job runs at most once") {
            Timer::Once(mut job, _) => return job.run(turn),
            Timer::Periodic(job) => job,
        };
        let (panicked, handle) = (job.run(turn), job.handle.clone());
        // If this was the last run, the closure's destructor belongs within the turn.
        self.desk.take_back(self.key, job);
        if turn.finish(panicked) {
            handle.count(|stats| stats.timed_out += 1);
        }
    }

    fn run_bare(&mut self, _: State<'_>) {
        unreachable!("only a job with no handle is handed back to be run bare")
    }

    fn fail(&mut self, why: TaskError) -> bool {
        match self.timer.as_mut().expect("it has not started") {
            Timer::Once(job, _) => drop(job.fail(why)),
            Timer::Periodic(job) => job.count_unstarted(&why),
        }
        true
    }

    fn leave_promise(&mut self, seat: &mut Option<BoxedPromise>) {
        if let Some(Timer::Once(job, _)) = &mut self.timer {
            job.leave_promise(seat);
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        if let Some(Timer::Periodic(job)) = self
            .timer
            .take_if(|timer| matches!(timer, Timer::Periodic(_)))
        {
            self.desk.take_back(self.key, job);
        }
        self.desk.left_pool(self.key);
    }
}
