//! The pool's decisions: who gets in, and when a thread is added.
//!
//! These are plain structs that know no thread, lock, clock or closure, and are told the time. So
//! `simulation` can run them through hours of traffic in a moment.

mod adaptive;
mod estimate;
pub(crate) mod gate;
pub(crate) mod limits;
mod load;
#[cfg(all(test, not(sluicegate_loom)))]
mod simulation;
