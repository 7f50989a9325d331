//! A FIFO queue from which any entry can be taken in logarithmic time.

use super::Ticket;
use std::collections::VecDeque;

/// An empty lane keeps room for this many entries; more is given back.
const KEPT: usize = 2048;

/// Entries in ticket order. A removed one leaves a hole, and holes never outnumber the rest.
pub(crate) struct Lane<T> {
    entries: VecDeque<(Ticket, Option<T>)>,
    holes: usize,
}

impl<T> Default for Lane<T> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            holes: 0,
        }
    }
}

impl<T> Lane<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len() - self.holes
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Makes the item where it will lie. Copying a value just written field by field stalls the CPU.
    #[inline(always)]
    pub(crate) fn push(&mut self, ticket: Ticket, item: impl FnOnce() -> T) -> &mut T {
        self.entries.push_back((ticket, None));
        let slot = &mut self.entries.back_mut().expect("it was just pushed").1;
        std::mem::forget(slot.replace(item()));
        slot.as_mut().expect("it was just filled")
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(Ticket, &T)> {
        let (ticket, item) = self.entries.front()?;
        Some((*ticket, item.as_ref()?))
    }

    /// Moves the first item into `slot`, which must be empty, in one copy.
    #[inline(always)]
    pub(crate) fn pop_into<'a>(&mut self, slot: &'a mut Option<T>) -> Option<(Ticket, &'a mut T)> {
        debug_assert!(slot.is_none());
        let (ticket, item) = self.entries.front_mut()?;
        let ticket = *ticket;
        std::mem::swap(item, slot);
        std::mem::forget(self.entries.pop_front());
        if self.holes > 0 {
            self.tidy();
        }
        Some((ticket, slot.as_mut()?))
    }

    pub(crate) fn get(&self, ticket: Ticket) -> Option<&T> {
        self.entries[self.position(ticket)?].1.as_ref()
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let position = self.position(ticket)?;
        let item = self.entries[position].1.take()?;
        self.holes += 1;
        self.tidy();
        Some(item)
    }

    /// The entries with a ticket above `ticket`, oldest first.
    pub(crate) fn after(&self, ticket: Ticket) -> impl Iterator<Item = (Ticket, &T)> {
        let start = self.entries.partition_point(|entry| entry.0 <= ticket);
        let entries = self.entries.range(start..);
        entries.filter_map(|(ticket, item)| Some((*ticket, item.as_ref()?)))
    }

    /// Takes over the entries of `other`, which gets this lane's empty buffer.
    #[inline]
    pub(crate) fn refill_from(&mut self, other: &mut Self) {
        debug_assert!(self.is_empty());
        // Rewinds the ring, so that the same few cache lines are used again.
        self.entries.clear();
        std::mem::swap(self, other);
    }

    pub(crate) fn release_memory(&mut self) {
        if self.is_empty() {
            self.entries.shrink_to(KEPT);
        }
    }

    fn position(&self, ticket: Ticket) -> Option<usize> {
        self.entries
            .binary_search_by_key(&ticket, |entry| entry.0)
            .ok()
    }

    /// Restores the two rules: the first entry is no hole, and holes are at most half.
    fn tidy(&mut self) {
        while self.entries.front().is_some_and(|entry| entry.1.is_none()) {
            self.entries.pop_front();
            self.holes -= 1;
        }
        if self.holes > self.len() {
            self.entries.retain(|entry| entry.1.is_some());
            self.holes = 0;
        }
    }
}
