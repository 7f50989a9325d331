//! The queued tasks of one flow.

use std::collections::VecDeque;

/// Marks an id that was removed from the middle. Ids are counted from zero, and never reach it.
const REMOVED: u64 = 1 << 63;
/// A queue keeps this much memory however short it gets, so that small ones never allocate twice.
const KEPT_CAPACITY: usize = 256;

/// Task ids in increasing order, any of which can be removed in amortised logarithmic time.
#[derive(Default)]
pub(super) struct Ids {
    /// The first is never `REMOVED`, and at most half are.
    ids: VecDeque<u64>,
    len: usize,
}

impl Ids {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn first(&self) -> Option<u64> {
        self.ids.front().copied()
    }

    pub(super) fn push(&mut self, id: u64) {
        debug_assert!(self.ids.back().is_none_or(|last| last & !REMOVED < id));
        self.ids.push_back(id);
        self.len += 1;
    }

    /// Does nothing if `id` is not there.
    pub(super) fn remove(&mut self, id: u64) {
        if self.first() == Some(id) {
            self.ids.pop_front();
            while self.first().is_some_and(|id| id >= REMOVED) {
                self.ids.pop_front();
            }
        } else {
            let at = self.ids.partition_point(|other| other & !REMOVED < id);
            match self.ids.get_mut(at) {
                Some(found) if *found == id => *found |= REMOVED,
                _ => return,
            }
        }
        self.len -= 1;
        if self.ids.len() > 2 * self.len {
            self.ids.retain(|id| *id < REMOVED);
        }
        if self.ids.capacity() > KEPT_CAPACITY.max(8 * self.len) {
            self.ids.shrink_to(self.ids.capacity() / 2);
        }
    }
}
