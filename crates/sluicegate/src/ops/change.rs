//! What an operator may ask for, and what is wrong with a request.

use crate::{ConfigError, Resize};
use serde_json::{Map, Value};

// A typing mistake must not use up the process's threads, or in effect unbound the queue.
const MOST_THREADS: usize = 10_000;
const MOST_PLACES: usize = 10_000_000;

const FIELDS: &str = "`threads`, `maxThreads` and `queueCapacity`";

/// The limits that an operator asks to change. In JSON the names are in camel case.
///
/// More than 10,000 threads or 10,000,000 places are refused, even if the app's check allows them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    pub(super) fn parse(fields: Map<String, Value>) -> Result<Self, Invalid> {
        let mut change = Self::default();
        for (field, value) in fields {
            let setting = match field.as_str() {
                "threads" => &mut change.threads,
                "maxThreads" => &mut change.max_threads,
                "queueCapacity" => &mut change.queue_capacity,
                _ => return Err(Invalid::field(&field, &format!("is not one of {FIELDS}"))),
            };
            let number = value.as_u64().and_then(|number| number.try_into().ok());
            let invalid = || Invalid::field(&field, "must be a whole number, 0 or more");
            *setting = Some(number.ok_or_else(invalid)?);
        }
        if change == Self::default() {
            return Err(Invalid::whole(format!("name at least one of {FIELDS}")));
        }
        Ok(change)
    }

    pub(super) fn apply(&self, mut resize: Resize) -> Result<(), Invalid> {
        for (field, value, most) in [
            ("threads", self.threads, MOST_THREADS),
            ("maxThreads", self.max_threads, MOST_THREADS),
            ("queueCapacity", self.queue_capacity, MOST_PLACES),
        ] {
            if value > Some(most) {
                return Err(Invalid::field(field, &format!("must be at most {most}")));
            }
        }
        if let Some(threads) = self.threads {
            resize = resize.threads(threads);
        }
        if let Some(max_threads) = self.max_threads {
            resize = resize.max_threads(max_threads);
        }
        if let Some(capacity) = self.queue_capacity {
            resize = resize.queue_capacity(capacity);
        }
        Ok(resize.apply()?)
    }
}

/// Why a request is bad.
pub(super) struct Invalid {
    /// The one input at fault, as the client spells it.
    pub(super) field: Option<String>,
    pub(super) detail: String,
}

impl Invalid {
    pub(super) fn field(name: &str, problem: &str) -> Self {
        Self {
            field: Some(name.to_owned()),
            detail: format!("`{name}` {problem}"),
        }
    }

    pub(super) fn whole(detail: String) -> Self {
        Self {
            field: None,
            detail,
        }
    }
}

impl From<ConfigError> for Invalid {
    fn from(error: ConfigError) -> Self {
        // Of the settings that a change can make invalid, only this one is spelt otherwise here.
        let respell = |text: &str| text.replace("max_threads", "maxThreads");
        Self {
            field: Some(respell(error.setting())),
            detail: respell(&error.to_string()),
        }
    }
}
