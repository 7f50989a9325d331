//! The `books` table, a book at a time.

use super::search::Text;
use super::transaction::{Exclusive, Record};
use super::value::{FromRow, Row, params};
use super::{Error, Transaction};
use crate::domain::Book;

impl Record for Book {
    const TABLE: &str = "books";
    // Availability is counted and never stored, so it cannot drift from the loans.
    const COLUMNS: &str = "id, title, author, isbn, year, copies,
        copies - (SELECT count(*) FROM loans WHERE book_id = books.id AND returned_at IS NULL)";
}

impl FromRow for Book {
    fn from_row(row: &mut Row) -> Self {
        Self {
            id: row.take(),
            title: row.take(),
            author: row.take(),
            isbn: row.take(),
            year: row.take(),
            copies: row.take(),
            available: row.take(),
        }
    }
}

impl FromRow for Text {
    fn from_row(row: &mut Row) -> Self {
        Self::new(
            &row.take::<String>(),
            row.take::<Option<String>>().as_deref(),
        )
    }
}

impl Transaction {
    pub(crate) fn book(&mut self, id: i64) -> Result<Option<Book>, Error> {
        self.find(id)
    }

    /// Until the transaction ends, nobody else can lend, edit or delete the book.
    pub(crate) fn lock_book(&mut self, id: i64) -> Result<Option<Book>, Error> {
        self.lock(id)
    }

    /// Fails with [`Error::Duplicate`] if another book has the ISBN.
    pub(crate) fn update_book(&mut self, book: &Book) -> Result<(), Error> {
        self.exclusively(Exclusive::Catalogue)?;
        let old = self.indexed_text(book.id)?;
        let new = Text::new(&book.title, book.author.as_deref());
        self.execute(
            "UPDATE books SET title = $2, author = $3, isbn = $4, year = $5, copies = $6, name_hash = $7
             WHERE id = $1",
            params![book.id, &*book.title, book.author.as_deref(), book.isbn, book.year, book.copies, new.digest()],
        )?;
        self.reindex(book.id, &old, Some(&new))
    }

    pub(crate) fn delete_book(&mut self, id: i64) -> Result<(), Error> {
        self.exclusively(Exclusive::Catalogue)?;
        let text = self.indexed_text(id)?;
        self.execute("DELETE FROM books WHERE id = $1", params![id])?;
        self.count_deleted(id)?;
        self.reindex(id, &text, None)
    }

    fn indexed_text(&mut self, id: i64) -> Result<Text, Error> {
        self.one("SELECT title, author FROM books WHERE id = $1", params![id])
    }
}
