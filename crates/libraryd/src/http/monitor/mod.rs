//! `/metrics` and `/ops`. Neither uses a pool, so both answer while every worker is stuck.

mod database;
mod requests;

use std::sync::Arc;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use serde::Deserialize;
use sluicegate::ops::{Change, Ops};
use sluicegate::prometheus::PoolCollector;

use super::{Config, Problem, auth, body, request};
use crate::service::{self, Pools};
use database::DatabaseCollector;
use requests::Requests;

pub(crate) struct Monitor {
    routes: Router,
    requests: Arc<Requests>,
}

impl Monitor {
    pub(crate) fn new(pools: &Pools, service: &service::Config, config: &Config) -> Self {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(PoolCollector::new(pools.handles())));
        let own = registry.sub_registry_with_prefix("libraryd");
        own.register_collector(Box::new(DatabaseCollector::new(service)));
        let requests = Arc::new(Requests::register(own));

        let tuning = Ops::new([pools.readers.handle(), pools.writers.handle()])
            .tunable(
                pools.readers.resizer(),
                at_most(service.max_readers, "LIBRARYD_DB_CONNECTIONS"),
            )
            .tunable(
                pools.writers.resizer(),
                at_most(service.database.writers(), "this database"),
            );
        let data = tuning
            .api()
            .route_layer(map_response(restate_error))
            .route_layer(from_fn_with_state(config.client_timeout, body::receive));
        let guard = from_fn_with_state(config.token.clone(), auth::require_token);
        let routes = Router::new()
            .nest("/ops", Ops::page().merge(data.route_layer(guard.clone())))
            .route("/ops/", get(Redirect::permanent("/ops")))
            .route("/metrics", get(scrape).route_layer(guard))
            .with_state(Arc::new(registry));
        Self { routes, requests }
    }

    pub(super) fn routes(&self) -> Router {
        self.routes.clone()
    }

    /// Gives each request to `app` its id, renders its error, and counts it.
    pub(super) fn observe(&self, app: Router) -> Router {
        app.layer(from_fn_with_state(Arc::clone(&self.requests), observe))
    }
}

/// Two jobs in one layer, because every request pays for each layer, refused or not.
async fn observe(State(requests): State<Arc<Requests>>, request: Request, next: Next) -> Response {
    let flight = requests.begin(&request);
    let response = request::identify(request, next).await;
    flight.end(&response);
    response
}

/// Every thread owns a connection, so a limit on threads keeps the connection budget.
fn at_most(threads: usize, source: &str) -> impl Fn(&Change) -> Result<(), String> + use<> {
    let reason = format!(
        "too many `threads`: each owns a connection, and {source} allows this pool {threads}"
    );
    move |change| {
        if change.most_threads() > Some(threads) {
            Err(reason.clone())
        } else {
            Ok(())
        }
    }
}

async fn scrape(State(registry): State<Arc<Registry>>) -> Result<impl IntoResponse, Problem> {
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).map_err(|_| Problem::internal())?;
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
}

/// Gives an error of the page's API one of our codes, and keeps its words.
async fn restate_error(response: Response) -> Response {
    #[derive(Deserialize)]
    struct Theirs {
        detail: String,
        field: Option<String>,
    }

    let status = response.status();
    let code = match status {
        StatusCode::BAD_REQUEST => "E_VALIDATION_FAILED",
        StatusCode::NOT_FOUND => "E_NOT_FOUND",
        StatusCode::UNSUPPORTED_MEDIA_TYPE => "E_UNSUPPORTED_MEDIA_TYPE",
        _ => return response,
    };
    let body = to_bytes(response.into_body(), usize::MAX)
        .await
        .unwrap_or_default();
    match serde_json::from_slice(&body) {
        Ok(Theirs { detail, field }) => Problem::new(status, code, detail)
            .blaming(field)
            .into_response(),
        Err(_) => status.into_response(),
    }
}
