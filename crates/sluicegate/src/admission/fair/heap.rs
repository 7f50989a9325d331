//! A binary min-heap whose entries can be changed and removed.

const ABSENT: u32 = u32::MAX;

/// Holds small integers, each at most once, ordered by a rank.
#[derive(Default)]
pub(super) struct Heap<R> {
    entries: Vec<(R, u32)>,
    /// For each item, its index in `entries`.
    positions: Vec<u32>,
}

impl<R: Copy + Ord> Heap<R> {
    /// The least rank, and its item.
    pub(super) fn first(&self) -> Option<(R, u32)> {
        self.entries.first().copied()
    }

    /// Adds `item`, or changes its rank.
    pub(super) fn set(&mut self, item: u32, rank: R) {
        if self.positions.len() <= item as usize {
            self.positions.resize(item as usize + 1, ABSENT);
        }
        let mut at = self.positions[item as usize] as usize;
        if at == ABSENT as usize {
            at = self.entries.len();
            self.entries.push((rank, item));
        }
        self.sift(at, (rank, item));
    }

    /// Removes `item`, if it is there.
    pub(super) fn remove(&mut self, item: u32) {
        let Some(position) = self.positions.get_mut(item as usize) else {
            return;
        };
        let at = std::mem::replace(position, ABSENT);
        if at != ABSENT
            && let Some(last) = self.entries.pop()
            && last.1 != item
        {
            self.sift(at as usize, last);
        }
    }

    /// Overwrites the entry at `at` with `entry`, and moves that to where it belongs.
    fn sift(&mut self, mut at: usize, entry: (R, u32)) {
        while at > 0 && entry.0 < self.entries[(at - 1) / 2].0 {
            self.put(at, self.entries[(at - 1) / 2]);
            at = (at - 1) / 2;
        }
        while let Some(left) = self.entries.get(2 * at + 1) {
            let right = self.entries.get(2 * at + 2);
            let child = 2 * at + 1 + usize::from(right.is_some_and(|right| right.0 < left.0));
            if entry.0 <= self.entries[child].0 {
                break;
            }
            self.put(at, self.entries[child]);
            at = child;
        }
        self.put(at, entry);
    }

    fn put(&mut self, at: usize, entry: (R, u32)) {
        self.entries[at] = entry;
        self.positions[entry.1 as usize] = at as u32;
    }
}
