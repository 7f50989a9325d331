//! A first-in, first-out queue from which any entry can be taken in logarithmic time.

use crate::task::TaskId;
use std::collections::{BTreeMap, VecDeque};

/// Room for this many entries is kept when the queue drains. The rest is given back.
const KEPT_CAPACITY: usize = 2048;
/// How many holes there may be for each entry.
const MOST_HOLES: usize = 2;

/// Entries in the order of their ids.
///
/// A removed entry leaves a hole, so that an id gives its entry's position by subtraction. When there
/// are too many holes, the oldest entries move to a tree, and the holes behind them are dropped.
pub(crate) struct Fifo<T> {
    overtaken: BTreeMap<TaskId, T>,
    /// Newer than all that are `overtaken`. The first is never a hole.
    entries: VecDeque<(TaskId, Option<T>)>,
    holes: usize,
}

/// Entries that are collected elsewhere, to be [appended](Fifo::append) together.
pub(crate) struct Arrivals<T>(VecDeque<(TaskId, Option<T>)>);

impl<T> Default for Arrivals<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Arrivals<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// `id` must be above all that are here or in the queue.
    #[inline]
    pub(crate) fn push(&mut self, id: TaskId, item: T) {
        self.0.push_back((id, Some(item)));
    }
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        Self {
            overtaken: BTreeMap::new(),
            entries: VecDeque::new(),
            holes: 0,
        }
    }
}

impl<T> Fifo<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.overtaken.len() + self.entries.len() - self.holes
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `id` must be above all that are here.
    #[inline]
    pub(crate) fn push(&mut self, id: TaskId, item: T) {
        self.entries.push_back((id, Some(item)));
    }

    /// Moves all of `newer` to the end. Into an empty queue, that only swaps the buffers.
    #[inline]
    pub(crate) fn append(&mut self, Arrivals(newer): &mut Arrivals<T>) {
        if self.entries.is_empty() {
            std::mem::swap(&mut self.entries, newer);
        } else {
            self.entries.append(newer);
        }
        newer.shrink_to(KEPT_CAPACITY);
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(TaskId, &T)> {
        if let Some((id, item)) = self.overtaken.first_key_value() {
            return Some((*id, item));
        }
        let (id, item) = self.entries.front()?;
        Some((*id, item.as_ref()?))
    }

    #[inline]
    pub(crate) fn get(&self, id: TaskId) -> Option<&T> {
        match self.position(id) {
            Some(position) => self.entries[position].1.as_ref(),
            None => self.overtaken.get(&id),
        }
    }

    pub(crate) fn get_mut(&mut self, id: TaskId) -> Option<&mut T> {
        match self.position(id) {
            Some(position) => self.entries[position].1.as_mut(),
            None => self.overtaken.get_mut(&id),
        }
    }

    pub(crate) fn remove(&mut self, id: TaskId) -> Option<T> {
        let mut item = None;
        self.remove_into(id, &mut item);
        item
    }

    /// As [`Fifo::remove`], with one copy of the entry where that makes several.
    #[inline]
    pub(crate) fn remove_into(&mut self, id: TaskId, to: &mut Option<T>) {
        *to = None;
        match self.position(id) {
            Some(position) if self.entries[position].1.is_some() => {
                *to = self.entries[position].1.take();
                if position == 0 {
                    self.entries.pop_front();
                } else {
                    self.holes += 1;
                }
            }
            _ => *to = self.overtaken.remove(&id),
        }
        self.tidy();
    }

    /// The entries with an id above `id`, oldest first.
    pub(crate) fn after(&self, id: TaskId) -> impl Iterator<Item = (TaskId, &T)> {
        let overtaken = self.overtaken.range(id + 1..).map(|(id, item)| (*id, item));
        let start = self.entries.partition_point(|entry| entry.0 <= id);
        let later = self.entries.range(start..);
        overtaken.chain(later.filter_map(|(id, item)| Some((*id, item.as_ref()?))))
    }

    /// The last `count` entries, which must have just been added.
    #[inline]
    pub(crate) fn newest(&mut self, count: usize) -> impl Iterator<Item = (TaskId, &mut T)> {
        let newest = self.entries.range_mut(self.entries.len() - count..);
        newest.filter_map(|(id, item)| Some((*id, item.as_mut()?)))
    }

    #[inline]
    fn position(&self, id: TaskId) -> Option<usize> {
        // Ids are consecutive, but for those of tasks that ran on their callers.
        let guess = id.checked_sub(self.entries.front()?.0)? as usize;
        match self.entries.get(guess) {
            Some(entry) if entry.0 == id => Some(guess),
            _ => self.entries.binary_search_by_key(&id, |entry| entry.0).ok(),
        }
    }

    #[inline]
    fn tidy(&mut self) {
        if self.holes > 0 || self.entries.capacity() > KEPT_CAPACITY {
            self.drop_holes_and_shrink();
        }
    }

    fn drop_holes_and_shrink(&mut self) {
        while self.holes > 0
            && (self.entries[0].1.is_none() || self.holes > MOST_HOLES * self.len())
        {
            match self.entries.pop_front() {
                Some((id, Some(item))) => _ = self.overtaken.insert(id, item),
                _ => self.holes -= 1,
            }
        }
        if self.entries.capacity() > KEPT_CAPACITY.max(4 * self.entries.len()) {
            self.entries
                .shrink_to(KEPT_CAPACITY.max(2 * self.entries.len()));
        }
    }
}

#[cfg(all(test, not(sluicegate_loom)))]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn pop<T>(queue: &mut Fifo<T>) -> Option<T> {
        queue.remove(queue.first()?.0)
    }

    #[test]
    fn it_is_an_ordered_set_of_ids_at_any_depth() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut queue = Fifo::default();
            let mut newer = Arrivals::default();
            let mut model = BTreeSet::new();
            let mut newest = 0;
            let pushes = rng.u8(1..6);
            for _ in 0..2_000 {
                let any = rng.u64(..=newest + 1);
                let any = model.range(any..).next().copied().unwrap_or(any);
                if rng.u8(..10) < pushes {
                    for _ in 0..rng.u8(1..4) {
                        newest += 1;
                        newer.push(newest, newest);
                        model.insert(newest);
                    }
                    queue.append(&mut newer);
                } else if rng.bool() {
                    assert_eq!(queue.get(any), model.get(&any), "seed {seed}");
                    assert_eq!(queue.remove(any), model.take(&any), "seed {seed}");
                } else {
                    assert_eq!(queue.first().map(|entry| entry.1), model.first());
                    assert_eq!(pop(&mut queue), model.pop_first());
                }
                let later = queue.after(any).map(|entry| entry.1).take(20);
                assert!(later.eq(model.range(any + 1..).take(20)), "seed {seed}");
                assert_eq!(
                    (queue.len(), queue.is_empty()),
                    (model.len(), model.is_empty())
                );
            }
        }
    }

    #[test]
    fn its_memory_follows_its_length() {
        let mut queue = Fifo::default();
        let is_small =
            |queue: &Fifo<()>| queue.entries.capacity() <= 8 * queue.len() + KEPT_CAPACITY;
        (1..=30_000).for_each(|id| queue.push(id, ()));
        (2..30_000).for_each(|id| queue.remove(id).unwrap());
        assert!(is_small(&queue));

        for id in 30_001..60_000 {
            queue.push(id, ());
            queue.remove(id - 1);
        }
        assert!(is_small(&queue));

        (60_000..90_000).for_each(|id| queue.push(id, ()));
        while pop(&mut queue).is_some() {}
        assert!(is_small(&queue));
    }
}
