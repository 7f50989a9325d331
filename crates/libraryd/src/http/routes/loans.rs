//! `/api/loans` and `/api/audit`.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{App, Result};
use crate::domain::loan::{AuditEntry, Loan, LoanFilter, LoanStatus};
use crate::domain::{Page, Paging};
use crate::http::extract::{Id, NoBody, NoParams, Object, Optional, Params};
use crate::service::{Command, Receipt};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schema(examples(json!({"bookId": 1, "memberId": 1})))]
pub(super) struct LoanInput {
    book_id: i64,
    member_id: i64,
    /// A time in the future. Without it, the loan is due after one loan period.
    #[schema(value_type = Option<String>, format = DateTime)]
    due_at: Option<Timestamp>,
}

/// Borrow a book
#[utoipa::path(
    post, path = "/api/loans", tag = "loans", request_body = LoanInput,
    responses((status = CREATED, description = "The new loan", body = Loan))
)]
pub(super) async fn borrow(
    State(service): App,
    Extension(command): Extension<Command>,
    Object(input): Object<LoanInput>,
) -> Result<(StatusCode, Receipt)> {
    Ok((
        StatusCode::CREATED,
        service
            .borrow(command, input.book_id, input.member_id, input.due_at)
            .await?,
    ))
}

/// Return a book
#[utoipa::path(
    post, path = "/api/loans/{id}/return", tag = "loans", params(("id" = i64, Path)),
    responses((status = OK, description = "The returned loan", body = Loan))
)]
pub(super) async fn return_loan(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
    _: NoBody,
) -> Result<Receipt> {
    service.return_loan(command, id).await
}

/// Close a loan whose book is lost
///
/// The book has one copy fewer afterwards.
#[utoipa::path(
    post, path = "/api/loans/{id}/lost", tag = "loans", params(("id" = i64, Path)),
    responses((status = OK, description = "The closed loan", body = Loan))
)]
pub(super) async fn lose(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
    _: NoBody,
) -> Result<Receipt> {
    service.lose(command, id).await
}

/// Undo a return or a loss
///
/// The same loan is open again, with its due date and renewals. A lost copy counts in `copies` again.
#[utoipa::path(
    post, path = "/api/loans/{id}/reopen", tag = "loans", params(("id" = i64, Path)),
    responses((status = OK, description = "The open loan", body = Loan))
)]
pub(super) async fn reopen(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
    _: NoBody,
) -> Result<Receipt> {
    service.reopen(command, id).await
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schema(examples(json!({})))]
pub(super) struct Renewal {
    /// Renews an overdue loan too, for one period from now.
    #[serde(default)]
    even_if_overdue: bool,
}

/// Renew a loan
#[utoipa::path(
    post, path = "/api/loans/{id}/renew", tag = "loans", params(("id" = i64, Path)),
    request_body = Option<Renewal>,
    responses((status = OK, description = "The loan, due one period later", body = Loan))
)]
pub(super) async fn renew(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
    Optional(renewal): Optional<Renewal>,
) -> Result<Receipt> {
    service.renew(command, id, renewal.even_if_overdue).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct LoanPatch {
    /// A time in the future.
    #[schema(value_type = String, format = DateTime)]
    due_at: Timestamp,
}

/// Move an open loan's due date
///
/// The loan may be overdue, and no renewal is used up.
#[utoipa::path(
    patch, path = "/api/loans/{id}", tag = "loans", params(("id" = i64, Path)), request_body = LoanPatch,
    responses((status = OK, description = "The loan, with its new date", body = Loan))
)]
pub(super) async fn reschedule(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
    Object(patch): Object<LoanPatch>,
) -> Result<Receipt> {
    service.reschedule(command, id, patch.due_at).await
}

/// Get a loan
#[utoipa::path(
    get, path = "/api/loans/{id}", tag = "loans", params(("id" = i64, Path)),
    responses((status = OK, description = "The loan", body = Loan))
)]
pub(super) async fn get_loan(State(service): App, Id(id): Id, _: NoParams) -> Result<Json<Loan>> {
    Ok(Json(service.loan(id).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct LoanList {
    member_id: Option<i64>,
    book_id: Option<i64>,
    status: Option<LoanStatus>,
    /// Only the loans whose book is lost, or only the others.
    lost: Option<bool>,
    #[param(minimum = 0, maximum = 4294967295_u32, default = 0)]
    page: Option<i64>,
    #[param(minimum = 1, maximum = 100, default = 20)]
    size: Option<i64>,
}

/// List loans
#[utoipa::path(
    get, path = "/api/loans", tag = "loans", params(LoanList),
    responses((status = OK, description = "The loans, oldest first", body = Page<Loan>))
)]
pub(super) async fn list_loans(
    State(service): App,
    Params(list): Params<LoanList>,
) -> Result<Json<Page<Loan>>> {
    let filter = LoanFilter {
        member_id: list.member_id,
        book_id: list.book_id,
        status: list.status,
        lost: list.lost,
    };
    Ok(Json(
        service
            .loans(filter, Paging::new(list.page, list.size)?)
            .await?,
    ))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct AuditList {
    loan_id: Option<i64>,
    #[param(minimum = 0, maximum = 4294967295_u32, default = 0)]
    page: Option<i64>,
    #[param(minimum = 1, maximum = 100, default = 20)]
    size: Option<i64>,
}

/// Read the audit trail
#[utoipa::path(
    get, path = "/api/audit", tag = "loans", params(AuditList),
    responses((status = OK, description = "The entries, oldest first", body = Page<AuditEntry>))
)]
pub(super) async fn list_audit(
    State(service): App,
    Params(list): Params<AuditList>,
) -> Result<Json<Page<AuditEntry>>> {
    Ok(Json(
        service
            .audit_trail(list.loan_id, Paging::new(list.page, list.size)?)
            .await?,
    ))
}
