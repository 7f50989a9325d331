//! The types that users hold: thin, generic shells over the engine.

mod builder;
mod handle;
mod pool;
mod report;
mod reservation;
mod resize;
pub(crate) mod submit;

pub use builder::Builder;
pub use handle::Handle;
pub use pool::Pool;
pub use report::{ShutdownReport, Unstarted};
pub use reservation::Reservation;
pub use resize::{Resize, Resizer};
pub(crate) use submit::Options;
pub use submit::TaskBuilder;
