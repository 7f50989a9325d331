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
/// assert_eq!(sluicegate::http::time_left(), None, "no request is being handled");
/// ```
pub fn time_left() -> Option<Duration> {
    let deadline = current();
    (deadline != NEVER).then(|| decide::between(clock::now(), deadline))
}

#[inline]
pub(crate) fn current() -> Nanos {
    DEADLINE.get()
}

/// Calls `body` under `deadline`, or under that of an outer layer if it is earlier.
pub(super) fn within<T>(deadline: Nanos, body: impl FnOnce() -> T) -> T {
    struct Restore(Nanos);

    impl Drop for Restore {
        fn drop(&mut self) {
            DEADLINE.set(self.0);
        }
    }

    let _outer = Restore(DEADLINE.replace(deadline.min(current())));
    body()
}
