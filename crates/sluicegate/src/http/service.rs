//! The middleware for plain HTTP.

use super::route::{Answer, LayerSettings, Protocol, Route};
use super::{Classify, Failure, ShedLayer};
use crate::Request;
use http::Response;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower_layer::Layer;
use tower_service::Service;

impl<S, C: Clone> Layer<S> for ShedLayer<C> {
    type Service = Shed<S, C>;

    fn layer(&self, inner: S) -> Shed<S, C> {
        Shed {
            inner,
            route: Route::new(&self.0),
            classifier: self.1.clone(),
        }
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
    S: Service<Call, Response = Response<B>> + Clone,
    B: From<String> + From<&'static str> + 'static,
{
    type Response = Response<B>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, call: Call) -> Self::Future {
        let request = self.classifier.classify(&call, Request::new());
        let answer = Arc::clone(&self.route).admit(request, true, || self.inner.call(call));
        answer.release_if_refused(&mut self.inner);
        ResponseFuture { answer }
    }
}

pin_project_lite::pin_project! {
    /// The future of [`Shed`].
    pub struct ResponseFuture<F> {
        #[pin]
        answer: Answer<F>,
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: From<String> + From<&'static str> + 'static,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().answer.poll::<Http>(cx)
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}

struct Http;

impl<B: From<String> + From<&'static str>> Protocol<Response<B>> for Http {
    fn respond(failure: Failure) -> Response<B> {
        failure.problem()
    }

    fn failure_of(response: &Response<B>) -> Option<Failure> {
        response.extensions().get().copied()
    }

    fn update(failure: Failure, response: &mut Response<B>) {
        failure.mark(response);
    }

    fn finish(settings: &LayerSettings, failure: Failure, response: &mut Response<B>) {
        if let Some(body) = &settings.error_body {
            body.put(&failure, response);
        }
    }
}
