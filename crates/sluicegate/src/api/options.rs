//! What a task may set for itself, whichever builder it comes from.

use crate::key::{Key, Priority};
use crate::policy::WhenFull;
use crate::task::Label;
use std::time::{Duration, Instant};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Options {
    pub(crate) label: Option<Label>,
    pub(crate) key: Option<Key>,
    pub(crate) priority: Option<Priority>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) when_full: Option<WhenFull>,
}

/// The setters that every builder of tasks has, given the documentation of its `timeout`. The builder
/// must have a field `options`.
macro_rules! task_options {
    ($(#[$timeout:meta])*) => {
        /// Names the kind of task, for stats, hooks and the list of running tasks. The pool also
        /// learns how long the tasks with each label take.
        pub fn label(mut self, label: impl Into<std::borrow::Cow<'static, str>>) -> Self {
            self.options.label = Some(label.into());
            self
        }

        /// Says whose work this is, such as a tenant or a client's address. Under overload, keys
        /// share the workers' time equally, and one that asks for less than its share is served.
        pub fn key(mut self, key: impl Into<$crate::Key>) -> Self {
            self.options.key = Some(key.into());
            self
        }

        /// Says how urgent this work is. The default is [`Normal`](crate::Priority::Normal).
        pub fn priority(mut self, priority: $crate::Priority) -> Self {
            self.options.priority = Some(priority);
            self
        }

        $(#[$timeout])*
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.options.timeout = Some(timeout);
            self
        }
    };
}
pub(crate) use task_options;
