//! The bearer token.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use uuid::Uuid;

use super::{Config, Problem};
use crate::service::Throttle;

/// The secret that opens all but the catalogue. `Debug` does not show it.
#[derive(Clone)]
pub(crate) struct Token(Arc<str>);

impl Token {
    pub(crate) fn random() -> Self {
        Self(Uuid::new_v4().simple().to_string().into())
    }

    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }

    pub(super) fn opens(&self, request: &Request) -> bool {
        let header = request
            .headers()
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        header
            .and_then(|value| value.split_once(' '))
            .is_some_and(|(scheme, token)| {
                scheme.eq_ignore_ascii_case("Bearer")
                    && token.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
            })
    }
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("must be one or more ASCII characters, with no spaces");
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

pub(super) async fn require_token(
    State(config): State<Config>,
    request: Request,
    next: Next,
) -> Response {
    if config.token.opens(&request) {
        return next.run(request).await;
    }
    if request.headers().contains_key(AUTHORIZATION) {
        static WARNINGS: Throttle = Throttle::new();
        static SINCE_START: AtomicU64 = AtomicU64::new(0);
        let since_start = SINCE_START.fetch_add(1, Ordering::Relaxed) + 1;
        if WARNINGS.is_due() {
            let client = config.client(&request);
            tracing::warn!(?client, since_start, "refused a wrong token");
        }
    }
    let detail = "send the service's token as `Authorization: Bearer TOKEN`";
    (
        [(WWW_AUTHENTICATE, "Bearer")],
        Problem::new(StatusCode::UNAUTHORIZED, "E_UNAUTHORIZED", detail),
    )
        .into_response()
}
