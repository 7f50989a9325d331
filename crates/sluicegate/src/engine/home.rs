//! What a thread knows about itself: whose thread it is, which task it runs, and its state.

use super::{Hooks, Shared};
use crate::sys::{local, lock};
use crate::task::signal::Signal;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

/// What a thread is to the pool that started it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Worker,
    /// The timer, or a thread that runs a hook or a destructor. It too must not wait for its pool.
    Helper,
    /// A submitter, while it runs its own task.
    Caller,
}

/// The seat whose task [`signal`] answers for.
pub(super) struct Scope {
    shared: Arc<Shared>,
    seat: usize,
    signal: Option<Arc<Signal>>,
    /// The seat is another thread's, so its task can change unnoticed.
    is_borrowed: bool,
}

local! {
    /// The pool is known by the address of its hooks, which its threads keep alive.
    static HOME: Cell<Option<(usize, Kind)>> = const { Cell::new(None) };
    static SCOPE: RefCell<Option<Scope>> = const { RefCell::new(None) };
    static STATE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
    static STATE_IS_LENT: Cell<bool> = const { Cell::new(false) };
}

fn address(pool: &Hooks) -> usize {
    std::ptr::from_ref(pool).addr()
}

pub(crate) fn settle_in(pool: &Hooks, kind: Kind) {
    HOME.with(|home| home.set(Some((address(pool), kind))));
}

#[inline]
pub(crate) fn is_pool_thread() -> bool {
    HOME.with(Cell::get).is_some()
}

/// What this thread is to `pool`, if it is one of its own.
#[inline]
pub(crate) fn kind_in(pool: &Hooks) -> Option<Kind> {
    HOME.with(Cell::get)
        .filter(|home| home.0 == address(pool))
        .map(|home| home.1)
}

/// Makes the task in `seat` this thread's current one while `code` runs, which must not unwind.
pub(super) fn in_seat<T>(shared: Arc<Shared>, seat: usize, code: impl FnOnce() -> T) -> T {
    // A thread-local's destructor may submit and join, after this one is gone.
    let replace = |scope| {
        SCOPE
            .try_with(|current| current.replace(scope))
            .ok()
            .flatten()
    };
    let outer = replace(Some(Scope {
        shared,
        seat,
        signal: None,
        is_borrowed: false,
    }));
    let result = code();
    replace(outer);
    result
}

/// As [`in_seat`], for a thread that helps with whichever task is in a worker's seat.
#[cfg(feature = "rayon")]
pub(super) fn beside_seat(shared: Arc<Shared>, seat: usize, code: impl FnOnce()) {
    in_seat(shared, seat, || {
        SCOPE.with(|scope| {
            scope
                .borrow_mut()
                .iter_mut()
                .for_each(|scope| scope.is_borrowed = true)
        });
        code();
    });
}

/// The signal of the task that this thread runs.
pub(crate) fn signal() -> Option<Arc<Signal>> {
    let signal = SCOPE.try_with(|scope| {
        let mut scope = scope.borrow_mut();
        let Scope {
            shared,
            seat,
            signal,
            is_borrowed,
        } = scope.as_mut()?;
        if signal.is_none() || *is_borrowed {
            *signal = lock(&shared.front).seats[*seat].signal(&shared.hooks);
        }
        signal.clone()
    });
    signal.ok().flatten()
}

/// Ends the current task's tie to this thread, so that its signal never reaches the next one.
pub(super) fn forget_signal() {
    drop(SCOPE.try_with(|scope| {
        scope
            .borrow_mut()
            .as_mut()
            .and_then(|scope| scope.signal.take())
    }));
}

/// Takes this worker's state, if it is built, until [`return_state`].
pub(super) fn lend_state() -> Option<Box<dyn Any>> {
    STATE_IS_LENT.with(|lent| lent.set(true));
    STATE.with(RefCell::take)
}

pub(super) fn return_state(state: Option<Box<dyn Any>>) {
    STATE_IS_LENT.with(|lent| lent.set(false));
    STATE.with(|kept| kept.replace(state));
}

pub(super) fn state_is_lent() -> bool {
    STATE_IS_LENT.with(Cell::get)
}
