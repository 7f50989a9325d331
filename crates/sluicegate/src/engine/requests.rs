//! What a pool hears of a request apart from its tasks. As a rule its first task opens it.

use super::guard::{self, MayBlock};
use super::state::Engine;
use crate::key::{Key, Priority};
use crate::task::Class;
use crate::time::Nanos;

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

/// A request whose first step here was accepted at the moment `began` has lost a step on another pool.
pub(crate) fn note_lost_step(engine: &Engine, key: Option<&Key>, priority: Priority, began: Nanos) {
    let mut pool = guard::lock(engine, MayBlock::No);
    let class = Class {
        flow: pool.flow(key, priority),
        in_request: true,
        ..Class::default()
    };
    let ago = pool.now.saturating_sub(began);
    pool.gate.lost_step_elsewhere(class, ago);
}
