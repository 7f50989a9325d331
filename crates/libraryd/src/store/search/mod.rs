//! Ranked substring search, on an index that is an ordinary table and the same in both databases.
//!
//! Their own indexes only propose books. Checking 10,000 of those for the count, and ranking the
//! matches of a common word, costs a good part of a full scan. This one is exact (`grams`), and
//! yields ids in order (`postings`, `matching`), so only the books on the page are read.

mod grams;
mod list;
mod matching;
mod pattern;
mod postings;
mod similar;

use std::collections::HashSet;

use super::value::params;
use super::{Error, Store, Transaction};
use crate::domain::{Book, Page, Paging, Query, TITLE_END};
use matching::Found;
use pattern::Pattern;
pub(super) use postings::Lists;

impl Store {
    /// A page of the books that match, in these ranks and each by id:
    ///
    /// 1. the book with that ISBN or `#id`;
    /// 2. titles that equal the query;
    /// 3. titles that start with its words;
    /// 4. books in which each term is a whole word;
    /// 5. titles that start with its letters;
    /// 6. the rest.
    ///
    /// Pages that start past [`Query::CAP`] are empty, unless the query is.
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
        let all = self.matching(&Pattern::containing(query), &blocks, limit)?;

        let [mut exact, mut first_words, mut words, mut first_letters] = <[Found; 4]>::default();
        if all.ids.len() > 1 {
            let mut find = |pattern, blocks: &[i64]| self.matching(&pattern, blocks, wanted);
            // Each of these three looks only in the blocks that the one before has left possible.
            first_letters = find(Pattern::title(query, None), &all.leading)?;
            first_words = find(Pattern::title(query, Some(' ')), &first_letters.blocks)?;
            if first_words.ids.len() > 1 || first_words.ids.len() == wanted {
                exact = find(Pattern::title(query, Some(TITLE_END)), &first_words.blocks)?;
            }
            if first_words.ids.len() < wanted.min(all.ids.len()) {
                words = find(Pattern::whole_words(query), &all.blocks)?;
            }
        }
        let by_number = match (query.id(), query.isbn()) {
            (Some(id), _) => self.optional("SELECT id FROM books WHERE id = $1", params![id])?,
            (_, Some(isbn)) => {
                self.optional("SELECT id FROM books WHERE isbn = $1", params![isbn])?
            }
            _ => None,
        };

        // A rank may repeat books of those before it, and is cut off only once it fills the page.
        let found = all.ids.len() + usize::from(by_number.is_some_and(|id| !all.ids.contains(&id)));
        let mut seen = HashSet::new();
        let ranks = [exact, first_words, words, first_letters, all];
        let ranks = by_number
            .into_iter()
            .chain(ranks.into_iter().flat_map(|rank| rank.ids));
        let page: Vec<_> = ranks
            .filter(|&id| seen.insert(id))
            .take(wanted)
            .skip(skipped)
            .collect();

        let mut books = self.books(page.iter().copied())?;
        books.sort_by_cached_key(|book| page.iter().position(|&id| id == book.id));
        Ok((books, found as i64))
    }
}
