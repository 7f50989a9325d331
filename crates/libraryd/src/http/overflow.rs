//! Requests on connections past `MAX_CONNECTIONS`.

use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{Config, Problem};
use crate::service::Service;

/// The process is still alive, and must not be restarted for having too many clients. Its operators
/// need to see it now most of all.
const ALWAYS_SERVED: [&str; 3] = ["/healthz", "/metrics", "/ops"];

pub(super) async fn refuse(
    State((service, config)): State<(Arc<Service>, Config)>,
    request: Request,
    next: Next,
) -> Response {
    let route = request.extensions().get().map_or("", MatchedPath::as_str);
    if ALWAYS_SERVED.iter().any(|start| route.starts_with(start)) {
        return next.run(request).await;
    }
    // No pool is asked, but one must count it, or /ops would say that all is well.
    let task = if request.method().is_safe() {
        service.readers.task().priority(config.priority(&request))
    } else {
        service.writers.task()
    };
    let _ = task.label("connection").key(config.key(&request)).refuse();
    Problem::overloaded("the service has too many connections; nothing ran").into_response()
}
