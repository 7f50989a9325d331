//! The number of requests that have had a step accepted and have not ended.
//!
//! Only a shutdown's drain waits for them. Until then they are counted without the pool's lock.

use crate::sync::atomic::{AtomicU64, Ordering};

/// Set in the count once a drain waits for it. From then on the gate must hear of every change.
const AWAITED: u64 = 1 << 63;

#[derive(Default)]
pub(crate) struct OpenRequests(AtomicU64);

impl OpenRequests {
    /// Counts one in, under either of the pool's locks, and says whether the gate must be told.
    #[inline]
    pub(crate) fn open(&self) -> bool {
        self.0.fetch_add(1, Ordering::Relaxed) & AWAITED != 0
    }

    /// Counts one out, and says whether the gate must be told.
    #[inline]
    pub(crate) fn end(&self) -> bool {
        self.0.fetch_sub(1, Ordering::Relaxed) & AWAITED != 0
    }

    /// Gives the count, and has every later change reported.
    pub(crate) fn watch(&self) -> usize {
        (self.0.fetch_or(AWAITED, Ordering::Relaxed) & !AWAITED) as usize
    }
}
