//! Numbered places for values, in pages, so that memory goes back when values leave.

use std::ops::{Index, IndexMut};

const PAGE: usize = 512;

pub(super) struct Slots<T> {
    pages: Vec<Page<T>>,
    /// The pages that are not full. The last is filled first, and alone keeps its memory when empty.
    with_room: Vec<usize>,
}

struct Page<T> {
    values: Vec<Option<T>>,
    vacant: Vec<u16>,
}

impl<T> Page<T> {
    const EMPTY: Self = Self {
        values: Vec::new(),
        vacant: Vec::new(),
    };

    fn len(&self) -> usize {
        self.values.len() - self.vacant.len()
    }

    fn release_if_empty(&mut self) {
        if self.len() == 0 {
            *self = Self::EMPTY;
        }
    }
}

impl<T> Slots<T> {
    pub(super) fn new() -> Self {
        Self {
            pages: Vec::new(),
            with_room: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, make: impl FnOnce(usize) -> T) -> usize {
        if self.with_room.is_empty() {
            self.with_room.push(self.pages.len());
            self.pages.push(Page::EMPTY);
        }
        let number = self.with_room[self.with_room.len() - 1];
        let page = &mut self.pages[number];
        let place = page.vacant.pop().map_or(page.values.len(), usize::from);
        let value = make(number * PAGE + place);
        match page.values.get_mut(place) {
            Some(vacant) => *vacant = Some(value),
            None => page.values.push(Some(value)),
        }
        if page.len() == PAGE {
            self.with_room.pop();
        }
        number * PAGE + place
    }

    #[inline]
    pub(super) fn get(&self, slot: usize) -> Option<&T> {
        self.pages
            .get(slot / PAGE)?
            .values
            .get(slot % PAGE)?
            .as_ref()
    }

    /// The slot must be taken.
    #[inline]
    pub(super) fn remove(&mut self, slot: usize) -> T {
        let (number, place) = (slot / PAGE, slot % PAGE);
        let page = &mut self.pages[number];
        let was_full = page.len() == PAGE;
        page.vacant.push(place as u16);
        let filling = self.with_room.last().copied();
        if was_full {
            self.with_room.push(number);
            if let Some(filling) = filling {
                self.pages[filling].release_if_empty();
            }
        }
        let value = self.pages[number].values[place].take();
        if filling != Some(number) {
            self.pages[number].release_if_empty();
        }
        value.expect("the slot is taken")
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        (0..self.pages.len() * PAGE).filter_map(|slot| Some((slot, self.get(slot)?)))
    }

    /// How many values fit in the memory held.
    #[cfg(test)]
    pub(super) fn footprint(&self) -> usize {
        self.pages.iter().map(|page| page.values.capacity()).sum()
    }
}

impl<T> Index<usize> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: usize) -> &T {
        self.get(slot).expect("the slot is taken")
    }
}

impl<T> IndexMut<usize> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, slot: usize) -> &mut T {
        let value = self.pages[slot / PAGE].values[slot % PAGE].as_mut();
        value.expect("the slot is taken")
    }
}
