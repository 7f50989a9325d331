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
    /// For a limiter's future, the task that polls it. If that is stopped, so is this.
    pub(crate) part_of: Option<Box<Self>>,
}

impl CurrentTask {
    /// This task, and each that it is a part of.
    pub(crate) fn and_outer(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |task| task.part_of.as_deref())
    }
}

/// An engine, or something that keeps one open.
pub(crate) type EngineRef = Arc<dyn Borrow<Engine> + Send + Sync>;

/// Where to find the current task.
struct Scope {
    engine: EngineRef,
    slot: Slot,
    /// Kept from the first look until the task ends, as a task may ask in a tight loop.
    found: Option<(AnyCell, Nanos)>,
    tie: Tie,
}

/// What a thread does for the task in a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tie {
    Runs,
    /// The slot is another thread's, so its task can change unnoticed.
    #[cfg_attr(not(feature = "rayon"), allow(dead_code))]
    Helps,
    /// The task is a limiter's future, and a part of the task around it, if there is one.
    Polls,
}

local! {
    /// The pool is known by its address, which its threads keep in use.
    static ROLE: Cell<Option<(usize, Role)>> = const { Cell::new(None) };
    /// The tasks on this thread's stack, the innermost last.
    static SCOPES: RefCell<Vec<Scope>> = const { RefCell::new(Vec::new()) };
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
    with_scope(&mut Some(engine.arc()), slot, Tie::Runs, code)
}

/// As [`with_slot`], for a thread that helps with whichever task is in a worker's slot.
#[cfg(feature = "rayon")]
pub(super) fn with_borrowed_slot(engine: &Engine, slot: Slot, code: impl FnOnce()) {
    with_scope(&mut Some(engine.arc()), slot, Tie::Helps, code);
}

/// As [`with_slot`], for one poll of a limiter's future. The caller lends its own reference to the
/// engine, which saves counting another.
#[inline]
pub(super) fn while_polling<T>(
    engine: &mut Option<EngineRef>,
    slot: Slot,
    code: impl FnOnce() -> T,
) -> T {
    with_scope(engine, slot, Tie::Polls, code)
}

#[inline]
fn with_scope<T>(
    engine: &mut Option<EngineRef>,
    slot: Slot,
    tie: Tie,
    code: impl FnOnce() -> T,
) -> T {
    /// Ends the scope and hands the engine back, even if `code` panics.
    struct Leave<'a>(&'a mut Option<EngineRef>);
    impl Drop for Leave<'_> {
        #[inline]
        fn drop(&mut self) {
            _ = SCOPES.try_with(|scopes| *self.0 = scopes.borrow_mut().pop().map(|it| it.engine));
        }
    }
    // A thread-local's destructor may submit and join, after this one is gone.
    _ = SCOPES.try_with(|scopes| {
        scopes.borrow_mut().push(Scope {
            engine: engine.take().expect("it is lent once at a time"),
            slot,
            found: None,
            tie,
        });
    });
    let _leave = Leave(engine);
    code()
}

/// The slot of this thread's current task, if that is one of this pool's. A limiter's future inside
/// that task does not hide it.
#[inline]
pub(super) fn slot_in(engine: &Engine) -> Option<Slot> {
    let look = |scopes: &RefCell<Vec<Scope>>| {
        let scopes = RefCell::borrow(scopes);
        let scope = scopes.iter().rfind(|it| it.tie != Tie::Polls)?;
        std::ptr::eq((*scope.engine).borrow(), engine).then_some(scope.slot)
    };
    SCOPES.try_with(look).ok().flatten()
}

pub(crate) fn current_task() -> Option<CurrentTask> {
    let look = |scopes: &RefCell<Vec<Scope>>| innermost_task(&mut scopes.borrow_mut());
    SCOPES.try_with(look).ok().flatten()
}

fn innermost_task(scopes: &mut [Scope]) -> Option<CurrentTask> {
    let (scope, outer) = scopes.split_last_mut()?;
    let engine: &Engine = (*scope.engine).borrow();
    if scope.found.is_none() || scope.tie == Tie::Helps {
        let mut state = lock(&engine.state);
        let task = state.running.get_mut(scope.slot);
        scope.found = task.map(|task| (task.cell(), task.facts.deadline));
    }
    let (cell, deadline) = scope.found.clone()?;
    let part_of = match scope.tie {
        Tie::Polls => innermost_task(outer).map(Box::new),
        Tie::Runs | Tie::Helps => None,
    };
    Some(CurrentTask {
        engine: engine.arc(),
        cell,
        deadline,
        part_of,
    })
}

/// Ends the current task's tie to this thread, so that its signal never reaches the next one.
#[inline]
pub(super) fn forget_current_task() {
    SCOPES.with(|scopes| {
        if let Some(scope) = scopes.borrow_mut().last_mut() {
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
