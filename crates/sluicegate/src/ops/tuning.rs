//! Resizing on an operator's request.

use super::change::{Change, Invalid};
use crate::{Resizer, Stats};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

type Check = Box<dyn Fn(&Change) -> Result<(), String> + Send + Sync>;

pub(super) enum Denied {
    Off,
    Invalid(Invalid),
}

/// The pools that may be resized, by name.
#[derive(Default)]
pub(super) struct Tuning {
    pools: HashMap<String, (Resizer, Check)>,
    /// Held from a check to its change.
    changing: Mutex<()>,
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
        let _changing = self.changing.lock().unwrap_or_else(PoisonError::into_inner);
        // The app's limits are the tighter ones, so its reason is the one to give.
        check(change).map_err(|why| Denied::Invalid(Invalid::whole(why)))?;
        let before = pool.handle().stats();
        change.apply(pool.resize()).map_err(Denied::Invalid)?;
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
