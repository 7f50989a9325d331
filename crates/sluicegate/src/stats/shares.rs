//! Who is using the workers, and who is being refused.

use crate::key::{Key, Priority};
use std::time::Duration;

/// The tasks of one [`Priority`]. Totals run from the pool's first key or priority.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PriorityStats {
    /// The priority.
    pub priority: Priority,
    /// Tasks waiting now.
    pub queued: usize,
    /// Tasks running now.
    pub running: usize,
    /// Tasks started in all.
    pub started: u64,
    /// Tasks refused in all.
    pub refused: u64,
    /// The total run time of the tasks that have ended.
    pub busy: Duration,
}

/// The tasks of one [`Key`], at every priority.
///
/// A pool remembers about a thousand idle keys. The totals of one that it has forgotten start
/// again from zero.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyStats {
    /// The key. It may be text that a caller chose: escape it, and never make it a metric's label.
    pub key: Key,
    /// Tasks waiting now.
    pub queued: usize,
    /// Tasks running now.
    pub running: usize,
    /// Tasks refused in all.
    pub refused: u64,
    /// The total run time of the tasks that have ended.
    pub busy: Duration,
}
