//! The pool's decisions, as plain structs. They know no thread, lock, clock or closure type,
//! and take the time as an argument.

pub(crate) mod backlog;
#[cfg(feature = "tracing")]
pub(crate) mod episode;
pub(crate) mod gate;
pub(crate) mod idle;
pub(crate) mod lane;
pub(crate) mod limits;
pub(crate) mod line;
pub(crate) mod pace;
mod share;
#[cfg(all(test, not(sluicegate_loom)))]
mod simulation;
pub(crate) mod stream;
#[cfg(test)]
mod tests;

use std::time::Duration;

/// A span of time, or a moment on the pool's clock, in nanoseconds.
pub(crate) type Nanos = u64;

/// The moment that never comes.
pub(crate) const NEVER: Nanos = Nanos::MAX;

/// Names an accepted task. It is the moment of acceptance, nudged so that tickets strictly
/// increase; one number thus orders the queue and times the wait.
pub(crate) type Ticket = Nanos;

/// The ticket that no task has.
pub(crate) const NO_TICKET: Ticket = 0;

/// `span` in nanoseconds; [`NEVER`] from 584 years up.
#[inline]
pub(crate) fn nanos(span: Duration) -> Nanos {
    span.as_nanos().try_into().unwrap_or(NEVER)
}

/// The time from `earlier` to `later`; `Duration::MAX` if that never comes.
pub(crate) fn between(earlier: Nanos, later: Nanos) -> Duration {
    match later {
        NEVER => Duration::MAX,
        _ => Duration::from_nanos(later.saturating_sub(earlier)),
    }
}
