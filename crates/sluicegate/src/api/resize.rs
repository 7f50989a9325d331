//! Changing the limits of a running pool.

use crate::admission::limits::Change;
use crate::{ConfigError, Handle};
use std::time::Duration;

/// The right to resize a pool, without the right to shut it down.
/// From [`Pool::resizer`](crate::Pool::resizer).
///
/// ```
/// let pool = sluicegate::Pool::fixed("db", 2).build()?;
/// let resizer = pool.resizer();
/// std::thread::spawn(move || resizer.resize().threads(6).apply()).join().unwrap()?;
/// assert_eq!(pool.stats().max_threads, 6);
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Resizer(pub(crate) Handle);

impl Resizer {
    /// Starts to describe a change of limits.
    pub fn resize(&self) -> Resize {
        Resize::new(self.handle())
    }

    /// The right to submit to the same pool and to observe it.
    pub fn handle(&self) -> Handle {
        self.0.clone()
    }
}

/// A change of limits, from [`Pool::resize`](crate::Pool::resize). Limits not named stay as they are.
///
/// Growing takes effect at once, under a backlog too. Shrinking drops nothing: surplus threads end
/// after their task, and a queue over its new capacity takes no more until it has drained.
///
/// ```
/// let pool = sluicegate::Pool::builder("db").threads(2).build()?;
/// pool.resize().threads(8).queue_capacity(50).apply()?;
/// assert!(pool.resize().threads(5).max_threads(3).apply().is_err());
/// assert_eq!((pool.stats().max_threads, pool.stats().capacity), (8, 50));
/// # Ok::<(), sluicegate::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing changes until `apply`"]
pub struct Resize {
    pool: Handle,
    change: Change,
}

impl Resize {
    pub(super) fn new(pool: Handle) -> Self {
        Self {
            pool,
            change: Change::default(),
        }
    }

    /// See [`Builder::threads`](crate::Builder::threads).
    pub fn threads(mut self, threads: usize) -> Self {
        self.change.threads = Some(threads);
        self
    }

    /// See [`Builder::max_threads`](crate::Builder::max_threads).
    pub fn max_threads(mut self, max_threads: usize) -> Self {
        self.change.max_threads = Some(max_threads);
        self
    }

    /// See [`Builder::queue_capacity`](crate::Builder::queue_capacity).
    pub fn queue_capacity(mut self, capacity: usize) -> Self {
        self.change.capacity = Some(capacity);
        self
    }

    /// See [`Builder::keep_alive`](crate::Builder::keep_alive).
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.change.keep_alive = Some(keep_alive);
        self
    }

    /// Makes every change at once.
    ///
    /// # Errors
    ///
    /// If the limits would not fit together. Then nothing changes.
    pub fn apply(self) -> Result<(), ConfigError> {
        crate::engine::resize(&self.pool.engine, self.change)
    }
}
