//! The `postings` table: where each gram occurs.
//!
//! A row holds one gram's list for one block of ids. So an import only appends rows, an edit
//! rewrites a few short lists, and a search can read the blocks in order and stop when it has enough.
//! Whoever changes the table holds the catalogue's lock.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::grams::{GRAM_BITS, Gram, for_each_gram};
use super::list::{self, Posting};
use crate::domain::search_text;
use crate::store::blocks::{self, BLOCK_LEN, locate};
use crate::store::value::{Value, params};
use crate::store::{Error, Transaction};

/// Past this many lists, reading their whole block is quicker than looking each one up.
const FEW_LISTS: usize = 1_000;

/// The most text whose lists are worked out at once. They take about twenty times its size.
const TEXT_AT_ONCE: usize = 1 << 20;
/// Books whose text is read at once.
const BOOKS_AT_ONCE: usize = 512;

/// A row's key: its block, then its gram. The schema keeps ids low enough for both to fit.
pub(super) type Key = i64;

/// A row as it is read. A list that is too long to be wanted is `None`.
pub(super) type Stored = (Key, Option<Vec<u8>>);

fn key(block: i64, gram: Gram) -> Key {
    block << GRAM_BITS | gram as i64
}

pub(super) fn keys(block: i64, grams: &RangeInclusive<Gram>) -> RangeInclusive<Key> {
    key(block, *grams.start())..=key(block, *grams.end())
}

/// Those of `lists`, which are in order of key, that have one of `keys`.
pub(super) fn within(lists: &[Stored], keys: RangeInclusive<Key>) -> &[Stored] {
    let first = lists.partition_point(|(key, _)| key < keys.start());
    let end = lists.partition_point(|(key, _)| key <= keys.end());
    &lists[first..end]
}

/// The rows that some books of one block would have if they were alone in it.
pub(in crate::store) struct Lists(BTreeMap<Key, Vec<u8>>);

impl Lists {
    pub(in crate::store) fn of(books: impl IntoIterator<Item = (i64, impl AsRef<str>)>) -> Self {
        let mut lists = HashMap::<Key, Vec<Posting>>::default();
        for (id, text) in books {
            let (block, slot) = locate(id);
            for_each_gram(text.as_ref(), |gram, at| {
                let list = lists.entry(key(block, gram)).or_default();
                let posting = Posting::new(at, slot);
                if list.last() != Some(&posting) {
                    list.push(posting);
                }
            });
        }
        let encoded = lists.into_iter().map(|(key, mut list)| {
            list.sort_unstable();
            (key, list::encode(list))
        });
        Self(encoded.collect())
    }
}

impl Transaction {
    /// The lists in the given ranges, in order of key. One of over `max_bytes` is `None`.
    pub(super) fn lists(
        &mut self,
        ranges: impl Iterator<Item = RangeInclusive<Key>>,
        max_bytes: usize,
    ) -> Result<Vec<Stored>, Error> {
        let mut bounds = Vec::from_iter(ranges.map(RangeInclusive::into_inner));
        bounds.sort_unstable();
        bounds.dedup();
        // Both databases know a list's length without reading it.
        let sql = format!(
            "SELECT key, CASE WHEN length(list) <= {max_bytes} THEN list END
             FROM postings WHERE key BETWEEN $1 AND $2"
        );
        let bounds = bounds
            .into_iter()
            .map(|(from, to)| [from.into(), to.into()]);
        let mut lists: Vec<(Key, _)> = self.select_each(&sql, bounds)?;
        lists.sort_unstable_by_key(|(key, _)| *key);
        lists.dedup_by_key(|(key, _)| *key);
        Ok(lists)
    }

    /// Calls `visit` with the id and search text of the books in a block, some at a time and in
    /// order, for as long as it returns true.
    pub(super) fn read_block(
        &mut self,
        block: i64,
        mut visit: impl FnMut(&mut Self, Vec<(i64, String)>) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let sql = "SELECT id, title, author FROM books WHERE id >= $1 AND id < $2 ORDER BY id";
        for slot in (0..BLOCK_LEN).step_by(BOOKS_AT_ONCE) {
            let first = blocks::id(block, slot);
            let books: Vec<(i64, String, Option<String>)> =
                self.all(sql, params![first, first + BOOKS_AT_ONCE as i64])?;
            let texts = books
                .into_iter()
                .map(|(id, title, author)| (id, search_text(&title, author.as_deref())));
            if !visit(self, texts.collect())? {
                break;
            }
        }
        Ok(())
    }

    /// Indexes new books.
    pub(in crate::store) fn index(&mut self, books: Lists) -> Result<(), Error> {
        self.merge(books, &HashSet::default())
    }

    /// Indexes every book, in an index that is empty.
    pub(in crate::store) fn reindex_books(&mut self) -> Result<(), Error> {
        for (block, _) in self.blocks()? {
            let mut texts = Vec::new();
            self.read_block(block, |tx, more| {
                texts.extend(more);
                if texts.iter().map(|(_, text)| text.len()).sum::<usize>() > TEXT_AT_ONCE {
                    tx.index(Lists::of(texts.drain(..)))?;
                }
                Ok(true)
            })?;
            self.index(Lists::of(texts))?;
        }
        Ok(())
    }

    /// For each id, replaces the first search text by the second, which is empty for a deleted book.
    pub(in crate::store) fn reindex(
        &mut self,
        books: &[(i64, String, String)],
    ) -> Result<(), Error> {
        for books in books.chunk_by(|a, b| locate(a.0).0 == locate(b.0).0) {
            let mut changed = Lists::of(books.iter().map(|(id, _, new)| (*id, new)));
            for (key, before) in Lists::of(books.iter().map(|(id, old, _)| (*id, old))).0 {
                if *changed.0.entry(key).or_default() == before {
                    changed.0.remove(&key);
                }
            }
            self.merge(
                changed,
                &books.iter().map(|(id, ..)| locate(*id).1).collect(),
            )?;
        }
        Ok(())
    }

    /// Merges `lists` into the stored ones with the same keys, in place of what those say of the
    /// books in the slots `replaced`.
    fn merge(&mut self, Lists(mut lists): Lists, replaced: &HashSet<usize>) -> Result<(), Error> {
        let any_size = i32::MAX as usize;
        let stored = match (lists.keys().next(), lists.keys().next_back()) {
            (Some(&first), Some(&last)) if lists.len() > FEW_LISTS => {
                self.lists(std::iter::once(first..=last), any_size)?
            }
            _ => self.lists(lists.keys().map(|&key| key..=key), any_size)?,
        };
        let is_new_block = stored.is_empty();
        for (key, stored) in stored {
            if let (Some(new), Some(stored)) = (lists.get_mut(&key), stored) {
                *new = list::merge(&stored, |posting| !replaced.contains(&posting.slot()), new);
            }
        }

        let emptied = lists.extract_if(.., |_, list| list.is_empty());
        self.delete_all("postings", "key", emptied.map(|(key, _)| key))?;
        let rows = lists
            .into_iter()
            .map(|(key, list)| [key.into(), Value::Bytes(list)]);
        let into = "postings (key, list)";
        if is_new_block {
            return self.append(into, rows);
        }
        self.upsert_all(into, "(key) DO UPDATE SET list = excluded.list", rows)
    }
}
