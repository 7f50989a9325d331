//! A FIFO queue from which any entry can be taken in logarithmic time.

use super::{NO_TICKET, Ticket};

/// An idle lane keeps room for this many entries; more is given back.
const KEPT: usize = 2048;
/// How many slots are made ready at a time. The buffer itself doubles, as any `Vec` does.
const STEP: usize = 32;

/// Entries in ticket order. A removed one leaves a hole, and holes never outnumber the rest.
///
/// It is no ring: a lane is filled, handed over whole and drained, so it starts again from its
/// first slot, and the same few cache lines are used each time.
pub(crate) struct Lane<T> {
    /// Those outside `head..tail` are empty.
    slots: Vec<(Ticket, Option<T>)>,
    head: usize,
    tail: usize,
    holes: usize,
}

impl<T> Default for Lane<T> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            head: 0,
            tail: 0,
            holes: 0,
        }
    }
}

impl<T> Lane<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.tail - self.head - self.holes
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    /// Makes the item where it will lie. Copying a value just written field by field stalls the CPU.
    #[inline(always)]
    pub(crate) fn push(&mut self, ticket: Ticket, item: impl FnOnce() -> T) -> &mut T {
        if self.tail == self.slots.len() {
            self.make_room();
        }
        let slot = &mut self.slots[self.tail];
        // Forgetting what is known to be empty spares reading a line that another core has.
        std::mem::forget(std::mem::replace(slot, (ticket, Some(item()))));
        self.tail += 1;
        slot.1.as_mut().expect("it was just filled")
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(Ticket, &T)> {
        let (ticket, item) = self.slots.get(self.head)?;
        Some((*ticket, item.as_ref()?))
    }

    /// Moves the first item into `slot`, which must be empty, in one copy.
    #[inline(always)]
    pub(crate) fn pop_into<'a>(&mut self, slot: &'a mut Option<T>) -> Option<(Ticket, &'a mut T)> {
        debug_assert!(slot.is_none());
        if self.is_empty() {
            return None;
        }
        let (ticket, item) = &mut self.slots[self.head];
        let ticket = *ticket;
        std::mem::forget(std::mem::replace(slot, item.take()));
        self.head += 1;
        if self.holes > 0 {
            self.tidy();
        }
        Some((ticket, slot.as_mut()?))
    }

    pub(crate) fn get(&self, ticket: Ticket) -> Option<&T> {
        self.slots[self.position(ticket)?].1.as_ref()
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let position = self.position(ticket)?;
        let item = self.slots[position].1.take()?;
        self.holes += 1;
        self.tidy();
        Some(item)
    }

    /// The entries with a ticket above `ticket`, oldest first.
    pub(crate) fn after(&self, ticket: Ticket) -> impl Iterator<Item = (Ticket, &T)> {
        let entries = self.entries();
        let entries = &entries[entries.partition_point(|entry| entry.0 <= ticket)..];
        entries
            .iter()
            .filter_map(|(ticket, item)| Some((*ticket, item.as_ref()?)))
    }

    /// Takes over the entries of `other`, which gets this lane's empty buffer.
    #[inline]
    pub(crate) fn refill_from(&mut self, other: &mut Self) {
        debug_assert!(self.is_empty());
        (self.head, self.tail) = (0, 0);
        std::mem::swap(self, other);
    }

    pub(crate) fn release_memory(&mut self) {
        if self.is_empty() && self.slots.capacity() > KEPT {
            *self = Self::default();
        }
    }

    fn entries(&self) -> &[(Ticket, Option<T>)] {
        &self.slots[self.head..self.tail]
    }

    fn position(&self, ticket: Ticket) -> Option<usize> {
        let found = self
            .entries()
            .binary_search_by_key(&ticket, |entry| entry.0);
        Some(self.head + found.ok()?)
    }

    #[cold]
    fn make_room(&mut self) {
        if self.head > self.len() {
            self.close_up();
        } else {
            self.slots
                .resize_with(self.tail + STEP, || (NO_TICKET, None));
        }
    }

    /// Restores the two rules: the first entry is no hole, and holes are at most half.
    fn tidy(&mut self) {
        while self
            .entries()
            .first()
            .is_some_and(|entry| entry.1.is_none())
        {
            self.head += 1;
            self.holes -= 1;
        }
        if self.holes > self.len() {
            self.close_up();
        }
    }

    /// Moves the items to the start of the buffer.
    fn close_up(&mut self) {
        let mut filled = 0;
        for position in self.head..self.tail {
            if self.slots[position].1.is_some() {
                self.slots.swap(filled, position);
                filled += 1;
            }
        }
        (self.head, self.tail, self.holes) = (0, filled, 0);
    }
}
