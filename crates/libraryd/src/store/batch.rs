//! Adding books, many at a time.

use std::collections::HashSet;

use super::driver::Dialect;
use super::search::{BLOCK_LEN, Text, locate};
use super::transaction::Exclusive;
use super::value::params;
use super::{Error, Store, Transaction};
use crate::domain::{Book, Isbn, NewBook};

impl Store {
    /// Adds the books that are not yet known, in one transaction, and says how many those were. A
    /// book is known by its ISBN or, if it has none, by its folded title and author.
    pub fn add_books(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.write(|tx| tx.add_books(books))
    }

    /// How many books are best added next: enough to finish a block of the search index, whose
    /// rows are then written once.
    pub(crate) fn best_batch_len(&mut self) -> Result<usize, Error> {
        let (_, next_slot) = locate(self.read(Transaction::last_book_id)? + 1);
        let room = BLOCK_LEN - next_slot;
        Ok(if room < BLOCK_LEN / 2 {
            room + BLOCK_LEN
        } else {
            room
        })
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
        self.exclusively(Exclusive::Catalogue)?;
        if !self.known_isbns(std::slice::from_ref(book))?.is_empty() {
            return Ok(None);
        }
        let ids = self.insert_books(&[(book, &text(book))])?;
        self.get(ids[0]).map(Some)
    }

    fn add_books(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.exclusively(Exclusive::Catalogue)?;
        if self.dialect() == Dialect::Sqlite {
            // A batch changes pages all over two indexes. In the default 2 MB they would be written
            // out and read back several times.
            self.script("PRAGMA cache_size = -65536")?;
        }
        let texts: Vec<_> = books.iter().map(text).collect();
        let mut entries: Vec<_> = books.iter().zip(&texts).collect();
        let mut isbns = self.known_isbns(books)?;
        let stored_names = self.known_names(&entries)?;
        let mut names: HashSet<_> = stored_names.iter().collect();
        entries.retain(|&(book, text)| match book.isbn {
            Some(isbn) if !isbns.insert(isbn) => false,
            isbn => names.insert(text) || isbn.is_some(),
        });
        Ok(self.insert_books(&entries)?.len())
    }

    fn known_isbns(&mut self, books: &[NewBook]) -> Result<HashSet<Isbn>, Error> {
        let isbns = books.iter().filter_map(|book| Some([book.isbn?.into()]));
        let known = self.select_each("SELECT isbn FROM books WHERE isbn = $1", isbns)?;
        Ok(known.into_iter().collect())
    }

    /// The stored titles and authors that books without an ISBN may have.
    fn known_names(&mut self, entries: &[(&NewBook, &Text)]) -> Result<Vec<Text>, Error> {
        let unnumbered = entries.iter().filter(|(book, _)| book.isbn.is_none());
        self.select_each(
            "SELECT title, author FROM books WHERE name_hash = $1 LIMIT 1",
            unnumbered.map(|(_, text)| [text.digest().into()]),
        )
    }

    /// Inserts and indexes books, and returns their ids.
    fn insert_books(&mut self, entries: &[(&NewBook, &Text)]) -> Result<Vec<i64>, Error> {
        let last = self.last_book_id()?;
        let rows = entries.iter().map(|(book, text)| {
            let (title, author) = (book.title.as_str(), book.author.as_deref());
            [
                title.into(),
                author.into(),
                book.isbn.into(),
                book.year.into(),
                book.copies.into(),
                text.digest().into(),
            ]
        });
        self.insert_all("books (title, author, isbn, year, copies, name_hash)", rows)?;
        // Under the catalogue's lock nobody else adds any. RETURNING would slow SQLite's inserts.
        let ids: Vec<i64> = self.all(
            "SELECT id FROM books WHERE id > $1 ORDER BY id",
            params![last],
        )?;
        let texts = entries.iter().map(|&(_, text)| text);
        self.index(&Vec::from_iter(ids.iter().copied().zip(texts)))?;
        Ok(ids)
    }
}

fn text(book: &NewBook) -> Text {
    Text::new(&book.title, book.author.as_deref())
}
