//! What the benchmarks in `src/bin` share: a fair order of timings, summaries, and output.
//!
//! Absolute times drift with the machine, so a benchmark compares contestants only within one
//! call of [`interleave`].

mod machine;
mod rounds;
mod table;

pub use machine::{core_round_trip, cores, hardware, process_cpu, thread_cpu};
pub use rounds::{interleave, median, percentile, rest};
pub use table::{Table, figure};
