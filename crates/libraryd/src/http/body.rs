//! Receiving a write whole, within limits, before any pool is asked for room.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use ring::digest::{Context, SHA256};
use tokio::time::timeout;

use super::Problem;
use super::request::RequestId;
use crate::domain::Invalid;
use crate::service::{Command, Idempotency};

pub(super) const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
/// The longest fields still fit when each character is written as an escaped surrogate pair.
const MAX_BODY_BYTES: usize = 64 * 1024;
const DISCARD_TIME: Duration = Duration::from_secs(2);
const MAX_KEY_LEN: usize = 255;

/// Buffers the body, and gives the handler its [`Command`] as an extension.
pub(super) async fn receive(
    State(limit): State<Duration>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (mut head, body) = request.into_parts();
    let body = buffer(body, limit).await?;
    let RequestId(request_id) = head
        .extensions
        .get()
        .cloned()
        .ok_or_else(Problem::internal)?;
    let idempotency = key(&head)?.map(|key| Idempotency {
        key,
        fingerprint: fingerprint(&head, &body),
    });
    head.extensions.insert(Command {
        request_id,
        idempotency,
    });
    Ok(next.run(Request::from_parts(head, body.into())).await)
}

async fn buffer(mut body: Body, limit: Duration) -> Result<Bytes, Problem> {
    if body.size_hint().lower() <= MAX_BODY_BYTES as u64 {
        match timeout(limit, Limited::new(&mut body, MAX_BODY_BYTES).collect()).await {
            Ok(Ok(whole)) => return Ok(whole.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {}
            Ok(Err(_)) => {
                return Err(Invalid::new("body", "is cut short or wrongly chunked").into());
            }
            Err(_) => {
                let detail = format!("the body did not arrive within {limit:?}");
                return Err(Problem::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "E_REQUEST_TIMEOUT",
                    detail,
                ));
            }
        }
    }
    // Many clients read only after they have sent everything. Closing now would show them a broken
    // pipe in place of the answer.
    let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(timeout(limit.min(DISCARD_TIME), discard));
    let detail = format!("a body holds at most {MAX_BODY_BYTES} bytes");
    Err(Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "E_BODY_TOO_LARGE",
        detail,
    ))
}

/// The standard wants the key in quotes, and most clients send it bare. Both are the same key.
fn key(head: &Parts) -> Result<Option<String>, Invalid> {
    let mut values = head.headers.get_all(IDEMPOTENCY_KEY).iter();
    let Some(value) = values.next() else {
        return Ok(None);
    };
    let text = value.to_str().unwrap_or_default();
    let key = text
        .strip_prefix('"')
        .and_then(|text| text.strip_suffix('"'))
        .unwrap_or(text);
    if values.next().is_some() || !(1..=MAX_KEY_LEN).contains(&key.len()) {
        return Err(Invalid::new(
            IDEMPOTENCY_KEY,
            format!("must be one value of 1 to {MAX_KEY_LEN} ASCII characters"),
        ));
    }
    Ok(Some(key.to_owned()))
}

fn fingerprint(head: &Parts, body: &[u8]) -> String {
    let mut digest = Context::new(&SHA256);
    digest.update(format!("{} {}\n", head.method, head.uri.path()).as_bytes());
    digest.update(body);
    digest
        .finish()
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
