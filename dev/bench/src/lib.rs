//! What the benchmarks in `src/bin` share.
//!
//! Absolute times drift with the machine, so a benchmark of speed compares contestants only within
//! one call of [`interleave`].
//!
//! A benchmark of behaviour under load gives [`scenes`] to the [`player`]. One whose tasks do more
//! than sleep has the parts to play its own: [`Traffic`] says when requests are due, a [`Timeline`]
//! sends them, and a [`Recorder`] keeps the [`Trace`].

mod arguments;
mod blocking;
mod chart;
#[cfg(feature = "postgres")]
#[path = "../../../crates/libraryd/tests/it/support/cluster.rs"]
pub mod cluster;
mod machine;
mod open_loop;
pub mod player;
mod rounds;
mod table;
mod trace;
mod traffic;

pub use arguments::{Filter, count, counts, no_more};
pub use blocking::{AbortOnDrop, blocking_threads};
pub use chart::{Axis, Chart, Panel};
pub use machine::{core_round_trip, cores, hardware, process_cpu, thread_cpu};
pub use open_loop::{Clock, Timeline};
pub use rounds::{interleave, least, median, most, percentile, rest};
pub use scenes::Shape as RunTimes;
pub use table::{Table, figure, percent};
pub use trace::{Answer, Recorder, Trace};
pub use traffic::{Arrival, Traffic};
