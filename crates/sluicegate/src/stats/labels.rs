//! The labels that a pool counts separately. A queued task carries only a label's position.

use std::sync::OnceLock;

/// How many labels a pool counts separately.
const MOST: usize = 64;

/// A position in [`Labels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LabelId(u8);

impl LabelId {
    /// Shared by all the labels for which the list has no room.
    pub(crate) const OTHER: Self = Self(MOST as u8);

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

/// The first labels seen. It only grows, so reading it takes no lock.
pub(crate) struct Labels([OnceLock<Box<str>>; MOST]);

impl Labels {
    pub(crate) fn new() -> Self {
        Self([const { OnceLock::new() }; MOST])
    }

    /// Finds or adds `label`.
    #[inline]
    pub(crate) fn id(&self, label: &str) -> LabelId {
        let position = self
            .0
            .iter()
            .position(|known| &**known.get_or_init(|| label.into()) == label);
        position.map_or(LabelId::OTHER, |position| LabelId(position as u8))
    }

    pub(crate) fn text(&self, id: LabelId) -> &str {
        self.0
            .get(usize::from(id.0))
            .and_then(OnceLock::get)
            .map_or("(other)", |label| label)
    }

    /// The first `count` ids.
    pub(crate) fn ids(count: usize) -> impl Iterator<Item = LabelId> {
        (0..count as u8).map(LabelId)
    }
}
