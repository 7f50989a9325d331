//! The deadline of the request whose future this thread is polling.
//!
//! A thread-local that is set only during a poll follows the future from thread to thread, as a
//! runtime's task-local would, but needs no runtime.

use crate::decide::{self, NEVER, Nanos};
use crate::sys::clock;
use std::cell::Cell;
use std::time::Duration;

thread_local! {
    static DEADLINE: Cell<Nanos> = const { Cell::new(NEVER) };
}

/// What remains of the [time-out](super::ShedLayer::timeout) of the request being handled, if it
/// has one. Use it to limit anything else that the handler waits for.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// use sluicegate::http::{ShedLayer, time_left};
/// use std::time::Duration;
/// use tower::{ServiceBuilder, ServiceExt};
///
/// let pool = sluicegate::Pool::builder("db").build()?;
/// let limit = Duration::from_secs(2);
/// let layer = ShedLayer::new(pool.handle()).timeout(limit);
/// let service = ServiceBuilder::new().layer(layer).service_fn(async |()| {
///     assert!(time_left().is_some_and(|left| left <= limit));
///     Ok::<_, sluicegate::Error>(http::Response::new(String::new()))
/// });
///
/// assert_eq!(service.oneshot(()).await?.status(), 200);
/// assert_eq!(time_left(), None, "no request is being handled");
/// # Ok::<(), sluicegate::Error>(()) }).unwrap();
/// ```
pub fn time_left() -> Option<Duration> {
    let deadline = current();
    (deadline != NEVER).then(|| decide::between(clock::now(), deadline))
}

#[inline]
pub(crate) fn current() -> Nanos {
    DEADLINE.get()
}

/// While it lives, this thread is under a request's deadline.
pub(super) struct Scope {
    outer: Nanos,
}

impl Scope {
    /// An outer layer's deadline stays in force if it is earlier.
    #[inline]
    pub(super) fn enter(deadline: Nanos) -> Self {
        let outer = DEADLINE.replace(deadline.min(current()));
        Self { outer }
    }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        DEADLINE.set(self.outer);
    }
}
