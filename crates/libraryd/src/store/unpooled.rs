//! What `sluicegate::current()` answers outside a task, until the pool provides it.

use std::time::{Duration, Instant};

pub(super) struct Current;

pub(super) fn current() -> Current {
    Current
}

impl Current {
    pub(super) fn is_cancelled(&self) -> bool {
        false
    }
    pub(super) fn deadline(&self) -> Option<Instant> {
        None
    }
    pub(super) fn commit(&self) -> Result<(), ()> {
        Ok(())
    }
    pub(super) fn sleep(&self, time: Duration) -> Result<(), ()> {
        std::thread::sleep(time);
        Ok(())
    }
    pub(super) fn on_cancel(&self, _: impl FnOnce()) -> Self {
        Self
    }
}
