//! The allocations of closures that have run, on their way back to the submitters.
//!
//! A closure too large for the queue is allocated by a submitter. Freed by a worker, it would have
//! the two contend inside the allocator, at several times the cost of the rest of the hand-over.
//! So it travels back when the lanes are swapped, and a submitter frees it just before allocating.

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
