//! Resizing on an operator's request.

use crate::{Resize, Resizer, Stats};
use serde::Deserialize;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

// A slip of the finger must not use up the process's threads, or in effect unbound the queue.
const MOST_THREADS: usize = 10_000;
const MOST_PLACES: usize = 10_000_000;

/// The limits that an operator asks to change. In JSON the names are in camel case.
///
/// More than 10,000 threads or 10,000,000 places are refused before any check sees them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Change {
    /// See [`Resize::threads`].
    pub threads: Option<usize>,
    /// See [`Resize::max_threads`].
    pub max_threads: Option<usize>,
    /// See [`Resize::queue_capacity`].
    pub queue_capacity: Option<usize>,
}

impl Change {
    /// The greater of `threads` and `max_threads`: the change cannot raise the pool beyond it.
    pub fn most_threads(&self) -> Option<usize> {
        self.threads.max(self.max_threads)
    }

    fn validate(&self) -> Result<(), String> {
        if *self == Self::default() {
            Err("name at least one of `threads`, `maxThreads` and `queueCapacity`".into())
        } else if self.most_threads() > Some(MOST_THREADS) {
            Err(format!(
                "`threads` and `maxThreads` may be at most {MOST_THREADS}"
            ))
        } else if self.queue_capacity > Some(MOST_PLACES) {
            Err(format!("`queueCapacity` may be at most {MOST_PLACES}"))
        } else {
            Ok(())
        }
    }

    fn describe(&self, mut resize: Resize) -> Resize {
        if let Some(threads) = self.threads {
            resize = resize.threads(threads);
        }
        if let Some(max_threads) = self.max_threads {
            resize = resize.max_threads(max_threads);
        }
        if let Some(capacity) = self.queue_capacity {
            resize = resize.queue_capacity(capacity);
        }
        resize
    }
}

type Check = Box<dyn Fn(&Change) -> Result<(), String> + Send + Sync>;

pub(super) enum Denied {
    Off,
    Invalid(String),
}

/// The pools that may be resized, by name.
#[derive(Default)]
pub(super) struct Tuning {
    pools: HashMap<String, (Resizer, Check)>,
    /// Held from a check to its change.
    turn: Mutex<()>,
}

impl Tuning {
    pub(super) fn allow(&mut self, name: String, pool: Resizer, check: Check) {
        self.pools.insert(name, (pool, check));
    }

    pub(super) fn allows(&self, name: &str) -> bool {
        self.pools.contains_key(name)
    }

    /// Makes and logs the change, and returns the pool as it then is.
    pub(super) fn apply(&self, name: &str, change: &Change) -> Result<Stats, Denied> {
        let (pool, check) = self.pools.get(name).ok_or(Denied::Off)?;
        change.validate().map_err(Denied::Invalid)?;

        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        check(change).map_err(Denied::Invalid)?;
        let before = pool.handle().stats();
        let resize = change.describe(pool.resize());
        resize
            .apply()
            .map_err(|error| Denied::Invalid(error.to_string()))?;
        let after = pool.handle().stats();
        tracing::info!(
            target: "sluicegate",
            pool = name,
            threads = after.core_threads,
            max_threads = after.max_threads,
            capacity = after.capacity,
            old_threads = before.core_threads,
            old_max_threads = before.max_threads,
            old_capacity = before.capacity,
            "pool resized"
        );
        Ok(after)
    }
}

impl fmt::Debug for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.pools.keys()).finish()
    }
}
