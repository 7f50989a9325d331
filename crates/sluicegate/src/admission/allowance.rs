//! What the gate promises to accept without being asked.

use crate::time::Nanos;

/// So many tasks, each with at least so much time left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Allowance {
    pub(crate) tasks: usize,
    /// The last so many of them are not for steps of requests.
    pub(crate) not_for_requests: usize,
    pub(crate) least_time_left: Nanos,
    /// Whether they may have keys and priorities. The first such task has to be asked about.
    pub(crate) for_any_flow: bool,
}

impl Allowance {
    /// A task `has_flow` if it has a key, or a priority other than the normal one.
    #[inline]
    pub(crate) fn covers(self, in_request: bool, has_flow: bool, time_left: Nanos) -> bool {
        self.tasks > usize::from(in_request) * self.not_for_requests
            && (self.for_any_flow || !has_flow)
            && time_left >= self.least_time_left
    }
}
