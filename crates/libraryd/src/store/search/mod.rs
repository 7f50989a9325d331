//! Ranked substring search, on an index that is an ordinary table and the same in both databases.
//!
//! Their own indexes only propose books. Checking 10,000 of those for the count, and ranking the
//! matches of a common word, costs a good part of a full scan. This one is exact (`grams`), and
//! yields ids in order (`postings`, `sieve`), so only the books on the page are read.

mod grams;
mod list;
mod postings;
mod sieve;

use std::collections::HashSet;

use super::transaction::Record;
use super::value::params;
use super::{Error, Store, Transaction};
use crate::domain::{Book, Page, Paging, Query};
pub(super) use grams::Text;
pub(super) use postings::Lists;

impl Store {
    /// A page of the books that match: the one with that ISBN, exact titles, titles that start with
    /// the query, then the rest, each by id. Pages that start past [`Query::CAP`] are empty, unless
    /// the query is.
    pub fn search(&mut self, query: &Query, paging: Paging) -> Result<Page<Book>, Error> {
        self.read(|tx| tx.search(query, paging))
    }
}

impl Transaction {
    pub(crate) fn search(&mut self, query: &Query, paging: Paging) -> Result<Page<Book>, Error> {
        let (items, found) = if query.is_empty() {
            self.list_books(paging)?
        } else {
            self.ranked(query, paging)?
        };
        Ok(Page {
            total_capped: found > Query::CAP,
            ..paging.of(items, found.min(Query::CAP))
        })
    }

    /// The page, and the number of matches as far as it was counted.
    fn ranked(&mut self, query: &Query, paging: Paging) -> Result<(Vec<Book>, i64), Error> {
        let (skipped, wanted) = match paging.offset() {
            Query::CAP.. => (0, 0),
            offset => (offset as usize, (offset + paging.size()) as usize),
        };
        let blocks: Vec<_> = (0..=self.last_block()?).collect();
        let limit = wanted.max(Query::CAP as usize + 1);
        let (matches, mut blocks) = self.sieve(&grams::containing(query), &blocks, limit)?;

        let (mut starting, mut exact) = (Vec::new(), Vec::new());
        if matches.len() > 1 {
            let probes = grams::title_starts_with(query.text());
            (starting, blocks) = self.sieve(&probes, &blocks, wanted)?;
        }
        if starting.len() > 1 || starting.len() == wanted {
            (exact, _) = self.sieve(&grams::title_is(query.text()), &blocks, wanted)?;
        }
        let by_isbn = match query.isbn() {
            Some(isbn) => self.optional("SELECT id FROM books WHERE isbn = $1", params![isbn])?,
            None => None,
        };

        // Each rank holds the ranks before it, and is cut off only once it fills the page.
        let found = matches.len() + usize::from(by_isbn.is_some_and(|id| !matches.contains(&id)));
        let mut seen = HashSet::new();
        let ranks = by_isbn
            .into_iter()
            .chain(exact)
            .chain(starting)
            .chain(matches);
        let page: Vec<_> = ranks
            .filter(|&id| seen.insert(id))
            .take(wanted)
            .skip(skipped)
            .collect();

        let sql = format!("SELECT {} FROM books WHERE id = $1", Book::COLUMNS);
        let mut books: Vec<Book> = self.select_each(&sql, page.iter().map(|&id| [id.into()]))?;
        books.sort_by_cached_key(|book| page.iter().position(|&id| id == book.id));
        Ok((books, found as i64))
    }
}
