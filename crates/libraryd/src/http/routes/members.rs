//! `/api/members`.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{App, Result};
use crate::domain::member::{self, Member, MemberChanges, MemberQuery, NewMember};
use crate::domain::{Invalid, Page, Paging};
use crate::http::extract::{Id, NoParams, Object, Params, present};
use crate::service::{Command, Receipt};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct MemberList {
    /// Words of the name or group, or an email address. Without it, every member is listed.
    #[param(max_length = 1000)]
    q: Option<String>,
    #[param(minimum = 0, maximum = 4294967295_u32, default = 0)]
    page: Option<i64>,
    #[param(minimum = 1, maximum = 100, default = 20)]
    size: Option<i64>,
}

/// List or search the members
#[utoipa::path(
    get, path = "/api/members", tag = "members", params(MemberList),
    responses((status = OK, description = "The members: the closest matches first, and then the oldest", body = Page<Member>))
)]
pub(super) async fn list_members(
    State(service): App,
    Params(list): Params<MemberList>,
) -> Result<Json<Page<Member>>> {
    let query = MemberQuery::parse(&list.q.unwrap_or_default())?;
    Ok(Json(
        service
            .members(query, Paging::new(list.page, list.size)?)
            .await?,
    ))
}

/// Get a member
#[utoipa::path(
    get, path = "/api/members/{id}", tag = "members", params(("id" = i64, Path)),
    responses((status = OK, description = "The member", body = Member))
)]
pub(super) async fn get_member(
    State(service): App,
    Id(id): Id,
    _: NoParams,
) -> Result<Json<Member>> {
    Ok(Json(service.member(id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct MemberInput {
    #[schema(min_length = 1, max_length = 200, example = "A. Reader")]
    name: String,
    #[schema(
        pattern = r"^\s*([^@\s]+@[^@\s]+)?\s*$",
        max_length = 254,
        example = "reader@example.org"
    )]
    email: Option<String>,
    #[schema(default = true)]
    active: Option<bool>,
    /// Free text, such as a class.
    #[schema(max_length = 200, example = "4A")]
    group: Option<String>,
    /// Replaces the service's limit on open loans, and allows several copies of one book.
    #[schema(minimum = 1, maximum = 10000, example = 5)]
    max_loans: Option<i64>,
}

/// Add a member
#[utoipa::path(
    post, path = "/api/members", tag = "members", request_body = MemberInput,
    responses((status = CREATED, description = "The new member", body = Member))
)]
pub(super) async fn add_member(
    State(service): App,
    Extension(command): Extension<Command>,
    Object(input): Object<MemberInput>,
) -> Result<(StatusCode, Receipt)> {
    let member = NewMember {
        name: member::name(&input.name)?,
        email: email(input.email)?,
        active: input.active.unwrap_or(true),
        group: group(input.group)?,
        max_loans: max_loans(input.max_loans)?,
    };
    Ok((
        StatusCode::CREATED,
        service.add_member(command, member).await?,
    ))
}

/// A field that is left out stays as it is, and `null` clears one. The example changes
/// nothing: add a field to it, as in `{"active": false}`.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({})))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct MemberPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_length = 1, max_length = 200)]
    name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, pattern = r"^\s*([^@\s]+@[^@\s]+)?\s*$", max_length = 254)]
    email: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    active: Option<bool>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, max_length = 200)]
    group: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<i64>, minimum = 1, maximum = 10000)]
    max_loans: Option<Option<i64>>,
}

/// Edit a member
#[utoipa::path(
    patch, path = "/api/members/{id}", tag = "members", params(("id" = i64, Path)),
    request_body(content = MemberPatch, example = json!({})),
    responses((status = OK, description = "The edited member", body = Member))
)]
pub(super) async fn edit_member(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
    Object(patch): Object<MemberPatch>,
) -> Result<Receipt> {
    let changes = MemberChanges {
        name: patch.name.as_deref().map(member::name).transpose()?,
        email: patch.email.map(email).transpose()?,
        active: patch.active,
        group: patch.group.map(group).transpose()?,
        max_loans: patch.max_loans.map(max_loans).transpose()?,
    };
    service.edit_member(command, id, changes).await
}

/// Erase a member who has no open loan
///
/// This cannot be undone. The name, address and group go for good; the loans stay, without them.
#[utoipa::path(
    delete, path = "/api/members/{id}", tag = "members", params(("id" = i64, Path)),
    responses((status = NO_CONTENT, description = "The member is erased"))
)]
pub(super) async fn erase_member(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
) -> Result<Receipt> {
    service.erase_member(command, id).await
}

fn email(text: Option<String>) -> Result<Option<String>, Invalid> {
    member::email(&text.unwrap_or_default())
}

fn group(text: Option<String>) -> Result<Option<String>, Invalid> {
    member::group(&text.unwrap_or_default())
}

fn max_loans(value: Option<i64>) -> Result<Option<u32>, Invalid> {
    value.map(member::max_loans).transpose()
}
