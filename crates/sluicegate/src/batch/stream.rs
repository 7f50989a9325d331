//! A batch for async callers.

use super::Batch;
use crate::TaskError;
use crate::api::coop;
use std::fmt;
use std::future::poll_fn;
use std::task::{Context, Poll};

/// A [`Batch`] for async callers, on any runtime. With the `stream` feature it is a
/// `futures::Stream`.
///
/// The items are read on the caller's thread, so reading them must not block; if it may, use
/// [`Batch::read_in_background`].
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let pool = sluicegate::Pool::builder("math").build()?;
/// let mut squares = pool.batch().map(1..=3, |n| n * n).into_stream();
/// let mut total = 0;
/// while let Some(square) = squares.next().await {
///     total += square?;
/// }
/// assert_eq!(total, 14);
/// # Ok::<(), sluicegate::Error>(()) }).unwrap();
/// ```
#[must_use = "a batch is lazy, and cancels its tasks when dropped"]
pub struct BatchStream<I: Iterator, T> {
    pub(super) batch: Batch<I, T>,
}

impl<I: Iterator, T> BatchStream<I, T> {
    pub(super) fn new(batch: Batch<I, T>) -> Self {
        Self { batch }
    }

    /// The next outcome, or `None` after the last. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Result<T, TaskError>> {
        poll_fn(|cx| self.poll(cx)).await
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, TaskError>>> {
        coop::poll(cx, |cx| match self.batch.try_next(cx.waker()) {
            Some(outcome) => Poll::Ready(Some(outcome)),
            None => self.batch.poll(cx.waker()),
        })
    }
}

// Nothing in it is ever pinned.
impl<I: Iterator, T> Unpin for BatchStream<I, T> {}

#[cfg(feature = "stream")]
impl<I: Iterator, T> futures_core::Stream for BatchStream<I, T> {
    type Item = Result<T, TaskError>;

    fn poll_next(self: std::pin::Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll(cx)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.batch.size_hint()
    }
}

impl<I: Iterator, T> fmt::Debug for BatchStream<I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BatchStream").field(&self.batch).finish()
    }
}
