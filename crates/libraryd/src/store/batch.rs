//! Adding books, many at a time.

use std::collections::HashSet;

use super::driver::Dialect;
use super::search::{HEAD, HEAD_CHARS, Keys};
use super::transaction::Exclusive;
use super::value::{Integer, Value, params};
use super::{Error, Store, Transaction};
use crate::domain::{Book, NewBook};

const COLUMNS: &str = "title_key, author_key, name_hash, title, author, isbn, year, copies";

impl Store {
    /// Adds the books that are not yet known, in one transaction, and says how many those were. A
    /// book is known by its ISBN or, if it has none, by its folded title and author.
    pub fn add_books(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.write(|tx| tx.add_books(books))
    }

    /// Like [`add_books`](Self::add_books), but leaves alone a catalogue that has any book.
    pub(crate) fn seed(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.write(
            |tx| match tx.optional::<i64>("SELECT id FROM books LIMIT 1", &[])? {
                Some(_) => Ok(0),
                None => tx.add_books(books),
            },
        )
    }
}

impl Transaction {
    /// Adds one book, unless another has its ISBN.
    pub(crate) fn insert_book(&mut self, book: &NewBook) -> Result<Option<Book>, Error> {
        let id = self.insert_books(&[Entry::new(book)])?.pop();
        id.map(|id| self.get(id)).transpose()
    }

    fn add_books(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        // No constraint keeps two imports from adding the same title and author.
        self.exclusively(Exclusive::Import)?;
        let entries: Vec<_> = books.iter().map(Entry::new).collect();
        let stored = self.stored(&entries)?;

        let (mut isbns, mut names) = (HashSet::new(), HashSet::new());
        let mut new = Vec::new();
        for (entry, stored) in entries.into_iter().zip(stored) {
            let repeated = match entry.book.isbn {
                Some(isbn) => !isbns.insert(isbn),
                None => names.contains(&entry.keys),
            };
            if !stored && !repeated {
                names.insert(entry.keys.clone());
                new.push(entry);
            }
        }
        Ok(self.insert_books(&new)?.len())
    }

    /// Whether the catalogue has each entry.
    fn stored(&mut self, entries: &[Entry<'_>]) -> Result<Vec<bool>, Error> {
        let test = |isbn: &str, title: &str, author: &str, hash: &str| {
            format!(
                "CASE WHEN {isbn} IS NULL
                 THEN (SELECT 1 FROM books WHERE {HEAD} = substr({title}, 1, {HEAD_CHARS}) AND name_hash = {hash}
                       AND title_key = {title} AND author_key = {author} LIMIT 1)
                 ELSE (SELECT 1 FROM books WHERE isbn = {isbn}) END"
            )
        };
        let found: Vec<Option<bool>> = match self.dialect() {
            Dialect::Sqlite => {
                let sql = format!("SELECT {}", test("$1", "$2", "$3", "$4"));
                let mut lookup = |e: &Entry<'_>| {
                    self.one(
                        &sql,
                        params![e.book.isbn, &*e.keys.title, &*e.keys.author, e.hash],
                    )
                };
                entries.iter().map(&mut lookup).collect::<Result<_, _>>()?
            }
            Dialect::Postgres => {
                let sql = format!(
                    "SELECT {} FROM unnest($1, $2, $3, $4) WITH ORDINALITY AS new (i, t, a, h, n) ORDER BY n",
                    test("i", "t", "a", "h"),
                );
                let columns = [
                    ints(entries, |e| e.book.isbn),
                    texts(entries, |e| Some(&e.keys.title)),
                    texts(entries, |e| Some(&e.keys.author)),
                    ints(entries, |e| Some(e.hash)),
                ];
                self.all(&sql, &columns)?
            }
        };
        Ok(found.iter().map(Option::is_some).collect())
    }

    /// Inserts and indexes the entries whose ISBN is free, and returns their ids.
    fn insert_books(&mut self, entries: &[Entry<'_>]) -> Result<Vec<i64>, Error> {
        match self.dialect() {
            Dialect::Sqlite => {
                let sql = format!(
                    "INSERT INTO books ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING id"
                );
                let mut added = Vec::new();
                for Entry { book, keys, hash } in entries {
                    let row = params![
                        &*keys.title,
                        &*keys.author,
                        *hash,
                        &*book.title,
                        book.author.as_deref(),
                        book.isbn,
                        book.year,
                        book.copies
                    ];
                    added.extend(self.optional::<i64>(&sql, row)?.map(|id| (id, keys)));
                }
                // Not interleaved: each of the statements above would make FTS5 flush its buffer.
                for &(id, keys) in &added {
                    self.execute(
                        "INSERT INTO book_grams (rowid, grams) VALUES ($1, $2)",
                        params![id, keys.grams()],
                    )?;
                }
                Ok(added.into_iter().map(|(id, _)| id).collect())
            }
            Dialect::Postgres => {
                let sql = format!(
                    "INSERT INTO books ({COLUMNS}, grams) SELECT {COLUMNS}, string_to_array(grams, ' ')
                     FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9) AS new ({COLUMNS}, grams)
                     ON CONFLICT DO NOTHING RETURNING id"
                );
                let columns = [
                    texts(entries, |e| Some(&e.keys.title)),
                    texts(entries, |e| Some(&e.keys.author)),
                    ints(entries, |e| Some(e.hash)),
                    texts(entries, |e| Some(&e.book.title)),
                    texts(entries, |e| e.book.author.as_ref()),
                    ints(entries, |e| e.book.isbn),
                    ints(entries, |e| e.book.year),
                    ints(entries, |e| Some(e.book.copies)),
                    Value::Texts(
                        entries
                            .iter()
                            .map(|e| Some(e.keys.grams().into()))
                            .collect(),
                    ),
                ];
                self.all(&sql, &columns)
            }
        }
    }
}

/// A book with what is stored beside it.
struct Entry<'a> {
    book: &'a NewBook,
    keys: Keys,
    hash: i64,
}

impl<'a> Entry<'a> {
    fn new(book: &'a NewBook) -> Self {
        let keys = Keys::new(&book.title, book.author.as_deref());
        Self {
            book,
            hash: keys.hash(),
            keys,
        }
    }
}

fn ints<T: Integer>(
    entries: &[Entry<'_>],
    field: impl Fn(&Entry<'_>) -> Option<T>,
) -> Value<'static> {
    Value::Ints(
        entries
            .iter()
            .map(|entry| field(entry).map(T::encode))
            .collect(),
    )
}

fn texts<'a>(
    entries: &'a [Entry<'a>],
    field: impl Fn(&'a Entry<'a>) -> Option<&'a String>,
) -> Value<'a> {
    Value::Texts(
        entries
            .iter()
            .map(|entry| field(entry).map(Into::into))
            .collect(),
    )
}
