//! Which timer is due next. It knows no thread, clock or closure.
//!
//! Most timers are cancelled, so they are never sorted. They lie in small pages, and only the pages
//! are kept in order, each by a *bound*: a time before which none of its timers is due. Arming a
//! timer seldom lowers a bound and removing one never raises it, so both take constant time as a
//! rule. Whoever asks what is next pays instead, by scanning the first page until its bound is exact.

use crate::decide::{NEVER, Nanos};
use std::collections::BTreeSet;

/// Names an entry: a serial number, so that a stale key finds nothing, above its slot.
pub(super) type Key = u64;

const PAGE: usize = u64::BITS as usize;

pub(super) struct Agenda<T> {
    pages: Vec<Page<T>>,
    /// The pages that are not full. The last is filled first, and alone keeps its memory when empty.
    with_room: Vec<usize>,
    /// The bound and number of each page whose bound is not `NEVER`.
    order: BTreeSet<(Nanos, usize)>,
    serial: u32,
}

struct Page<T> {
    entries: Option<Box<[Option<Entry<T>>; PAGE]>>,
    /// One bit for each entry.
    taken: u64,
    bound: Nanos,
}

struct Entry<T> {
    key: Key,
    /// `NEVER` while it is not armed.
    due: Nanos,
    value: T,
}

/// A key's page, and its place there.
#[inline]
fn locate(key: Key) -> (usize, usize) {
    let slot = key as u32 as usize;
    (slot / PAGE, slot % PAGE)
}

impl<T> Page<T> {
    fn iter(&self) -> impl Iterator<Item = &Entry<T>> {
        self.entries
            .iter()
            .flat_map(|entries| entries.iter().flatten())
    }

    #[inline]
    fn release_if_empty(&mut self) {
        if self.taken == 0 {
            self.entries = None;
        }
    }
}

impl<T> Agenda<T> {
    pub(super) fn new() -> Self {
        Self {
            pages: Vec::new(),
            with_room: Vec::new(),
            order: BTreeSet::new(),
            serial: 0,
        }
    }

    /// Adds an entry that is not armed.
    #[inline(always)]
    pub(super) fn insert(&mut self, make: impl FnOnce(Key) -> T) -> Key {
        let number = match self.with_room.last() {
            Some(&number) => number,
            None => self.add_page(),
        };
        let page = &mut self.pages[number];
        let place = page.taken.trailing_ones() as usize;
        self.serial = self.serial.wrapping_add(1);
        let key = u64::from(self.serial) << 32 | (number * PAGE + place) as u64;
        let entries = page.entries.get_or_insert_with(blank);
        entries[place] = Some(Entry {
            key,
            due: NEVER,
            value: make(key),
        });
        page.taken |= 1 << place;
        if page.taken == u64::MAX {
            self.with_room.pop();
        }
        key
    }

    #[inline(always)]
    pub(super) fn arm(&mut self, key: Key, due: Nanos) {
        self.entry(key).expect("the entry exists").due = due;
        let (number, _) = locate(key);
        if due < self.pages[number].bound {
            self.rebound(number, due);
        }
    }

    #[inline]
    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.entry(key).map(|entry| &mut entry.value)
    }

    /// The entry must exist.
    #[inline(always)]
    pub(super) fn remove(&mut self, key: Key) -> T {
        let (number, place) = locate(key);
        if self.pages[number].taken == u64::MAX {
            if let Some(&displaced) = self.with_room.last() {
                self.pages[displaced].release_if_empty();
            }
            self.with_room.push(number);
        }
        let page = &mut self.pages[number];
        let entry = page
            .entries
            .as_mut()
            .and_then(|entries| entries[place].take());
        page.taken &= !(1 << place);
        if self.with_room.last() != Some(&number) {
            page.release_if_empty();
        }
        entry.expect("the entry exists").value
    }

    /// The armed entry that is due first, and when.
    pub(super) fn first(&mut self) -> Option<(Nanos, Key)> {
        loop {
            let &(bound, number) = self.order.first()?;
            let first = self.pages[number]
                .iter()
                .map(|entry| (entry.due, entry.key))
                .min();
            match first.map_or(NEVER, |first| first.0) {
                exact if exact == bound => return first,
                later => self.rebound(number, later),
            }
        }
    }

    pub(super) fn keys_where(&self, wanted: impl Fn(&T) -> bool) -> Vec<Key> {
        let entries = self.pages.iter().flat_map(Page::iter);
        entries
            .filter(|entry| wanted(&entry.value))
            .map(|entry| entry.key)
            .collect()
    }

    #[inline]
    fn entry(&mut self, key: Key) -> Option<&mut Entry<T>> {
        let (number, place) = locate(key);
        let entry = self.pages.get_mut(number)?.entries.as_mut()?[place].as_mut();
        entry.filter(|entry| entry.key == key)
    }

    #[cold]
    fn add_page(&mut self) -> usize {
        let number = self.pages.len();
        self.pages.push(Page {
            entries: None,
            taken: 0,
            bound: NEVER,
        });
        self.with_room.push(number);
        number
    }

    fn rebound(&mut self, number: usize, bound: Nanos) {
        let before = std::mem::replace(&mut self.pages[number].bound, bound);
        self.order.remove(&(before, number));
        if bound != NEVER {
            self.order.insert((bound, number));
        }
    }
}

#[cold]
fn blank<T>() -> Box<[Option<T>; PAGE]> {
    Box::new([const { None }; PAGE])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_sorted_set_and_gives_its_pages_back() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut agenda, mut sorted) = (Agenda::new(), BTreeSet::new());
            let (mut live, mut stale) = (Vec::new(), Vec::new());
            for step in 0.. {
                // It grows, churns, and then shrinks to nothing.
                if rng.u64(..2_000) > step {
                    let (key, due) = (agenda.insert(|key| key), rng.u64(..NEVER));
                    agenda.arm(key, due);
                    sorted.insert((due, key));
                    live.push((due, key));
                } else if live.is_empty() {
                    break;
                } else {
                    let (due, key) = live.swap_remove(rng.usize(..live.len()));
                    assert_eq!(agenda.remove(key), key);
                    sorted.remove(&(due, key));
                    stale.push(key);
                }
                if rng.u8(..10) == 0 {
                    assert_eq!(agenda.first(), sorted.first().copied(), "seed {seed}");
                    assert!(
                        rng.choice(&stale)
                            .is_none_or(|&key| agenda.get_mut(key).is_none())
                    );
                }
            }
            assert_eq!(agenda.first(), None);
            assert!(agenda.pages.len() > 3);
            assert_eq!(
                agenda
                    .pages
                    .iter()
                    .filter(|page| page.entries.is_some())
                    .count(),
                1
            );
        }
    }
}
