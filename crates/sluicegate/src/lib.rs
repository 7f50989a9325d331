//! A bounded thread pool for blocking work.
//!
//! An overloaded pool says no at once, with a reason and a time to retry, and keeps answering
//! everything that it accepted. Tasks can be joined or awaited, cancelled, and given deadlines.
//! It needs no async runtime and works under any.
//!
//! ```
//! use sluicegate::Pool;
//!
//! let pool = Pool::builder("db").threads(4).queue_capacity(200).build()?;
//! let task = pool.spawn(|| 6 * 7)?; // an error, if 204 tasks are in the pool already
//! assert_eq!(task.join()?, 42);
//! # Ok::<(), sluicegate::Error>(())
//! ```
//!
//! Start at [`Pool::builder`] for the settings, [`Handle`] for the ways to submit, and [`current`]
//! for what a task can do about itself.
//!
#![doc = include_str!("features.md")]
//!
#![doc = include_str!("promises.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(missing_debug_implementations, clippy::missing_errors_doc)]

mod admission;
mod api;
mod batch;
mod engine;
mod error;
#[cfg(feature = "tower")]
pub mod http;
mod key;
#[cfg(feature = "ops")]
pub mod ops;
mod panic;
mod policy;
#[cfg(any(feature = "ops", feature = "prometheus"))]
mod pools;
#[cfg(feature = "prometheus")]
pub mod prometheus;
mod queue;
mod schedule;
#[cfg(all(test, not(sluicegate_loom)))]
mod simulation;
mod stats;
mod sync;
mod task;
mod time;

#[cfg(feature = "serde")]
pub use api::Config;
pub use api::{
    Builder, CancelGuard, Current, Handle, Interrupted, Limiter, LimiterBuilder, LimiterTask, Pool,
    Request, RequestFuture, Reservation, Resize, Resizer, ShutdownReport, TaskBuilder, Unstarted,
    current,
};
pub use batch::{Batch, BatchBuilder, BatchStream, NoSuccess};
pub use error::{ConfigError, Error, Reason, Refusal, Refused, StateError, TaskError};
pub use key::{Key, Priority};
pub use panic::Panic;
pub use policy::{Admission, Growth, WhenFull};
pub use schedule::{Ended, Every, Once, Periodic, PeriodicStats, Scheduler, SchedulerStats};
pub use stats::{
    Histogram, KeyStats, LabelStats, LimitReason, Outcome, PriorityStats, Refusals, RunningTask,
    Stats,
};
pub use task::{Cancel, Canceller, Task, TaskEnd, TaskInfo};
pub use time::ManualClock;
