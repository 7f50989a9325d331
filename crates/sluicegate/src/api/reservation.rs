//! A place in a pool, held for a task that is yet to be made.

use super::coop;
use super::draft::{Draft, Via};
use super::options::Options;
use crate::engine::reserve::{self, Place};
use crate::engine::{Engine, submit};
use crate::task::job::{Plain, Stateful, Work};
use crate::time::NEVER;
use crate::{Refusal, Refused, Task, TaskError};
use std::fmt;
use std::sync::Arc;

/// A place in a pool, from [`Handle::reserve`](crate::Handle::reserve). Dropping it frees the place.
///
/// It never delays a shutdown.
#[must_use = "the place is freed when the reservation is dropped"]
pub struct Reservation {
    engine: Arc<Engine>,
    place: Place,
    options: Options,
}

impl Reservation {
    pub(super) async fn wait_for(engine: Arc<Engine>, options: Options) -> Result<Self, Refusal> {
        let mut task = Draft::new(&engine, options.clone(), None, Via::Reserve).submission;
        match coop::count(reserve::place_for(&engine, &mut task, NEVER)).await {
            Ok(place) => Ok(Self {
                engine,
                place,
                options,
            }),
            Err(reason) => Err(submit::refuse(&engine, &mut task, reason)),
        }
    }

    /// Puts a task in the place. If the pool has closed since, the task resolves as
    /// [`ShutDown`](TaskError::ShutDown).
    pub fn spawn<F, T>(self, task: F) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.spawn_work(Plain(task))
    }

    /// As [`spawn`](Self::spawn), lending the task its [worker's state](crate::Builder::worker_state).
    pub fn spawn_with<F, S, T>(self, task: F) -> Task<T>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        S: 'static,
        T: Send + 'static,
    {
        self.spawn_work(Stateful::new(task))
    }

    /// Puts a task with no handle in the place.
    ///
    /// # Errors
    ///
    /// Only if the pool has closed since, or has no thread and cannot start one.
    pub fn execute<F>(self, task: F) -> Result<(), Refused<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_work(Plain(task))
    }

    /// As [`execute`](Self::execute), lending the task its worker's state.
    ///
    /// # Errors
    ///
    /// As for `execute`, or if the pool has no state of that type.
    pub fn execute_with<F, S>(self, task: F) -> Result<(), Refused<F>>
    where
        F: FnOnce(&mut S) + Send + 'static,
        S: 'static,
    {
        self.execute_work(Stateful::new(task))
    }

    fn spawn_work<W: Work>(self, work: W) -> Task<W::Output> {
        let (engine, mut draft) = self.into_draft::<W>();
        draft.submission.resolves_if_closed = true;
        draft.spawn(&engine, work).unwrap_or_else(|rejected| {
            Task::failed(
                TaskError::Refused(Draft::refused(rejected).refusal()),
                engine,
            )
        })
    }

    fn execute_work<W: Work>(self, work: W) -> Result<(), Refused<W::Closure>> {
        let (engine, mut draft) = self.into_draft::<W>();
        draft.execute(&engine, work).map_err(Draft::refused)
    }

    fn into_draft<W: Work>(self) -> (Arc<Engine>, Draft) {
        let mut draft = Draft::new(&self.engine, self.options, W::state_type(), Via::Spawn);
        draft.use_place(&self.engine, self.place);
        draft.capture_context(&self.engine);
        (self.engine, draft)
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation")
            .field("pool", &self.engine.hooks.name)
            .finish_non_exhaustive()
    }
}
