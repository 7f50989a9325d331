//! Counting threads until they have really ended.
//!
//! A thread runs the destructors of its thread-locals after its body has returned. They may block,
//! and a join has no time limit; so the thread is counted by a thread-local of its own. std drops
//! the first one registered last. Where it does not, a join merely waits for the rest.

use std::cell::Cell;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub(crate) struct Census {
    threads: Mutex<usize>,
    emptied: Condvar,
}

/// One thread's entry in a [`Census`], until it is dropped.
pub(crate) struct Entry(Arc<Census>);

thread_local!(static ENTRY: Cell<Option<Entry>> = const { Cell::new(None) });

impl Census {
    pub(crate) fn enter(self: &Arc<Self>) -> Entry {
        *self.threads.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        Entry(Arc::clone(self))
    }

    /// Waits at most `limit` for every thread to end, and says whether they have.
    pub(crate) fn await_empty(&self, limit: Duration) -> bool {
        let threads = self.threads.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self
            .emptied
            .wait_timeout_while(threads, limit, |threads| *threads > 0);
        *waited.unwrap_or_else(PoisonError::into_inner).0 == 0
    }
}

impl Entry {
    /// Keeps the entry until this thread ends. It must come before any user code.
    pub(crate) fn keep_for_life(self) {
        // A model's threads all share one real thread.
        if !cfg!(sluicegate_loom) {
            ENTRY.set(Some(self));
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut threads = self
            .0
            .threads
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *threads -= 1;
        if *threads == 0 {
            self.0.emptied.notify_all();
        }
    }
}
