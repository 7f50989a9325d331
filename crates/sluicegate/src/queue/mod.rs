//! The containers of a pool. They know nothing of locks, threads or what they hold.

pub(crate) mod few;
pub(crate) mod fifo;
pub(crate) mod idle;
pub(crate) mod timers;
