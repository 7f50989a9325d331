//! One task: its closure, its state, its result, and the user code around it. Nothing here knows
//! how tasks are queued or which thread runs them.

pub(crate) mod cell;
pub(crate) mod context;
mod handle;
pub(crate) mod hooks;
pub(crate) mod job;
mod queued;
pub(crate) mod runtime;
pub(crate) mod state;
pub(crate) mod stop_hooks;
#[cfg(feature = "tracing")]
pub(crate) mod trace;

pub use handle::{Cancel, Canceller, Task};
pub(crate) use handle::{CancelCause, Owner};
pub use hooks::{TaskEnd, TaskInfo};
pub(crate) use queued::{Class, Extras, Facts, Label, QueuedTask};

/// Names an accepted task. Ids rise in the order of acceptance, from 1.
pub(crate) type TaskId = u64;
