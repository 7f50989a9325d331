//! The `books` table, many books at a time.

use std::thread;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::blocks::{BLOCK_LEN, locate};
use super::driver::Dialect;
use super::search::Lists;
use super::transaction::{Exclusive, Record};
use super::value::{FromRow, Row, params};
use super::{Error, Store, Transaction};
use crate::domain::{Book, Isbn, NameHash, NewBook, search_text};

/// From this many books, a thread that works out their index is worth starting.
const WORTH_A_THREAD: usize = 256;
/// Ten times the pause of a writer that is waiting for SQLite's lock.
const QUIET: Duration = Duration::from_millis(10);
/// Rows that a walk through the table reads at once.
const PAGE: i64 = 2_048;

/// What a book is recognised by.
pub(crate) struct BookKeys {
    id: i64,
    pub(crate) isbn: Option<Isbn>,
    pub(crate) title: String,
}

impl FromRow for BookKeys {
    fn from_row(row: &mut Row) -> Self {
        Self {
            id: row.take(),
            isbn: row.take(),
            title: row.take(),
        }
    }
}

impl Store {
    /// Adds books in one transaction, and says how many. One whose ISBN is taken is left out.
    pub fn add_books(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.write(|tx| Ok(books.len() - tx.add_books(books)?.len()))
    }

    /// Like [`add_books`](Self::add_books), but leaves alone a catalogue that has any book.
    pub(crate) fn seed(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.write(|tx| {
            tx.exclusively(Exclusive::Catalogue)?;
            match tx.blocks()?[..] {
                [] => Ok(books.len() - tx.add_books(books)?.len()),
                _ => Ok(0),
            }
        })
    }

    /// Stands back while others keep writing, for up to `limit`. SQLite has no queue for its lock,
    /// so one transaction straight after another would starve them.
    pub(crate) fn give_way(&mut self, limit: Duration) -> Result<(), Error> {
        let version = |tx: &mut Transaction| match tx.dialect() {
            Dialect::Sqlite => tx.optional::<i64>("PRAGMA data_version", &[]),
            Dialect::Postgres => Ok(None),
        };
        let began = Instant::now();
        let mut seen = None;
        while let now @ Some(_) = self.read(version)?
            && now != seen
            && began.elapsed() < limit
        {
            seen = now;
            thread::sleep(QUIET);
        }
        Ok(())
    }
}

impl Transaction {
    /// Calls `visit` with each book that is `wanted`, in order of id.
    pub(crate) fn for_each_book<E: From<Error>>(
        &mut self,
        wanted: impl Fn(&BookKeys) -> bool,
        mut visit: impl FnMut(Book) -> Result<(), E>,
    ) -> Result<(), E> {
        let sql = "SELECT id, isbn, title FROM books WHERE id > $1 ORDER BY id LIMIT $2";
        let mut after = 0;
        while let page = self.all::<BookKeys>(sql, params![after, PAGE])?
            && let Some(last) = page.last()
        {
            after = last.id;
            let ids = page.iter().filter(|keys| wanted(keys)).map(|keys| keys.id);
            self.books(ids)?.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// Those of these books that exist, in order of id.
    pub(super) fn books(&mut self, ids: impl Iterator<Item = i64>) -> Result<Vec<Book>, Error> {
        let sql = format!("SELECT {} FROM books WHERE id = $1", Book::COLUMNS);
        let mut books: Vec<Book> = self.select_each(&sql, ids.map(|id| [id.into()]))?;
        books.sort_unstable_by_key(|book| book.id);
        Ok(books)
    }

    /// Adds one book, unless another has its ISBN.
    pub(crate) fn insert_book(&mut self, book: NewBook) -> Result<Option<Book>, Error> {
        self.exclusively(Exclusive::Catalogue)?;
        if !self.taken_isbns(book.isbn.into_iter())?.is_empty() {
            return Ok(None);
        }
        let id = self.last_id("books")? + 1;
        self.insert_books(id, &[&book])?;
        self.get(id).map(Some)
    }

    /// How many more books the last block holds. A batch that stops there lets the next block's
    /// index be written only once.
    pub(crate) fn room_in_block(&mut self) -> Result<usize, Error> {
        Ok(BLOCK_LEN - locate(self.last_id("books")? + 1).1)
    }

    /// Adds books. Returns the positions of those that were left out because their ISBN is taken.
    pub(crate) fn add_books(&mut self, books: &[NewBook]) -> Result<Vec<usize>, Error> {
        self.exclusively(Exclusive::Catalogue)?;
        let mut taken = self.taken_isbns(books.iter().filter_map(|book| book.isbn))?;
        let (mut new, mut left_out) = (Vec::new(), Vec::new());
        for (position, book) in books.iter().enumerate() {
            match book.isbn {
                Some(isbn) if !taken.insert(isbn) => left_out.push(position),
                _ => new.push(book),
            }
        }
        let mut rest = &new[..];
        while !rest.is_empty() {
            // Under the catalogue's lock, nobody else takes any id.
            let first = self.last_id("books")? + 1;
            let block;
            (block, rest) = rest.split_at(rest.len().min(BLOCK_LEN - locate(first).1));
            self.insert_books(first, block)?;
        }
        Ok(left_out)
    }

    /// Replaces each book by its edit; they are in order of id. Returns the positions of those that
    /// were left as they are: someone else has changed the book, lent too many, or taken the ISBN.
    pub(crate) fn edit_books(&mut self, edits: &[(Book, Book)]) -> Result<Vec<usize>, Error> {
        let ids = || edits.iter().map(|(old, _)| old.id);
        if self.dialect() == Dialect::Postgres {
            let sql = "SELECT id FROM books WHERE id = $1 FOR UPDATE";
            self.select_each::<i64, 1>(sql, ids().map(|id| [id.into()]))?;
        }
        self.exclusively(Exclusive::Catalogue)?;
        let current = self.books(ids())?;
        let new_isbn = |(old, new): &(Book, Book)| new.isbn.filter(|_| new.isbn != old.isbn);
        let taken = self.taken_isbns(edits.iter().filter_map(new_isbn))?;

        let mut valid = Vec::new();
        let mut left = Vec::new();
        for (position, edit @ (old, new)) in edits.iter().enumerate() {
            let found = current.binary_search_by_key(&old.id, |book| book.id);
            let applies = found.is_ok_and(|at| {
                let now = &current[at];
                now.record() == old.record() && now.on_loan() <= new.copies
            });
            if applies && new_isbn(edit).is_none_or(|isbn| !taken.contains(&isbn)) {
                valid.push((old, new));
            } else {
                left.push(position);
            }
        }
        self.update_books(&valid)?;
        Ok(left)
    }

    fn taken_isbns(&mut self, isbns: impl Iterator<Item = Isbn>) -> Result<HashSet<Isbn>, Error> {
        let sql = "SELECT isbn FROM books WHERE isbn = $1";
        let taken = self.select_each(sql, isbns.map(|isbn| [isbn.into()]))?;
        Ok(taken.into_iter().collect())
    }

    /// Inserts, counts and indexes books under the ids from `first` on, which are in one block.
    fn insert_books(&mut self, first: i64, books: &[&NewBook]) -> Result<(), Error> {
        if self.dialect() == Dialect::Postgres {
            // SQLite moves its sequence past a given id by itself.
            self.set_last_id("books", first + books.len() as i64 - 1)?;
        }
        let numbered = || (first..).zip(books);
        let rows = numbered().map(|(id, book)| {
            let title = book.title.as_str();
            let author = book.author.as_deref();
            [
                id.into(),
                title.into(),
                author.into(),
                book.isbn.into(),
                book.year.into(),
                book.copies.into(),
                NameHash::of(title, author).short().into(),
            ]
        });
        let text = |book: &NewBook| search_text(&book.title, book.author.as_deref());
        let lists = || Lists::of(numbered().map(|(id, book)| (id, text(book))));
        let lists = thread::scope(|scope| {
            let helper = (books.len() >= WORTH_A_THREAD).then(|| scope.spawn(lists));
            let into = "books (id, title, author, isbn, year, copies, name_hash)";
            self.append(into, rows)?;
            Ok(helper.map_or_else(lists, |helper| helper.join().expect("indexing ends")))
        })?;
        self.count_added(locate(first).0, books.len())?;
        self.index(lists)
    }
}
