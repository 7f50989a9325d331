//! The pool's decisions: who gets in, whose turn it is, and how many threads there are.
//!
//! These are plain structs that know no thread, lock, clock or closure, and are told the time. So
//! `crate::simulation` can run them through hours of traffic in a moment.

mod adaptive;
mod allowance;
pub(crate) mod auto_threads;
mod estimate;
mod fair;
pub(crate) mod gate;
pub(crate) mod limits;
mod load;
mod request_size;

pub(crate) use allowance::Allowance;
pub(crate) use fair::ShutOut;
