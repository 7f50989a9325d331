//! The tower middleware. It keeps no count of its own: axum makes a copy for every route, and a
//! count of requests would drop when a client leaves although its blocking work goes on.

use super::Failure;
use super::deadline::Scope;
use crate::decide::{self, NEVER, Nanos};
use crate::sys::clock;
use crate::{Error, Handle};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Response};
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower_layer::Layer;
use tower_service::Service;

/// Answers 503 at once, without calling the inner service, when the pool would refuse the
/// request's task. The [module](super) has an example.
///
/// Each such answer counts as one refusal in the pool's stats. A pool whose
/// [policy](crate::WhenFull) is to wait, discard or evict gets every request while it is open.
/// Put the layer only on routes that use the pool, so that health checks still answer.
#[derive(Clone)]
#[must_use]
pub struct ShedLayer(Arc<Settings>);

#[derive(Clone)]
struct Settings {
    pool: Handle,
    timeout: Nanos,
    label: Option<&'static str>,
    error_body: Option<ErrorBody>,
}

#[derive(Clone)]
struct ErrorBody {
    content_type: HeaderValue,
    write: Arc<dyn Fn(&Failure) -> String + Send + Sync>,
}

impl ShedLayer {
    /// Sheds on the state of `pool`.
    pub fn new(pool: Handle) -> Self {
        Self(Arc::new(Settings {
            pool,
            timeout: NEVER,
            label: None,
            error_body: None,
        }))
    }

    /// Gives each request this long, from when it reaches the layer.
    ///
    /// Whatever the handler awaits through [`run`](Handle::run) or
    /// [`run_with`](crate::TaskBuilder::run_with), on any pool, must end by then, or by its own or
    /// its pool's time-out if that is earlier. Work that may outlive the request does not inherit
    /// the deadline: `spawn`, `execute`, and futures spawned on the runtime. Nor is the handler
    /// itself interrupted, so a task that has [committed](crate::Current::commit) is answered.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.0).timeout = decide::nanos(timeout);
        self
    }

    /// Counts the requests that this layer sheds under a [label](crate::TaskBuilder::label).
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

impl fmt::Debug for ShedLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShedLayer")
            .field("pool", &self.0.pool.name())
            .field("timeout", &decide::between(0, self.0.timeout))
            .finish_non_exhaustive()
    }
}

impl<S> Layer<S> for ShedLayer {
    type Service = Shed<S>;

    fn layer(&self, inner: S) -> Shed<S> {
        Shed {
            inner,
            layer: self.clone(),
        }
    }
}

impl Settings {
    fn check(&self) -> Result<(), Failure> {
        let mut task = self.pool.task();
        if let Some(label) = self.label {
            task = task.label(label);
        }
        task.check()
            .map_err(|refusal| Failure::from(&Error::Refused(refusal)))
    }

    /// Adds what only the layer knows to a response that was made from a [`Failure`].
    fn complete<B: From<String>>(&self, response: &mut Response<B>) {
        let Some(mut failure) = response.extensions().get::<Failure>().copied() else {
            return;
        };
        if let Some(informed) = failure.with_backlog(|| self.pool.retry_after()) {
            failure = informed;
            failure.mark(response);
        }
        if let Some(body) = &self.error_body {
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
#[derive(Clone, Debug)]
pub struct Shed<S> {
    inner: S,
    layer: ShedLayer,
}

impl<S, Request, B> Service<Request> for Shed<S>
where
    S: Service<Request, Response = Response<B>>,
    B: From<String> + From<&'static str>,
{
    type Response = Response<B>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let settings = &self.layer.0;
        let deadline = clock::now().saturating_add(settings.timeout);
        let _scope = Scope::enter(deadline);
        match settings.check() {
            Ok(()) => ResponseFuture {
                state: State::Admitted {
                    settings: Arc::clone(settings),
                    future: self.inner.call(request),
                    deadline,
                },
            },
            Err(failure) => ResponseFuture {
                state: State::Refused {
                    body: settings.error_body.clone(),
                    failure,
                },
            },
        }
    }
}

pin_project_lite::pin_project! {
    /// The future of [`Shed`].
    pub struct ResponseFuture<F> {
        #[pin]
        state: State<F>,
    }
}

pin_project_lite::pin_project! {
    #[project = Projected]
    enum State<F> {
        Admitted { #[pin] future: F, deadline: Nanos, settings: Arc<Settings> },
        Refused { failure: Failure, body: Option<ErrorBody> },
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: From<String> + From<&'static str>,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        match self.project().state.project() {
            Projected::Admitted {
                future,
                deadline,
                settings,
            } => {
                let _scope = Scope::enter(*deadline);
                let mut response = ready!(future.poll(cx))?;
                settings.complete(&mut response);
                Poll::Ready(Ok(response))
            }
            Projected::Refused { failure, body } => {
                let mut response = failure.problem();
                if let Some(body) = body {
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
