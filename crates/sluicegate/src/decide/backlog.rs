//! The submitters' part of the queue: one lane, or for a deep queue many short ones.
//!
//! So no step moves more than a lane's worth of entries while a lock is held, a search misses the
//! cache only within one lane, and memory goes back as the queue drains.

use super::Ticket;
use super::lane::Lane;
use std::collections::BTreeMap;

/// Up to this depth there is one lane, whose memory is used again and again.
const SHALLOW: usize = 2048;
/// Beyond it, lanes are this long.
const SHORT: usize = 128;

// In this order, so that a push touches the start alone.
#[repr(C)]
pub(crate) struct Backlog<T> {
    /// The newest entries.
    open: Lane<T>,
    entries_in_full: usize,
    /// None is empty. Each is filed under the ticket that found it full, which is above its own.
    full: BTreeMap<Ticket, Lane<T>>,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self {
            open: Lane::default(),
            entries_in_full: 0,
            full: BTreeMap::new(),
        }
    }
}

impl<T> Backlog<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries_in_full + self.open.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.entries_in_full == 0 && self.open.is_empty()
    }

    /// `ticket` must be above every earlier one.
    #[inline(always)]
    pub(crate) fn push(&mut self, ticket: Ticket, item: impl FnOnce() -> T) -> &mut T {
        if self.open.needs_room() {
            self.make_room(ticket);
        }
        self.open.push(ticket, item)
    }

    pub(crate) fn first(&self) -> Option<(Ticket, &T)> {
        self.full.values().next().unwrap_or(&self.open).first()
    }

    pub(crate) fn get(&self, ticket: Ticket) -> Option<&T> {
        self.lanes_from(ticket).next()?.get(ticket)
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let Some((&key, lane)) = self.full.range_mut(ticket + 1..).next() else {
            return self.open.remove(ticket);
        };
        let item = lane.remove(ticket)?;
        self.entries_in_full -= 1;
        if lane.is_empty() {
            self.full.remove(&key);
        } else {
            lane.shrink();
        }
        Some(item)
    }

    /// The entries with a ticket above `ticket`, oldest first.
    pub(crate) fn after(&self, ticket: Ticket) -> impl Iterator<Item = (Ticket, &T)> {
        self.lanes_from(ticket)
            .flat_map(move |lane| lane.after(ticket))
    }

    /// Moves the oldest entries to `front`, which must be empty.
    #[inline]
    pub(crate) fn hand_over(&mut self, front: &mut Lane<T>) {
        if self.entries_in_full == 0 {
            front.refill_from(&mut self.open);
        } else if let Some((_, mut oldest)) = self.full.pop_first() {
            self.entries_in_full -= oldest.len();
            front.refill_from(&mut oldest);
        }
    }

    /// The lane where `ticket` belongs, and the later ones.
    fn lanes_from(&self, ticket: Ticket) -> impl Iterator<Item = &Lane<T>> {
        let full = self.full.range(ticket + 1..);
        full.map(|(_, lane)| lane).chain([&self.open])
    }

    #[inline(never)]
    fn make_room(&mut self, ticket: Ticket) {
        let most = if self.full.is_empty() { SHALLOW } else { SHORT };
        if !self.open.make_room(most) {
            let full = std::mem::replace(&mut self.open, Lane::with_capacity(SHORT));
            self.entries_in_full += full.len();
            self.full.insert(ticket, full);
            self.open.make_room(SHORT);
        }
    }

    /// The lanes' room, in entries.
    #[cfg(test)]
    pub(super) fn capacity(&self) -> usize {
        self.lanes_from(0).map(Lane::capacity).sum()
    }
}
