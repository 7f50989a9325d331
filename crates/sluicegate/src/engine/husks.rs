//! What tasks that have run leave allocated, on its way back to the submitters: a large closure,
//! the box of a context, or the cell of a result that nobody wanted.
//!
//! A submitter allocated it. Freed by a worker, it would have the two contend inside the allocator,
//! at several times the cost of the rest of the hand-over. So it travels back when the front is
//! refilled, and a submitter frees it just before allocating.

use crate::task::job::BoxedJob;

/// Beyond this many, a worker frees them itself.
const MOST: usize = 1024;

/// Jobs for which [`Job::is_husk`](crate::task::job::Job::is_husk) holds, so that dropping one
/// under a lock runs no user code.
#[derive(Default)]
pub(super) struct Husks(Vec<BoxedJob>);

impl Husks {
    pub(super) fn keep(&mut self, husk: BoxedJob) {
        if self.0.len() < MOST {
            self.0.push(husk);
        }
    }

    #[inline]
    pub(super) fn pass_to(&mut self, other: &mut Self) {
        if self.0.len() > other.0.len() {
            std::mem::swap(self, other);
        }
    }

    #[inline(always)]
    pub(super) fn free_one(&mut self) {
        if !self.0.is_empty() {
            self.0.truncate(self.0.len() - 1);
        }
    }

    pub(super) fn free_all(&mut self) {
        *self = Self::default();
    }
}
