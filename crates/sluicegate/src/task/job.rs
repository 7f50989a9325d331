//! A closure and the cell for its result, with their types erased for the queue.

use super::cell::{Cell, Overdue};
use super::context::Context;
use crate::TaskError;
use crate::decide::{NEVER, Nanos};
use crate::engine::Turn;
use crate::stats::tally::LabelId;
use smallbox::{SmallBox, smallbox, space::S4};
use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

pub(crate) type Label = Cow<'static, str>;

/// The worker's state, for a task that asked for it.
pub(crate) type State<'a> = Option<&'a mut dyn Any>;

/// The cell through which a task answers its handle.
pub(crate) type Answer<T> = Arc<Cell<Result<T, TaskError>>>;

/// A user's closure.
pub(crate) trait Work: Send + 'static {
    type Output: Send + 'static;

    /// The type of worker state that it needs.
    const STATE: Option<TypeId>;

    fn call(self, state: State<'_>) -> Self::Output;
}

pub(crate) struct Plain<F>(pub(crate) F);

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Work for Plain<F> {
    type Output = T;
    const STATE: Option<TypeId> = None;

    #[inline]
    fn call(self, _: State<'_>) -> T {
        self.0()
    }
}

pub(crate) struct Stateful<F, S>(pub(crate) F, pub(crate) PhantomData<fn(&mut S)>);

impl<F: FnOnce(&mut S) -> T + Send + 'static, S: 'static, T: Send + 'static> Work
    for Stateful<F, S>
{
    type Output = T;
    const STATE: Option<TypeId> = Some(TypeId::of::<S>());

    fn call(self, state: State<'_>) -> T {
        self.0(downcast(state))
    }
}

/// The worker's state as the type that admission has checked it to be.
pub(crate) fn downcast<S: 'static>(state: State<'_>) -> &mut S {
    let state = state.and_then(<dyn Any>::downcast_mut);
    state.unwrap_or_else(|| {
        panic!(
            "the task needs state of type {}",
            std::any::type_name::<S>()
        )
    })
}

/// Where a result goes: to an [`Answer`], or for `()` nowhere.
pub(crate) trait Reply<T>: Send + 'static {
    fn answer(&self) -> Option<&Answer<T>>;
}

impl<T> Reply<T> for () {
    #[inline]
    fn answer(&self) -> Option<&Answer<T>> {
        None
    }
}

impl<T: Send + 'static> Reply<T> for Answer<T> {
    #[inline]
    fn answer(&self) -> Option<&Answer<T>> {
        Some(self)
    }
}

pub(crate) trait Job: Any + Send {
    /// Runs the closure, finishes the turn and answers the handle. It never unwinds.
    fn run(&mut self, turn: &mut Turn<'_>);

    /// Runs the closure outside any pool.
    fn run_bare(&mut self, state: State<'_>);

    /// Answers the handle without running the closure, and says whether there is a handle.
    fn fail(&self, why: TaskError) -> bool;

    fn overdue(&self) -> Option<Arc<dyn Overdue>>;
}

/// Closures of up to three words, or four for `execute`, need no allocation.
pub(crate) type BoxedJob = SmallBox<dyn Job, S4>;

struct Call<W, R> {
    work: Option<W>,
    reply: R,
}

#[inline]
pub(crate) fn erase<W: Work, R: Reply<W::Output>>(work: W, reply: R) -> BoxedJob {
    smallbox!(Call {
        work: Some(work),
        reply
    })
}

/// Undoes [`erase`], given the same types.
pub(crate) fn recover<W: Work, R: Reply<W::Output>>(mut job: BoxedJob) -> W {
    let call = (&mut *job as &mut dyn Any).downcast_mut::<Call<W, R>>();
    call.expect("the job was made from these types").take_work()
}

impl<W, R> Call<W, R> {
    #[inline]
    fn take_work(&mut self) -> W {
        self.work.take().expect("a job runs at most once")
    }
}

impl<W: Work, R: Reply<W::Output>> Job for Call<W, R> {
    fn run(&mut self, turn: &mut Turn<'_>) {
        let result = turn.call(|state| self.take_work().call(state));
        let panicked = result.is_err();
        if panicked {
            // It is left if the context or the state could not be set up. Once the turn is over,
            // the worker may count as searching, and must run no destructor.
            turn.hooks().drop_safely(self.work.take());
        }
        let result = result.map_err(TaskError::Panicked);
        let unwanted = match self.reply.answer() {
            Some(answer) => answer.store(result),
            None => Some(result),
        };
        if let Some(result) = unwanted {
            turn.hooks().dispose(result);
        }
        let overdue = turn.finish(panicked);
        if let Some(answer) = self.reply.answer() {
            answer.announce(overdue);
        }
    }

    fn run_bare(&mut self, state: State<'_>) {
        self.take_work().call(state);
    }

    fn fail(&self, why: TaskError) -> bool {
        self.reply
            .answer()
            .map(|answer| answer.send(Err(why)))
            .is_some()
    }

    fn overdue(&self) -> Option<Arc<dyn Overdue>> {
        Some(self.reply.answer()?.clone())
    }
}

/// What a task may carry besides its closure.
pub(crate) struct Extras {
    pub(crate) deadline: Nanos,
    pub(crate) label: Option<Label>,
    /// Set when the task is accepted.
    pub(crate) label_id: Option<LabelId>,
    pub(crate) state: Option<TypeId>,
    pub(crate) context: Context,
}

impl Extras {
    #[inline]
    fn is_empty(&self) -> bool {
        self.deadline == NEVER
            && self.label.is_none()
            && self.state.is_none()
            && self.context.is_empty()
    }
}

/// A job as it is queued. With its ticket it fills one cache line, so extras live elsewhere.
pub(crate) struct Parcel {
    pub(crate) job: BoxedJob,
    pub(crate) extras: Option<Box<Extras>>,
}

impl Parcel {
    #[inline]
    pub(crate) fn new(job: BoxedJob, extras: Extras) -> Self {
        Self {
            job,
            extras: (!extras.is_empty()).then(|| Box::new(extras)),
        }
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Nanos {
        self.extras.as_ref().map_or(NEVER, |extras| extras.deadline)
    }

    pub(crate) fn label(&self) -> Option<&str> {
        self.extras.as_ref()?.label.as_deref()
    }

    pub(crate) fn label_id(&self) -> Option<LabelId> {
        self.extras.as_ref()?.label_id
    }

    pub(crate) fn needs_state(&self) -> bool {
        self.extras
            .as_ref()
            .is_some_and(|extras| extras.state.is_some())
    }
}
