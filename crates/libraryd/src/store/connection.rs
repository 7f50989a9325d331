//! A connection that is counted for as long as it lives.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Error;
use super::driver::Driver;

/// What has become of the attempts to connect to one database.
#[derive(Debug, Default)]
pub(crate) struct Connections {
    open: AtomicU64,
    opened: AtomicU64,
    failed: AtomicU64,
}

impl Connections {
    pub(crate) fn open(&self) -> u64 {
        self.open.load(Relaxed)
    }

    pub(crate) fn opened(&self) -> u64 {
        self.opened.load(Relaxed)
    }

    pub(crate) fn failed(&self) -> u64 {
        self.failed.load(Relaxed)
    }
}

pub(super) struct Connection {
    driver: Box<dyn Driver>,
    counts: Arc<Connections>,
}

impl Connection {
    pub(super) fn count(
        attempt: Result<Box<dyn Driver>, Error>,
        counts: &Arc<Connections>,
    ) -> Result<Self, Error> {
        let driver = attempt.inspect_err(|_| {
            counts.failed.fetch_add(1, Relaxed);
        })?;
        counts.open.fetch_add(1, Relaxed);
        counts.opened.fetch_add(1, Relaxed);
        Ok(Self {
            driver,
            counts: Arc::clone(counts),
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.counts.open.fetch_sub(1, Relaxed);
    }
}

impl Deref for Connection {
    type Target = dyn Driver;

    fn deref(&self) -> &Self::Target {
        &*self.driver
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut *self.driver
    }
}
