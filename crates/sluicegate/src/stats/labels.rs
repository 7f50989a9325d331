//! The labels that a pool counts separately. A queued task carries only a label's number.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

/// How many labels a pool counts separately.
const MOST: usize = 64;
/// The name under which it counts the rest.
const OTHER: &str = "(other)";

/// A label's number in [`Labels`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LabelId(pub(crate) u8);

impl LabelId {
    /// For tasks with no label.
    pub(crate) const NONE: Self = Self(0);
    /// Shared by all the labels for which the table has no room.
    pub(crate) const OTHER: Self = Self(MOST as u8 + 1);

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..=Self::OTHER.0).map(Self)
    }

    /// This label's entry in a list that grows as labels are seen.
    #[inline]
    pub(crate) fn entry<T: Default>(self, list: &mut Vec<T>) -> &mut T {
        let position = usize::from(self.0);
        if list.len() <= position {
            list.resize_with(position + 1, T::default);
        }
        &mut list[position]
    }
}

/// The first labels seen, in a hash table that only grows, so that reading it takes no lock.
pub(crate) struct Labels {
    texts: [OnceLock<Box<str>>; MOST],
    /// Open addressing; 0 is an empty bucket. It is never more than a quarter full.
    buckets: [AtomicU8; 256],
    adding: Mutex<()>,
}

impl Labels {
    pub(crate) fn new() -> Self {
        Self {
            texts: [const { OnceLock::new() }; MOST],
            buckets: [const { AtomicU8::new(0) }; 256],
            adding: Mutex::new(()),
        }
    }

    /// Finds or adds `label`.
    #[inline]
    pub(crate) fn id(&self, label: Option<&str>) -> LabelId {
        label.map_or(LabelId::NONE, |label| {
            self.find(label).unwrap_or_else(|_| self.add(label))
        })
    }

    /// `None` for no label, and for a number that is not in use.
    pub(crate) fn text(&self, id: LabelId) -> Option<&str> {
        match self.texts.get(usize::from(id.0).checked_sub(1)?) {
            Some(text) => text.get().map(|text| &**text),
            None => Some(OTHER),
        }
    }

    /// The label's number, or else the bucket in which it belongs.
    fn find(&self, label: &str) -> Result<LabelId, &AtomicU8> {
        let mut position = hash(label);
        loop {
            let bucket = &self.buckets[usize::from(position)];
            match LabelId(bucket.load(Ordering::Acquire)) {
                LabelId::NONE => return Err(bucket),
                id if self.text(id) == Some(label) => return Ok(id),
                _ => position = position.wrapping_add(1),
            }
        }
    }

    #[cold]
    fn add(&self, label: &str) -> LabelId {
        let _adding = self.adding.lock().unwrap_or_else(PoisonError::into_inner);
        self.find(label).unwrap_or_else(|bucket| {
            let used = self.texts.partition_point(|text| text.get().is_some());
            if used == MOST || label == OTHER {
                return LabelId::OTHER;
            }
            self.texts[used].get_or_init(|| label.into());
            let id = LabelId(used as u8 + 1);
            bucket.store(id.0, Ordering::Release);
            id
        })
    }
}

/// Collisions cost at most [`MOST`] comparisons, so the hash needs no secret.
fn hash(label: &str) -> u8 {
    let mixed = label
        .bytes()
        .fold(0_u64, |sum, byte| sum.rotate_left(7) ^ u64::from(byte));
    (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn no_two_ids_share_a_name() {
        let labels = Labels::new();
        let names = || LabelId::all().filter_map(|id| labels.text(id));
        assert_eq!(labels.id(Some("(other)")), LabelId::OTHER);
        assert_eq!(labels.id(Some("search")), labels.id(Some("search")));
        assert!(names().eq(["search", "(other)"]));

        for n in (0..2 * MOST).chain(0..2 * MOST) {
            let id = labels.id(Some(&n.to_string()));
            assert_eq!(usize::from(id.0), (n + 2).min(MOST + 1));
        }
        assert_eq!(names().collect::<HashSet<_>>().len(), MOST + 1);
    }
}
