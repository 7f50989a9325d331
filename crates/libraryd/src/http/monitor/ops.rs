//! The API of the live page, within the service's limits and with its error codes.

use axum::Router;
use axum::body::to_bytes;
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use sluicegate::ops::{Change, Ops};

use crate::http::{Config, Problem, body};
use crate::service::{self, Pools};

pub(super) fn api(pools: &Pools, service: &service::Config, config: &Config) -> Router {
    Ops::new([pools.readers.handle(), pools.writers.handle()])
        .show_keys()
        .tunable(
            pools.readers.resizer(),
            at_most(service.max_readers, "LIBRARYD_DB_CONNECTIONS"),
        )
        .tunable(
            pools.writers.resizer(),
            at_most(service.database.writers(), "this database"),
        )
        .api()
        .route_layer(map_response(restate_error))
        .route_layer(from_fn_with_state(config.client_timeout, body::receive))
}

/// Every thread owns a connection, so a limit on threads keeps the connection budget.
fn at_most(threads: usize, source: &str) -> impl Fn(&Change) -> Result<(), String> + use<> {
    let why = format!("each thread owns a connection, and {source} allows no more");
    move |change| {
        let fields = [
            ("threads", change.threads),
            ("maxThreads", change.max_threads),
        ];
        match fields.iter().find(|(_, value)| *value > Some(threads)) {
            Some((field, _)) => Err(format!("`{field}` may be {threads} at most: {why}")),
            None => Ok(()),
        }
    }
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
