//! Pairs the file's books with the catalogue's, among those with one title and author that no ISBN
//! has paired already.
//!
//! Two can be paired unless both have an ISBN, or they have different years. The closest pairs are
//! made first, and no book is in two. So a book that an earlier run has added is found by its own
//! row, and that is what makes a repeated import change nothing.

use std::collections::{BTreeMap, HashMap};

use super::listed::Listed;
use crate::domain::Book;

/// Whether a book has an ISBN, its year, and its id.
type Key = (bool, Option<i32>, i64);

/// Which years a round of pairing accepts.
#[derive(Clone, Copy)]
enum Years {
    Same,
    OneBlank,
}

/// The rounds, each with whether the file's book and the catalogue's have an ISBN.
const ROUNDS: [(bool, bool, Years); 6] = [
    (false, false, Years::Same),
    (true, false, Years::Same),
    (false, true, Years::Same),
    (true, false, Years::OneBlank),
    (false, false, Years::OneBlank),
    (false, true, Years::OneBlank),
];

/// For each of `listed`, which are in an order that their lines do not affect, its book if it has one.
pub(super) fn pair(listed: &[Listed], stored: Vec<Book>) -> Vec<Option<Book>> {
    if stored.is_empty() {
        return vec![None; listed.len()];
    }
    let key = |book: &Book| (book.isbn.is_some(), book.year, book.id);
    let mut pairs = vec![None; listed.len()];

    // Of books that differ only in spelling, each row takes its own.
    let mut spelled = HashMap::new();
    for book in stored.iter().rev().filter(|book| book.isbn.is_none()) {
        spelled.insert(
            (book.title.clone(), book.author.clone(), book.year),
            key(book),
        );
    }
    let mut free: BTreeMap<Key, Book> = stored.into_iter().map(|book| (key(&book), book)).collect();
    for (Listed { book, .. }, pair) in listed.iter().zip(&mut pairs) {
        let spelling = (book.title.clone(), book.author.clone(), book.year);
        let same = spelled.get(&spelling).filter(|_| book.isbn.is_none());
        *pair = same.and_then(|key| free.remove(key));
    }

    for (listed_isbn, stored_isbn, years) in ROUNDS {
        for (Listed { book, .. }, pair) in listed.iter().zip(&mut pairs) {
            if pair.is_some() || book.isbn.is_some() != listed_isbn {
                continue;
            }
            let (from, to) = match (years, book.year) {
                (Years::Same, year) => (year, year),
                (Years::OneBlank, Some(_)) => (None, None),
                (Years::OneBlank, None) => (None, Some(i32::MAX)),
            };
            let mut fitting = free.range((stored_isbn, from, 0)..=(stored_isbn, to, i64::MAX));
            let first = fitting.next().map(|(key, _)| *key);
            *pair = first.and_then(|key| free.remove(&key));
        }
    }
    pairs
}
