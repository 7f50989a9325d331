//! Which timer is due next. It knows no thread, clock or closure.

use super::slots::Slots;
use crate::decide::{NEVER, Nanos};

/// Names an entry: a serial number, so that a stale key finds nothing, above its slot.
pub(super) type Key = u64;

const CHILDREN: usize = 4;
const NOT_ARMED: u32 = u32::MAX;

pub(super) struct Agenda<T> {
    entries: Slots<Entry<T>>,
    /// A min-heap of the armed entries. Equal times come out in the order of insertion.
    heap: Vec<(Nanos, Key)>,
    serial: u32,
}

struct Entry<T> {
    serial: u32,
    position: u32,
    value: T,
}

fn key(serial: u32, slot: usize) -> Key {
    u64::from(serial) << 32 | slot as u64
}

fn slot(key: Key) -> usize {
    key as u32 as usize
}

impl<T> Agenda<T> {
    pub(super) fn new() -> Self {
        Self {
            entries: Slots::new(),
            heap: Vec::new(),
            serial: 0,
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, make: impl FnOnce(Key) -> T) -> Key {
        self.serial = self.serial.wrapping_add(1);
        let slot = self.entries.insert(|slot| Entry {
            serial: self.serial,
            position: NOT_ARMED,
            value: make(key(self.serial, slot)),
        });
        key(self.serial, slot)
    }

    #[inline]
    pub(super) fn arm(&mut self, key: Key, due: Nanos) {
        self.heap.push((due, key));
        self.settle(self.heap.len() - 1);
    }

    #[inline]
    pub(super) fn get_mut(&mut self, wanted: Key) -> Option<&mut T> {
        let slot = slot(wanted);
        (key(self.entries.get(slot)?.serial, slot) == wanted).then(|| &mut self.entries[slot].value)
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> T {
        let entry = self.entries.remove(slot(key));
        if entry.position != NOT_ARMED {
            self.unheap(entry.position as usize);
        }
        entry.value
    }

    pub(super) fn next_due(&self) -> Nanos {
        self.heap.first().map_or(NEVER, |first| first.0)
    }

    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<Key> {
        let &(_, key) = self.heap.first().filter(|first| first.0 <= now)?;
        self.entries[slot(key)].position = NOT_ARMED;
        self.unheap(0);
        Some(key)
    }

    pub(super) fn keys_where(&self, wanted: impl Fn(&T) -> bool) -> Vec<Key> {
        let entries = self
            .entries
            .iter()
            .filter(|(_, entry)| wanted(&entry.value));
        entries
            .map(|(slot, entry)| key(entry.serial, slot))
            .collect()
    }

    #[inline]
    fn unheap(&mut self, position: usize) {
        self.heap.swap_remove(position);
        if position < self.heap.len() {
            self.settle(position);
        }
        if self.heap.capacity() > 4 * self.heap.len() + 1024 {
            self.heap.shrink_to(2 * self.heap.len());
        }
    }

    #[inline]
    fn settle(&mut self, mut position: usize) {
        let moving = self.heap[position];
        while position > 0 && moving < self.heap[(position - 1) / CHILDREN] {
            let parent = (position - 1) / CHILDREN;
            self.place(position, self.heap[parent]);
            position = parent;
        }
        loop {
            let children = (position * CHILDREN + 1..self.heap.len()).map(|at| (self.heap[at], at));
            match children.take(CHILDREN).min() {
                Some((child, below)) if child < moving => {
                    self.place(position, child);
                    position = below;
                }
                _ => return self.place(position, moving),
            }
        }
    }

    #[inline]
    fn place(&mut self, position: usize, item: (Nanos, Key)) {
        self.heap[position] = item;
        self.entries[slot(item.1)].position = position as u32;
    }
}
