//! The error of a worker's state that could not be built.

use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;

type BoxError = Box<dyn Error + Send + Sync>;

/// What the closure given to [`try_worker_state`](crate::Builder::try_worker_state) failed with.
// Boxed twice, so that it makes no task's result larger.
pub struct StateError(Box<AssertUnwindSafe<BoxError>>);

impl StateError {
    pub(crate) fn new(cause: BoxError) -> Self {
        Self(Box::new(AssertUnwindSafe(cause)))
    }

    /// The closure's error, to downcast.
    pub fn get_ref(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.0.0
    }

    /// The closure's error.
    pub fn into_inner(self) -> Box<dyn Error + Send + Sync> {
        self.0.0
    }
}

/// Errors are equal if their messages are.
impl PartialEq for StateError {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for StateError {}

impl fmt::Debug for StateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StateError").field(&self.get_ref()).finish()
    }
}

impl fmt::Display for StateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the worker's state could not be built: {}",
            self.get_ref()
        )
    }
}

impl Error for StateError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.get_ref().source()
    }
}
