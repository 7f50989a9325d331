//! How a blocking caller waits: a spin, then a sleep that a waker ends.

use super::atomic::{AtomicBool, Ordering};
use super::spin::Spinner;
use super::{Countdown, clock, local, park, thread};
use std::cell::Cell;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

local! {
    static SPINNER: Cell<Spinner> = const { Cell::new(Spinner::NEW) };
}

/// Spins within this thread's budget until `ready` holds; failing that, returns what `sleep` does.
#[inline]
pub(crate) fn spin_or(ready: impl Fn() -> bool, sleep: impl FnOnce() -> bool) -> bool {
    let mut spinner = SPINNER.with(Cell::get);
    let ready = spinner.spin(ready) || {
        let ready = sleep();
        spinner.woke(clock::now());
        ready
    };
    SPINNER.with(|kept| kept.set(spinner));
    ready
}

/// Wakes the thread that made it. Unlike a bare `unpark`, a ring is not lost if foreign code parks.
pub(crate) struct Bell {
    rung: AtomicBool,
    thread: thread::Thread,
}

impl Bell {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            rung: AtomicBool::new(false),
            thread: thread::current(),
        })
    }

    pub(crate) fn ring(&self) {
        // Not a store, which loom would let the sleeper's swap overwrite unseen.
        self.rung.swap(true, Ordering::Release);
        self.thread.unpark();
    }

    /// As [`Bell::sleep`], after spinning.
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        let is_rung =
            || self.rung.load(Ordering::Relaxed) && self.rung.swap(false, Ordering::Acquire);
        spin_or(is_rung, || self.sleep(&Countdown::new(limit)))
    }

    /// Sleeps until a ring or the end of `countdown`, and says whether it was a ring.
    pub(crate) fn sleep(&self, countdown: &Countdown) -> bool {
        while !self.rung.swap(false, Ordering::Acquire) {
            let Some(left) = countdown.left() else {
                return false;
            };
            park(left);
        }
        true
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.ring();
    }
}
