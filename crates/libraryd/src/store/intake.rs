//! New books on their way into the store.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::vec;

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

/// Books that wait to be added. They come in parcels, from a sender that may stall.
pub(crate) struct Intake {
    /// The next ones, in order.
    pub(super) window: Vec<Arrival>,
    parcel: vec::IntoIter<Arrival>,
    parcels: Receiver<Vec<Arrival>>,
}

impl Intake {
    pub(crate) fn new(parcels: Receiver<Vec<Arrival>>) -> Self {
        Self {
            window: Vec::new(),
            parcel: Vec::new().into_iter(),
            parcels,
        }
    }

    /// Books that are all at hand.
    pub(super) fn of(books: impl Iterator<Item = NewBook>) -> Self {
        Self {
            parcel: Vec::from_iter(books.map(Arrival::from)).into_iter(),
            ..Self::new(mpsc::channel().1)
        }
    }

    /// Fills the window, and says whether any book is left. Never call it with a lock held.
    pub(crate) fn refill(&mut self) -> bool {
        self.refill_within(Duration::MAX)
    }

    /// Fills the window with what comes in time, and says whether it holds any book.
    pub(super) fn refill_within(&mut self, patience: Duration) -> bool {
        let began = Instant::now();
        let left = || patience.saturating_sub(began.elapsed());
        let mut bytes: usize = self.window.iter().map(|new| new.text.len()).sum();
        while self.window.len() < WINDOW && bytes < WINDOW_BYTES {
            if let Some(new) = self.parcel.next() {
                bytes += new.text.len();
                self.window.push(new);
            } else if let Ok(parcel) = self.parcels.recv_timeout(left()) {
                self.parcel = parcel.into_iter();
            } else {
                break;
            }
        }
        !self.window.is_empty()
    }
}
