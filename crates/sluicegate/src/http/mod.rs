//! Serving HTTP from a pool: a tower layer that sheds load, and responses for the pool's errors.
//!
//! [`ShedLayer`] makes each call a [`Request`](crate::Request), which is judged once, before any of
//! its work starts. The pool's errors are responses with
//! the `axum` feature and gRPC statuses with `tonic`, so a handler needs only `?`. [`Failure`] says
//! which answer each error gets.
//!
//! When a client disconnects, the server drops the handler's future, and that cancels whatever
//! it was [running](crate::Handle::run).
//!
//! ```
//! # #[cfg(feature = "axum")]
//! # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
//! use axum::{Router, body::Body, extract::State, http::Request, routing::get};
//! use sluicegate::{Error, Handle, Pool, http::ShedLayer};
//! use std::time::Duration;
//! use tower::ServiceExt;
//!
//! async fn answer(State(pool): State<Handle>) -> Result<String, Error> {
//!     pool.run(|| (6 * 7).to_string()).await
//! }
//!
//! let pool = Pool::builder("math").build()?;
//! let app = Router::new()
//!     .route("/", get(answer))
//!     .route_layer(ShedLayer::new(pool.handle()).timeout(Duration::from_secs(2)))
//!     .with_state(pool.handle());
//! let call = || app.clone().oneshot(Request::new(Body::empty()));
//!
//! assert_eq!(call().await?.status(), 200);
//! pool.close();
//! assert_eq!(call().await?.status(), 503);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```

#[cfg(feature = "axum")]
mod axum;
#[cfg(any(feature = "axum", feature = "tonic"))]
mod body;
mod classify;
mod failure;
#[cfg(feature = "tonic")]
mod grpc;
mod layer;
mod route;
mod service;

pub use classify::{Classifier, Classify};
pub use failure::{Failure, FailureKind};
#[cfg(feature = "tonic")]
pub use grpc::{GrpcResponseFuture, GrpcShed, GrpcShedLayer};
pub use layer::ShedLayer;
pub use service::{ResponseFuture, Shed};

use crate::api::request;
use std::time::Duration;

/// What remains of the [time-out](ShedLayer::timeout) of the request being handled, if it
/// has one. Use it to limit anything else that the handler waits for.
///
/// ```
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// use sluicegate::http::{ShedLayer, time_left};
/// use std::time::Duration;
/// use tower::{ServiceBuilder, ServiceExt};
///
/// let pool = sluicegate::Pool::builder("db").build()?;
/// let limit = Duration::from_secs(2);
/// let layer = ShedLayer::new(pool.handle()).timeout(limit);
/// let service = ServiceBuilder::new().layer(layer).service_fn(async |()| {
///     assert!(time_left().is_some_and(|left| left <= limit));
///     Ok::<_, sluicegate::Error>(http::Response::new(String::new()))
/// });
///
/// assert_eq!(service.oneshot(()).await?.status(), 200);
/// assert_eq!(time_left(), None, "no request is being handled");
/// # Ok::<(), sluicegate::Error>(()) }).unwrap();
/// ```
pub fn time_left() -> Option<Duration> {
    request::with_current(crate::Request::time_left)?
}
