//! The pool's errors as axum responses.

use super::Failure;
use crate::{Error, Refusal, Refused, TaskError};
use axum_core::response::{IntoResponse, Response};

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.problem()
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        Failure::answering(&self).problem()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        Error::from(self).into_response()
    }
}

impl<F> IntoResponse for Refused<F> {
    fn into_response(self) -> Response {
        Error::from(self).into_response()
    }
}

impl IntoResponse for TaskError {
    fn into_response(self) -> Response {
        Error::from(self).into_response()
    }
}
