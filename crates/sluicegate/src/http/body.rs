//! A response's body that is streamed inside its request, so that its tasks keep the key and priority.

use crate::Request;
use crate::api::request;
use http_body::{Body, Frame, SizeHint};
use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Has the rest of `body` made inside `request`, with no deadline, if it is axum's or tonic's and is
/// not complete already. Those can hold any other body, so the response keeps its type.
pub(super) fn continue_in(request: &Request, body: &mut dyn Any) {
    #[cfg(feature = "axum")]
    if let Some(body) = body.downcast_mut() {
        wrap(request, body, axum_core::body::Body::new);
    }
    #[cfg(feature = "tonic")]
    if let Some(body) = body.downcast_mut() {
        wrap(request, body, tonic::body::Body::new);
    }
}

fn wrap<B: Body + Default>(request: &Request, body: &mut B, new: fn(InRequest<B>) -> B) {
    if !body.is_end_stream() && body.size_hint().exact().is_none() {
        let mut request = request.clone();
        request.deadline = None;
        request.steps().note_response();
        *body = new(InRequest {
            request: Some(request),
            body: std::mem::take(body),
        });
    }
}

struct InRequest<B> {
    body: B,
    request: Option<Request>,
}

impl<B: Body + Unpin> Body for InRequest<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let Self { request, body } = self.get_mut();
        request::enter(request, || Pin::new(body).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
