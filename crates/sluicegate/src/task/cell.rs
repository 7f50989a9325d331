//! A slot for one value, which its reader can block on or await.
//!
//! Writing takes two steps. [`Cell::store`] hands the value back if the reader has gone, and
//! [`Cell::announce`] lets the reader see it. A worker does its accounting between the two, so
//! that it drops an unwanted value while the task still counts as running (P5), and the reader
//! never sees a result that the stats lack (P12).

use crate::sys::atomic::{AtomicU8, Ordering};
use crate::sys::spin::Spinner;
use crate::sys::{self, Countdown, Mutex, clock, local, lock, thread};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

const READY: u8 = 1;
/// The reader has left a waker.
const WATCHED: u8 = 2;
/// The deadline came first; a value, if one is stored, is not the answer.
const OVERDUE: u8 = 4;

pub(crate) struct Cell<V> {
    state: AtomicU8,
    contents: Mutex<Contents<V>>,
}

struct Contents<V> {
    value: Option<V>,
    waker: Option<Waker>,
    reader_left: bool,
}

impl<V> Cell<V> {
    #[inline]
    pub(crate) fn new() -> Arc<Self> {
        let contents = Contents {
            value: None,
            waker: None,
            reader_left: false,
        };
        Arc::new(Self {
            state: AtomicU8::new(0),
            contents: Mutex::new(contents),
        })
    }

    #[inline]
    #[must_use]
    pub(crate) fn store(&self, value: V) -> Option<V> {
        let mut contents = lock(&self.contents);
        if contents.reader_left {
            return Some(value);
        }
        contents.value.replace(value)
    }

    #[inline]
    pub(crate) fn announce(&self, overdue: bool) {
        let flags = if overdue { READY | OVERDUE } else { READY };
        if self.state.fetch_or(flags, Ordering::AcqRel) & WATCHED != 0 {
            let waker = lock(&self.contents).waker.take();
            // A waker is foreign code. std's hook has printed its panic, and nobody else can act.
            if let Some(Err(payload)) = waker.map(|w| catch_unwind(AssertUnwindSafe(|| w.wake()))) {
                super::panic::drop_payload(payload);
            }
        }
    }

    /// Stores and announces, and drops the value if the reader has gone.
    pub(crate) fn send(&self, value: V) {
        drop(self.store(value));
        self.announce(false);
    }

    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.state.load(Ordering::Acquire) & READY != 0
    }

    #[inline]
    pub(crate) fn is_overdue(&self) -> bool {
        self.state.load(Ordering::Acquire) & OVERDUE != 0
    }

    /// Takes whatever is stored. The reader leaves with it.
    #[inline]
    pub(crate) fn take(&self) -> Option<V> {
        let mut contents = lock(&self.contents);
        contents.reader_left = true;
        let (value, _waker) = (contents.value.take(), contents.waker.take());
        drop(contents);
        value
    }

    #[inline]
    pub(crate) fn poll_ready(&self, waker: &Waker) -> Poll<()> {
        if self.is_ready() {
            return Poll::Ready(());
        }
        let waker = waker.clone();
        let _replaced = lock(&self.contents).waker.replace(waker);
        match self.state.fetch_or(WATCHED, Ordering::AcqRel) & READY {
            0 => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }

    /// Blocks until the cell is ready or `limit` has passed, and says which.
    #[inline]
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        self.is_ready() || (!limit.is_zero() && self.spin_then_sleep(limit))
    }

    fn spin_then_sleep(&self, limit: Duration) -> bool {
        let mut spinner = SPINNER.with(std::cell::Cell::get);
        let ready = spinner.spin(|| self.is_ready()) || {
            let ready = self.sleep(limit);
            spinner.woke(clock::now());
            ready
        };
        SPINNER.with(|kept| kept.set(spinner));
        ready
    }

    /// As [`Cell::wait`], without spinning first.
    pub(crate) fn sleep(&self, limit: Duration) -> bool {
        let countdown = Countdown::new(limit);
        if self.poll_ready(&thread_waker()).is_pending() {
            while let Some(left) = countdown.left().filter(|_| !self.is_ready()) {
                sys::park(left);
            }
        }
        self.is_ready()
    }
}

/// What the timer needs of a running task's cell, whatever its type.
pub(crate) trait Overdue: Send + Sync {
    fn announce_overdue(&self);
}

impl<V: Send> Overdue for Cell<V> {
    fn announce_overdue(&self) {
        self.announce(true);
    }
}

local! {
    static SPINNER: std::cell::Cell<Spinner> = const { std::cell::Cell::new(Spinner::NEW) };
}

/// A waker that unparks this thread.
pub(crate) fn thread_waker() -> Waker {
    struct Unpark(thread::Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Waker::from(Arc::new(Unpark(thread::current())))
}
