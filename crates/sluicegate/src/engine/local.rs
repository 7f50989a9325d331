//! What a thread knows about itself: whose thread it is, which task it runs, and its worker state.

use super::parts::running::Slot;
use super::state::Engine;
use crate::sync::{local, lock};
use crate::task::cell::AnyCell;
use crate::time::Nanos;
use std::any::Any;
use std::borrow::Borrow;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

/// What a thread is to the pool that started it. Neither kind may wait for that pool (P10).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Worker,
    /// The timer, the monitor or a helper.
    Other,
}

/// The task that a thread is running.
#[derive(Clone)]
pub(crate) struct CurrentTask {
    pub(crate) engine: Arc<Engine>,
    pub(crate) cell: AnyCell,
    pub(crate) deadline: Nanos,
}

/// An engine, or something that keeps one open.
pub(crate) type EngineRef = Arc<dyn Borrow<Engine> + Send + Sync>;

/// Where to find the current task.
struct Scope {
    engine: EngineRef,
    slot: Slot,
    /// Kept from the first look until the task ends, as a task may ask in a tight loop.
    found: Option<(AnyCell, Nanos)>,
    /// The slot is another thread's, so its task can change unnoticed.
    is_borrowed: bool,
}

local! {
    /// The pool is known by its address, which its threads keep in use.
    static ROLE: Cell<Option<(usize, Role)>> = const { Cell::new(None) };
    static SCOPE: RefCell<Option<Scope>> = const { RefCell::new(None) };
    static STATE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
    static STATE_IS_LENT: Cell<bool> = const { Cell::new(false) };
}

fn address(engine: &Engine) -> usize {
    std::ptr::from_ref(engine).addr()
}

/// Gives this thread a role until the guard is dropped.
pub(super) fn take_role(engine: &Engine, role: Role) -> impl Sized + use<> {
    struct KeepsRole;
    impl Drop for KeepsRole {
        fn drop(&mut self) {
            // Destructors of thread-locals run later, when the address may be another pool's.
            ROLE.with(|role| role.set(None));
        }
    }
    ROLE.with(|kept| kept.set(Some((address(engine), role))));
    KeepsRole
}

/// What this thread is to the pool, if it is one of its own.
#[inline]
pub(crate) fn role_in(engine: &Engine) -> Option<Role> {
    let (pool, role) = ROLE.with(Cell::get)?;
    (pool == address(engine)).then_some(role)
}

/// Makes the task in `slot` this thread's current one while `code` runs.
pub(super) fn with_slot<T>(engine: &Engine, slot: Slot, code: impl FnOnce() -> T) -> T {
    with_scope(&mut Some(engine.arc()), slot, false, code)
}

/// As [`with_slot`], for a thread that helps with whichever task is in a worker's slot.
#[cfg(feature = "rayon")]
pub(super) fn with_borrowed_slot(engine: &Engine, slot: Slot, code: impl FnOnce()) {
    with_scope(&mut Some(engine.arc()), slot, true, code);
}

/// As [`with_slot`], for a caller who lends its own reference to the engine, and so saves counting another.
#[inline]
pub(super) fn with_slot_of<T>(
    engine: &mut Option<EngineRef>,
    slot: Slot,
    code: impl FnOnce() -> T,
) -> T {
    with_scope(engine, slot, false, code)
}

#[inline]
fn with_scope<T>(
    engine: &mut Option<EngineRef>,
    slot: Slot,
    is_borrowed: bool,
    code: impl FnOnce() -> T,
) -> T {
    /// Puts everything back, even if `code` panics.
    struct Restore<'a> {
        scope: Option<Scope>,
        engine: &'a mut Option<EngineRef>,
    }
    impl Drop for Restore<'_> {
        #[inline]
        fn drop(&mut self) {
            swap_scope(&mut self.scope);
            *self.engine = self.scope.take().map(|it| it.engine);
        }
    }
    let scope = engine.take().map(|engine| Scope {
        engine,
        slot,
        found: None,
        is_borrowed,
    });
    let mut restore = Restore { scope, engine };
    swap_scope(&mut restore.scope);
    code()
}

#[inline]
fn swap_scope(scope: &mut Option<Scope>) {
    // A thread-local's destructor may submit and join, after this one is gone.
    _ = SCOPE.try_with(|it| std::mem::swap(&mut *it.borrow_mut(), scope));
}

/// The slot of this thread's current task, if that is one of this pool's.
#[inline]
pub(super) fn slot_in(engine: &Engine) -> Option<Slot> {
    let look = |scope: &RefCell<Option<Scope>>| {
        let scope = RefCell::borrow(scope);
        let scope = scope.as_ref()?;
        std::ptr::eq((*scope.engine).borrow(), engine).then_some(scope.slot)
    };
    SCOPE.try_with(look).ok().flatten()
}

pub(crate) fn current_task() -> Option<CurrentTask> {
    let look = |scope: &RefCell<Option<Scope>>| {
        let mut scope = scope.borrow_mut();
        let scope = scope.as_mut()?;
        let engine: &Engine = (*scope.engine).borrow();
        if scope.found.is_none() || scope.is_borrowed {
            let mut state = lock(&engine.state);
            let task = state.running.get_mut(scope.slot);
            scope.found = task.map(|task| (task.cell(), task.facts.deadline));
        }
        let (cell, deadline) = scope.found.clone()?;
        let engine = engine.arc();
        Some(CurrentTask {
            engine,
            cell,
            deadline,
        })
    };
    SCOPE.try_with(look).ok().flatten()
}

/// Ends the current task's tie to this thread, so that its signal never reaches the next one.
#[inline]
pub(super) fn forget_current_task() {
    SCOPE.with(|scope| {
        if let Some(scope) = &mut *scope.borrow_mut() {
            scope.found = None;
        }
    });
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
