//! The JSON routes.

use super::change::Invalid;
use super::recorder::Recorder;
use super::report::{PoolReport, Report, SettingsReport};
use super::tuning::{Denied, Tuning};
use super::{Change, Ops};
use crate::Handle;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::sync::Arc;

struct Api {
    pools: Vec<Handle>,
    recorder: Recorder,
    tuning: Tuning,
    shows_keys: bool,
}

pub(super) fn router<S: Clone + Send + Sync + 'static>(ops: Ops) -> Router<S> {
    let recorder = Recorder::start(&ops.pools);
    Router::new()
        .route("/api/pools", get(show))
        .route("/api/pools/{name}", patch(tune))
        .with_state(Arc::new(Api {
            pools: ops.pools,
            recorder,
            tuning: ops.tuning,
            shows_keys: ops.shows_keys,
        }))
}

#[derive(Deserialize)]
struct Known {
    /// The time of the last sample that the client has.
    #[serde(default)]
    after: u64,
}

async fn show(
    State(api): State<Arc<Api>>,
    known: Result<Query<Known>, QueryRejection>,
) -> Result<Response, Problem> {
    let known = known.map_err(|_| Invalid::field("after", "must be the `at` of one sample"))?;
    let pools = api.pools.iter().enumerate().map(|(index, pool)| {
        let (mut recent, samples) = api.recorder.read(index, known.after);
        if !api.shows_keys {
            recent.hide_keys();
        }
        PoolReport::new(pool, &recent, samples, api.tuning.allows(pool.name()))
    });
    let report = Report {
        started: api.recorder.started(),
        pools: pools.collect(),
    };
    Ok(([(CACHE_CONTROL, "no-store")], Json(report)).into_response())
}

/// By name, since the path at which the API is mounted may have parameters too.
#[derive(Deserialize)]
struct Named {
    name: String,
}

/// Another site cannot make a browser send this: both the method and the media type need CORS.
async fn tune(
    State(api): State<Arc<Api>>,
    named: Result<Path<Named>, PathRejection>,
    fields: Result<Json<Map<String, Value>>, JsonRejection>,
) -> Result<Json<SettingsReport>, Problem> {
    let Path(Named { name }) =
        named.map_err(|error| Problem::new(error.status(), error.body_text()))?;
    if !api.pools.iter().any(|pool| pool.name() == name) {
        return Err(Problem::new(
            StatusCode::NOT_FOUND,
            format!("there is no pool named {name:?}"),
        ));
    }
    let Json(fields) = fields.map_err(|error| match error {
        JsonRejection::JsonDataError(_) => {
            Invalid::whole("the body must be an object".into()).into()
        }
        _ => Problem::new(error.status(), error.body_text()),
    })?;
    match api.tuning.apply(&name, &Change::parse(fields)?) {
        Ok(stats) => Ok(Json(SettingsReport::of(&stats))),
        Err(Denied::Invalid(why)) => Err(why.into()),
        Err(Denied::Off) => Err(Problem::new(
            StatusCode::FORBIDDEN,
            "tuning is off for this pool".into(),
        )),
    }
}

/// An error, as RFC 9457 has it.
#[derive(Serialize)]
struct Problem {
    #[serde(skip)]
    code: StatusCode,
    status: u16,
    title: Option<&'static str>,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    fn new(code: StatusCode, detail: String) -> Self {
        Self {
            code,
            status: code.as_u16(),
            title: code.canonical_reason(),
            detail,
            field: None,
        }
    }
}

impl From<Invalid> for Problem {
    fn from(Invalid { field, detail }: Invalid) -> Self {
        Self {
            field,
            ..Self::new(StatusCode::BAD_REQUEST, detail)
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (
            self.code,
            [(CONTENT_TYPE, "application/problem+json")],
            Json(self),
        )
            .into_response()
    }
}
