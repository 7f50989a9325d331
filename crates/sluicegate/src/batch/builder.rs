//! Describing a batch.

use super::Batch;
use super::feeder::Feeder;
use super::in_flight::InFlight;
use crate::Handle;
use crate::api::options::{Options, task_options};
use crate::task::job::{Plain, Stateful, Work};
use std::sync::Arc;

impl Handle {
    /// Starts a batch: a task for each item of an iterator, of any length.
    ///
    /// Whatever the pool's [policy](crate::WhenFull), a batch waits for room and is not refused for
    /// load. It leaves room for others: beyond one task for each thread, it submits only while the
    /// queue is less than half full.
    ///
    /// ```
    /// let pool = sluicegate::Pool::builder("hash").threads(2).queue_capacity(4).build()?;
    /// let total: u64 = pool.batch().map(1..=1000u64, |n| n * 2).sum::<Result<_, _>>()?;
    /// assert_eq!((total, pool.stats().refused), (1_001_000, 0));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn batch(&self) -> BatchBuilder<'_> {
        BatchBuilder {
            pool: self,
            options: Options::default(),
            window: None,
        }
    }
}

/// A batch's options, from [`Handle::batch`]. End with [`map`](Self::map).
#[derive(Clone, Debug)]
#[must_use = "nothing is submitted yet"]
pub struct BatchBuilder<'a> {
    pool: &'a Handle,
    options: Options,
    window: Option<usize>,
}

impl BatchBuilder<'_> {
    task_options! {
        /// Gives the whole batch this long, from when it is first asked for an outcome. That moment is
        /// the deadline of every task, in place of the pool's [`timeout`](crate::Builder::timeout),
        /// which otherwise applies to each, apart from the time that it waits behind the batch's others.
        ///
        /// ```
        /// # use std::time::Duration;
        /// let pool = sluicegate::Pool::single("crawl").build()?;
        /// let batch = pool.batch().timeout(Duration::from_millis(10));
        /// let naps = batch.map(0..100, |_| sluicegate::current().sleep(Duration::MAX));
        /// assert_eq!(naps.filter(Result::is_err).count(), 100);
        /// # Ok::<(), sluicegate::Error>(())
        /// ```
    }

    /// Keeps at most this many items (and at least one) submitted whose outcomes have not been
    /// taken. That bounds both how many run at once and how many results are held.
    ///
    /// The default is 4 for each thread, rising to 256 for the shortest tasks, within the
    /// threads plus half the queue.
    pub fn window(mut self, items: usize) -> Self {
        self.window = Some(items.max(1));
        self
    }

    /// Calls `task` on the pool for each item.
    ///
    /// The iterator is read on the caller's thread, and so need not be `Send` or `'static`. If it
    /// may block, see [`Batch::read_in_background`].
    pub fn map<I, F, T>(self, items: I, task: F) -> Batch<I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        let task = Arc::new(task);
        self.map_work(items.into_iter(), move |item| {
            let task = Arc::clone(&task);
            Plain(move || task(item))
        })
    }

    /// As [`map`](Self::map), lending each task its [worker's state](crate::Builder::worker_state).
    ///
    /// ```
    /// let pool = sluicegate::Pool::single("sum").worker_state(|| 0u32).build()?;
    /// let totals = pool.batch().map_with([1, 2, 3], |total: &mut u32, n| {
    ///     *total += n;
    ///     *total
    /// });
    /// assert_eq!(totals.collect::<Result<Vec<_>, _>>()?, [1, 3, 6]);
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn map_with<I, F, S, T>(self, items: I, task: F) -> Batch<I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(&mut S, I::Item) -> T + Send + Sync + 'static,
        S: 'static,
        T: Send + 'static,
    {
        let task = Arc::new(task);
        self.map_work(items.into_iter(), move |item| {
            let task = Arc::clone(&task);
            Stateful::new(move |state: &mut S| task(state, item))
        })
    }

    fn map_work<I: Iterator, W: Work>(
        self,
        items: I,
        work_for: impl Fn(I::Item) -> W + Send + 'static,
    ) -> Batch<I, W::Output> {
        Batch {
            feeder: Feeder::new(
                Arc::clone(&self.pool.engine),
                self.options,
                self.window,
                items,
                work_for,
            ),
            tasks: InFlight::new(),
        }
    }
}
