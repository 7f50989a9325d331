//! Things that fall due, in order. Deadlines, waits for room and the scheduler all use it.

use crate::time::{NEVER, Nanos};
use std::collections::BTreeMap;

/// Names an entry: when it is due, and a serial number that keeps equal times in the order set.
pub(crate) type TimerKey = (Nanos, u64);

pub(crate) struct TimerQueue<T> {
    entries: BTreeMap<TimerKey, T>,
    serial: u64,
}

impl<T> Default for TimerQueue<T> {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
            serial: 0,
        }
    }
}

impl<T> TimerQueue<T> {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn insert(&mut self, due: Nanos, value: T) -> TimerKey {
        self.serial += 1;
        self.entries.insert((due, self.serial), value);
        (due, self.serial)
    }

    pub(crate) fn contains(&self, key: TimerKey) -> bool {
        self.entries.contains_key(&key)
    }

    pub(crate) fn remove(&mut self, key: TimerKey) -> Option<T> {
        self.entries.remove(&key)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.entries.retain(|_, value| keep(value));
    }

    /// Drops entries from the front for as long as they are stale.
    pub(crate) fn skip_stale(&mut self, is_stale: impl Fn(&T) -> bool) {
        while let Some(first) = self.entries.first_entry().filter(|it| is_stale(it.get())) {
            first.remove();
        }
    }

    pub(crate) fn next_due(&self) -> Nanos {
        self.entries
            .first_key_value()
            .map_or(NEVER, |((due, _), _)| *due)
    }

    /// Takes the first entry, if it is due by `now`.
    pub(crate) fn pop_due(&mut self, now: Nanos) -> Option<T> {
        let first = self.entries.first_entry()?;
        (first.key().0 <= now).then(|| first.remove())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_fall_due_by_time_and_then_in_the_order_set() {
        let mut timers = TimerQueue::default();
        let keys =
            [('a', 30), ('b', 20), ('c', 20), ('d', 10)].map(|(it, due)| timers.insert(due, it));
        assert_eq!(
            (timers.remove(keys[3]), timers.remove(keys[3])),
            (Some('d'), None)
        );
        assert_eq!((timers.next_due(), timers.pop_due(19)), (20, None));
        assert!(std::iter::from_fn(|| timers.pop_due(30)).eq(['b', 'c', 'a']));
        assert_eq!(timers.next_due(), NEVER);
    }
}
