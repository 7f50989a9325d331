//! Counting threads until they have really ended.
//!
//! A thread runs the destructors of its thread-locals after its body has returned. They may block,
//! and a join has no time limit; so the thread is counted by a thread-local of its own. std drops
//! the first one registered last. Where it does not, a join merely waits for the rest.

use std::cell::Cell;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub(crate) struct WaitGroup {
    threads: Mutex<usize>,
    emptied: Condvar,
}

/// One thread's place in a [`WaitGroup`], until it is dropped.
pub(crate) struct Member(Arc<WaitGroup>);

thread_local!(static MEMBER: Cell<Option<Member>> = const { Cell::new(None) });

impl WaitGroup {
    pub(crate) fn enter(self: &Arc<Self>) -> Member {
        *self.threads.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        Member(Arc::clone(self))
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

impl Member {
    /// Keeps the place until this thread ends. It must come before any user code.
    pub(crate) fn keep_for_life(self) {
        // A model's threads all share one real thread.
        if !cfg!(sluicegate_loom) {
            MEMBER.set(Some(self));
        }
    }
}

impl Drop for Member {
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
