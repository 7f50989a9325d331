//! The parts of a pool's state. Each keeps its own rules, and returns what is due: a thread to wake, a
//! line to log. None knows the engine, takes its locks or acts on another part.

pub(super) mod after_unlock;
pub(super) mod helpers;
pub(super) mod inbox;
pub(super) mod joiners;
pub(super) mod lost;
#[cfg(feature = "tracing")]
pub(super) mod monitor;
pub(super) mod os_thread;
pub(super) mod requests;
pub(super) mod running;
pub(super) mod shutdown;
pub(super) mod threads;
pub(super) mod timer;
pub(super) mod waiters;
pub(super) mod watchers;
