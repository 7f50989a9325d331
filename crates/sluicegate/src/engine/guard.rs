//! Taking the pool's lock, and releasing it.

use super::locked::{Locked, settle};
use super::state::Engine;
use crate::sync;
use crate::task::QueuedTask;
use crate::time::Nanos;
use std::ops::{Deref, DerefMut};

/// Whether this thread may run other people's code, such as a waker or a hook, as it unlocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MayBlock {
    Yes,
    /// It has something to do next that must not wait, such as a task to run or deadlines to keep.
    /// Helper threads take that code instead.
    No,
}

/// Holds the lock. Dropping it does whatever the changes made under it call for (invariant 4).
///
/// By convention a guard is called `pool`.
pub(super) struct Guard<'a> {
    pool: Locked<'a>,
    may_block: MayBlock,
}

/// Takes both locks, so that the whole pool stands still.
pub(super) fn lock(engine: &Engine, may_block: MayBlock) -> Guard<'_> {
    lock_at(engine, engine.settings.clock.now(), may_block)
}

/// As [`lock`], for a caller who has just read the time.
#[inline]
pub(super) fn lock_at(engine: &Engine, now: Nanos, may_block: MayBlock) -> Guard<'_> {
    let mut pool = Locked::new(engine, now, sync::lock(&engine.state));
    pool.hold_inbox();
    Guard { pool, may_block }
}

/// Takes the main lock alone, and leaves the inbox to the submitters until it is needed. The caller has
/// just read the time.
#[inline]
pub(super) fn lock_without_inbox(engine: &Engine, now: Nanos, may_block: MayBlock) -> Guard<'_> {
    let pool = match sync::lock_if_free(&engine.state) {
        Some(state) => Locked::new(engine, now, state),
        None => {
            // The wait must not count as part of the next task's run, or its key could seem slow.
            let state = sync::lock_contended(&engine.state);
            Locked::new(engine, engine.settings.clock.now(), state)
        }
    };
    Guard { pool, may_block }
}

impl Guard<'_> {
    /// Unlocks, for a thread that has learnt only under the lock whether it may block. The guard is
    /// dropped as this returns.
    #[inline]
    pub(super) fn unlock(mut self, may_block: MayBlock) {
        self.may_block = may_block;
    }

    /// Unlocks, and then drops a task that has been removed. Its destructors are user code.
    pub(super) fn unlock_and_drop(self, task: Option<QueuedTask>) {
        let engine = self.engine;
        drop(self);
        engine.hooks.drop_safely(task);
    }
}

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        settle::before_unlock(&mut self.pool, self.may_block == MayBlock::Yes);
    }
}

impl<'a> Deref for Guard<'a> {
    type Target = Locked<'a>;

    #[inline]
    fn deref(&self) -> &Locked<'a> {
        &self.pool
    }
}

impl<'a> DerefMut for Guard<'a> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Locked<'a> {
        &mut self.pool
    }
}
