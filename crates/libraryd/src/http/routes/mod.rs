//! The handlers, grouped by what must come before them.

mod books;
mod health;
mod loans;
mod members;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::service::{Error, Receipt, Service};

pub(super) type Routes = OpenApiRouter<Arc<Service>>;
type App = State<Arc<Service>>;
type Result<T, E = Error> = std::result::Result<T, E>;

pub(super) fn health() -> Routes {
    Routes::default()
        .routes(routes!(health::alive))
        .routes(routes!(health::ready))
}

pub(super) fn open_reads() -> Routes {
    Routes::default()
        .routes(routes!(books::search_books))
        .routes(routes!(books::get_book))
}

pub(super) fn guarded_reads() -> Routes {
    Routes::default()
        .routes(routes!(members::list_members))
        .routes(routes!(members::get_member))
        .routes(routes!(loans::list_loans))
        .routes(routes!(loans::get_loan))
        .routes(routes!(loans::list_audit))
}

pub(super) fn writes() -> Routes {
    Routes::default()
        .routes(routes!(books::add_book))
        .routes(routes!(books::edit_book, books::delete_book))
        .routes(routes!(members::add_member))
        .routes(routes!(members::edit_member, members::erase_member))
        .routes(routes!(loans::borrow))
        .routes(routes!(loans::return_loan))
        .routes(routes!(loans::renew))
        .routes(routes!(loans::lose))
        .routes(routes!(loans::reopen))
        .routes(routes!(loans::reschedule))
}

impl IntoResponse for Receipt {
    fn into_response(self) -> Response {
        let replayed = self.replayed.then_some([("idempotent-replayed", "true")]);
        // A deletion gives nothing back.
        if self.json == "null" {
            return (StatusCode::NO_CONTENT, replayed, ()).into_response();
        }
        (replayed, [(CONTENT_TYPE, "application/json")], self.json).into_response()
    }
}
