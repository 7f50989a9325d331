//! Adding books, many at a time.

use std::thread;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::blocks::{BLOCK_LEN, locate};
use super::driver::Dialect;
use super::intake::{Arrival, Intake};
use super::search::{Lists, Text};
use super::transaction::Exclusive;
use super::value::params;
use super::{Error, Store, Transaction};
use crate::domain::{Book, Isbn, NewBook};

/// From this many books, a thread that works out their index is worth starting.
const WORTH_A_THREAD: usize = 256;
/// Ten times the pause of a writer that is waiting for SQLite's lock.
const LULL: Duration = Duration::from_millis(10);

impl Store {
    /// Adds the books that are not yet known, in one transaction, and says how many those were. A
    /// book is known by its ISBN or, if it has none, by its folded title and author.
    pub fn add_books(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.write(|tx| tx.add_all(books))
    }

    /// Like [`add_books`](Self::add_books), but leaves alone a catalogue that has any book.
    pub(crate) fn seed(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.write(|tx| match tx.blocks()?[..] {
            [] => tx.add_all(books),
            _ => Ok(0),
        })
    }

    /// Like [`add_books`](Self::add_books), but starts on no more of them once `turn` is over.
    pub(crate) fn add_for(&mut self, turn: Duration, intake: &mut Intake) -> Result<usize, Error> {
        self.write(|tx| tx.add_for(turn, intake))
    }

    /// Stands back while others keep writing, for up to `limit`. SQLite has no queue for its lock,
    /// so one transaction straight after another would starve them.
    pub(crate) fn give_way(&mut self, limit: Duration) -> Result<(), Error> {
        let version = |tx: &mut Transaction| match tx.dialect() {
            Dialect::Sqlite => tx.optional::<i64>("PRAGMA data_version", &[]),
            Dialect::Postgres => Ok(None),
        };
        let (began, mut seen) = (Instant::now(), None);
        while let now @ Some(_) = self.read(version)?
            && now != seen
            && began.elapsed() < limit
        {
            seen = now;
            thread::sleep(LULL);
        }
        Ok(())
    }
}

impl Transaction {
    /// Adds one book, unless another has its ISBN.
    pub(crate) fn insert_book(&mut self, book: NewBook) -> Result<Option<Book>, Error> {
        self.exclusively(Exclusive::Catalogue)?;
        let new = [book.into()];
        if !self.known_isbns(&new)?.is_empty() {
            return Ok(None);
        }
        let id = self.next_book_id()?;
        self.insert_books(id, &new)?;
        self.get(id).map(Some)
    }

    fn add_all(&mut self, books: &[NewBook]) -> Result<usize, Error> {
        self.add_for(Duration::MAX, &mut Intake::of(books.iter().cloned()))
    }

    fn add_for(&mut self, turn: Duration, intake: &mut Intake) -> Result<usize, Error> {
        self.exclusively(Exclusive::Catalogue)?;
        if self.dialect() == Dialect::Sqlite {
            // A batch changes pages all over two indexes. In the default 2 MB they would be written
            // out and read back several times.
            self.script("PRAGMA cache_size = -65536")?;
        }
        let (began, mut added) = (Instant::now(), 0);
        // Other writers wait meanwhile, so a sender that stalls must not prolong the turn.
        while intake.refill_within(turn.saturating_sub(began.elapsed())) {
            let window = &mut intake.window;
            self.drop_known(window)?;
            if !window.is_empty() {
                // Stopping at the end of a block lets the next one's index be written only once.
                let first = self.next_book_id()?;
                let len = window.len().min(BLOCK_LEN - locate(first).1);
                self.insert_books(first, window.drain(..len).as_slice())?;
                added += len;
            }
            if began.elapsed() >= turn {
                break;
            }
        }
        Ok(added)
    }

    fn drop_known(&mut self, books: &mut Vec<Arrival>) -> Result<(), Error> {
        let mut isbns = self.known_isbns(books)?;
        let stored_names = self.known_names(books)?;
        let mut names: HashSet<_> = stored_names.iter().collect();
        let is_new = books.iter().map(|new| match new.book.isbn {
            Some(isbn) if !isbns.insert(isbn) => false,
            isbn => names.insert(&new.text) || isbn.is_some(),
        });
        let mut is_new = Vec::from_iter(is_new).into_iter();
        books.retain(|_| is_new.next() == Some(true));
        Ok(())
    }

    fn known_isbns(&mut self, books: &[Arrival]) -> Result<HashSet<Isbn>, Error> {
        let isbns = sorted(books.iter().filter_map(|new| new.book.isbn));
        let sql = "SELECT isbn FROM books WHERE isbn = $1";
        let known = self.select_each(sql, isbns.map(|isbn| [isbn.into()]))?;
        Ok(known.into_iter().collect())
    }

    /// The stored titles and authors that books without an ISBN may have.
    fn known_names(&mut self, books: &[Arrival]) -> Result<Vec<Text>, Error> {
        let unnumbered = books.iter().filter(|new| new.book.isbn.is_none());
        self.select_each(
            "SELECT title, author FROM books WHERE name_hash = $1 LIMIT 1",
            sorted(unnumbered.map(|new| new.digest)).map(|digest| [digest.into()]),
        )
    }

    /// The first id that no book has ever had. Under the catalogue's lock, nobody else takes any.
    fn next_book_id(&mut self) -> Result<i64, Error> {
        let sql = match self.dialect() {
            Dialect::Sqlite => {
                "SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'books'"
            }
            Dialect::Postgres => {
                "SELECT CASE WHEN is_called THEN last_value + 1 ELSE last_value END FROM books_id_seq"
            }
        };
        self.one(sql, &[])
    }

    /// Inserts, counts and indexes books under the ids from `first` on, which are in one block.
    fn insert_books(&mut self, first: i64, books: &[Arrival]) -> Result<(), Error> {
        if self.dialect() == Dialect::Postgres {
            // SQLite moves its sequence past a given id by itself.
            let last = first + books.len() as i64 - 1;
            self.execute("SELECT setval('books_id_seq', $1)", params![last])?;
        }
        let numbered = || (first..).zip(books);
        let rows = numbered().map(|(id, Arrival { book, digest, .. })| {
            [
                id.into(),
                book.title.as_str().into(),
                book.author.as_deref().into(),
                book.isbn.into(),
                book.year.into(),
                book.copies.into(),
                (*digest).into(),
            ]
        });
        let lists = || Lists::of(numbered().map(|(id, new)| (id, &new.text)));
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

/// Look-ups in the order of an index find the pages above its leaves in the CPU's cache.
fn sorted<T: Ord>(keys: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let mut keys = Vec::from_iter(keys);
    keys.sort_unstable();
    keys.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Database;

    #[test]
    fn a_turn_ends_with_a_block_and_the_next_takes_up_what_is_left() {
        let folder = tempfile::tempdir().unwrap();
        let database: Database = folder.path().join("db").to_string_lossy().parse().unwrap();
        let mut store = database.open().unwrap();
        // Every hundredth is a repeat.
        let numbers = (0..9_000).map(|n| if n % 100 == 99 { n - 1 } else { n });
        let mut intake = Intake::of(numbers.map(|n| NewBook {
            title: n.to_string(),
            author: None,
            isbn: None,
            year: None,
            copies: 1,
        }));
        let turns = [(); 3].map(|()| store.add_for(Duration::ZERO, &mut intake).unwrap());
        assert_eq!(turns, [BLOCK_LEN, 8_910 - BLOCK_LEN, 0]);
    }
}
