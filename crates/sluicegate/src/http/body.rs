//! A response's body that is streamed inside its request, so that its tasks keep the key and priority.

use super::Failure;
use super::route::Route;
use crate::api::request;
use crate::{Error, Request};
use http_body::{Body, Frame, SizeHint};
use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

/// Has the rest of `body` made inside `request`, with no deadline, if it is axum's or tonic's and is
/// not complete already. Those can hold any other body, so the response keeps its type.
///
/// If the route's bodies run tasks and its handler has not, this is the last moment to refuse it.
pub(super) fn continue_in(
    request: &Request,
    route: &Arc<Route>,
    body: &mut dyn Any,
) -> Result<(), Failure> {
    #[cfg(feature = "axum")]
    if let Some(body) = body.downcast_mut() {
        wrap(request, route, body, axum_core::body::Body::new)?;
    }
    #[cfg(feature = "tonic")]
    if let Some(body) = body.downcast_mut() {
        wrap(request, route, body, tonic::body::Body::new)?;
    }
    Ok(())
}

fn wrap<B: Body + Default>(
    request: &Request,
    route: &Arc<Route>,
    body: &mut B,
    new: fn(InRequest<B>) -> B,
) -> Result<(), Failure> {
    if body.is_end_stream() || body.size_hint().exact().is_some() {
        return Ok(());
    }
    let mut request = request.clone();
    request.deadline = None;
    if route.has_tasks_in_bodies() {
        let refused = |no| Failure::from(&Error::Refused(no));
        request.enter(|| request.steps().judge_ahead().map_err(refused))?;
    }
    let route = (!route.has_run_task(&request)).then(|| Arc::clone(route));
    request.steps().note_response();
    *body = new(InRequest {
        request: Some(request),
        body: std::mem::take(body),
        route,
    });
    Ok(())
}

struct InRequest<B> {
    body: B,
    request: Option<Request>,
    /// Until the request has its first task, the route to tell of that.
    route: Option<Arc<Route>>,
}

impl<B: Body + Unpin> Body for InRequest<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.get_mut();
        let frame = request::enter(&mut this.request, || {
            Pin::new(&mut this.body).poll_frame(cx)
        });
        if let Some(request) = &this.request
            && let Some(route) = this.route.take_if(|it| it.has_run_task(request))
        {
            route.note_task_in_body();
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
