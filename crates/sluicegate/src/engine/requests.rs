//! The requests that have had a step accepted and have not ended.
//!
//! Only a shutdown's drain waits for them. Until then they are counted without its lock.

use super::{Engine, Locked};
use crate::sync::atomic::{AtomicU64, Ordering};

/// Set in the count once a drain waits for it. From then on the gate must hear of every change.
const AWAITED: u64 = 1 << 63;

#[derive(Default)]
pub(super) struct OpenRequests(AtomicU64);

/// Counts a request whose first task is being accepted, under either of the pool's locks. Says
/// whether the gate must be told, which it never must while the inbox takes tasks.
#[inline]
pub(super) fn open(engine: &Engine) -> bool {
    engine.requests.0.fetch_add(1, Ordering::Relaxed) & AWAITED != 0
}

/// Counts a request that has been admitted ahead of its first task.
#[cfg(any(feature = "axum", feature = "tonic"))]
pub(crate) fn open_without_task(engine: &Engine) {
    open_under(&mut engine.lock());
}

pub(super) fn open_under(pool: &mut Locked<'_>) {
    if open(pool.engine) {
        tell_gate(pool);
    }
}

/// A request that was counted is over.
pub(crate) fn end(engine: &Engine) {
    if engine.requests.0.fetch_sub(1, Ordering::Relaxed) & AWAITED != 0 {
        tell_gate(&mut engine.lock());
    }
}

/// Gives the gate the count, as a drain begins and at each change from then on.
pub(super) fn tell_gate(pool: &mut Locked<'_>) {
    let count = pool.engine.requests.0.fetch_or(AWAITED, Ordering::Relaxed);
    pool.gate.claims.requests = (count & !AWAITED) as usize;
}
