//! `/api/books`.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{App, Result};
use crate::domain::book::{self, BookChanges};
use crate::domain::{Book, Invalid, Isbn, Matches, NewBook, Paging, Query};
use crate::http::extract::{Id, NoParams, Object, Params, present};
use crate::service::{Command, Receipt};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Search {
    /// Terms that must all occur in the title or author, an ISBN, or `#` and an id. Without it, every book is listed.
    #[param(max_length = 1000)]
    q: Option<String>,
    #[param(minimum = 0, maximum = 4294967295_u32, default = 0)]
    page: Option<i64>,
    #[param(minimum = 1, maximum = 100, default = 20)]
    size: Option<i64>,
}

/// Search the catalogue
///
/// Case, accents and punctuation are ignored. Exact titles come first, and whole words before parts of words.
/// If nothing matches, `suggestion` may have a nearby query that does.
#[utoipa::path(
    get, path = "/api/books", tag = "books", params(Search),
    responses((status = OK, description = "The matches", body = Matches))
)]
pub(super) async fn search_books(
    State(service): App,
    Params(search): Params<Search>,
) -> Result<Json<Matches>> {
    let query = Query::parse(&search.q.unwrap_or_default())?;
    Ok(Json(
        service
            .search(query, Paging::new(search.page, search.size)?)
            .await?,
    ))
}

/// Get a book
#[utoipa::path(
    get, path = "/api/books/{id}", tag = "books", params(("id" = i64, Path)),
    responses((status = OK, description = "The book", body = Book))
)]
pub(super) async fn get_book(State(service): App, Id(id): Id, _: NoParams) -> Result<Json<Book>> {
    Ok(Json(service.book(id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BookInput {
    #[schema(min_length = 1, max_length = 1000, example = "The Time Machine")]
    title: String,
    #[schema(max_length = 2000, example = "H. G. Wells")]
    author: Option<String>,
    /// 10 or 13 digits, with or without hyphens.
    #[schema(example = "978-0-14-143997-6")]
    isbn: Option<String>,
    #[schema(minimum = -9999, maximum = 9999, example = 1895)]
    year: Option<i64>,
    #[schema(minimum = 0, maximum = 1000000, default = 1)]
    copies: Option<i64>,
}

/// Add a book
#[utoipa::path(
    post, path = "/api/books", tag = "books", request_body = BookInput,
    responses((status = CREATED, description = "The new book", body = Book))
)]
pub(super) async fn add_book(
    State(service): App,
    Extension(command): Extension<Command>,
    Object(input): Object<BookInput>,
) -> Result<(StatusCode, Receipt)> {
    let book = NewBook {
        title: book::title(&input.title)?,
        author: author(input.author)?,
        isbn: isbn(input.isbn)?,
        year: year(input.year)?,
        copies: book::copies(input.copies.unwrap_or(1))?,
    };
    Ok((StatusCode::CREATED, service.add_book(command, book).await?))
}

/// A field that is left out stays as it is, and `null` clears one. The example changes nothing: add
/// a field to it, as in `{"copies": 2}`.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({})))]
#[serde(deny_unknown_fields)]
pub(super) struct BookPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_length = 1, max_length = 1000)]
    title: Option<String>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, max_length = 2000)]
    author: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    isbn: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<i64>, minimum = -9999, maximum = 9999)]
    year: Option<Option<i64>>,
    /// At least as many as are on loan.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, minimum = 0, maximum = 1000000)]
    copies: Option<i64>,
}

/// Edit a book
#[utoipa::path(
    patch, path = "/api/books/{id}", tag = "books", params(("id" = i64, Path)),
    request_body(content = BookPatch, example = json!({})),
    responses((status = OK, description = "The edited book", body = Book))
)]
pub(super) async fn edit_book(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
    Object(patch): Object<BookPatch>,
) -> Result<Receipt> {
    let changes = BookChanges {
        title: patch.title.as_deref().map(book::title).transpose()?,
        author: patch.author.map(author).transpose()?,
        isbn: patch.isbn.map(isbn).transpose()?,
        year: patch.year.map(year).transpose()?,
        copies: patch.copies.map(book::copies).transpose()?,
    };
    service.edit_book(command, id, changes).await
}

/// Delete a book that was never lent
#[utoipa::path(
    delete, path = "/api/books/{id}", tag = "books", params(("id" = i64, Path)),
    responses((status = NO_CONTENT, description = "It is deleted"))
)]
pub(super) async fn delete_book(
    State(service): App,
    Extension(command): Extension<Command>,
    Id(id): Id,
) -> Result<Receipt> {
    service.delete_book(command, id).await
}

fn author(text: Option<String>) -> Result<Option<String>, Invalid> {
    book::author(&text.unwrap_or_default())
}

fn isbn(text: Option<String>) -> Result<Option<Isbn>, Invalid> {
    text.as_deref()
        .filter(|text| !text.trim().is_empty())
        .map(book::isbn)
        .transpose()
}

fn year(value: Option<i64>) -> Result<Option<i32>, Invalid> {
    value.map(book::year).transpose()
}
