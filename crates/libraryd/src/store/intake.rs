//! New books on their way into the store.

use super::blocks::BLOCK_LEN;
use super::search::Text;
use crate::domain::NewBook;

/// Books that are looked up together: enough to fill a block though a few are known.
const WINDOW: usize = BLOCK_LEN + BLOCK_LEN / 16;
/// The most text in a window, which keeps it quick and small however long the titles are.
const WINDOW_BYTES: usize = 1 << 20;

/// A new book, with what can be worked out about it before any lock is held.
pub(crate) struct Arrival {
    pub(super) book: NewBook,
    pub(super) text: Text,
    pub(super) digest: i64,
}

impl From<NewBook> for Arrival {
    fn from(book: NewBook) -> Self {
        let text = Text::new(&book.title, book.author.as_deref());
        let digest = text.digest();
        Self { book, text, digest }
    }
}

/// Books that wait to be added.
pub(crate) struct Intake<I> {
    /// The next ones, in order.
    pub(super) window: Vec<Arrival>,
    rest: I,
}

impl<I: Iterator<Item = Arrival>> Intake<I> {
    pub(crate) fn new(books: I) -> Self {
        Self {
            window: Vec::new(),
            rest: books,
        }
    }

    /// Fills the window, and says whether any book is left.
    pub(crate) fn refill(&mut self) -> bool {
        let mut bytes: usize = self.window.iter().map(|new| new.text.len()).sum();
        while self.window.len() < WINDOW
            && bytes < WINDOW_BYTES
            && let Some(new) = self.rest.next()
        {
            bytes += new.text.len();
            self.window.push(new);
        }
        !self.window.is_empty()
    }
}
