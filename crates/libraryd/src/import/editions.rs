//! Pairs the file's books with the catalogue's, among those with one title that no ISBN has paired
//! already.
//!
//! Two can be paired unless both have an ISBN, or they have different authors or years. The closest
//! pairs are made first, and no book is in two. So a book that an earlier run has added is found by
//! its own row, and that is what makes a repeated import change nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::identity::{NO_AUTHOR, Name};
use super::listed::Listed;
use crate::domain::Book;

/// A book's author, whether it has an ISBN, its year, and its id.
type Key = (u64, bool, Option<i32>, i64);

/// Which authors, or which years, a round of pairing accepts.
#[derive(Clone, Copy)]
enum Values {
    Same,
    OneBlank,
}

/// The rounds, each with whether the file's book and the catalogue's have an ISBN, and their years.
const ROUNDS: [(bool, bool, Values); 6] = [
    (false, false, Values::Same),
    (true, false, Values::Same),
    (false, true, Values::Same),
    (true, false, Values::OneBlank),
    (false, false, Values::OneBlank),
    (false, true, Values::OneBlank),
];

/// What the catalogue has for a book of the file.
#[derive(Clone)]
pub(super) enum Found {
    Nothing,
    Book(Book),
    /// The id of a book that may be the same. It has the title, but differs or lacks an author.
    Perhaps(i64),
}

/// What is found for each of `listed`, which are in an order that their lines do not affect.
/// `authors` are those of any other books with their title.
pub(super) fn pair(
    listed: &[Listed],
    stored: Vec<(Book, Name)>,
    mut authors: BTreeSet<u64>,
) -> Vec<Found> {
    let mut pairs = vec![Found::Nothing; listed.len()];
    if stored.is_empty() {
        return pairs;
    }
    let names = stored.iter().map(|(_, name)| name);
    let names = names.chain(listed.iter().map(|listed| &listed.name));
    authors.extend(names.map(|name| name.author));
    authors.remove(&NO_AUTHOR);

    // Of books that differ only in spelling, each row takes its own.
    let mut free = BTreeMap::<Key, Book>::new();
    let mut spelled = HashMap::new();
    for (book, name) in stored.into_iter().rev() {
        let key = (name.author, book.isbn.is_some(), book.year, book.id);
        if book.isbn.is_none() {
            spelled.insert((book.title.clone(), book.author.clone(), book.year), key);
        }
        free.insert(key, book);
    }
    for (Listed { book, .. }, pair) in listed.iter().zip(&mut pairs) {
        let spelling = (book.title.clone(), book.author.clone(), book.year);
        let same = spelled.get(&spelling).filter(|_| book.isbn.is_none());
        if let Some(book) = same.and_then(|key| free.remove(key)) {
            *pair = Found::Book(book);
        }
    }

    for authors_wanted in [Values::Same, Values::OneBlank] {
        for (listed_isbn, stored_isbn, years) in ROUNDS {
            for (Listed { book, name, .. }, pair) in listed.iter().zip(&mut pairs) {
                if !matches!(pair, Found::Nothing) || book.isbn.is_some() != listed_isbn {
                    continue;
                }
                let author = match (authors_wanted, name.author) {
                    (Values::Same, author) => author,
                    (Values::OneBlank, NO_AUTHOR) => match free.last_key_value() {
                        Some((&(author, ..), _)) => author,
                        None => continue,
                    },
                    (Values::OneBlank, _) => NO_AUTHOR,
                };
                let (from, to) = match (years, book.year) {
                    (Values::Same, year) => (year, year),
                    (Values::OneBlank, Some(_)) => (None, None),
                    (Values::OneBlank, None) => (None, Some(i32::MAX)),
                };
                let fitting = (author, stored_isbn, from, 0)..=(author, stored_isbn, to, i64::MAX);
                let Some((&key, found)) = free.range(fitting).next() else {
                    continue;
                };
                if author != name.author && authors.len() > 1 {
                    *pair = Found::Perhaps(found.id);
                } else if let Some(found) = free.remove(&key) {
                    *pair = Found::Book(found);
                }
            }
        }
    }
    // A corrected author or year looks like a new book beside one that the file does not list.
    if let Some(unlisted) = free.values().next() {
        for pair in pairs.iter_mut().filter(|it| matches!(it, Found::Nothing)) {
            *pair = Found::Perhaps(unlisted.id);
        }
    }
    pairs
}
