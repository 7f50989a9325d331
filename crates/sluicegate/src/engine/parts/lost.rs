//! Counts the tasks that were lost with no handle and no hook to tell, for the log (P9).

use crate::time::{Nanos, SECOND};

/// The least time between two lines about them.
const LOG_INTERVAL: Nanos = 10 * SECOND;

#[derive(Default)]
pub(crate) struct LostTasks {
    not_yet_logged: u64,
    quiet_until: Nanos,
}

pub(crate) enum WhenToLog {
    Now,
    At(Nanos),
    /// An earlier loss has already named a moment.
    AsPlanned,
}

impl LostTasks {
    pub(crate) fn add(&mut self, count: u64, now: Nanos) -> WhenToLog {
        self.not_yet_logged += count;
        if now >= self.quiet_until {
            WhenToLog::Now
        } else if self.not_yet_logged == count {
            WhenToLog::At(self.quiet_until)
        } else {
            WhenToLog::AsPlanned
        }
    }

    /// How many to report in a line that is written `now`, if any.
    pub(crate) fn take(&mut self, now: Nanos) -> Option<u64> {
        if self.not_yet_logged == 0 {
            return None;
        }
        self.quiet_until = now.saturating_add(LOG_INTERVAL);
        Some(std::mem::take(&mut self.not_yet_logged))
    }
}
