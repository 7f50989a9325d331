//! The only part that knows status codes.

mod auth;
mod body;
mod desk;
mod extract;
mod fairness;
mod monitor;
mod openapi;
mod overflow;
mod problem;
mod request;
mod routes;
mod server;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderName, StatusCode};
use axum::middleware::{from_extractor, from_fn_with_state};
use axum::response::IntoResponse;
use sluicegate::Handle;
use sluicegate::http::ShedLayer;
use tower_http::catch_panic::CatchPanicLayer;
use utoipa_axum::router::OpenApiRouter;

use crate::service::Service;
pub(crate) use auth::Token;
pub(crate) use monitor::Monitor;
use problem::Problem;
pub(crate) use server::Server;

#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub(crate) token: Token,
    /// From when a request has arrived whole until it is answered.
    pub(crate) request_timeout: Duration,
    /// For each thing that is awaited from a client.
    pub(crate) client_timeout: Duration,
    pub(crate) max_connections: usize,
    /// Names the client, where the peer is a proxy.
    pub(crate) client_header: Option<HeaderName>,
}

/// What answers a connection.
pub(crate) struct Routers {
    serving: Router,
    /// For a connection past the limit.
    refusing: Router,
}

/// Every route with its middleware. A request meets the layers from the last to the first.
pub(crate) fn router(service: Arc<Service>, monitor: &Monitor, config: &Config) -> Routers {
    let shed = |pool: &Handle| {
        let keys = config.clone();
        ShedLayer::new(pool.clone())
            .timeout(config.request_timeout)
            .key(move |request: &Request| keys.key(request))
    };
    let guard = from_fn_with_state(config.clone(), auth::require_token);
    let priorities = config.clone();
    let shed_reads =
        shed(&service.readers).priority(move |request: &Request| priorities.priority(request));
    let refuse = from_fn_with_state((Arc::clone(&service), config.clone()), overflow::refuse);

    let open = routes::open_reads()
        .route_layer(shed_reads.clone())
        .merge(routes::health());
    let reads = routes::guarded_reads().route_layer(shed_reads);
    let writes = routes::writes()
        .route_layer(shed(&service.writers))
        .route_layer(from_extractor::<extract::NoParams>())
        // Before the deadline starts, so that a slow upload is not taken for overload.
        .route_layer(from_fn_with_state(config.client_timeout, body::receive));
    let guarded = openapi::needing_token(reads.merge(writes)).route_layer(guard);

    let (api, document) = OpenApiRouter::with_openapi(openapi::base())
        .merge(open)
        .merge(guarded)
        .split_for_parts();
    let app = api
        .merge(desk::signing_out(openapi::docs_page(document)))
        .merge(desk::routes())
        // By default a wrong method would meet the layers of one of the right ones.
        .method_not_allowed_fallback(StatusCode::METHOD_NOT_ALLOWED)
        .with_state(service)
        .merge(desk::signing_out(monitor.routes()))
        .layer(CatchPanicLayer::custom(|_| {
            Problem::internal().into_response()
        }));
    Routers {
        refusing: monitor.observe(app.clone().layer(refuse)),
        serving: monitor.observe(app),
    }
}
