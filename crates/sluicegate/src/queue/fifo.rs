//! A first-in, first-out queue from which any entry can be taken in logarithmic time.

use crate::task::TaskId;
use std::collections::VecDeque;

/// Room for this many entries is kept when the queue drains. The rest is given back.
const KEPT_CAPACITY: usize = 2048;

/// Entries in the order of their ids. A removed one leaves a hole, but the first entry is never a
/// hole, and holes never outnumber the rest for long.
pub(crate) struct Fifo<T> {
    entries: VecDeque<(TaskId, Option<T>)>,
    holes: usize,
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            holes: 0,
        }
    }
}

impl<T> Fifo<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len() - self.holes
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// `id` must be above all that are here.
    #[inline]
    pub(crate) fn push(&mut self, id: TaskId, item: T) {
        self.entries.push_back((id, Some(item)));
    }

    /// Moves all of `newer` to the end. Into an empty queue, that only swaps the buffers.
    #[inline]
    pub(crate) fn append(&mut self, newer: &mut Self) {
        if self.is_empty() {
            std::mem::swap(self, newer);
        } else {
            self.entries.append(&mut newer.entries);
            self.holes += std::mem::take(&mut newer.holes);
        }
        newer.tidy();
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(TaskId, &T)> {
        let (id, item) = self.entries.front()?;
        Some((*id, item.as_ref()?))
    }

    #[inline]
    pub(crate) fn get(&self, id: TaskId) -> Option<&T> {
        self.entries[self.position(id)?].1.as_ref()
    }

    pub(crate) fn get_mut(&mut self, id: TaskId) -> Option<&mut T> {
        let position = self.position(id)?;
        self.entries[position].1.as_mut()
    }

    #[inline]
    pub(crate) fn remove(&mut self, id: TaskId) -> Option<T> {
        let item = if self.entries.front()?.0 == id {
            self.entries.pop_front()?.1
        } else {
            let position = self.position(id)?;
            self.entries[position].1.take().inspect(|_| self.holes += 1)
        };
        self.tidy();
        item
    }

    /// The entries with an id above `id`, oldest first.
    pub(crate) fn after(&self, id: TaskId) -> impl Iterator<Item = (TaskId, &T)> {
        let start = self.entries.partition_point(|entry| entry.0 <= id);
        let later = self.entries.range(start..);
        later.filter_map(|(id, item)| Some((*id, item.as_ref()?)))
    }

    #[inline]
    fn position(&self, id: TaskId) -> Option<usize> {
        // Ids are consecutive until holes have been closed, so the first guess is usually right.
        let guess = id.checked_sub(self.entries.front()?.0)? as usize;
        match self.entries.get(guess) {
            Some(entry) if entry.0 == id => Some(guess),
            _ => (self.entries.binary_search_by_key(&id, |entry| entry.0)).ok(),
        }
    }

    #[inline]
    fn tidy(&mut self) {
        if self.holes > 0 || self.entries.capacity() > KEPT_CAPACITY {
            self.close_holes_and_shrink();
        }
    }

    fn close_holes_and_shrink(&mut self) {
        while self.holes > 0 && self.entries[0].1.is_none() {
            self.entries.pop_front();
            self.holes -= 1;
        }
        if self.holes > self.len() {
            self.entries.retain(|entry| entry.1.is_some());
            self.holes = 0;
        }
        if self.entries.capacity() > KEPT_CAPACITY.max(4 * self.entries.len()) {
            (self.entries).shrink_to(KEPT_CAPACITY.max(2 * self.entries.len()));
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
            let (mut queue, mut newer) = (Fifo::default(), Fifo::default());
            let (mut model, mut newest, pushes) = (BTreeSet::new(), 0, rng.u8(1..6));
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
