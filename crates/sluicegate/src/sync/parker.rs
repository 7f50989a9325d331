//! Putting a thread to sleep, and waking whoever waits.

use super::atomic::{AtomicBool, Ordering};
use super::{Countdown, spin, thread};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

/// Wakes the thread that made it. Unlike std's, its token is not lost if other code parks.
pub(crate) struct Parker {
    notified: AtomicBool,
    thread: thread::Thread,
}

impl Parker {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            notified: AtomicBool::new(false),
            thread: thread::current(),
        })
    }

    pub(crate) fn unpark(&self) {
        // Not a store, which loom would let the sleeper's swap overwrite unseen.
        self.notified.swap(true, Ordering::Release);
        self.thread.unpark();
    }

    /// Sleeps until [`Parker::unpark`], or for `limit`, and says whether it was woken.
    pub(crate) fn park(&self, limit: Duration) -> bool {
        let countdown = Countdown::new(limit);
        while !self.notified.swap(false, Ordering::Acquire) {
            match countdown.left() {
                None => return false,
                Some(Duration::MAX) => thread::park(),
                Some(left) => thread::park_timeout(left),
            }
        }
        true
    }

    /// As [`Parker::park`], after spinning for a moment.
    pub(crate) fn spin_then_park(&self, limit: Duration) -> bool {
        let notified = &self.notified;
        let take = || notified.load(Ordering::Relaxed) && notified.swap(false, Ordering::Acquire);
        spin::spin_or(take, || self.park(limit))
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unpark();
    }
}

/// Somebody to wake. The two differ in that a waker is user code, which may block or panic.
pub(crate) enum Wakeup {
    Thread(Arc<Parker>),
    Future(Waker),
}

impl Wakeup {
    pub(crate) fn wake(self) {
        match self {
            Self::Thread(parker) => parker.unpark(),
            Self::Future(waker) => waker.wake(),
        }
    }
}
