//! The tower middleware's settings.

use super::route::LayerSettings;
use super::{Classifier, Classify, Failure};
use crate::{Handle, Key, Priority};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Response};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Makes each call a [`Request`](crate::Request), which the pool judges at its first task. Unless the
/// route's handlers wait for something else before that, a call that the pool would refuse is answered
/// 503 at once, without calling the inner service. The [module](super) has an example.
///
/// If a handler uses several pools, give it a layer for each. They then judge the request together,
/// before any of its work starts.
///
/// The tasks of a streamed axum or tonic body are later steps of the request. They keep its key and
/// priority, but not its deadline. If a route's bodies have run tasks, a call whose handler has run none
/// is judged as that returns, and a refusal replaces its response.
///
/// Each such answer counts as one refusal in the pool's stats. A pool whose
/// [policy](crate::WhenFull) is to wait, discard or evict gets every request while it is open.
/// Put the layer only on routes that use the pool, so that health checks still answer.
///
/// For a tonic server, end with `grpc()`, which needs the `tonic` feature.
#[derive(Clone)]
#[must_use]
pub struct ShedLayer<C = ()>(pub(super) Arc<LayerSettings>, pub(super) C);

#[derive(Clone)]
pub(super) struct ErrorBody {
    content_type: HeaderValue,
    write: Arc<dyn Fn(&Failure) -> String + Send + Sync>,
}

impl ShedLayer {
    /// Sheds on the state of `pool`.
    pub fn new(pool: Handle) -> Self {
        Self(
            Arc::new(LayerSettings {
                pool,
                timeout: None,
                label: None,
                error_body: None,
                has_429: false,
                latest: Arc::default(),
            }),
            (),
        )
    }
}

impl<C> ShedLayer<C> {
    /// Reads from each call the [key](crate::TaskBuilder::key) by which it is admitted, and which its
    /// tasks then have. It should be something that callers cannot make up at will.
    ///
    /// ```
    /// use http::Request;
    /// use sluicegate::{Pool, Priority, http::ShedLayer};
    ///
    /// #[derive(Clone, Copy)]
    /// struct Tenant(u64); // put there by the layer that checks the token
    ///
    /// let pool = Pool::builder("db").build()?;
    /// let layer = ShedLayer::new(pool.handle())
    ///     .key(|call: &Request<String>| call.extensions().get().map_or(0, |&Tenant(id)| id))
    ///     .priority(|call: &Request<String>| match call.uri().path() {
    ///         "/export" => Priority::Low,
    ///         _ => Priority::Normal,
    ///     });
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    ///
    /// Under axum the call is an `axum::extract::Request`. A key cannot borrow from it, so end a text that
    /// comes from a header with `.to_owned()`.
    pub fn key<Call, K: Into<Key>>(
        self,
        key: impl Fn(&Call) -> K + Send + Sync + 'static,
    ) -> ShedLayer<Classifier<Call>>
    where
        C: Classify<Call> + Send + Sync + 'static,
    {
        ShedLayer(self.0, Classifier::with_key(self.1, key))
    }

    /// As [`key`](Self::key), for the [priority](crate::TaskBuilder::priority).
    pub fn priority<Call>(
        self,
        priority: impl Fn(&Call) -> Priority + Send + Sync + 'static,
    ) -> ShedLayer<Classifier<Call>>
    where
        C: Classify<Call> + Send + Sync + 'static,
    {
        ShedLayer(self.0, Classifier::with_priority(self.1, priority))
    }

    /// Gives each request this long, from when it reaches the layer.
    ///
    /// Whatever the handler awaits through [`run`](Handle::run) or
    /// [`run_with`](crate::TaskBuilder::run_with), on any pool, must end by then, or by its own or
    /// its pool's time-out if that is earlier. Work that may outlive the request does not inherit
    /// the deadline: `spawn`, `execute`, and futures spawned on the runtime. Nor is the handler
    /// itself interrupted, so a task that has [committed](crate::Current::commit) is answered.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.0).timeout = Some(timeout);
        self
    }

    /// Counts the requests that this layer sheds under this [label](crate::TaskBuilder::label), in
    /// place of the one that the route's tasks have lately had.
    pub fn label(mut self, label: &'static str) -> Self {
        Arc::make_mut(&mut self.0).label = Some(label);
        self
    }

    /// Answers 429 in place of 503 if the caller's key is [over its share](Failure::is_over_share).
    ///
    /// A proxy may take a server that answers 503 out of service, for every client. It does not for 429.
    pub fn over_share_as_429(mut self) -> Self {
        Arc::make_mut(&mut self.0).has_429 = true;
        self
    }

    /// Replaces the problem document, both in the layer's own answers and in those that handlers
    /// make from the pool's errors. The status and `Retry-After` stay.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// use sluicegate::{Pool, http::ShedLayer};
    /// use tower::{ServiceBuilder, ServiceExt};
    ///
    /// let pool = Pool::builder("db").build()?;
    /// let layer = ShedLayer::new(pool.handle())
    ///     .error_body("text/plain", |failure| format!("sorry: {}", failure.kind().as_str()));
    /// let service = ServiceBuilder::new().layer(layer).service_fn(async |()| {
    ///     Ok::<_, sluicegate::Error>(http::Response::new(String::from("hello")))
    /// });
    ///
    /// pool.close();
    /// assert_eq!(service.oneshot(()).await?.body(), "sorry: unavailable");
    /// # Ok::<(), sluicegate::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Panics
    ///
    /// If `content_type` is not a valid header value.
    pub fn error_body(
        mut self,
        content_type: &'static str,
        write: impl Fn(&Failure) -> String + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.0).error_body = Some(ErrorBody {
            content_type: HeaderValue::from_static(content_type),
            write: Arc::new(write),
        });
        self
    }
}

impl<C> fmt::Debug for ShedLayer<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShedLayer")
            .field("pool", &self.0.pool.name())
            .field("timeout", &self.0.timeout)
            .finish_non_exhaustive()
    }
}

impl ErrorBody {
    pub(super) fn put<B: From<String>>(&self, failure: &Failure, response: &mut Response<B>) {
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, self.content_type.clone());
        headers.remove(CONTENT_LENGTH);
        headers.remove(CONTENT_ENCODING);
        *response.body_mut() = (self.write)(failure).into();
    }
}
