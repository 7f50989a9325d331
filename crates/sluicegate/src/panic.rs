//! A caught panic.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) type Payload = Box<dyn Any + Send>;

/// Where a panic goes that no handle delivers.
pub(crate) trait PanicSink: Send + Sync {
    fn report(&self, panic: &Panic);
}

/// A panic that a pool caught: in a task, or in a hook or destructor that it ran.
///
/// ```
/// use sluicegate::{Pool, TaskError};
///
/// let pool = Pool::builder("db").build()?;
/// let task = pool.task().label("report").spawn(|| panic!("no rows"))?;
/// let Err(TaskError::Panicked(panic)) = task.join() else { unreachable!() };
/// assert_eq!((panic.message(), panic.label()), ("no rows", Some("report")));
/// # Ok::<(), sluicegate::Error>(())
/// ```
pub struct Panic(Box<Details>);

struct Details {
    message: String,
    label: Option<String>,
    /// Never locked: it makes the panic `Sync`.
    payload: Mutex<Option<Payload>>,
    /// The pool to tell if this is dropped before a handle has delivered it (P9).
    if_undelivered: Option<AssertUnwindSafe<Arc<dyn PanicSink>>>,
}

impl Panic {
    pub(crate) fn new(payload: Payload, label: Option<String>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("(the payload is not text)").to_owned();
        Self(Box::new(Details {
            message,
            label,
            payload: Mutex::new(Some(payload)),
            if_undelivered: None,
        }))
    }

    pub(crate) fn report_if_undelivered(mut self, pool: Arc<dyn PanicSink>) -> Self {
        self.0.if_undelivered = Some(AssertUnwindSafe(pool));
        self
    }

    pub(crate) fn mark_delivered(&mut self) {
        self.0.if_undelivered = None;
    }

    /// The message given to `panic!`.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The label of the task that panicked.
    pub fn label(&self) -> Option<&str> {
        self.0.label.as_deref()
    }

    /// The value that the panic carried.
    pub fn into_payload(mut self) -> Box<dyn Any + Send> {
        self.take_payload()
            .expect("the payload is taken only by value")
    }

    /// Continues the panic on this thread.
    pub fn resume(self) -> ! {
        resume_unwind(self.into_payload())
    }

    fn take_payload(&mut self) -> Option<Payload> {
        self.0
            .payload
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }
}

impl Drop for Panic {
    fn drop(&mut self) {
        if let Some(pool) = self.0.if_undelivered.take() {
            pool.report(self);
        }
        if let Some(payload) = self.take_payload() {
            drop_payload(payload);
        }
    }
}

/// Drops a payload, whose destructor may itself panic with a payload of the same kind.
fn drop_payload(payload: Payload) {
    if let Err(another) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(another);
    }
}

/// Runs `code` and says whether it returned. It is for user code whose panic has nobody left to go
/// to; std's hook has printed it.
pub(crate) fn ignore_panic(code: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(code))
        .map_err(drop_payload)
        .is_ok()
}

/// Panics are equal if their messages and labels are.
impl PartialEq for Panic {
    fn eq(&self, other: &Self) -> bool {
        (self.message(), self.label()) == (other.message(), other.label())
    }
}

impl Eq for Panic {}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Panic")
            .field("message", &self.message())
            .field("label", &self.label())
            .finish()
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}
