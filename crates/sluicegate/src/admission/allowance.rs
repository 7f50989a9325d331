//! What the gate promises to accept without being asked.

use crate::time::Nanos;

/// So many tasks outside any request, each with at least so much time left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Allowance {
    pub(crate) tasks: usize,
    pub(crate) least_time_left: Nanos,
    /// Whether they may have keys and priorities. The first such task has to be asked about.
    pub(crate) for_any_flow: bool,
}

impl Allowance {
    #[inline]
    pub(crate) fn covers(self, time_left: Nanos) -> bool {
        self.tasks > 0 && time_left >= self.least_time_left
    }
}
