//! One value on its way to a reader who can block on it or await it.

use super::spares;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::bell::{self, Bell};
use crate::sys::{Countdown, Mutex, lock};
use std::mem::replace;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

#[inline(always)]
pub(crate) fn channel<V: Send + 'static>() -> (Promise<V>, Answer<V>) {
    let cell = spares::take().unwrap_or_else(Cell::new);
    let promise = Promise(Arc::clone(&cell));
    let (cell, recycle) = (Some(cell), spares::keep);
    (promise, Answer { cell, recycle })
}

/// For a value of two words it is the size of a cache line.
struct Cell<V> {
    /// Set with the value, for those who would not lock.
    is_full: AtomicBool,
    contents: Mutex<Contents<V>>,
}

impl<V> Cell<V> {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            is_full: AtomicBool::new(false),
            contents: Mutex::new(Contents::Empty),
        })
    }
}

enum Contents<V> {
    Empty,
    Watched(Waker),
    Full(V),
    ReaderLeft,
}

/// The writing end. It must be kept, unless the reader has gone.
pub(crate) struct Promise<V>(Arc<Cell<V>>);

impl<V> Promise<V> {
    /// Sends the value and wakes the reader, or drops the value if the reader has gone.
    #[inline]
    pub(crate) fn keep(self, value: V) {
        drop(self.offer(value));
    }

    /// As [`Promise::keep`], but hands both back if the reader has gone.
    #[inline]
    pub(crate) fn offer(self, value: V) -> Result<(), (Self, V)> {
        let mut contents = lock(&self.0.contents);
        if matches!(*contents, Contents::ReaderLeft) {
            drop(contents);
            return Err((self, value));
        }
        let before = replace(&mut *contents, Contents::Full(value));
        self.0.is_full.store(true, Ordering::Release);
        drop(contents);
        drop(self);
        // A waker is foreign code. std's hook has printed its panic, and nobody else can act.
        if let Contents::Watched(waker) = before
            && let Err(payload) = catch_unwind(AssertUnwindSafe(|| waker.wake()))
        {
            super::panic::drop_payload(payload);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn is_wanted(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// The reading end, empty once the value has been taken. Dropping it drops a value that has arrived.
pub(crate) struct Answer<V> {
    cell: Option<Arc<Cell<V>>>,
    /// [`spares::keep`], whose bounds would otherwise spread to every use of a `Task`.
    recycle: fn(Arc<Cell<V>>),
}

impl<V: Send + 'static> Answer<V> {
    pub(crate) fn ready(value: V) -> Self {
        let (promise, answer) = channel();
        promise.keep(value);
        answer
    }
}

impl<V> Answer<V> {
    #[inline]
    pub(crate) fn is_taken(&self) -> bool {
        self.cell.is_none()
    }

    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.cell
            .as_ref()
            .is_none_or(|cell| cell.is_full.load(Ordering::Acquire))
    }

    /// Says whether the value has arrived, or else has `waker` told of it.
    #[inline]
    pub(crate) fn watch(&self, waker: &Waker) -> Poll<()> {
        let Some(cell) = self.cell.as_ref().filter(|_| !self.is_ready()) else {
            return Poll::Ready(());
        };
        let mut watched = Contents::Watched(waker.clone());
        let mut contents = lock(&cell.contents);
        if matches!(*contents, Contents::Full(_)) {
            return Poll::Ready(());
        }
        // Whichever waker is left over is dropped after the guard.
        std::mem::swap(&mut *contents, &mut watched);
        Poll::Pending
    }

    /// As [`Answer::watch`], and takes the value.
    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<V> {
        self.watch(waker).map(|()| self.take())
    }

    /// Blocks until the value arrives, and takes it.
    #[inline]
    pub(crate) fn recv(&mut self) -> V {
        self.wait(Duration::MAX);
        self.take()
    }

    /// Takes the value, which must have arrived.
    #[inline]
    pub(crate) fn take(&mut self) -> V {
        let cell = self.cell.take().expect("the result has been taken already");
        match self.leave(cell) {
            Contents::Full(value) => value,
            _ => unreachable!("the value has arrived"),
        }
    }

    /// Ends the reader's hold, and drops the value if it has arrived.
    #[inline]
    pub(crate) fn give_up(&mut self) {
        if let Some(cell) = self.cell.take() {
            drop(self.leave(cell));
        }
    }

    #[inline(always)]
    fn leave(&self, mut cell: Arc<Cell<V>>) -> Contents<V> {
        // Usually the writer has let go by now, and no lock is needed. loom cannot follow that.
        let Some(own) = Arc::get_mut(&mut cell).filter(|_| !cfg!(sluicegate_loom)) else {
            return replace(&mut *lock(&cell.contents), Contents::ReaderLeft);
        };
        own.is_full.store(false, Ordering::Relaxed);
        let contents = own.contents.get_mut();
        let contents = contents.unwrap_or_else(PoisonError::into_inner);
        let contents = replace(contents, Contents::Empty);
        (self.recycle)(cell);
        contents
    }

    /// Blocks until the value has arrived or `limit` has passed, and says which.
    #[inline]
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        self.is_ready() || (!limit.is_zero() && self.spin_then_sleep(limit))
    }

    fn spin_then_sleep(&self, limit: Duration) -> bool {
        bell::spin_or(|| self.is_ready(), || self.sleep(limit))
    }

    /// As [`Answer::wait`], without spinning first.
    pub(crate) fn sleep(&self, limit: Duration) -> bool {
        let bell = Bell::new();
        if self.watch(&Waker::from(Arc::clone(&bell))).is_pending() {
            bell.sleep(&Countdown::new(limit));
        }
        self.is_ready()
    }
}

impl<V> Drop for Answer<V> {
    #[inline]
    fn drop(&mut self) {
        self.give_up();
    }
}
