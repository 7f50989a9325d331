//! The rows of each table.

pub(crate) mod batches;
pub(crate) mod features;
pub(crate) mod sweep;
pub(crate) mod targets;

/// The ratio of a contestant that takes a tenth longer than its rival.
const WITHIN_A_TENTH: f64 = 1.0 / 1.1;
