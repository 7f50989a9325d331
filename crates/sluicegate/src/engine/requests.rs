//! The requests that have had a step accepted and have not ended.
//!
//! Only a drain needs to know of them. So while the pool is open they are counted without its lock.

use super::{Engine, Locked};
use crate::sync::atomic::{AtomicU64, Ordering};

/// Set in the count once the pool has closed. From then on the gate must hear of every change.
const CLOSED: u64 = 1 << 63;

#[derive(Default)]
pub(super) struct OpenRequests(AtomicU64);

/// Counts a request whose first task is being accepted, under either of the pool's locks.
#[inline]
pub(super) fn open(engine: &Engine) {
    engine.requests.0.fetch_add(1, Ordering::Relaxed);
}

/// A request that was counted is over.
pub(crate) fn end(engine: &Engine) {
    if engine.requests.0.fetch_sub(1, Ordering::Relaxed) & CLOSED != 0 {
        tell_gate(&mut engine.lock());
    }
}

/// Gives the gate the count, as the pool closes and at each change from then on.
pub(super) fn tell_gate(pool: &mut Locked<'_>) {
    let count = pool.engine.requests.0.fetch_or(CLOSED, Ordering::Relaxed);
    pool.gate.claims.requests = (count & !CLOSED) as usize;
}
