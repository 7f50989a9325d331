//! Reading a key or a priority from a call.

use crate::{Key, Priority, Request};
use std::sync::Arc;

/// How a [`ShedLayer`](super::ShedLayer) finds the key and the priority of a call. `()` leaves both
/// as they are; the layer's [`key`](super::ShedLayer::key) and [`priority`](super::ShedLayer::priority)
/// make the only other implementation.
pub trait Classify<Call>: sealed::Sealed {
    #[doc(hidden)]
    fn classify(&self, call: &Call, request: Request) -> Request;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for () {}
    impl<Call> Sealed for super::Classifier<Call> {}
}

impl<Call> Classify<Call> for () {
    fn classify(&self, _: &Call, request: Request) -> Request {
        request
    }
}

/// What [`ShedLayer::key`](super::ShedLayer::key) and [`priority`](super::ShedLayer::priority) make.
pub struct Classifier<Call>(Arc<ClassifyFn<Call>>);

type ClassifyFn<Call> = dyn Fn(&Call, Request) -> Request + Send + Sync;

impl<Call> Classifier<Call> {
    pub(super) fn with_key<K: Into<Key>>(
        earlier: impl Classify<Call> + Send + Sync + 'static,
        key: impl Fn(&Call) -> K + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |call, request| {
            earlier.classify(call, request).key(key(call))
        }))
    }

    pub(super) fn with_priority(
        earlier: impl Classify<Call> + Send + Sync + 'static,
        priority: impl Fn(&Call) -> Priority + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |call, request| {
            earlier.classify(call, request).priority(priority(call))
        }))
    }
}

impl<Call> Classify<Call> for Classifier<Call> {
    fn classify(&self, call: &Call, request: Request) -> Request {
        self.0(call, request)
    }
}

impl<Call> Clone for Classifier<Call> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<Call> std::fmt::Debug for Classifier<Call> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Classifier").finish_non_exhaustive()
    }
}
