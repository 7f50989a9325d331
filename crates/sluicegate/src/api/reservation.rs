//! A place in a pool, held for a task that is yet to be made.

use super::submit::{Options, send, send_for_handle};
use crate::decide::{NEVER, NO_TICKET};
use crate::engine::{Permit, Shared};
use crate::task::answer::Answer;
use crate::task::job::Plain;
use crate::{Refusal, Refused, Task, TaskError};
use std::fmt;
use std::sync::Arc;

/// A place in a pool, from [`Handle::reserve`](crate::Handle::reserve). Dropping it frees the place.
///
/// It never delays a shutdown.
#[must_use = "the place is freed when the reservation is dropped"]
pub struct Reservation {
    shared: Arc<Shared>,
    permit: Permit,
    options: Options,
}

impl Reservation {
    pub(super) async fn wait_for(shared: Arc<Shared>, options: Options) -> Result<Self, Refusal> {
        match shared.wait_for_place(NEVER, NEVER).await {
            Ok(permit) => Ok(Self {
                shared,
                permit,
                options,
            }),
            Err(reason) => Err(shared.refuse(reason, options.label.as_deref())),
        }
    }

    /// Puts a task in the place. If the pool has closed since, the task resolves as
    /// [`ShutDown`](TaskError::ShutDown).
    pub fn spawn<F, T>(self, task: F) -> Task<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let Self {
            shared,
            permit,
            options,
        } = self;
        let mut request = options.into_request::<Plain<F>>(&shared);
        request.capture(&shared);
        let way = shared.admit_promised(permit, &request);
        let sent = way.and_then(|way| {
            send_for_handle(way, &mut request, Plain(task)).map_err(|refused| refused.refusal())
        });
        sent.unwrap_or_else(|refusal| {
            let answer = Answer::ready(Err(TaskError::Refused(refusal)));
            Task::new(answer, shared.listing.address(), NO_TICKET)
        })
    }

    /// Puts a task with no handle in the place. It is refused only if the pool has closed since,
    /// or has no thread and cannot start one.
    pub fn execute<F>(self, task: F) -> Result<(), Refused<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let Self {
            shared,
            permit,
            options,
        } = self;
        let mut request = options.into_request::<Plain<F>>(&shared);
        request.capture(&shared);
        match shared.admit_reserved(permit, &request) {
            Ok(way) => send(way, &mut request, Plain(task), || ())
                .map(drop)
                .map_err(|refused| refused.map(|work| work.0)),
            Err(refusal) => Err(Refused::new(refusal, task)),
        }
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation")
            .field("pool", &self.shared.hooks.name)
            .finish_non_exhaustive()
    }
}
