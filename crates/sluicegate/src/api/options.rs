//! What a task may set for itself, whichever builder it comes from.

use crate::policy::WhenFull;
use crate::task::Label;
use std::time::{Duration, Instant};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Options {
    pub(crate) label: Option<Label>,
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

        $(#[$timeout])*
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.options.timeout = Some(timeout);
            self
        }
    };
}
pub(crate) use task_options;
