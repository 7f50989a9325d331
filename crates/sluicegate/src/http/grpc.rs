//! The middleware for tonic servers, and the pool's errors as gRPC statuses.

use super::route::{Answer, Protocol, Route};
use super::{Classify, Failure, FailureKind, ShedLayer};
use crate::{Error, Refusal, Refused, Request, TaskError};
use http::{HeaderMap, Response};
use std::collections::HashMap;
use std::error::Error as _;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, PoisonError, RwLock};
use std::task::{Context, Poll};
use std::time::Duration;
use tonic::server::NamedService;
use tonic::{Code, Status};
use tower_layer::Layer;
use tower_service::Service;

/// How long a client's retry policy must wait, in milliseconds.
const PUSHBACK: &str = "grpc-retry-pushback-ms";

const HEALTH_SERVICE: &str = "/grpc.health.v1.Health/";

impl<C> ShedLayer<C> {
    /// Makes this a layer for a tonic server, or for one of its services. Call it last. Needs the
    /// `tonic` feature.
    ///
    /// It refuses with `UNAVAILABLE` and `grpc-retry-pushback-ms`, and takes a call's `grpc-timeout`
    /// as its [`timeout`](Self::timeout) if that is shorter. Calls of the standard health service
    /// always get through. [`error_body`](Self::error_body) and
    /// [`over_share_as_429`](Self::over_share_as_429) do not apply.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// use sluicegate::{Pool, http::ShedLayer};
    /// use tonic::{Code, Status, body::Body};
    /// use tower::{ServiceBuilder, ServiceExt};
    ///
    /// let pool = Pool::builder("db").build()?;
    /// let layer = ShedLayer::new(pool.handle()).grpc(); // for `Server::builder().layer(..)`
    /// let service = ServiceBuilder::new().layer(layer).service_fn(async |_| {
    ///     Ok::<_, sluicegate::Error>(Status::ok("").into_http::<Body>())
    /// });
    ///
    /// pool.close();
    /// let response = service.oneshot(http::Request::new(())).await?;
    /// assert_eq!(Status::from_header_map(response.headers()).unwrap().code(), Code::Unavailable);
    /// # Ok::<(), sluicegate::Error>(()) }).unwrap();
    /// ```
    pub fn grpc(self) -> GrpcShedLayer<C> {
        GrpcShedLayer(self)
    }
}

/// A [`ShedLayer`] that speaks gRPC, from [`ShedLayer::grpc`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GrpcShedLayer<C = ()>(ShedLayer<C>);

impl<S, C: Clone> Layer<S> for GrpcShedLayer<C> {
    type Service = GrpcShed<S, C>;

    fn layer(&self, inner: S) -> GrpcShed<S, C> {
        let ShedLayer(settings, classifier) = &self.0;
        GrpcShed {
            classifier: classifier.clone(),
            inner,
            methods: Arc::new(Methods {
                known: RwLock::default(),
                others: Route::new(settings),
            }),
        }
    }
}

/// A route for each method, since each has its own label and its own kind of handler.
struct Methods {
    known: RwLock<HashMap<Box<str>, Arc<Route>>>,
    others: Arc<Route>,
}

impl Methods {
    // Clients choose the paths, so the memory that these take needs a bound.
    const MOST: usize = 1024;
    const LONGEST_PATH: usize = 256;

    fn route(&self, path: &str) -> Arc<Route> {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(route) = known.get(path) {
            return Arc::clone(route);
        }
        if known.len() >= Self::MOST || path.len() > Self::LONGEST_PATH {
            return Arc::clone(&self.others);
        }
        drop(known);
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        let route = known.entry(path.into());
        Arc::clone(route.or_insert_with(|| Route::new(&self.others.settings)))
    }
}

/// The service that [`GrpcShedLayer`] makes.
#[derive(Clone)]
pub struct GrpcShed<S, C = ()> {
    classifier: C,
    inner: S,
    methods: Arc<Methods>,
}

impl<S: fmt::Debug, C> fmt::Debug for GrpcShed<S, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GrpcShed")
            .field("inner", &self.inner)
            .finish_non_exhaustive()
    }
}

impl<S: NamedService, C> NamedService for GrpcShed<S, C> {
    const NAME: &'static str = S::NAME;
}

impl<S, C, In, Out> Service<http::Request<In>> for GrpcShed<S, C>
where
    C: Classify<http::Request<In>>,
    S: Service<http::Request<In>, Response = Response<Out>> + Clone,
    Out: Default + 'static,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = GrpcResponseFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, call: http::Request<In>) -> Self::Future {
        let mut request = self.classifier.classify(&call, Request::new());
        if let Some(timeout) = timeout(call.headers()) {
            request = request.timeout(timeout);
        }
        let path = call.uri().path();
        // A refused probe would get a busy server restarted.
        let may_refuse = !path.starts_with(HEALTH_SERVICE);
        let route = self.methods.route(path);
        let answer = route.admit(request, may_refuse, || self.inner.call(call));
        answer.release_if_refused(&mut self.inner);
        GrpcResponseFuture { answer }
    }
}

/// The call's `grpc-timeout`: up to eight digits and a unit. Like tonic, this ignores a bad one.
fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = text.split_at(text.len().checked_sub(1).filter(|&digits| digits <= 8)?);
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    Some(unit * count.parse().ok()?)
}

pin_project_lite::pin_project! {
    /// The future of [`GrpcShed`].
    pub struct GrpcResponseFuture<F> {
        #[pin]
        answer: Answer<F>,
    }
}

impl<F, B, E> Future for GrpcResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Default + 'static,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().answer.poll::<Grpc>(cx)
    }
}

impl<F> fmt::Debug for GrpcResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GrpcResponseFuture").finish_non_exhaustive()
    }
}

struct Grpc;

impl<B: Default> Protocol<Response<B>> for Grpc {
    fn respond(failure: Failure) -> Response<B> {
        Status::from(failure).into_http()
    }

    fn failure_of(response: &Response<B>) -> Option<Failure> {
        let status = response.extensions().get::<Status>()?;
        status.source()?.downcast_ref().copied()
    }

    fn update(failure: Failure, response: &mut Response<B>) {
        if let Some(millis) = failure.retry_after_millis() {
            response.headers_mut().insert(PUSHBACK, millis.into());
        }
    }
}

/// Work that did not start is `UNAVAILABLE`, the code that retry policies list, with
/// `grpc-retry-pushback-ms`. Work that ran out of time is `DEADLINE_EXCEEDED`, and the rest is
/// `INTERNAL`. The status's source is the failure.
impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let code = match failure.kind() {
            FailureKind::Overloaded | FailureKind::Unavailable => Code::Unavailable,
            FailureKind::TimedOut => Code::DeadlineExceeded,
            FailureKind::Incomplete | FailureKind::Internal => Code::Internal,
        };
        let mut status = Self::new(code, failure.detail());
        if let Some(millis) = failure.retry_after_millis() {
            status.metadata_mut().insert(PUSHBACK, millis.into());
        }
        status.set_source(Arc::new(failure));
        status
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Failure::answering(&error).into()
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        Error::from(refusal).into()
    }
}

impl<F> From<Refused<F>> for Status {
    fn from(refused: Refused<F>) -> Self {
        Error::from(refused).into()
    }
}

impl From<TaskError> for Status {
    fn from(error: TaskError) -> Self {
        Error::from(error).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_out_is_read_in_every_unit_and_a_bad_one_is_ignored() {
        let read = |text: &str| {
            let header = ("grpc-timeout".parse().unwrap(), text.parse().unwrap());
            timeout(&HeaderMap::from_iter([header]))
        };
        for text in ["2H", "120M", "7200S", "7200000m"] {
            assert_eq!(read(text), Some(Duration::from_secs(7200)));
        }
        assert_eq!(
            [read("3u"), read("3000n")],
            [Some(Duration::from_micros(3)); 2]
        );
        assert!(read("99999999H").is_some());
        for text in ["", "S", "5", "5s", "-5S", "1.5S", "123456789n"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn paths_that_clients_make_up_take_bounded_memory() {
        let pool = crate::Pool::single("test").build().unwrap();
        let methods = ShedLayer::new(pool.handle()).grpc().layer(()).methods;
        let is_shared = |path: &str| Arc::ptr_eq(&methods.route(path), &methods.others);
        assert!(is_shared(&"x".repeat(Methods::LONGEST_PATH + 1)));
        assert!(!(0..Methods::MOST).any(|n| is_shared(&format!("/{n}"))));
        assert!(is_shared("/another") && !is_shared("/0"));
    }
}
