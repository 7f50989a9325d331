//! Errors as RFC 9457 problem documents, and the status and code of each.

use std::borrow::Cow;

use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sluicegate::http::{Failure, FailureKind};
use utoipa::ToSchema;

use crate::domain::{Denied, Invalid};
use crate::{service, store};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// An error response. It travels as an extension of the response until [`render`] writes the body,
/// and stays there for outer layers to read.
#[derive(Debug, Clone)]
pub(super) struct Problem {
    status: StatusCode,
    pub(super) code: &'static str,
    detail: Cow<'static, str>,
    field: Option<String>,
}

/// The body of every error.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Problem)]
pub(super) struct Document<'a> {
    /// Always `about:blank`: `code` tells errors apart.
    r#type: &'a str,
    title: &'a str,
    status: u16,
    #[schema(example = "E_NO_COPY_AVAILABLE")]
    code: &'a str,
    detail: &'a str,
    /// The input at fault, with `E_VALIDATION_FAILED`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'a str>,
    request_id: &'a str,
}

impl Problem {
    pub(super) fn new(
        status: StatusCode,
        code: &'static str,
        detail: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self {
            status,
            code,
            detail: detail.into(),
            field: None,
        }
    }

    pub(super) fn blaming(self, field: Option<String>) -> Self {
        Self { field, ..self }
    }

    pub(super) fn internal() -> Self {
        let detail = "the service has a fault; its log has the cause under this request id";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "E_INTERNAL", detail)
    }

    pub(super) fn overloaded(detail: &'static str) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "E_SERVICE_OVERLOADED",
            detail,
        )
    }

    pub(super) fn database_unavailable() -> Self {
        let detail = "the database is unavailable or did not finish in time; nothing changed";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "E_DB_UNAVAILABLE", detail)
    }

    /// For an error that the framework answered by itself.
    fn plain(status: StatusCode) -> Self {
        match status {
            StatusCode::NOT_FOUND => {
                Self::new(status, "E_NOT_FOUND", "there is no such route; see /docs")
            }
            StatusCode::METHOD_NOT_ALLOWED => Self::new(
                status,
                "E_METHOD_NOT_ALLOWED",
                "`Allow` lists this route's methods",
            ),
            _ if status.is_client_error() => {
                Self::new(status, "E_VALIDATION_FAILED", "the request is not valid")
            }
            _ => Self::internal(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

/// Gives an error response its body, whichever layer made it.
pub(super) fn render(response: Response, request_id: &str) -> Response {
    if response.status().as_u16() < 400 {
        return response;
    }
    let (mut head, _) = response.into_parts();
    let problem = head
        .extensions
        .remove::<Problem>()
        .or_else(|| head.extensions.get::<Failure>().map(Problem::from))
        .unwrap_or_else(|| Problem::plain(head.status));
    let document = Document {
        r#type: "about:blank",
        title: problem.status.canonical_reason().unwrap_or_default(),
        status: problem.status.as_u16(),
        code: problem.code,
        detail: &problem.detail,
        field: problem.field.as_deref(),
        request_id,
    };
    let body = serde_json::to_vec(&document).expect("strings and numbers are valid JSON");
    head.status = problem.status;
    head.headers
        .insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    head.headers.insert(CONTENT_LENGTH, body.len().into());
    if head.status == StatusCode::SERVICE_UNAVAILABLE {
        head.headers.entry(RETRY_AFTER).or_insert(1.into());
    }
    head.extensions.insert(problem);
    Response::from_parts(head, body.into())
}

impl IntoResponse for service::Error {
    fn into_response(self) -> Response {
        match self {
            Self::Invalid(invalid) => Problem::from(invalid).into_response(),
            Self::Denied(denied) => Problem::from(denied).into_response(),
            Self::Store(error) => Problem::from(error).into_response(),
            Self::Pool(error) => error.into_response(),
        }
    }
}

/// The pool's responses, the shedding layer's among them, carry a [`Failure`] and their `Retry-After`.
impl From<&Failure> for Problem {
    fn from(failure: &Failure) -> Self {
        match failure.kind() {
            FailureKind::Overloaded => Self::overloaded("the service is overloaded; nothing ran"),
            FailureKind::Unavailable => {
                Self::overloaded("the service is not taking work; nothing ran")
            }
            FailureKind::TimedOut => Self::database_unavailable(),
            _ => Self::internal(),
        }
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        let detail = invalid.to_string();
        Self::new(StatusCode::BAD_REQUEST, "E_VALIDATION_FAILED", detail)
            .blaming(Some(invalid.field))
    }
}

impl From<Denied> for Problem {
    fn from(denied: Denied) -> Self {
        let missing = StatusCode::NOT_FOUND;
        let conflict = StatusCode::CONFLICT;
        let (status, code) = match denied {
            Denied::BookNotFound => (missing, "E_BOOK_NOT_FOUND"),
            Denied::MemberNotFound => (missing, "E_MEMBER_NOT_FOUND"),
            Denied::LoanNotFound => (missing, "E_LOAN_NOT_FOUND"),
            Denied::DuplicateIsbn => (conflict, "E_DUPLICATE_ISBN"),
            Denied::CopiesOnLoan(_) => (conflict, "E_COPIES_ON_LOAN"),
            Denied::BookHasLoans => (conflict, "E_BOOK_HAS_LOANS"),
            Denied::MemberHasLoans => (conflict, "E_MEMBER_HAS_LOANS"),
            Denied::MemberInactive => (conflict, "E_MEMBER_INACTIVE"),
            Denied::NoCopyAvailable => (conflict, "E_NO_COPY_AVAILABLE"),
            Denied::LoanLimitReached(_) => (conflict, "E_LOAN_LIMIT_REACHED"),
            Denied::AlreadyBorrowed => (conflict, "E_ALREADY_BORROWED"),
            Denied::AlreadyReturned | Denied::AlreadyLost => (conflict, "E_ALREADY_RETURNED"),
            Denied::LoanOpen => (conflict, "E_LOAN_OPEN"),
            Denied::RenewalLimitReached(_) => (conflict, "E_RENEWAL_LIMIT_REACHED"),
            Denied::LoanOverdue => (conflict, "E_LOAN_OVERDUE"),
            Denied::IdempotencyKeyReused => {
                (StatusCode::UNPROCESSABLE_ENTITY, "E_IDEMPOTENCY_KEY_REUSED")
            }
        };
        Self::new(status, code, denied.to_string())
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        use store::Error::*;
        match error {
            Unavailable(_) | Interrupted | Stalled(_) => Self::database_unavailable(),
            OutcomeUnknown(_) => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "E_OUTCOME_UNKNOWN",
                "the change may or may not have been made; send it again under the same Idempotency-Key",
            ),
            Duplicate(_) | NewerSchema { .. } | Unsuitable(_) | Statement(_) => Self::internal(),
        }
    }
}
