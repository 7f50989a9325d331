//! A FIFO queue from which any entry can be taken in logarithmic time.

use super::{NO_TICKET, Ticket};
use std::hint::black_box;
use std::ops::Range;

/// How many slots are claimed at a time, at most.
const STRIDE: usize = 32;

/// Entries in ticket order. A removed one leaves a hole, and holes never outnumber the rest.
///
/// It is no ring: a lane is filled on one core, handed over whole and drained on another. So the
/// cache line of each slot changes cores twice, and an unlock waits for that. Both sides therefore
/// *claim* a run of slots ahead by writing to them, which fetches all their lines in the time of one.
pub(crate) struct Lane<T> {
    /// Those outside `head..tail` are empty.
    slots: Vec<Slot<T>>,
    head: usize,
    tail: usize,
    holes: usize,
    /// The side that has the lane has claimed the slots below this.
    claimed: usize,
}

#[repr(align(64))]
struct Slot<T> {
    ticket: Ticket,
    item: Option<T>,
}

impl<T> Slot<T> {
    const EMPTY: Self = Self {
        ticket: NO_TICKET,
        item: None,
    };

    /// Forgetting what is known to be empty spares reading a line that another core has.
    #[inline(always)]
    fn clear(&mut self) {
        std::mem::forget(self.item.take());
    }

    #[inline]
    fn entry(&self) -> Option<(Ticket, &T)> {
        Some((self.ticket, self.item.as_ref()?))
    }
}

impl<T> Default for Lane<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> Lane<T> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self {
            slots: Vec::with_capacity(capacity),
            head: 0,
            tail: 0,
            holes: 0,
            claimed: 0,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.tail - self.head - self.holes
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    /// Whether [`Lane::push`] must be preceded by [`Lane::make_room`].
    #[inline]
    pub(super) fn needs_room(&self) -> bool {
        self.tail == self.claimed
    }

    /// Claims slots to push to, unless `most` are in use. A lane that is handed over with one task
    /// at a time claims no more than that, as the run doubles with the use.
    #[inline]
    pub(super) fn make_room(&mut self, most: usize) -> bool {
        if self.head > self.len() {
            self.close_up();
        }
        if self.tail >= most {
            return false;
        }
        self.claimed = most.min(self.tail + self.tail.clamp(1, STRIDE));
        if self.slots.len() < self.claimed {
            self.slots.resize_with(self.claimed, || Slot::EMPTY);
        }
        for slot in &mut self.slots[self.tail..self.claimed] {
            slot.clear();
        }
        true
    }

    /// Makes the item where it will lie. Copying a value just written field by field stalls the CPU.
    #[inline(always)]
    pub(super) fn push(&mut self, ticket: Ticket, item: impl FnOnce() -> T) -> &mut T {
        let slot = &mut self.slots[self.tail];
        let item = item();
        self.tail += 1;
        slot.clear();
        slot.ticket = ticket;
        slot.item.insert(item)
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(Ticket, &T)> {
        self.slots.get(self.head)?.entry()
    }

    /// Moves the first item into `place`, which must be empty, in one copy.
    #[inline(always)]
    pub(crate) fn pop_into<'a>(&mut self, place: &'a mut Option<T>) -> Option<(Ticket, &'a mut T)> {
        debug_assert!(place.is_none());
        if self.is_empty() {
            return None;
        }
        if self.head >= self.claimed {
            self.claim_to_pop(self.head..self.tail.min(self.head + STRIDE));
        }
        let slot = &mut self.slots[self.head];
        let ticket = slot.ticket;
        std::mem::forget(std::mem::replace(place, slot.item.take()));
        self.head += 1;
        if self.holes > 0 {
            self.tidy();
        }
        Some((ticket, place.as_mut()?))
    }

    pub(crate) fn get(&self, ticket: Ticket) -> Option<&T> {
        self.slots[self.position(ticket)?].item.as_ref()
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let position = self.position(ticket)?;
        let item = self.slots[position].item.take()?;
        self.holes += 1;
        self.tidy();
        Some(item)
    }

    /// The entries with a ticket above `ticket`, oldest first.
    pub(crate) fn after(&self, ticket: Ticket) -> impl Iterator<Item = (Ticket, &T)> {
        let used = self.used();
        let later = &used[used.partition_point(|slot| slot.ticket <= ticket)..];
        later.iter().filter_map(Slot::entry)
    }

    /// Takes over the entries of `other`, which gets this lane's empty buffer.
    #[inline]
    pub(super) fn refill_from(&mut self, other: &mut Self) {
        debug_assert!(self.is_empty());
        (self.head, self.tail, self.claimed, other.claimed) = (0, 0, 0, 0);
        std::mem::swap(self, other);
    }

    /// Gives memory back, if under a quarter of it is in use.
    pub(super) fn shrink(&mut self) {
        if self.len() < self.slots.capacity() / 4 {
            self.close_up();
            self.slots.truncate(self.tail);
            self.slots.shrink_to_fit();
        }
    }

    #[cfg(test)]
    pub(super) fn capacity(&self) -> usize {
        self.slots.capacity()
    }

    #[inline]
    fn claim_to_pop(&mut self, run: Range<usize>) {
        self.claimed = run.end;
        for slot in &mut self.slots[run] {
            slot.ticket = black_box(slot.ticket);
        }
    }

    fn used(&self) -> &[Slot<T>] {
        &self.slots[self.head..self.tail]
    }

    fn position(&self, ticket: Ticket) -> Option<usize> {
        // Eviction asks for the first, and a dropped future often for none that is here.
        let used = self.used();
        if ticket <= used.first()?.ticket {
            return (ticket == used[0].ticket).then_some(self.head);
        }
        let found = used.binary_search_by_key(&ticket, |slot| slot.ticket);
        Some(self.head + found.ok()?)
    }

    /// Restores the two rules: the first entry is no hole, and holes are at most half.
    fn tidy(&mut self) {
        while self.used().first().is_some_and(|slot| slot.item.is_none()) {
            self.head += 1;
            self.holes -= 1;
        }
        if self.holes > self.len() {
            self.close_up();
        }
    }

    /// Moves the items to the start of the buffer.
    #[cold]
    fn close_up(&mut self) {
        let mut filled = 0;
        for position in self.head..self.tail {
            if self.slots[position].item.is_some() {
                self.slots.swap(filled, position);
                filled += 1;
            }
        }
        (self.head, self.tail, self.holes, self.claimed) = (0, filled, 0, filled);
    }
}
