//! The `postings` table: where each gram occurs.
//!
//! Books are indexed in *blocks* of consecutive ids, and a row holds one gram's list for one block.
//! So an import only appends rows, an edit rewrites a few short lists, and a search can read the
//! blocks in order of id and stop when it has enough.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::grams::{GRAM_BITS, Gram, Text};
use crate::store::value::Value;
use crate::store::{Error, Transaction};

const SLOT_BITS: u32 = 13;
/// Books in a block.
pub(in crate::store) const BLOCK_LEN: usize = 1 << SLOT_BITS;
/// Past this many lists, reading their whole block is quicker than looking each one up.
const FEW_LISTS: usize = 1_000;

/// A row's key: its block, then its gram. The schema keeps ids low enough for both to fit.
pub(super) type Key = i64;

pub(super) fn key(block: i64, gram: Gram) -> Key {
    block << GRAM_BITS | gram as i64
}

/// The block of a book, and its slot there.
pub(in crate::store) fn locate(id: i64) -> (i64, usize) {
    ((id - 1) >> SLOT_BITS, (id - 1) as usize % BLOCK_LEN)
}

pub(super) fn id(block: i64, slot: usize) -> i64 {
    (block << SLOT_BITS) + slot as i64 + 1
}

/// A position in a book's text, then the book's slot. In that order, neighbours in a list are close
/// enough for most to be stored in a byte or two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Posting(u64);

impl Posting {
    fn new(position: usize, slot: usize) -> Self {
        Self((position as u64) << SLOT_BITS | slot as u64)
    }

    pub(super) fn position(self) -> usize {
        (self.0 >> SLOT_BITS) as usize
    }

    pub(super) fn slot(self) -> usize {
        self.0 as usize % BLOCK_LEN
    }

    /// The same book, `offset` bytes earlier.
    pub(super) fn before(self, offset: usize) -> Option<Self> {
        self.0.checked_sub(Self::new(offset, 0).0).map(Self)
    }
}

/// Writes the gaps between sorted postings, seven bits to a byte (LEB128).
fn encode(postings: &[Posting]) -> Vec<u8> {
    let mut list = Vec::with_capacity(2 * postings.len());
    let mut last = 0;
    for &Posting(posting) in postings {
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

pub(super) fn decode(list: &[u8]) -> impl Iterator<Item = Posting> {
    let (mut posting, mut shift) = (0, 0);
    list.iter().filter_map(move |&byte| {
        posting += u64::from(byte & 0x7f) << shift;
        shift = if byte < 0x80 { 0 } else { shift + 7 };
        (byte < 0x80).then_some(Posting(posting))
    })
}

impl Transaction {
    /// The lists in the given ranges, in order of key.
    pub(super) fn lists(
        &mut self,
        ranges: impl Iterator<Item = RangeInclusive<Key>>,
    ) -> Result<Vec<(Key, Vec<u8>)>, Error> {
        let bounds = ranges.map(|range| [(*range.start()).into(), (*range.end()).into()]);
        let sql = "SELECT key, list FROM postings WHERE key BETWEEN $1 AND $2";
        let mut lists: Vec<(Key, Vec<u8>)> = self.select_each(sql, bounds)?;
        lists.sort_unstable_by_key(|(key, _)| *key);
        lists.dedup_by_key(|(key, _)| *key);
        Ok(lists)
    }

    /// Indexes books, given in order of id. The caller holds the catalogue's lock.
    pub(in crate::store) fn index(&mut self, books: &[(i64, &Text)]) -> Result<(), Error> {
        for books in books.chunk_by(|a, b| locate(a.0).0 == locate(b.0).0) {
            self.change_lists(books, |list, stored| list.extend(decode(stored)))?;
        }
        Ok(())
    }

    /// Forgets a book that was indexed under `text`. The caller holds the catalogue's lock.
    pub(in crate::store) fn unindex(&mut self, id: i64, text: &Text) -> Result<(), Error> {
        let (_, slot) = locate(id);
        self.change_lists(&[(id, text)], |list, stored| {
            *list = decode(stored)
                .filter(|other| other.slot() != slot)
                .collect();
        })
    }

    /// Rewrites each list in which some books of one block belong. `merge` turns their postings and
    /// the stored list into the new list.
    fn change_lists(
        &mut self,
        books: &[(i64, &Text)],
        merge: impl Fn(&mut Vec<Posting>, &[u8]),
    ) -> Result<(), Error> {
        let (block, _) = locate(books[0].0);
        let mut lists = HashMap::<Gram, Vec<Posting>>::new();
        for &(id, text) in books {
            let (_, slot) = locate(id);
            text.for_each_gram(|gram, at| {
                let (list, posting) = (lists.entry(gram).or_default(), Posting::new(at, slot));
                if list.last() != Some(&posting) {
                    list.push(posting);
                }
            });
        }
        let mut lists = Vec::from_iter(
            lists
                .into_iter()
                .map(|(gram, list)| (key(block, gram), list)),
        );
        lists.sort_unstable_by_key(|(key, _)| *key);

        let stored = match &lists[..] {
            [(first, _), .., (last, _)] if lists.len() > FEW_LISTS => {
                self.lists(std::iter::once(*first..=*last))?
            }
            few => self.lists(few.iter().map(|&(key, _)| key..=key))?,
        };
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for (key, mut list) in lists {
            let found = stored.binary_search_by_key(&key, |(key, _)| *key).ok();
            merge(&mut list, found.map_or(&[], |at| &stored[at].1));
            old.extend(found.map(|_| key));
            if !list.is_empty() {
                list.sort_unstable();
                new.push([key.into(), Value::Bytes(encode(&list))]);
            }
        }
        self.delete_all("postings", "key", old)?;
        self.insert_all("postings (key, list)", new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_does_not_change() {
        let postings =
            [(0, 0), (0, 127), (0, 255), (2, 8191)].map(|(at, slot)| Posting::new(at, slot));
        let list = encode(&postings);
        assert_eq!(list, [0, 0x7f, 0x80, 1, 0x80, 0xbe, 1]);
        assert!(decode(&list).eq(postings));
        assert_eq!([locate(8192), locate(8193)], [(0, 8191), (1, 0)]);
    }
}
