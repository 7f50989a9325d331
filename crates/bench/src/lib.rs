//! What the benchmarks in `src/bin` share.
//!
//! Absolute times drift with the machine, so a benchmark of speed compares contestants only within
//! one call of [`interleave`].
//!
//! A benchmark of behaviour under load is *open-loop*: each request is sent when it is due,
//! whatever became of those before it. [`Traffic`] says when that is, a [`Timeline`] sends the
//! requests, and a [`Recorder`] keeps the [`Trace`] from which the figures follow. Their times are
//! plain numbers in a unit that the [`Clock`] sets, usually the mean run time of a task.
//!
//! ```
//! use sluicegate_bench::{Clock, Recorder, RunTimes, Timeline, Traffic};
//! use std::time::Duration;
//!
//! let pool = sluicegate::Pool::fixed("demo", 2).build()?;
//! let traffic = Traffic::poisson(1.0, RunTimes::Exponential);
//! let arrivals = traffic.during(0.0..20.0, &mut fastrand::Rng::with_seed(1));
//! let timeline: Timeline<_> = arrivals.iter().map(|&it| (it.due, it)).collect();
//!
//! let clock = Clock::start(Duration::from_millis(1));
//! let recorder = Recorder::new(clock, f64::INFINITY);
//! timeline.play(clock, |arrival| {
//!     let (pool, worker) = (pool.handle(), recorder.clone());
//!     let call = async move { pool.run(move || worker.sleep(arrival.work)).await.is_ok() };
//!     recorder.answer(arrival, f64::INFINITY, call)
//! })?;
//! assert_eq!(recorder.finish().success_rate(0.0..20.0), 1.0);
//! # anyhow::Ok(())
//! ```

mod arguments;
mod blocking;
mod chart;
mod machine;
mod open_loop;
mod rounds;
mod table;
mod trace;
mod traffic;

pub use arguments::{Filter, count, counts};
pub use blocking::{AbortOnDrop, blocking_threads};
pub use chart::{Axis, Chart, Panel};
pub use machine::{core_round_trip, cores, hardware, process_cpu, thread_cpu};
pub use open_loop::{Clock, Timeline};
pub use rounds::{interleave, least, median, most, percentile, rest};
pub use table::{Table, figure};
pub use trace::{Answer, Recorder, Trace};
pub use traffic::{Arrival, RunTimes, Traffic};
