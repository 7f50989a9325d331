//! A job as it is queued. With its ticket it fills one cache line, since every byte of it crosses
//! from one core to another.

use super::context::Context;
use super::job::{self, BoxedJob, BoxedPromise, Job, Plain, State};
use crate::TaskError;
use crate::decide::{NEVER, Nanos};
use crate::engine::{Hooks, Turn};
use crate::stats::labels::{LabelId, Labels};
use smallbox::smallbox;
use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub(crate) type Label = Cow<'static, str>;

/// What a task may carry besides its closure.
pub(crate) struct Extras {
    pub(crate) deadline: Nanos,
    pub(crate) label: Option<Label>,
    pub(crate) state: Option<TypeId>,
    pub(crate) context: Context,
}

impl Extras {
    #[inline(always)]
    pub(crate) fn tag(&self, labels: &Labels) -> Tag {
        let label = self.label.as_deref().map(|label| labels.id(label));
        Tag::new(self.deadline, label, self.state.is_some())
    }
}

pub(crate) struct Parcel {
    pub(crate) job: BoxedJob,
    pub(crate) tag: Tag,
}

const _: () = assert!(size_of::<Option<Parcel>>() <= 56);

/// The common extras, in one word: the label and the need for state take the deadline's last byte.
/// That brings the deadline forward by at most 255 ns.
#[derive(Clone, Copy)]
pub(crate) struct Tag(u64);

impl Tag {
    const LAST_BYTE: u64 = 0xFF;
    const NEEDS_STATE: u64 = 0x80;

    #[inline(always)]
    fn new(deadline: Nanos, label: Option<LabelId>, needs_state: bool) -> Self {
        let state = if needs_state { Self::NEEDS_STATE } else { 0 };
        Self(deadline & !Self::LAST_BYTE | state | u64::from(LabelId::pack(label)))
    }

    #[inline]
    pub(crate) fn has_deadline(self) -> bool {
        self.0 | Self::LAST_BYTE != NEVER
    }

    #[inline]
    pub(crate) fn deadline(self) -> Nanos {
        if self.has_deadline() {
            self.0 & !Self::LAST_BYTE
        } else {
            NEVER
        }
    }

    #[inline]
    pub(crate) fn label(self) -> Option<LabelId> {
        LabelId::unpack((self.0 & !Self::NEEDS_STATE) as u8)
    }

    /// Whether there is a label for which the pool's list has no room.
    #[inline]
    pub(crate) fn is_unlisted(self) -> bool {
        self.label() == Some(LabelId::OTHER)
    }

    #[inline]
    pub(crate) fn needs_state(self) -> bool {
        self.0 & Self::NEEDS_STATE != 0
    }
}

impl Parcel {
    /// Takes in the rarer extras, if there are any. It is a second step so that a plain parcel can
    /// be built in its slot, and `tag` is a copy so that the slot need not be read.
    #[inline(always)]
    pub(crate) fn load(&mut self, tag: Tag, extras: &mut Extras) {
        if tag.is_unlisted() || !extras.context.is_empty() {
            self.wrap(extras);
        }
    }

    #[inline(never)]
    fn wrap(&mut self, extras: &mut Extras) {
        let laden = Laden {
            job: std::mem::replace(&mut self.job, job::erase(Plain(|| ()), ())),
            context: std::mem::take(&mut extras.context),
            unlisted_label: extras.label.take_if(|_| self.tag.is_unlisted()),
        };
        self.job = smallbox!(laden);
    }

    pub(crate) fn label<'a>(&'a self, labels: &'a Labels) -> Option<&'a str> {
        let unlisted = self
            .as_laden()
            .and_then(|laden| laden.unlisted_label.as_deref());
        unlisted.or(self.tag.label().map(|id| labels.text(id)))
    }

    /// Takes the text of a label that is counted as [`LabelId::OTHER`].
    pub(crate) fn take_unlisted_label(&mut self) -> Option<Label> {
        self.laden()?.unlisted_label.take()
    }

    /// The job that the parcel was made from.
    pub(crate) fn bare_job(&mut self) -> &mut dyn Job {
        if self.laden().is_some() {
            &mut *self.laden().expect("it is laden").job
        } else {
            &mut *self.job
        }
    }

    /// Runs the closure outside the pool, in its context. A panic goes to the caller.
    pub(crate) fn run_bare(mut self, hooks: &Hooks, mut state: State<'_>) {
        let context = self.laden().map(|laden| std::mem::take(&mut laden.context));
        let mut result = Ok(());
        context.unwrap_or_default().around(hooks, &mut |installed| {
            let run = AssertUnwindSafe(|| self.job.run_bare(state.take()));
            result = installed.and_then(|()| catch_unwind(run));
        });
        drop(self);
        result.unwrap_or_else(|payload| resume_unwind(payload));
    }

    #[cfg(feature = "tracing")]
    pub(crate) fn has_span(&self) -> bool {
        self.as_laden()
            .is_some_and(|laden| laden.context.has_span())
    }

    fn as_laden(&self) -> Option<&Laden> {
        (&*self.job as &dyn Any).downcast_ref()
    }

    fn laden(&mut self) -> Option<&mut Laden> {
        (&mut *self.job as &mut dyn Any).downcast_mut()
    }
}

/// A job with the rarer extras. It is allocated, and goes back to the submitters as a husk.
struct Laden {
    job: BoxedJob,
    context: Context,
    unlisted_label: Option<Label>,
}

impl Job for Laden {
    fn run(&mut self, turn: &mut Turn<'_>) {
        self.job.run(&mut turn.carrying(&mut self.context));
    }

    fn run_bare(&mut self, state: State<'_>) {
        self.job.run_bare(state);
    }

    fn fail(&mut self, why: TaskError) -> bool {
        self.job.fail(why)
    }

    fn leave_promise(&mut self, seat: &mut Option<BoxedPromise>) {
        self.job.leave_promise(seat);
    }

    fn is_husk(&self) -> bool {
        self.job.is_husk() && self.context.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_gives_back_what_went_in() {
        let labels = Labels::new();
        for label in [None, Some(labels.id("first")), Some(LabelId::OTHER)] {
            for needs_state in [false, true] {
                for (deadline, kept) in [(0, 0), (511, 256), (512, 512), (NEVER, NEVER)] {
                    let tag = Tag::new(deadline, label, needs_state);
                    let found = (tag.deadline(), tag.label(), tag.needs_state());
                    assert_eq!(found, (kept, label, needs_state));
                }
            }
        }
    }
}
