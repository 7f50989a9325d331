#![doc = include_str!("lib.md")]
#![cfg_attr(feature = "tower", doc = "[`ShedLayer`]: http::ShedLayer")]
#![cfg_attr(not(feature = "tower"), doc = "[`ShedLayer`]: #features")]
//!
#![doc = include_str!("features.md")]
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
#[cfg(all(doc, not(doctest)))]
pub mod manual;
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
