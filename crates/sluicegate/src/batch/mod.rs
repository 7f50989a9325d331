//! Many tasks from one iterator, fed to the pool as it has room.
//!
//! [`source`] reads the items, [`feeder`] makes tasks of them, and [`in_flight`] hands their outcomes
//! out. A blocking caller polls a batch just as an async one does.

mod builder;
mod feeder;
mod first_ok;
mod in_flight;
mod source;
mod stream;

pub use builder::BatchBuilder;
pub use first_ok::NoSuccess;
pub use stream::BatchStream;

use crate::TaskError;
use crate::sync::parker::Parker;
use feeder::Feeder;
use in_flight::InFlight;
use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

/// The outcomes of a batch, from [`BatchBuilder::map`]: a blocking iterator, in the order of the
/// items. Async callers use [`into_stream`](Self::into_stream).
///
/// It is lazy: items are read and submitted only while it is being asked for an outcome.
/// Dropping it cancels the tasks that are left, and reads no more items.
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
    /// Dropped first, so that the places which the tasks free go to others.
    feeder: Feeder<I, T>,
    tasks: InFlight<T>,
}

impl<I: Iterator, T> Batch<I, T> {
    /// Yields the outcomes as the tasks end, so that a slow one holds up no other.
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
        self.tasks.forget_order();
        self
    }

    /// Reads the items on a thread of their own, for a source that blocks, such as a channel or a
    /// socket. No outcome then waits for the next item.
    ///
    /// The thread is up to two items ahead, which are lost if the batch is dropped. It then ends when
    /// the source next returns. A panic in the source reaches the caller, as it would otherwise.
    ///
    /// ```
    /// let pool = sluicegate::Pool::builder("echo").build()?;
    /// let (send, lines) = std::sync::mpsc::channel();
    /// let mut lengths = pool.batch().map(lines, str::len).read_in_background();
    /// send.send("four").unwrap();
    /// assert_eq!(lengths.next(), Some(Ok(4)));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn read_in_background(mut self) -> Self
    where
        I: Send + 'static,
        I::Item: Send,
    {
        let name = format!("batch:{}", self.feeder.engine.hooks.name);
        self.feeder.source.move_to_thread(name);
        self
    }

    /// The same batch for an async caller, whom it never blocks.
    pub fn into_stream(self) -> BatchStream<I, T> {
        BatchStream::new(self)
    }

    /// The next outcome, if it is there.
    fn try_next(&mut self, waker: &Waker) -> Option<Result<T, TaskError>> {
        if self.feeder.is_low(&self.tasks) {
            self.feeder.feed(&mut self.tasks, waker);
        }
        self.tasks.take()
    }

    /// The next outcome or the end; else `waker` hears as soon as there is one.
    fn poll(&mut self, waker: &Waker) -> Poll<Option<Result<T, TaskError>>> {
        loop {
            if let Some(outcome) = self.tasks.take() {
                return Poll::Ready(Some(outcome));
            }
            self.feeder.feed(&mut self.tasks, waker);
            if self.tasks.len() == 0 {
                return self.feeder.leftover(waker).map(|error| error.map(Err));
            }
            let engine = &self.feeder.engine;
            if self.tasks.watch(waker).is_pending()
                && !self
                    .tasks
                    .iter()
                    .any(|task| crate::engine::join::run_unless_a_worker_will(engine, task.state()))
            {
                return Poll::Pending;
            }
        }
    }
}

impl<I: Iterator, T> Iterator for Batch<I, T> {
    type Item = Result<T, TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(outcome) = self.try_next(Waker::noop()) {
            return Some(outcome);
        }
        let parker = Parker::new();
        let waker = Waker::from(Arc::clone(&parker));
        loop {
            match self.poll(&waker) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => _ = parker.spin_then_park(Duration::MAX),
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let tasks = self.tasks.len();
        let (least, most) = self.feeder.size_hint();
        (
            least.saturating_add(tasks),
            most.and_then(|most| most.checked_add(tasks)),
        )
    }
}

impl<I: Iterator, T> FusedIterator for Batch<I, T> {}

impl<I: Iterator, T> fmt::Debug for Batch<I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("in_flight", &self.tasks.len())
            .finish_non_exhaustive()
    }
}
