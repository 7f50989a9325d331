//! The first success of a batch.

use super::{Batch, BatchStream};
use crate::panic::PanicSink;
use crate::{Panic, TaskError};
use std::fmt;
use std::ops::ControlFlow::{self, Break, Continue};

/// Why [`Batch::first_ok`] has no value: the last failure.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoSuccess<E> {
    /// There were no items.
    Empty,
    /// The task returned this error.
    Failed(E),
    /// The task returned nothing.
    Task(TaskError),
}

impl<I: Iterator, T, E> Batch<I, Result<T, E>> {
    /// Blocks until any task returns `Ok`, and cancels the rest.
    ///
    /// A panic counts as a failure, and also goes to the [panic hook](crate::Builder::on_panic).
    ///
    /// ```
    /// let pool = sluicegate::Pool::builder("lookup").threads(3).build()?;
    /// let number = pool.batch().map(["x", "42", ""], str::parse::<u32>).first_ok();
    /// assert_eq!(number, Ok(42));
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there were no items, or no task returned `Ok`.
    pub fn first_ok(mut self) -> Result<T, NoSuccess<E>> {
        self.tasks.forget_order();
        let mut failure = NoSuccess::Empty;
        loop {
            let outcome = self.next();
            match self.judge(outcome, failure) {
                Break(verdict) => return verdict,
                Continue(latest) => failure = latest,
            }
        }
    }

    fn judge(
        &self,
        outcome: Option<Result<Result<T, E>, TaskError>>,
        previous: NoSuccess<E>,
    ) -> ControlFlow<Result<T, NoSuccess<E>>, NoSuccess<E>> {
        let Some(outcome) = outcome else {
            return Break(Err(previous));
        };
        match outcome {
            Ok(Ok(value)) => Break(Ok(value)),
            Ok(Err(error)) => Continue(NoSuccess::Failed(error)),
            // However many items are left, none of them will run.
            Err(error) if self.tasks.len() == 0 && self.feeder.is_cut_short() => {
                Break(Err(NoSuccess::Task(error)))
            }
            // Reported now, as the caller may leave before the verdict (P9).
            Err(TaskError::Panicked(panic)) => {
                let message = panic.message().to_owned();
                let label = panic.label();
                let copy = Panic::new(Box::new(message), label.map(str::to_owned));
                self.feeder.engine.hooks.report(&panic);
                Continue(NoSuccess::Task(TaskError::Panicked(copy)))
            }
            Err(error) => Continue(NoSuccess::Task(error)),
        }
    }
}

impl<I: Iterator, T, E> BatchStream<I, Result<T, E>> {
    /// [`Batch::first_ok`] for async callers. Dropping the future cancels every task.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// let pool = sluicegate::Pool::builder("lookup").build()?;
    /// let numbers = pool.batch().map(["x", "42"], str::parse::<u32>).into_stream();
    /// assert_eq!(numbers.first_ok().await, Ok(42));
    /// # Ok::<(), sluicegate::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Batch::first_ok`].
    pub async fn first_ok(mut self) -> Result<T, NoSuccess<E>> {
        self.batch.tasks.forget_order();
        let mut failure = NoSuccess::Empty;
        loop {
            let outcome = self.next().await;
            match self.batch.judge(outcome, failure) {
                Break(verdict) => return verdict,
                Continue(latest) => failure = latest,
            }
        }
    }
}

impl<E: fmt::Display> fmt::Display for NoSuccess<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("no task succeeded: the batch is empty"),
            Self::Failed(error) => write!(f, "no task succeeded; the last error: {error}"),
            Self::Task(error) => write!(f, "no task succeeded; the last error: {error}"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> std::error::Error for NoSuccess<E> {}
