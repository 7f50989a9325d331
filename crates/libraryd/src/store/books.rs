//! The `books` table, a book at a time.

use super::transaction::{Exclusive, Record};
use super::value::{FromRow, Row, params};
use super::{Error, Transaction};
use crate::domain::{Book, NameHash};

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

impl Transaction {
    pub(crate) fn book(&mut self, id: i64) -> Result<Option<Book>, Error> {
        self.find(id)
    }

    /// Until the transaction ends, nobody else can lend, edit or delete the book.
    pub(crate) fn lock_book(&mut self, id: i64) -> Result<Option<Book>, Error> {
        self.lock(id)
    }

    /// Fails with [`Error::Duplicate`] if another book has an ISBN. The books are locked, and each
    /// is given as it was and as it is to be.
    pub(crate) fn update_books(&mut self, edits: &[(&Book, &Book)]) -> Result<(), Error> {
        self.exclusively(Exclusive::Catalogue)?;
        let mut renamed = Vec::new();
        for (old, new) in edits {
            let (title, author, isbn, year, copies) = new.record();
            self.execute(
                "UPDATE books SET title = $2, author = $3, isbn = $4, year = $5, copies = $6, name_hash = $7
                 WHERE id = $1",
                params![new.id, title, author, isbn, year, copies, NameHash::of(title, author).short()],
            )?;
            if (&old.title, &old.author) != (&new.title, &new.author) {
                renamed.push((new.id, old.search_text(), new.search_text()));
            }
        }
        self.reindex(&renamed)
    }

    /// For a copy that is lost while on loan, or found again. The book is locked.
    pub(crate) fn set_copies(&mut self, id: i64, copies: u32) -> Result<(), Error> {
        let sql = "UPDATE books SET copies = $2 WHERE id = $1";
        self.execute(sql, params![id, copies])
    }

    pub(crate) fn delete_book(&mut self, book: &Book) -> Result<(), Error> {
        self.exclusively(Exclusive::Catalogue)?;
        self.execute("DELETE FROM books WHERE id = $1", params![book.id])?;
        self.count_deleted(book.id)?;
        self.reindex(&[(book.id, book.search_text(), String::new())])
    }
}
