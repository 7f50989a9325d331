//! The types that users hold: thin, generic shells over the engine.

mod builder;
#[cfg(feature = "serde")]
mod config;
pub(crate) mod coop;
mod current;
pub(crate) mod draft;
mod handle;
mod limiter;
pub(crate) mod options;
mod pool;
mod report;
pub(crate) mod request;
mod reservation;
mod resize;
mod shutdown;
mod steps;
mod task_builder;

pub use builder::Builder;
#[cfg(feature = "serde")]
pub use config::Config;
pub use current::{CancelGuard, Current, Interrupted, current};
pub use handle::Handle;
pub use limiter::{Limiter, LimiterBuilder, LimiterTask};
pub use pool::Pool;
pub use report::{ShutdownReport, Unstarted};
pub use request::{Request, RequestFuture};
pub use reservation::Reservation;
pub use resize::{Resize, Resizer};
pub use task_builder::TaskBuilder;
