//! `/metrics` and `/ops`. Neither uses a pool, so both answer while every worker is stuck.

mod database;
mod ops;
mod requests;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use sluicegate::ops::Page;
use sluicegate::prometheus::PoolCollector;

use super::{Config, Problem, auth, request};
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

        let guard = from_fn_with_state(config.clone(), auth::require_token);
        let data = ops::api(pools, service, config).route_layer(guard.clone());
        let page = Page::new()
            .link("Desk", "/")
            .link("API", "/docs/")
            .token_hint("libraryd prints it when it starts, unless LIBRARYD_TOKEN sets it.");
        let routes = Router::new()
            .route("/ops/", get(Redirect::permanent("/ops")))
            .route("/metrics", get(scrape).route_layer(guard))
            .with_state(Arc::new(registry))
            .nest("/ops", page.router().merge(data));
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

async fn scrape(State(registry): State<Arc<Registry>>) -> Result<impl IntoResponse, Problem> {
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).map_err(|_| Problem::internal())?;
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
}
