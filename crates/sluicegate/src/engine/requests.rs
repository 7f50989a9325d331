//! Opening and ending a request apart from any task. As a rule its first task opens it.

use super::guard::{self, MayBlock};
use super::state::Engine;

/// Counts a request that has been admitted ahead of its first task.
#[cfg(any(feature = "axum", feature = "tonic"))]
pub(crate) fn open_without_task(engine: &Engine) {
    guard::lock(engine, MayBlock::Yes).open_request();
}

/// A request that was counted is over.
#[inline]
pub(crate) fn end(engine: &Engine) {
    if engine.requests.end() {
        guard::lock(engine, MayBlock::Yes).tell_gate_of_requests();
    }
}
