//! Extractors whose errors name the field.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::Problem;
use crate::domain::Invalid;

/// The longest title still fits when each character takes four escaped bytes.
const MAX_QUERY_BYTES: usize = 16 * 1024;

/// The `{id}` in a path.
pub(super) struct Id(pub(super) i64);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(head, state).await;
        Ok(Self(
            path.map_err(|_| Invalid::new("id", "must be a 64-bit integer"))?
                .0,
        ))
    }
}

/// The query string.
pub(super) struct Params<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = head.uri.query().unwrap_or_default();
        if query.len() > MAX_QUERY_BYTES {
            return Err(
                Invalid::new("query", format!("must be at most {MAX_QUERY_BYTES} bytes")).into(),
            );
        }
        // The parser would replace the bytes, and answer a search that nobody asked for.
        if percent_decode_str(query).decode_utf8().is_err() {
            return Err(Invalid::new("query", "must be percent-encoded UTF-8").into());
        }
        let parser = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        Ok(Self(named(parser, "query")?))
    }
}

/// The query string of a route that takes none. One such as `?dryRun=true` must not be ignored.
pub(super) type NoParams = Params<NoFields>;

/// A JSON object in the body.
pub(super) struct Object<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Object<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        if !is_json(&request) {
            let detail = "send the body with `Content-Type: application/json`";
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "E_UNSUPPORTED_MEDIA_TYPE",
                detail,
            ));
        }
        Ok(Self(object(&bytes(request, state).await?)?))
    }
}

/// A JSON object in the body, which may also be left out or be `null`.
pub(super) struct Optional<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned + Default> FromRequest<S> for Optional<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let body = bytes(request, state).await?;
        match body.trim_ascii() {
            b"" | b"null" => Ok(Self(T::default())),
            text => Ok(Self(object(text)?)),
        }
    }
}

/// The body of a request that takes no input.
pub(super) type NoBody = Optional<NoFields>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoFields {}

async fn bytes(request: Request, state: &(impl Send + Sync)) -> Result<Bytes, Invalid> {
    let body = Bytes::from_request(request, state).await;
    body.map_err(|error| Invalid::new("body", error))
}

fn object<T: DeserializeOwned>(body: &[u8]) -> Result<T, Invalid> {
    // serde would also fill a struct from an array, by position.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Invalid::new("body", "must be a JSON object"));
    }
    let mut parser = serde_json::Deserializer::from_slice(body);
    let value = named(&mut parser, "body")?;
    parser.end().map_err(|error| Invalid::new("body", error))?;
    Ok(value)
}

fn is_json(request: &Request) -> bool {
    let header = request
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let essence = header
        .and_then(|value| value.split(';').next())
        .unwrap_or_default()
        .trim();
    ["application/json", "application/merge-patch+json"]
        .iter()
        .any(|json| essence.eq_ignore_ascii_case(json))
}

/// Deserializes, and blames the field at fault, or else the `whole`.
fn named<'de, T: Deserialize<'de>>(
    parser: impl Deserializer<'de>,
    whole: &str,
) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(parser).map_err(|error| {
        let reason = error.inner().to_string();
        let field = match error.path().iter().next() {
            Some(serde_path_to_error::Segment::Map { key }) => key,
            // A missing or doubled field has no path, only its name in serde's message.
            _ => reason
                .split_once(" field `")
                .and_then(|(_, rest)| rest.split('`').next())
                .unwrap_or(whole),
        };
        Invalid::new(field, &reason)
    })
}

/// For `#[serde(default, deserialize_with)]`: only an absent field is `None`. A `null` is left to
/// `T`, so it clears an optional field and is an error for any other.
pub(super) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    parser: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(parser).map(Some)
}
