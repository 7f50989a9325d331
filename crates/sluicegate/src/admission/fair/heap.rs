//! A min-heap whose entries can be changed and removed.

const ABSENT: u32 = u32::MAX;
/// Each step down a large heap is a cache miss, so it is wider than a binary one.
const CHILDREN: usize = 4;
/// Only so many bits of an id break ties, which leaves an amount 80.
const ID_BITS: u32 = 48;

/// A flow in an order: by some amount, and then by the id of its first task.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// Both in one number, which compares without a branch.
    pub(super) rank: i128,
    pub(super) first_id: u64,
    pub(super) slot: u32,
}

impl Entry {
    pub(super) fn new(slot: u32, amount: i128, first_id: u64) -> Self {
        let rank = amount << ID_BITS | i128::from(first_id % (1 << ID_BITS));
        Self {
            rank,
            first_id,
            slot,
        }
    }

    pub(super) fn amount(&self) -> i128 {
        self.rank >> ID_BITS
    }
}

/// Holds at most one entry for each slot.
#[derive(Default)]
pub(super) struct Heap {
    entries: Vec<Entry>,
    /// For each slot, its index in `entries`.
    positions: Vec<u32>,
}

impl Heap {
    /// No entry is left for a slot beyond the first so many.
    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.positions.truncate(slots);
        if self.positions.capacity() > 4 * slots {
            self.positions.shrink_to(2 * slots);
            self.entries.shrink_to(2 * slots);
        }
    }

    pub(super) fn first(&self) -> Option<&Entry> {
        self.entries.first()
    }

    /// Adds `entry`, in place of any other for its slot.
    #[inline]
    pub(super) fn set(&mut self, entry: Entry) {
        let slot = entry.slot as usize;
        if self.positions.len() <= slot {
            self.positions.resize(slot + 1, ABSENT);
        }
        match self.positions[slot] {
            ABSENT => {
                self.entries.push(entry);
                self.sift(self.entries.len() - 1, entry);
            }
            at if self.entries[at as usize].rank != entry.rank => self.sift(at as usize, entry),
            _ => {}
        }
    }

    /// Removes the entry for `slot`, if there is one.
    #[inline]
    pub(super) fn remove(&mut self, slot: u32) {
        let position = self.positions.get_mut(slot as usize);
        if let Some(position) = position.filter(|at| **at != ABSENT) {
            let at = std::mem::replace(position, ABSENT);
            if let Some(last) = self.entries.pop().filter(|last| last.slot != slot) {
                self.sift(at as usize, last);
            }
        }
    }

    /// Overwrites the entry at `at` with `entry`, and moves that to where it belongs.
    #[inline]
    fn sift(&mut self, mut at: usize, entry: Entry) {
        let (entries, positions) = (&mut self.entries[..], &mut self.positions[..]);
        let mut put = |entries: &mut [Entry], at: usize, entry: Entry| {
            entries[at] = entry;
            positions[entry.slot as usize] = at as u32;
        };
        while at > 0 && entry.rank < entries[(at - 1) / CHILDREN].rank {
            put(entries, at, entries[(at - 1) / CHILDREN]);
            at = (at - 1) / CHILDREN;
        }
        loop {
            let children = CHILDREN * at + 1..(CHILDREN * (at + 1) + 1).min(entries.len());
            let least = children.min_by_key(|child| entries[*child].rank);
            let Some(child) = least.filter(|child| entries[*child].rank < entry.rank) else {
                break;
            };
            put(entries, at, entries[child]);
            at = child;
        }
        put(entries, at, entry);
    }
}
