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
    pub(super) key_index: u32,
}

impl Entry {
    pub(super) fn new(key_index: u32, amount: i128, first_id: u64) -> Self {
        let rank = amount << ID_BITS | i128::from(first_id % (1 << ID_BITS));
        Self {
            rank,
            first_id,
            key_index,
        }
    }

    pub(super) fn amount(&self) -> i128 {
        self.rank >> ID_BITS
    }
}

/// Holds at most one entry for each index.
#[derive(Default)]
pub(super) struct Heap {
    entries: Vec<Entry>,
    /// For each index, its index in `entries`.
    positions: Vec<u32>,
}

impl Heap {
    /// No entry is left for an index beyond the first so many.
    pub(super) fn shrink_to(&mut self, key_indices: usize) {
        self.positions.truncate(key_indices);
        if self.positions.capacity() > 4 * key_indices {
            self.positions.shrink_to(2 * key_indices);
            self.entries.shrink_to(2 * key_indices);
        }
    }

    pub(super) fn first(&self) -> Option<&Entry> {
        self.entries.first()
    }

    /// Adds `entry`, in place of any other for its index.
    #[inline]
    pub(super) fn set(&mut self, entry: Entry) {
        let key_index = entry.key_index as usize;
        if self.positions.len() <= key_index {
            self.positions.resize(key_index + 1, ABSENT);
        }
        match self.positions[key_index] {
            ABSENT => {
                self.entries.push(entry);
                self.sift(self.entries.len() - 1, entry);
            }
            at if self.entries[at as usize].rank != entry.rank => self.sift(at as usize, entry),
            _ => {}
        }
    }

    /// Removes the entry for `key_index`, if there is one.
    #[inline]
    pub(super) fn remove(&mut self, key_index: u32) {
        let position = self.positions.get_mut(key_index as usize);
        if let Some(position) = position.filter(|at| **at != ABSENT) {
            let at = std::mem::replace(position, ABSENT);
            if let Some(last) = self
                .entries
                .pop()
                .filter(|last| last.key_index != key_index)
            {
                self.sift(at as usize, last);
            }
        }
    }

    /// Overwrites the entry at `at` with `entry`, and moves that to where it belongs.
    #[inline]
    fn sift(&mut self, mut at: usize, entry: Entry) {
        let entries = &mut self.entries[..];
        let positions = &mut self.positions[..];
        let mut put = |entries: &mut [Entry], at: usize, entry: Entry| {
            entries[at] = entry;
            positions[entry.key_index as usize] = at as u32;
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
