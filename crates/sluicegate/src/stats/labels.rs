//! The labels that a pool counts separately. A queued task carries only a label's position.

use std::sync::OnceLock;

/// How many labels a pool counts separately.
const MOST: usize = 64;
/// The name under which it counts the rest.
const OTHER: &str = "(other)";

/// A position in [`Labels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LabelId(u8);

impl LabelId {
    /// Shared by all the labels for which the list has no room.
    pub(crate) const OTHER: Self = Self(MOST as u8);

    /// A label or none, in seven bits.
    #[inline]
    pub(crate) fn pack(label: Option<Self>) -> u8 {
        label.map_or(0, |label| label.0 + 1)
    }

    #[inline]
    pub(crate) fn unpack(bits: u8) -> Option<Self> {
        bits.checked_sub(1).map(Self)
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

/// The first labels seen. It only grows, so reading it takes no lock.
pub(crate) struct Labels([OnceLock<Box<str>>; MOST]);

impl Labels {
    pub(crate) fn new() -> Self {
        Self([const { OnceLock::new() }; MOST])
    }

    /// Finds or adds `label`.
    #[inline]
    pub(crate) fn id(&self, label: &str) -> LabelId {
        if label == OTHER {
            return LabelId::OTHER;
        }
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
            .map_or(OTHER, |label| label)
    }

    /// The ids in use among the first `count`.
    pub(crate) fn ids(&self, count: usize) -> impl Iterator<Item = LabelId> {
        let is_used = |&position: &usize| {
            self.0
                .get(position)
                .is_none_or(|label| label.get().is_some())
        };
        (0..count)
            .filter(is_used)
            .map(|position| LabelId(position as u8))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_ids_share_a_name() {
        let labels = Labels::new();
        let names = |labels: &Labels| -> Vec<_> {
            labels
                .ids(MOST + 1)
                .map(|id| labels.text(id).to_owned())
                .collect()
        };
        assert_eq!(labels.id("(other)"), LabelId::OTHER);
        assert_eq!(labels.id("search"), labels.id("search"));
        assert_eq!(names(&labels), ["search", "(other)"]);

        (0..2 * MOST).for_each(|n| _ = labels.id(&n.to_string()));
        let distinct: std::collections::HashSet<_> = names(&labels).into_iter().collect();
        assert_eq!(distinct.len(), MOST + 1);
    }
}
