//! The two ways to guard a blocking handler, each as a bare service and as a router.

use std::convert::Infallible;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{BoxError, Router, routing::get};
use sluicegate::{Handle, http::ShedLayer};
use tower::limit::GlobalConcurrencyLimitLayer;
use tower::load_shed::error::Overloaded;
use tower::{Layer, Service, ServiceBuilder, service_fn};

pub(crate) const WORKERS: usize = 2;
pub(crate) const QUEUE: usize = 200;
const TIMEOUT: Duration = Duration::from_secs(60);

/// What a server needs of a service.
pub(crate) trait App:
    Service<Request, Response = Response, Error = Infallible, Future: Send>
    + Clone
    + Send
    + Sync
    + 'static
{
}

impl<S> App for S where
    S: Service<Request, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// In a request's extensions, it keeps the request's work from ending while it is locked.
pub(crate) type Hold = Arc<RwLock<()>>;

fn work(mut request: Request) -> impl FnOnce() -> &'static str {
    let hold = request.extensions_mut().remove::<Hold>();
    move || {
        drop(hold.as_deref().map(RwLock::read));
        "done"
    }
}

pub(crate) fn our_service(pool: Handle) -> impl App {
    let layer = ShedLayer::new(pool.clone()).timeout(TIMEOUT);
    layer.layer(service_fn(move |request| {
        let answer = pool.run(work(request));
        async { Ok(answer.await.into_response()) }
    }))
}

pub(crate) fn our_router(pool: Handle) -> impl App {
    let handler = async |State(pool): State<Handle>, request| pool.run(work(request)).await;
    Router::new()
        .route("/", get(handler))
        .route_layer(ShedLayer::new(pool.clone()).timeout(TIMEOUT))
        .with_state(pool)
}

pub(crate) fn tower_service() -> impl App {
    guard(
        service_fn(async |request| Ok(blocking(request).await)),
        &limit(),
    )
}

pub(crate) fn tower_router() -> impl App {
    let limit = limit();
    Router::new()
        .route("/", get(blocking))
        .route_layer(tower::layer::layer_fn(move |route| guard(route, &limit)))
        .with_state(())
}

async fn blocking(request: Request) -> Response {
    let answer = tokio::task::spawn_blocking(work(request)).await;
    answer
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        .into_response()
}

/// As many requests as the pool holds.
fn limit() -> GlobalConcurrencyLimitLayer {
    GlobalConcurrencyLimitLayer::new(WORKERS + QUEUE)
}

/// `map_result` spares it the allocation that axum's `HandleErrorLayer` would make.
fn guard<S: App>(inner: S, limit: &GlobalConcurrencyLimitLayer) -> impl App + use<S> {
    ServiceBuilder::new()
        .map_err(|_: BoxError| -> Infallible { unreachable!("every error has become a response") })
        .map_result(|result: Result<_, _>| Ok::<_, BoxError>(result.unwrap_or_else(explain)))
        .load_shed()
        .layer(limit)
        .timeout(TIMEOUT)
        .service(inner)
}

/// The same 503 as ours, but all of it constant.
fn explain(error: BoxError) -> Response {
    if !error.is::<Overloaded>() {
        return StatusCode::GATEWAY_TIMEOUT.into_response();
    }
    let mut response = Response::new(Body::from(concat!(
        r#"{"type":"about:blank","title":"Service Unavailable","status":503,"code":"overloaded","#,
        r#""detail":"The service is overloaded and did not start the work."}"#
    )));
    *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    let content_type = const { HeaderValue::from_static("application/problem+json") };
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, content_type);
    headers.insert(RETRY_AFTER, const { HeaderValue::from_static("1") });
    response
}
