//! Serving HTTP from a pool: a tower layer that sheds load, and responses for the pool's errors.
//!
//! [`ShedLayer`] turns a request away before any handler runs if the pool has no room, and gives
//! the rest a deadline. With the `axum` feature the pool's errors are responses, so a handler
//! needs only `?`. [`Failure`] says which response each error gets.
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
pub(crate) mod deadline;
mod failure;
mod layer;

pub use deadline::time_left;
pub use failure::{Failure, FailureKind};
pub use layer::{ResponseFuture, Shed, ShedLayer};
