//! Many tasks from one iterator, fed to the pool as it has room.
//!
//! A *member* is an item that has become a task and whose outcome the caller has not yet taken.
//! [`feeder`] makes members, [`members`] hands their outcomes out, and [`Batch::poll`] joins the
//! two. A blocking caller polls it just as an async one does.

mod builder;
mod feeder;
mod first_ok;
mod members;
mod stream;

pub use builder::BatchBuilder;
pub use first_ok::NoSuccess;
pub use stream::BatchStream;

use crate::TaskError;
use crate::sys::bell::Bell;
use feeder::{Feeder, LONGEST_DOZE};
use members::Members;
use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

/// The outcomes of a batch, from [`BatchBuilder::map`]: a blocking iterator, in the order of the
/// items. Async callers use [`into_stream`](Self::into_stream).
///
/// It is lazy: items are read and submitted only while it is being asked for an outcome.
/// Dropping it cancels the tasks that are left, and reads no more items. When tasks are short it
/// wakes its caller for several at a time, so an outcome may wait up to 2 ms.
///
/// ```
/// let pool = sluicegate::Pool::builder("math").threads(2).queue_capacity(4).build()?;
/// let squares = pool.batch().map(1u64.., |n| n * n).take(3);
/// assert_eq!(squares.collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
/// # Ok::<(), sluicegate::Error>(())
/// ```
///
/// # When it is cut short
///
/// Each item has one outcome, and a task that fails does not affect the others. Once the
/// [time limit](BatchBuilder::timeout) has passed or the pool has closed, every item not yet
/// submitted yields [`Expired`](TaskError::Expired) or [`Refused`](TaskError::Refused). If the
/// iterator may be endless (its `size_hint` has no upper bound) only the first of them does, and
/// the batch ends.
///
/// # Inside a task
///
/// On a worker of the same pool it never waits for room, and runs its tasks on the spot when no
/// other worker is free. The time limit can only signal a task that runs that way. Tasks that need
/// [worker state](BatchBuilder::map_with) must be queued first, so a full pool cuts that batch short.
#[must_use = "a batch is lazy, and cancels its tasks when dropped"]
pub struct Batch<I: Iterator, T> {
    /// Dropped first, so that the places which the members free go to others.
    feeder: Feeder<I, T>,
    members: Members<T>,
}

impl<I: Iterator, T> Batch<I, T> {
    /// Yields the outcomes as the tasks end, so that a slow one holds up no other. While the pool's
    /// tasks take under a microsecond, outcomes that are there already come in the items' order.
    ///
    /// ```
    /// let pool = sluicegate::Pool::builder("fetch").threads(2).build()?;
    /// let lengths = pool.batch().map(["a", "bcd"], |word| (word, word.len())).unordered();
    /// let mut lengths = lengths.collect::<Result<Vec<_>, _>>()?;
    /// lengths.sort();
    /// assert_eq!(lengths, [("a", 1), ("bcd", 3)]);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn unordered(mut self) -> Self {
        self.members.forget_order();
        self
    }

    /// The same batch for an async caller, whom it never blocks.
    pub fn into_stream(self) -> BatchStream<I, T> {
        BatchStream::new(self)
    }

    /// The next outcome, if it is there.
    fn take(&mut self, waker: &Waker) -> Option<Result<T, TaskError>> {
        if self.feeder.is_low(&self.members) {
            self.feeder.feed(&mut self.members, waker);
        }
        self.members.take()
    }

    /// Tops the batch up. If its tasks are so short that to wake the caller for each would take a
    /// core from the workers, has `waker` told once several have ended, and says so. As one of
    /// them may be slow after all, the caller must look again within [`LONGEST_DOZE`].
    fn doze(&mut self, waker: &Waker) -> bool {
        self.feeder.feed(&mut self.members, waker);
        let count = self.feeder.worth_a_wake(self.members.len());
        count > 1 && self.members.watch(count, waker).is_pending()
    }

    /// The next outcome or the end; else `waker` hears as soon as there is one.
    fn poll(&mut self, waker: &Waker) -> Poll<Option<Result<T, TaskError>>> {
        loop {
            if let Some(outcome) = self.members.take() {
                return Poll::Ready(Some(outcome));
            }
            self.feeder.feed(&mut self.members, waker);
            if self.members.len() == 0 {
                return self.feeder.leftover().map(|error| error.map(Err));
            }
            if self.members.watch(1, waker).is_pending() && !self.feeder.help() {
                return Poll::Pending;
            }
        }
    }
}

impl<I: Iterator, T> Iterator for Batch<I, T> {
    type Item = Result<T, TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(outcome) = self.take(Waker::noop()) {
            return Some(outcome);
        }
        let bell = Bell::new();
        let waker = Waker::from(Arc::clone(&bell));
        if self.doze(&waker) {
            bell.wait(Duration::from_nanos(LONGEST_DOZE));
        }

        loop {
            match self.poll(&waker) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => _ = bell.wait(Duration::MAX),
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let (members, (least, most)) = (self.members.len(), self.feeder.size_hint());
        (
            least.saturating_add(members),
            most.and_then(|most| most.checked_add(members)),
        )
    }
}

impl<I: Iterator, T> FusedIterator for Batch<I, T> {}

impl<I: Iterator, T> fmt::Debug for Batch<I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("in_flight", &self.members.len())
            .finish_non_exhaustive()
    }
}
