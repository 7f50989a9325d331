//! One value on its way to a reader who can block on it or await it.

use super::spares;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::bell::{self, Bell};
use crate::sys::{Countdown, Mutex, lock};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

#[inline]
pub(crate) fn channel<V: Send + 'static>() -> (Promise<V>, Answer<V>) {
    let cell = spares::take().unwrap_or_else(|| {
        let contents = Contents {
            value: None,
            waker: None,
            reader_left: false,
        };
        Arc::new(Cell {
            is_full: AtomicBool::new(false),
            contents: Mutex::new(contents),
            recycle: spares::keep,
        })
    });
    (Promise(Arc::clone(&cell)), Answer(Some(cell)))
}

struct Cell<V> {
    /// Set with the value, for those who would not lock.
    is_full: AtomicBool,
    contents: Mutex<Contents<V>>,
    /// [`spares::keep`], whose bounds would otherwise spread to every use of a `Task`.
    recycle: fn(Arc<Self>),
}

struct Contents<V> {
    value: Option<V>,
    waker: Option<Waker>,
    reader_left: bool,
}

impl<V> Cell<V> {
    /// Ends the reader's hold, and returns the value if it has arrived.
    #[inline]
    fn leave(mut self: Arc<Self>) -> Option<V> {
        // Usually the writer has let go by now, and no lock is needed. loom cannot follow that.
        if let Some(own) = Arc::get_mut(&mut self).filter(|_| !cfg!(sluicegate_loom)) {
            let contents = own
                .contents
                .get_mut()
                .unwrap_or_else(PoisonError::into_inner);
            let (value, _waker) = (contents.value.take(), contents.waker.take());
            own.is_full.store(false, Ordering::Relaxed);
            (own.recycle)(self);
            return value;
        }
        let mut contents = lock(&self.contents);
        contents.reader_left = true;
        let (value, _waker) = (contents.value.take(), contents.waker.take());
        drop(contents);
        value
    }
}

/// The writing end. It must be kept, unless the reader has gone.
pub(crate) struct Promise<V>(Arc<Cell<V>>);

impl<V> Promise<V> {
    /// Sends the value and wakes the reader, or hands the value back if the reader has gone.
    #[inline]
    pub(crate) fn keep(self, value: V) -> Option<V> {
        let mut contents = lock(&self.0.contents);
        if contents.reader_left {
            return Some(value);
        }
        contents.value = Some(value);
        let waker = contents.waker.take();
        self.0.is_full.store(true, Ordering::Release);
        drop(contents);
        drop(self);
        // A waker is foreign code. std's hook has printed its panic, and nobody else can act.
        if let Some(Err(payload)) =
            waker.map(|waker| catch_unwind(AssertUnwindSafe(|| waker.wake())))
        {
            super::panic::drop_payload(payload);
        }
        None
    }

    #[inline]
    pub(crate) fn is_wanted(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// The reading end, empty once the value has been taken. Dropping it drops a value that has arrived.
pub(crate) struct Answer<V>(Option<Arc<Cell<V>>>);

impl<V: Send + 'static> Answer<V> {
    pub(crate) fn ready(value: V) -> Self {
        let (promise, answer) = channel();
        promise.keep(value);
        answer
    }
}

impl<V> Answer<V> {
    pub(crate) const TAKEN: Self = Self(None);

    #[inline]
    pub(crate) fn is_taken(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.0
            .as_ref()
            .is_none_or(|cell| cell.is_full.load(Ordering::Acquire))
    }

    /// Says whether the value has arrived, or else has `waker` told of it.
    #[inline]
    pub(crate) fn watch(&self, waker: &Waker) -> Poll<()> {
        let Some(cell) = self.0.as_ref().filter(|_| !self.is_ready()) else {
            return Poll::Ready(());
        };
        let mut waker = Some(waker.clone());
        let mut contents = lock(&cell.contents);
        if contents.value.is_some() {
            return Poll::Ready(());
        }
        // Whichever waker is left over is dropped after the guard.
        std::mem::swap(&mut contents.waker, &mut waker);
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
        let cell = self.0.take().expect("the result has been taken already");
        cell.leave().expect("the value has arrived")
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
        drop(self.0.take().and_then(Cell::leave));
    }
}
