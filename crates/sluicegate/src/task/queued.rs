//! A task as it waits in the queue.

use super::cell::AnyCell;
use super::context::Context;
use super::job::Job;
use super::runtime::Runtime;
use crate::key::Flow;
use crate::stats::Outcome;
use crate::stats::labels::LabelId;
use crate::time::{self, NEVER, Nanos};
use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) type Label = Cow<'static, str>;

/// Called once the task has been counted and its place is free, whether or not it ran.
pub(crate) type OnEnd = Box<dyn FnOnce(Outcome) + Send>;

/// Dropping it runs user code: the destructors of the closure and of the context.
pub(crate) struct QueuedTask {
    pub(crate) job: Job,
    /// `None` for a task with no handle.
    pub(crate) cell: Option<AnyCell>,
    pub(crate) facts: Facts,
    pub(crate) runtime: Runtime,
    pub(crate) context: Context,
    pub(crate) extras: Option<Box<Extras>>,
}

/// What the pool knows of a task. It goes with the task from its submission to its end.
#[derive(Clone, Copy, Default)]
pub(crate) struct Facts {
    pub(crate) class: Class,
    /// Until it is accepted, when it was submitted.
    pub(crate) accepted_at: Nanos,
    pub(crate) deadline: Nanos,
}

impl Facts {
    /// The time that admission reckons with. A deadline that a batch will move on does not count.
    #[inline]
    pub(crate) fn time_left(&self, now: Nanos) -> Nanos {
        if self.class.has_deadline {
            time::time_left(now, self.deadline)
        } else {
            NEVER
        }
    }

    /// The time that it had left as it came.
    #[inline]
    pub(crate) fn time_given(&self) -> Nanos {
        self.time_left(self.accepted_at)
    }
}

/// The facts by which the gate tells one task from another.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Class {
    pub(crate) label: LabelId,
    pub(crate) flow: Flow,
    pub(crate) has_deadline: bool,
    /// Its caller awaits it, and cancels it by leaving.
    pub(crate) may_be_abandoned: bool,
    /// Its submitter waits for room rather than be refused.
    pub(crate) waits_for_room: bool,
    /// It is a step of a [`Request`](crate::Request).
    pub(crate) in_request: bool,
    /// It continues work that the pool has accepted, and so is not judged again.
    pub(crate) is_later_step: bool,
}

/// What few tasks carry, kept apart so that the others stay small.
#[derive(Default)]
pub(crate) struct Extras {
    /// The text of a label that is counted as [`LabelId::OTHER`].
    pub(crate) unlisted_label: Option<Label>,
    pub(crate) on_end: Option<OnEnd>,
    /// A later deadline, which a batch moves on as its other items end.
    pub(crate) extended_deadline: Option<Arc<AtomicU64>>,
}

impl QueuedTask {
    /// The deadline as it stands now.
    #[inline]
    pub(crate) fn current_deadline(&self) -> Nanos {
        let extended = self
            .extras
            .as_ref()
            .and_then(|extras| extras.extended_deadline.as_ref());
        let extended = extended.map_or(0, |at| at.load(Ordering::Relaxed));
        extended.max(self.facts.deadline)
    }

    /// What the pool needs of its extras when it ends, if anything. By then the rest of it may be gone.
    #[inline]
    pub(crate) fn extras_for_end(&mut self) -> Option<Box<Extras>> {
        let extras = self.extras.as_mut()?;
        if extras.unlisted_label.is_none() && extras.on_end.is_none() {
            return None;
        }
        Some(Box::new(Extras {
            unlisted_label: extras.unlisted_label.clone(),
            on_end: extras.on_end.take(),
            extended_deadline: None,
        }))
    }
}
