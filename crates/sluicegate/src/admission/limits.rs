//! The limits of a pool, and how a builder or a resize changes them.

use crate::error::ConfigError;
use crate::policy::Admission;
use std::time::Duration;

/// The capacity of an unbounded queue.
pub(crate) const UNBOUNDED: usize = usize::MAX;

/// A valid set of limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) threads: usize,
    pub(crate) max_threads: usize,
    pub(crate) capacity: usize,
    pub(crate) keep_alive: Duration,
    /// Until someone sets `max_threads`, it follows `threads`.
    max_is_set: bool,
}

/// The limits that someone asked to change.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Change {
    pub(crate) threads: Option<usize>,
    pub(crate) max_threads: Option<usize>,
    pub(crate) capacity: Option<usize>,
    pub(crate) keep_alive: Option<Duration>,
}

impl Limits {
    pub(crate) fn defaults(threads: usize) -> Self {
        Self {
            threads,
            max_threads: threads,
            capacity: 200,
            keep_alive: Duration::from_secs(30),
            max_is_set: false,
        }
    }

    /// The same, with a `max_threads` that follows `threads` again.
    pub(crate) fn without_max(self) -> Self {
        Self {
            max_is_set: false,
            ..self
        }
    }

    pub(crate) fn with(self, change: Change, admission: Admission) -> Result<Self, ConfigError> {
        let threads = change.threads.unwrap_or(self.threads);
        let set_max = change
            .max_threads
            .or(self.max_is_set.then_some(self.max_threads));
        let max_threads = set_max.unwrap_or(threads);
        let capacity = change.capacity.unwrap_or(self.capacity);

        let invalid = |setting, problem: &str| Err(ConfigError::new(setting, problem));
        if set_max.is_none() && threads == 0 {
            return invalid("threads", "must be at least 1, unless `max_threads` is set");
        }
        if max_threads == 0 {
            return invalid("max_threads", "must be at least 1");
        }
        if max_threads < threads {
            return invalid(
                "max_threads",
                &format!("{max_threads} is less than `threads`, {threads}"),
            );
        }
        if let Admission::Watermark(share) = admission
            && !(share > 0.0 && share < 1.0)
        {
            return invalid(
                "admission",
                &format!("a watermark lies strictly between 0 and 1, and {share} does not"),
            );
        }
        if capacity == UNBOUNDED && !matches!(admission, Admission::Auto | Admission::Fixed) {
            return invalid(
                "admission",
                "must be `Auto` or `Fixed` for an unbounded queue; or set `queue_capacity`",
            );
        }
        Ok(Self {
            threads,
            max_threads,
            capacity,
            keep_alive: change.keep_alive.unwrap_or(self.keep_alive),
            max_is_set: set_max.is_some(),
        })
    }
}
