//! What every request gets: an id, a span, and errors in one format.

use std::time::Instant;

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;
use uuid::Uuid;

use super::problem;

const X_REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_ID_LEN: usize = 128;

/// Names a request in its response, its log lines and the audit trail.
#[derive(Debug, Clone)]
pub(super) struct RequestId(pub(super) String);

impl RequestId {
    /// Keeps the id that a proxy or the client gave, if it is safe to put in a log line.
    fn of(request: &Request) -> Self {
        let is_plain = |id: &&str| {
            (1..=MAX_ID_LEN).contains(&id.len())
                && id
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
        };
        let given = request
            .headers()
            .get(X_REQUEST_ID)
            .and_then(|id| id.to_str().ok())
            .filter(is_plain);
        Self(given.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned))
    }
}

pub(super) async fn identify(mut request: Request, next: Next) -> Response {
    let id = RequestId::of(&request);
    // At the highest level, so that a line of any level has it. The query is left out: what
    // somebody searches for is their own business.
    let span = tracing::error_span!("request", request_id = %id.0, method = %request.method(), path = ?request.uri().path());
    request.extensions_mut().insert(id.clone());

    let started = Instant::now();
    let mut response = problem::render(next.run(request).instrument(span.clone()).await, &id.0);
    span.in_scope(|| tracing::debug!(status = response.status().as_u16(), elapsed = ?started.elapsed(), "answered"));
    response.headers_mut().insert(
        X_REQUEST_ID,
        HeaderValue::try_from(id.0).expect("an id is plain ASCII"),
    );
    response
}
