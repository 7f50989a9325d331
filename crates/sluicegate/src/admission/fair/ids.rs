//! The queued tasks of one flow.

use std::collections::VecDeque;

/// Marks an id that was removed from the middle. Ids are counted from zero, and never reach it.
const REMOVED: u64 = 1 << 63;
/// A queue keeps this much memory however short it gets, so that small ones never allocate twice.
const KEPT_CAPACITY: usize = 256;

/// Task ids in increasing order, any of which can be removed in amortised logarithmic time.
#[derive(Default)]
pub(super) struct Ids {
    len: usize,
    /// Most flows have one task at most, and so never need `rest`.
    first: u64,
    /// At most half of these are `REMOVED`.
    rest: VecDeque<u64>,
}

impl Ids {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn first(&self) -> Option<u64> {
        (self.len > 0).then_some(self.first)
    }

    pub(super) fn push(&mut self, id: u64) {
        let last = self.rest.back().copied().or(self.first());
        debug_assert!(last.is_none_or(|last| last & !REMOVED < id));
        match self.len {
            0 => self.first = id,
            _ => self.rest.push_back(id),
        }
        self.len += 1;
    }

    /// Does nothing if `id` is not there.
    pub(super) fn remove(&mut self, id: u64) {
        if self.first() == Some(id) {
            let mut rest = std::iter::from_fn(|| self.rest.pop_front());
            self.first = rest.find(|id| *id < REMOVED).unwrap_or(0);
        } else {
            let at = self.rest.partition_point(|other| other & !REMOVED < id);
            match self.rest.get_mut(at) {
                Some(found) if *found == id => *found |= REMOVED,
                _ => return,
            }
        }
        self.len -= 1;
        if self.rest.len() > 2 * self.len.saturating_sub(1) {
            self.rest.retain(|id| *id < REMOVED);
        }
        if self.rest.capacity() > KEPT_CAPACITY.max(8 * self.len) {
            self.rest.shrink_to(self.rest.capacity() / 2);
        }
    }
}
