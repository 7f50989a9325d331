//! Notices when no task ends any more.

use crate::time::Nanos;

const LEAST_PATIENCE: f64 = 1.0;

/// Grants one more slot when tasks wait and none has ended for long.
///
/// Without it, a few tasks that never end would stop the pool for good, since the controller
/// learns only from those that do. The wait doubles with each slot, so a downstream that hangs
/// for an hour draws a dozen more threads, not the maximum.
#[derive(Debug, Default)]
pub(super) struct Stall {
    /// When the next slot is granted, unless a task ends first.
    pub(super) due: Option<Nanos>,
    /// Slots granted since a task last ended.
    granted: u32,
    /// When the first slot that is still in force was granted.
    since: Option<Nanos>,
}

impl Stall {
    /// Returns whether to grant a slot now. `overdue` is how many seconds without an end are
    /// unusual for this work, if that is known.
    #[inline]
    pub(super) fn observe(&mut self, now: Nanos, is_blocked: bool, overdue: Option<f64>) -> bool {
        match self.due {
            _ if !is_blocked => self.due = None,
            None => {
                let patience = (overdue.unwrap_or(0.0).max(LEAST_PATIENCE) * 1e9) as Nanos;
                self.due =
                    Some(now.saturating_add(patience.saturating_mul(1 << self.granted.min(32))));
            }
            Some(due) if now >= due => {
                self.due = None;
                self.granted += 1;
                self.since.get_or_insert(now);
                return true;
            }
            Some(_) => {}
        }
        false
    }

    /// Returns whether to take the granted slots back: this task was one of those that seemed stuck.
    #[inline]
    pub(super) fn task_ended(&mut self, started: Nanos) -> bool {
        (self.due, self.granted) = (None, 0);
        self.since.take_if(|since| started < *since).is_some()
    }
}
