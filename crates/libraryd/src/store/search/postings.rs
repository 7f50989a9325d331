//! The `postings` table: where each gram occurs.
//!
//! A row holds one gram's list for one block of ids. So an import only appends rows, an edit
//! rewrites a few short lists, and a search can read the blocks in order and stop when it has enough.
//! Whoever changes the table holds the catalogue's lock.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::grams::{GRAM_BITS, Gram, Text};
use super::list::{Posting, decode, encode};
use crate::store::blocks::locate;
use crate::store::value::Value;
use crate::store::{Error, Transaction};

/// Past this many lists, reading their whole block is quicker than looking each one up.
const FEW_LISTS: usize = 1_000;

/// A row's key: its block, then its gram. The schema keeps ids low enough for both to fit.
pub(super) type Key = i64;

pub(super) fn key(block: i64, gram: Gram) -> Key {
    block << GRAM_BITS | gram as i64
}

/// The rows that some books of one block would have if they were alone in it.
pub(in crate::store) struct Lists(BTreeMap<Key, Vec<u8>>);

impl Lists {
    pub(in crate::store) fn of<'a>(books: impl IntoIterator<Item = (i64, &'a Text)>) -> Self {
        let mut lists = HashMap::<Key, Vec<Posting>>::default();
        for (id, text) in books {
            let (block, slot) = locate(id);
            text.for_each_gram(|gram, at| {
                let list = lists.entry(key(block, gram)).or_default();
                let posting = Posting::new(at, slot);
                if list.last() != Some(&posting) {
                    list.push(posting);
                }
            });
        }
        let encoded = lists.into_iter().map(|(key, mut list)| {
            list.sort_unstable();
            (key, encode(&list))
        });
        Self(encoded.collect())
    }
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

    /// Indexes new books.
    pub(in crate::store) fn index(&mut self, books: Lists) -> Result<(), Error> {
        self.merge(books, None)
    }

    /// Indexes a book that was under `old` under `new`, or not at all.
    pub(in crate::store) fn reindex(
        &mut self,
        id: i64,
        old: &Text,
        new: Option<&Text>,
    ) -> Result<(), Error> {
        let mut changed = Lists::of(new.map(|new| (id, new)));
        for (key, before) in Lists::of([(id, old)]).0 {
            if *changed.0.entry(key).or_default() == before {
                changed.0.remove(&key);
            }
        }
        self.merge(changed, Some(locate(id).1))
    }

    /// Merges `lists` into the stored ones with the same keys, in place of what those say of the
    /// book in the slot `replaced`.
    fn merge(&mut self, Lists(mut lists): Lists, replaced: Option<usize>) -> Result<(), Error> {
        let stored = match (lists.keys().next(), lists.keys().next_back()) {
            (Some(&first), Some(&last)) if lists.len() > FEW_LISTS => {
                self.lists(std::iter::once(first..=last))?
            }
            _ => self.lists(lists.keys().map(|&key| key..=key))?,
        };
        let mut postings = Vec::new();
        for (key, stored) in &stored {
            if let Some(list) = lists.get_mut(key) {
                postings.clear();
                decode(stored, Posting::MAX, &mut postings);
                postings.retain(|posting| Some(posting.slot()) != replaced);
                decode(list, Posting::MAX, &mut postings);
                // Two sorted runs, which this sort finds and merges.
                postings.sort();
                *list = encode(&postings);
            }
        }

        let emptied = lists.extract_if(.., |_, list| list.is_empty());
        self.delete_all("postings", "key", emptied.map(|(key, _)| key))?;
        let rows = lists
            .into_iter()
            .map(|(key, list)| [key.into(), Value::Bytes(list)]);
        let into = "postings (key, list)";
        if stored.is_empty() {
            return self.append(into, rows);
        }
        self.upsert_all(into, "(key) DO UPDATE SET list = excluded.list", rows)
    }
}
