//! The tower middleware. It keeps no count of its own: axum makes a copy for every route, and a
//! count of requests would drop when a client leaves although its blocking work goes on.

use super::{Classifier, Classify, Failure};
use crate::api::draft::{Draft, Via};
use crate::api::options::Options;
use crate::api::request::{self, Request};
use crate::stats::labels::LabelId;
use crate::{Error, Handle, Key, Priority};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Response};
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower_layer::Layer;
use tower_service::Service;

/// Answers 503 at once, without calling the inner service, when the pool would refuse the
/// request's task. Each other call is a [`Request`], whose later steps are not refused for load
/// short of the pool's hard bound. The [module](super) has an example.
///
/// Each such answer counts as one refusal in the pool's stats. A pool whose
/// [policy](crate::WhenFull) is to wait, discard or evict gets every request while it is open.
/// Put the layer only on routes that use the pool, so that health checks still answer.
#[derive(Clone)]
#[must_use]
pub struct ShedLayer<C = ()>(Arc<Settings>, C);

#[derive(Clone)]
struct Settings {
    pool: Handle,
    timeout: Option<Duration>,
    label: Option<&'static str>,
    error_body: Option<ErrorBody>,
    /// Of any route, for those that have let no request in yet.
    last_label: Arc<LastLabel>,
}

#[derive(Clone)]
struct ErrorBody {
    content_type: HeaderValue,
    write: Arc<dyn Fn(&Failure) -> String + Send + Sync>,
}

impl ShedLayer {
    /// Sheds on the state of `pool`.
    pub fn new(pool: Handle) -> Self {
        Self(
            Arc::new(Settings {
                pool,
                timeout: None,
                label: None,
                error_body: None,
                last_label: Arc::default(),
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

impl<S, C: Clone> Layer<S> for ShedLayer<C> {
    type Service = Shed<S, C>;

    fn layer(&self, inner: S) -> Shed<S, C> {
        let route = Route {
            settings: Arc::clone(&self.0),
            last_label: LastLabel::default(),
        };
        Shed {
            inner,
            route: Arc::new(route),
            classifier: self.1.clone(),
        }
    }
}

/// The layer as it is applied to one service, which in axum is one route.
struct Route {
    settings: Arc<Settings>,
    last_label: LastLabel,
}

/// The label of the first task of the latest request that was let in, if there has been one. The work
/// of a request that is refused never shows its label, so it is counted under this.
#[derive(Default)]
struct LastLabel(AtomicU8);

impl LastLabel {
    fn get(&self) -> Option<LabelId> {
        self.0.load(Ordering::Relaxed).checked_sub(1).map(LabelId)
    }

    fn set(&self, label: LabelId) {
        if self.get() != Some(label) {
            self.0.store(label.0 + 1, Ordering::Relaxed);
        }
    }
}

impl Route {
    /// Asks the pool about the current request.
    fn check(&self) -> Result<(), Failure> {
        let Settings {
            pool,
            label,
            last_label,
            ..
        } = &*self.settings;
        let options = Options {
            label: label.map(Into::into),
            ..Options::default()
        };
        let mut draft = Draft::new(&pool.engine, options, None, Via::Run);
        if label.is_none() {
            let seen = self.last_label.get().or(last_label.get());
            draft.submission.class.label = seen.unwrap_or_default();
        }
        (draft.check(&pool.engine)).map_err(|refusal| Failure::from(&Error::Refused(refusal)))
    }

    fn learn_label(&self, request: &Request) {
        if let Some(label) = request.steps().first_label(&self.settings.pool.engine) {
            self.last_label.set(label);
            self.settings.last_label.set(label);
        }
    }

    /// Adds what only the layer knows to a response that was made from a [`Failure`].
    fn complete<B>(&self, request: &Request, response: &mut Response<B>)
    where
        B: From<String> + From<&'static str>,
    {
        let Some(mut failure) = response.extensions().get::<Failure>().copied() else {
            return;
        };
        if let Some(incomplete) = failure.within(request) {
            (failure, *response) = (incomplete, incomplete.problem());
        } else if let Some(informed) = failure.with_backlog(|| self.settings.pool.retry_after()) {
            failure = informed;
            failure.mark(response);
        }
        if let Some(body) = &self.settings.error_body {
            body.put(&failure, response);
        }
    }
}

impl ErrorBody {
    fn put<B: From<String>>(&self, failure: &Failure, response: &mut Response<B>) {
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, self.content_type.clone());
        headers.remove(CONTENT_LENGTH);
        headers.remove(CONTENT_ENCODING);
        *response.body_mut() = (self.write)(failure).into();
    }
}

/// The service that [`ShedLayer`] makes.
///
/// It is ready whenever the inner service is. A full pool gives a response, not back-pressure,
/// which axum would ignore.
#[derive(Clone)]
pub struct Shed<S, C = ()> {
    classifier: C,
    inner: S,
    route: Arc<Route>,
}

impl<S: fmt::Debug, C> fmt::Debug for Shed<S, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shed")
            .field("inner", &self.inner)
            .finish_non_exhaustive()
    }
}

impl<S, C, Call, B> Service<Call> for Shed<S, C>
where
    C: Classify<Call>,
    S: Service<Call, Response = Response<B>>,
    B: From<String> + From<&'static str>,
{
    type Response = Response<B>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, call: Call) -> Self::Future {
        let mut request = self.classifier.classify(&call, Request::new());
        if let Some(timeout) = self.route.settings.timeout {
            request = request.timeout(timeout);
        }
        let mut request = Some(request);
        let admit = || self.route.check().map(|()| self.inner.call(call));
        let state = match request::enter(&mut request, admit) {
            Ok(future) => State::Admitted { future, request },
            Err(failure) => State::Refused { failure },
        };
        ResponseFuture {
            state,
            route: Arc::clone(&self.route),
        }
    }
}

pin_project_lite::pin_project! {
    /// The future of [`Shed`].
    pub struct ResponseFuture<F> {
        #[pin]
        state: State<F>,
        route: Arc<Route>,
    }
}

pin_project_lite::pin_project! {
    #[project = Projected]
    enum State<F> {
        Admitted { #[pin] future: F, request: Option<Request> },
        Refused { failure: Failure },
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: From<String> + From<&'static str>,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        match this.state.project() {
            Projected::Admitted { future, request } => {
                let polled = request::enter(request, || future.poll(cx));
                request.iter().for_each(|it| this.route.learn_label(it));
                let result = ready!(polled);
                let request = request.take().expect("it is polled to its end once");
                let mut response = result?;
                this.route.complete(&request, &mut response);
                Poll::Ready(Ok(response))
            }
            Projected::Refused { failure } => {
                let mut response = failure.problem();
                if let Some(body) = &this.route.settings.error_body {
                    body.put(failure, &mut response);
                }
                Poll::Ready(Ok(response))
            }
        }
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
