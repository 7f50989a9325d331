//! `/healthz` and `/readyz`, which wait in no queue.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::App;
use crate::http::Problem;

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

const OK: Json<Health> = Json(Health { status: "ok" });

/// Whether the process is alive
#[utoipa::path(
    get, path = "/healthz", tag = "health",
    responses((status = OK, description = "It is", body = Health))
)]
pub(super) async fn alive() -> Json<Health> {
    OK
}

/// Whether the database answers and the process is not shutting down
#[utoipa::path(
    get, path = "/readyz", tag = "health",
    responses((status = OK, description = "It is ready", body = Health))
)]
pub(super) async fn ready(State(service): App) -> Result<Json<Health>, Problem> {
    if service.readiness.is_stopping() {
        Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "E_SHUTTING_DOWN",
            "the service is shutting down",
        ))
    } else if service.readiness.database_answers().await {
        Ok(OK)
    } else {
        Err(Problem::database_unavailable())
    }
}
