//! A closure and the promise of its result, with their types erased for the queue.

use super::answer::Promise;
use crate::TaskError;
use crate::engine::Turn;
use smallbox::space::{S1, S4};
use smallbox::{SmallBox, smallbox};
use std::any::{Any, TypeId};
use std::marker::PhantomData;

/// A job that takes more bytes, with its result, is freed at once rather than kept as a husk.
const LARGEST_HUSK: usize = 2048;

/// The worker's state, for a task that asked for it.
pub(crate) type State<'a> = Option<&'a mut dyn Any>;

/// The promise that a task makes to its handle.
pub(crate) type Pledge<T> = Option<Promise<Result<T, TaskError>>>;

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

/// Where a result goes: through a [`Pledge`], or for `()` nowhere.
pub(crate) trait Reply<T>: Send + 'static {
    const HAS_HANDLE: bool;

    fn take(&mut self) -> Pledge<T>;

    /// Keeps a promise whose reader has gone, for the sake of its allocation.
    fn put_back(&mut self, promise: Promise<Result<T, TaskError>>);
}

impl<T> Reply<T> for () {
    const HAS_HANDLE: bool = false;

    #[inline]
    fn take(&mut self) -> Pledge<T> {
        None
    }

    fn put_back(&mut self, _: Promise<Result<T, TaskError>>) {}
}

impl<T: Send + 'static> Reply<T> for Pledge<T> {
    const HAS_HANDLE: bool = true;

    #[inline]
    fn take(&mut self) -> Pledge<T> {
        Option::take(self)
    }

    fn put_back(&mut self, promise: Promise<Result<T, TaskError>>) {
        *self = Some(promise);
    }
}

/// What can be done with a [`Pledge`] of any type.
pub(crate) trait AnyPledge: Any + Send {
    fn fail(&mut self, why: TaskError);
}

impl<T: Send + 'static> AnyPledge for Pledge<T> {
    fn fail(&mut self, why: TaskError) {
        if let Some(promise) = Option::take(self) {
            promise.keep(Err(why));
        }
    }
}

pub(crate) type BoxedPromise = SmallBox<dyn AnyPledge, S1>;

pub(crate) trait Job: Any + Send {
    /// Runs the closure, finishes the turn and answers the handle. It never unwinds.
    fn run(&mut self, turn: &mut Turn<'_>);

    /// Runs the closure outside any pool.
    fn run_bare(&mut self, state: State<'_>);

    /// Answers the handle without running the closure, and says whether there is a handle.
    fn fail(&mut self, why: TaskError) -> bool;

    /// Leaves the promise, if there is one, in the task's seat. `run` gets it back from the turn.
    fn leave_promise(&mut self, seat: &mut Option<BoxedPromise>);

    /// Whether dropping it would do no more than free a little memory.
    fn is_husk(&self) -> bool {
        false
    }
}

/// A closure of up to two words, or three for `execute`, never needs an allocation.
pub(crate) type BoxedJob = SmallBox<dyn Job, S4>;

struct Call<W, R> {
    work: Option<W>,
    reply: R,
}

#[inline(always)]
pub(crate) fn erase<W: Work, R: Reply<W::Output>>(work: W, reply: R) -> BoxedJob {
    smallbox!(Call {
        work: Some(work),
        reply
    })
}

/// Undoes [`erase`], given the same types.
pub(crate) fn recover<W: Work, R: Reply<W::Output>>(job: &mut dyn Job) -> W {
    let call = (job as &mut dyn Any).downcast_mut::<Call<W, R>>();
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
            // It is left if the context or the state could not be set up.
            turn.hooks().drop_safely(self.work.take());
        }
        let result = result.map_err(|panic| TaskError::Panicked(panic.owed_to(turn.hooks())));
        let promise = self.reply.take().or_else(|| {
            let mut left = R::HAS_HANDLE.then(|| turn.reclaim_promise())??;
            (&mut *left as &mut dyn Any)
                .downcast_mut::<Pledge<W::Output>>()?
                .take()
        });
        // A result is sent only once the stats count it (P12). One that nobody wants is dropped
        // before that, since its destructor holds the worker as the task did (P5).
        let is_inert = !panicked && !std::mem::needs_drop::<W::Output>();
        let (promise, left) = match promise {
            Some(promise) if !is_inert && !promise.is_wanted() => (None, Some(promise)),
            promise => (promise, None),
        };
        let left = match promise {
            Some(promise) => {
                turn.finish(panicked);
                promise.offer(result).err().map(|(promise, unwanted)| {
                    if !is_inert {
                        turn.drop_late(unwanted);
                    }
                    promise
                })
            }
            None => {
                turn.hooks().drop_safely(result);
                turn.finish(panicked);
                left
            }
        };
        if let Some(promise) = left {
            self.reply.put_back(promise);
            turn.send_husk_back();
        }
    }

    fn run_bare(&mut self, state: State<'_>) {
        self.take_work().call(state);
    }

    fn is_husk(&self) -> bool {
        self.work.is_none() && size_of::<(Self, W::Output)>() <= LARGEST_HUSK
    }

    fn fail(&mut self, why: TaskError) -> bool {
        self.reply.take().fail(why);
        R::HAS_HANDLE
    }

    fn leave_promise(&mut self, seat: &mut Option<BoxedPromise>) {
        if R::HAS_HANDLE {
            *seat = Some(smallbox!(self.reply.take()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaves_a_husk<T: Send + 'static>(task: impl FnOnce() -> T + Send + 'static) -> bool {
        let mut job = erase(Plain(task), ());
        assert!(!job.is_husk());
        job.run_bare(None);
        job.is_husk()
    }

    #[test]
    fn only_a_small_job_is_kept_as_a_husk() {
        let (small, large) = ([0_u8; 1024], [0_u8; LARGEST_HUSK]);
        assert!(leaves_a_husk(move || small.len()));
        assert!(!leaves_a_husk(move || large.len()));
        assert!(!leaves_a_husk(|| [0_u8; LARGEST_HUSK]));
    }
}
