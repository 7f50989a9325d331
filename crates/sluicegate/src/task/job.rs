//! A user's closure, with its type erased for the queue.

use super::cell::{AnyCell, Cell};
use super::hooks::Hooks;
use crate::error::TaskError;
use smallbox::space::S8;
use smallbox::{SmallBox, smallbox};
use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::sync::Arc;

/// The worker's state, for a task that asked for it.
pub(crate) type WorkerState<'a> = Option<&'a mut dyn Any>;

/// A user's closure, which may or may not take the worker's state.
pub(crate) trait Work: Send + 'static {
    type Output: Send + 'static;
    type Closure;

    /// The type of worker state that it needs.
    fn state_type() -> Option<TypeId>;

    fn call(self, state: WorkerState<'_>) -> Self::Output;

    fn into_closure(self) -> Self::Closure;
}

pub(crate) struct Plain<F>(pub(crate) F);

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Work for Plain<F> {
    type Output = T;
    type Closure = F;

    fn state_type() -> Option<TypeId> {
        None
    }

    fn call(self, _: WorkerState<'_>) -> T {
        self.0()
    }

    fn into_closure(self) -> F {
        self.0
    }
}

pub(crate) struct Stateful<F, S>(F, PhantomData<fn(&mut S)>);

impl<F, S> Stateful<F, S> {
    pub(crate) fn new(closure: F) -> Self {
        Self(closure, PhantomData)
    }
}

impl<F: FnOnce(&mut S) -> T + Send + 'static, S: 'static, T: Send + 'static> Work
    for Stateful<F, S>
{
    type Output = T;
    type Closure = F;

    fn state_type() -> Option<TypeId> {
        Some(TypeId::of::<S>())
    }

    fn call(self, state: WorkerState<'_>) -> T {
        self.0(downcast(state))
    }

    fn into_closure(self) -> F {
        self.0
    }
}

/// The worker's state as the type that was checked at submission.
pub(crate) fn downcast<S: 'static>(state: WorkerState<'_>) -> &mut S {
    let name = std::any::type_name::<S>();
    let state = state.and_then(<dyn Any>::downcast_mut);
    state.unwrap_or_else(|| panic!("the task needs state of type {name}"))
}

/// What the pool can do with a closure of any type.
pub(crate) trait Run: Send {
    /// Calls the closure and stores its value for the handle. It unwinds if the closure does.
    fn call(&mut self, state: WorkerState<'_>, hooks: &Hooks);

    fn needs_state(&self) -> bool;

    /// Stores an error in place of the value. Hands it back if no handle will see it.
    fn store_error(&mut self, error: TaskError) -> Option<TaskError>;
}

/// A closure of up to six words needs no allocation.
pub(crate) type Job = SmallBox<dyn Run, S8>;

struct Closure<W: Work> {
    work: Option<W>,
    cell: Option<Arc<Cell<W::Output>>>,
}

/// The job that runs `work`, and the pool's reference to the cell, if there is a handle.
#[inline]
pub(crate) fn new<W: Work>(work: W, cell: Option<&Arc<Cell<W::Output>>>) -> (Job, Option<AnyCell>) {
    let call = Closure {
        work: Some(work),
        cell: cell.cloned(),
    };
    (smallbox!(call), cell.map(|cell| Arc::clone(cell) as _))
}

impl<W: Work> Run for Closure<W> {
    fn call(&mut self, state: WorkerState<'_>, hooks: &Hooks) {
        let work = self.work.take().expect("a job runs at most once");
        let result = Ok(work.call(state));
        let unwanted = match &self.cell {
            Some(cell) => cell.store(result),
            None => Some(result),
        };
        if let Some(Ok(value)) = unwanted {
            hooks.drop_safely(value);
        }
    }

    fn needs_state(&self) -> bool {
        W::state_type().is_some()
    }

    fn store_error(&mut self, error: TaskError) -> Option<TaskError> {
        match &self.cell {
            Some(cell) => cell.store(Err(error))?.err(),
            None => Some(error),
        }
    }
}
