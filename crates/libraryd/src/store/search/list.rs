//! The stored form of one gram's occurrences in one block.

use crate::store::blocks::{BLOCK_LEN, SLOT_BITS};

/// A position in a book's text, then the book's slot. In that order, neighbours in a list are close
/// enough for most to be stored in a byte or two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Posting(u64);

impl Posting {
    pub(super) const MAX: Self = Self(u64::MAX);

    pub(super) fn new(position: usize, slot: usize) -> Self {
        Self((position as u64) << SLOT_BITS | slot as u64)
    }

    pub(super) fn position(self) -> usize {
        (self.0 >> SLOT_BITS) as usize
    }

    pub(super) fn slot(self) -> usize {
        self.0 as usize % BLOCK_LEN
    }

    /// The same book, `offset` bytes later.
    pub(super) fn after(self, offset: usize) -> Self {
        Self(self.0 + Self::new(offset, 0).0)
    }

    /// The same book, `offset` bytes earlier.
    pub(super) fn before(self, offset: usize) -> Option<Self> {
        self.0.checked_sub(Self::new(offset, 0).0).map(Self)
    }
}

/// Writes the gaps between sorted postings, seven bits to a byte (LEB128).
pub(super) fn encode(postings: impl IntoIterator<Item = Posting>) -> Vec<u8> {
    let postings = postings.into_iter();
    let mut list = Vec::with_capacity(2 * postings.size_hint().0);
    let mut last = 0;
    for Posting(posting) in postings {
        let mut gap = posting - last;
        while gap >= 0x80 {
            list.push(gap as u8 | 0x80);
            gap >>= 7;
        }
        list.push(gap as u8);
        last = posting;
    }
    list
}

/// The postings of `old` that are to be kept, and those of `new`. A list can hold many millions, so
/// neither is decoded whole.
pub(super) fn merge(old: &[u8], keep: impl Fn(&Posting) -> bool, new: &[u8]) -> Vec<u8> {
    let mut old = each(old).filter(keep).peekable();
    let mut new = each(new).peekable();
    encode(std::iter::from_fn(|| match new.peek() {
        Some(first) => old.next_if(|kept| kept < first).or_else(|| new.next()),
        None => old.next(),
    }))
}

fn each(list: &[u8]) -> impl Iterator<Item = Posting> {
    let gaps = list.split_inclusive(|byte| byte & 0x80 == 0);
    gaps.scan(0, |posting, gap| {
        *posting += gap
            .iter()
            .rev()
            .fold(0, |gap, byte| gap << 7 | u64::from(byte & 0x7f));
        Some(Posting(*posting))
    })
}

/// Appends the postings of `list`, up to `last`, to `postings`.
pub(super) fn decode(list: &[u8], last: Posting, postings: &mut Vec<Posting>) {
    let mut len = postings.len();
    postings.resize(len + list.len(), Posting(0));
    let mut posting = 0;
    let mut shift = 0;
    // Where a gap ends cannot be predicted, so no branch asks: every byte writes, and only a gap's
    // last one moves on.
    for &byte in list {
        posting += u64::from(byte & 0x7f) << shift;
        if posting > last.0 {
            break;
        }
        let more = usize::from(byte >> 7);
        postings[len] = Posting(posting);
        len += 1 - more;
        shift = (shift + 7) & more.wrapping_neg();
    }
    postings.truncate(len);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::blocks::locate;

    #[test]
    fn the_stored_form_does_not_change() {
        let postings =
            [(0, 0), (0, 127), (0, 255), (2, 8191)].map(|(at, slot)| Posting::new(at, slot));
        let list = encode(postings);
        assert_eq!(list, [0, 0x7f, 0x80, 1, 0x80, 0xbe, 1]);
        for (last, len) in [(Posting::MAX, 4), (postings[2], 3), (Posting::new(2, 0), 3)] {
            let mut decoded = Vec::new();
            decode(&list, last, &mut decoded);
            assert_eq!(decoded, postings[..len]);
        }
        assert_eq!([locate(8192), locate(8193)], [(0, 8191), (1, 0)]);
    }
}
