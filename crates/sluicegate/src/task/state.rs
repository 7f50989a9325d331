//! The state of a task, as its handle, its closure and the pool all see it: one word of flags.
//!
//! A flag is set once and never cleared.
//!
//! | Transition | Made by | Unless | Sets | So that |
//! |---|---|---|---|---|
//! | [`stop`](TaskState::stop) | a cancel, a forced shutdown | `COMMITTED` | `STOPPED` | `current()` tells the closure to stop |
//! | [`time_out`](TaskState::time_out) | the deadline | `COMMITTED` | `STOPPED`, `RESOLVED` and the outcome | a closure that wakes at the signal is too late to answer |
//! | [`commit`](TaskState::commit) | the closure | `STOPPED` | `COMMITTED` | nothing stops it or times it out (P8) |
//! | [`fail`](TaskState::fail) | the closure | | `FAILED` | it is counted as failed |
//! | [`fail_unstarted`](TaskState::fail_unstarted) | a worker that cannot build its state | | `FAILED`, `UNSTARTED` | its request may still be retried |
//! | [`resolve`](TaskState::resolve) | the pool, under its lock | `RESOLVED` | `RESOLVED` and the outcome | the handle has exactly one answer (P3) |
//! | [`grant`](TaskState::grant) | a limiter, under its lock | | `GRANTED` | its caller may poll its future |
//! | [`begin`](TaskState::begin) | that caller | `STOPPED` | `BEGUN` | only the caller frees its permit |
//! | [`revoke`](TaskState::revoke) | a cancel, the deadline | `BEGUN` | `STOPPED` | its slot can go to another |
//! | [`watch`](TaskState::watch) | the handle, before it waits | | `WATCHED` | `resolve` knows to wake it |
//! | [`detach`](TaskState::detach) | the handle, as it is dropped | | `DETACHED` | the worker drops the result |
//!
//! A task is resolved when it leaves the pool, in the same step that counts it (P12). The exception
//! is one that runs past its deadline: it is stopped and resolved then, and counted when it returns.
//! Whether it is queued or running is not recorded here: that is where the pool keeps it.

use super::TaskId;
use super::stop_hooks::StopHooks;
use crate::stats::Outcome;
use crate::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use crate::sync::parker::{Parker, Wakeup};
use crate::sync::{Mutex, lock, spin};
use std::sync::Arc;
use std::time::Duration;

const STOPPED: u32 = 1;
const COMMITTED: u32 = 1 << 1;
const FAILED: u32 = 1 << 2;
const RESOLVED: u32 = 1 << 3;
const WATCHED: u32 = 1 << 4;
const DETACHED: u32 = 1 << 5;
const UNSTARTED: u32 = 1 << 6;
const GRANTED: u32 = 1 << 7;
const BEGUN: u32 = 1 << 8;
/// The outcome's place in [`Outcome::ALL`] lies above the flags.
const OUTCOME_SHIFT: u32 = 9;

pub(crate) struct TaskState {
    flags: AtomicU32,
    /// Where it is recorded as running, once it is `GRANTED`.
    slot: AtomicU32,
    /// 0 until a pool has taken the task.
    id: AtomicU64,
    listeners: Mutex<Listeners>,
}

#[derive(Default)]
struct Listeners {
    handle: Option<Wakeup>,
    /// Made on first use, so that a task which never asks pays nothing.
    stop_hooks: Option<Arc<StopHooks>>,
}

impl TaskState {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            flags: AtomicU32::new(0),
            slot: AtomicU32::new(0),
            id: AtomicU64::new(0),
            listeners: Mutex::new(Listeners::default()),
        }
    }

    pub(crate) fn id(&self) -> TaskId {
        self.id.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn set_id(&self, id: TaskId) {
        self.id.store(id, Ordering::Relaxed);
    }

    #[inline]
    fn has(&self, flag: u32) -> bool {
        self.flags.load(Ordering::Acquire) & flag != 0
    }

    /// Sets `flags` unless `obstacle` is set, and returns the flags as they were before.
    #[inline]
    fn set_unless(&self, flags: u32, obstacle: u32) -> Option<u32> {
        let set = |before| (before & obstacle == 0).then_some(before | flags);
        self.flags
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, set)
            .ok()
    }

    /// False if the task has committed. Otherwise the caller must fire its [`StopHooks`].
    pub(crate) fn stop(&self) -> bool {
        self.set_unless(STOPPED, COMMITTED).is_some()
    }

    /// Stops and resolves the task, or returns `None` if it has committed. The caller must fire its
    /// [`StopHooks`], and wake whoever is returned.
    pub(crate) fn time_out(&self) -> Option<Option<Wakeup>> {
        let flags = STOPPED | RESOLVED | (Outcome::TimedOut as u32) << OUTCOME_SHIFT;
        let before = self.set_unless(flags, COMMITTED | RESOLVED)?;
        Some(self.watcher(before))
    }

    /// False if the task has been stopped.
    pub(crate) fn commit(&self) -> bool {
        self.set_unless(COMMITTED, STOPPED).is_some()
    }

    pub(crate) fn fail(&self) {
        self.set_unless(FAILED, 0);
    }

    pub(crate) fn fail_unstarted(&self) {
        self.set_unless(FAILED | UNSTARTED, 0);
    }

    /// The caller must wake whoever is returned.
    #[must_use]
    pub(crate) fn grant(&self, slot: usize) -> Option<Wakeup> {
        self.slot.store(slot as u32, Ordering::Relaxed);
        self.watcher(self.set_unless(GRANTED, 0)?)
    }

    /// Takes up a grant, if there is one and the task has not been stopped, and gives its slot.
    pub(super) fn begin(&self) -> Option<usize> {
        let has_begun = self.has(GRANTED) && self.set_unless(BEGUN, STOPPED).is_some();
        has_begun.then(|| self.slot.load(Ordering::Relaxed) as usize)
    }

    /// Stops a task that has been granted a slot and has not begun, and says whether this is one.
    pub(crate) fn revoke(&self) -> bool {
        self.has(GRANTED) && self.set_unless(STOPPED, BEGUN).is_some()
    }

    /// Whether the task is resolved, and its closure was called.
    pub(crate) fn is_known_started(&self) -> bool {
        use Outcome::{Completed, Failed, Panicked, TimedOut};
        matches!(
            self.outcome(),
            Some(Completed | Failed | Panicked | TimedOut)
        ) && !self.has(UNSTARTED)
    }

    /// Gives the task its outcome, unless it has one. The caller must wake whoever is returned.
    #[inline]
    #[must_use]
    pub(crate) fn resolve(&self, outcome: Outcome) -> Option<Wakeup> {
        let before = self.set_unless(RESOLVED | (outcome as u32) << OUTCOME_SHIFT, RESOLVED)?;
        self.watcher(before)
    }

    #[inline]
    fn watcher(&self, flags: u32) -> Option<Wakeup> {
        (flags & WATCHED != 0).then(|| lock(&self.listeners).handle.take())?
    }

    /// Has `wakeup` woken when the task is resolved, or else says that it is already.
    pub(crate) fn watch(&self, wakeup: Wakeup) -> bool {
        // Declared first, so that a waker is dropped after the lock is released.
        let mut spare = Some(wakeup);
        let mut listeners = lock(&self.listeners);
        let is_resolved = self.set_unless(WATCHED, RESOLVED).is_none();
        if !is_resolved {
            std::mem::swap(&mut listeners.handle, &mut spare);
        }
        is_resolved
    }

    pub(super) fn detach(&self) {
        self.set_unless(DETACHED, 0);
        self.unwatch();
    }

    #[inline]
    pub(crate) fn unwatch(&self) {
        if self.has(WATCHED) {
            let waker = lock(&self.listeners).handle.take();
            drop(waker);
        }
    }

    /// Blocks until the task is resolved or `limit` has passed, and says which.
    #[inline]
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        let sleep = || {
            let parker = Parker::new();
            if !self.watch(Wakeup::Thread(Arc::clone(&parker))) {
                parker.park(limit);
            }
            self.is_resolved()
        };
        self.is_resolved() || (!limit.is_zero() && spin::spin_or(|| self.is_resolved(), sleep))
    }

    #[inline]
    pub(crate) fn outcome(&self) -> Option<Outcome> {
        let flags = self.flags.load(Ordering::Acquire);
        (flags & RESOLVED != 0).then(|| Outcome::ALL[(flags >> OUTCOME_SHIFT) as usize])
    }

    #[inline]
    pub(crate) fn is_resolved(&self) -> bool {
        self.has(RESOLVED)
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.has(STOPPED)
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.has(FAILED)
    }

    #[inline]
    pub(crate) fn is_detached(&self) -> bool {
        self.has(DETACHED)
    }

    pub(crate) fn stop_hooks(&self) -> Arc<StopHooks> {
        Arc::clone(lock(&self.listeners).stop_hooks.get_or_insert_default())
    }

    pub(crate) fn stop_hooks_if_any(&self) -> Option<Arc<StopHooks>> {
        lock(&self.listeners).stop_hooks.clone()
    }
}
