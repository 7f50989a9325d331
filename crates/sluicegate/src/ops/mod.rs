//! A live page about some pools, for an axum app to mount.
//!
//! It shows each pool's state in words, plots of the last five minutes, the running tasks, and
//! what to do about any trouble. It loads nothing from elsewhere, and answers
//! while every worker is stuck.
//!
//! | Route, under the mount point | |
//! |---|---|
//! | `GET /`, `GET /assets/*` | the page, which holds no data |
//! | `GET /api/pools` | everything that it shows, as JSON |
//! | `PATCH /api/pools/{name}` | a [`Change`] of limits, if the app [allows](Ops::tunable) it |

mod advice;
mod api;
mod change;
mod history;
mod page;
mod recent;
mod recorder;
mod report;
mod state;
mod trouble;
mod tuning;
mod usage;
mod words;

pub use change::Change;
pub use page::Page;

use crate::pools::distinct;
use crate::{Handle, Resizer};
use axum::Router;
use tuning::Tuning;

/// The live page and its JSON API.
///
/// ```
/// use sluicegate::{Pool, ops::Ops};
/// # use axum::{body::Body, http::Request};
/// # use tower::Service;
///
/// let pool = Pool::builder("db").build()?;
/// let mut app: axum::Router = axum::Router::new().nest("/ops", Ops::new([pool.handle()]).router());
///
/// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
/// let response = app.call(Request::get("/ops/api/pools").body(Body::empty())?).await?;
/// assert_eq!(response.status(), 200);
/// # Ok::<(), Box<dyn std::error::Error>>(()) })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It checks no credentials. To require some, mount [`Ops::page`] openly and [`Ops::api`] behind
/// your own layer: when that answers 401, the page asks for a bearer token.
#[derive(Debug)]
#[must_use = "nothing is served until `router` or `api`"]
pub struct Ops {
    pools: Vec<Handle>,
    tuning: Tuning,
    shows_keys: bool,
}

impl Ops {
    /// Shows these pools, in this order. None can be changed, and no key is [named](Self::show_keys).
    ///
    /// # Panics
    ///
    /// If two have the same name.
    #[track_caller]
    pub fn new(pools: impl IntoIterator<Item = Handle>) -> Self {
        Self {
            pools: distinct(pools),
            tuning: Tuning::default(),
            shows_keys: false,
        }
    }

    /// Names the busiest and most refused [keys](crate::Key) to whoever reaches the API. Without
    /// this their figures have no names, since keys are often tenants or clients' addresses.
    ///
    /// ```
    /// use sluicegate::{Pool, ops::Ops};
    ///
    /// let pool = Pool::builder("db").build()?;
    /// let internal: axum::Router = Ops::new([pool.handle()]).show_keys().router();
    /// # Ok::<(), sluicegate::Error>(())
    /// ```
    pub fn show_keys(mut self) -> Self {
        self.shows_keys = true;
        self
    }

    /// Lets whoever reaches the API resize one of the pools. Each change is logged.
    ///
    /// `check` sees each change first, and may refuse it with a reason for the operator. Changes
    /// are made one at a time, across all pools, so it can guard a budget that they share.
    ///
    /// ```
    /// use sluicegate::{Pool, ops::Ops};
    /// # use axum::{body::Body, http::Request};
    /// # use tower::Service;
    ///
    /// let pool = Pool::builder("db").threads(2).build()?;
    /// let mut app: axum::Router = Ops::new([pool.handle()])
    ///     .tunable(pool.resizer(), |change| match change.most_threads() {
    ///         Some(11..) => Err("the database allows 10 connections".into()),
    ///         _ => Ok(()),
    ///     })
    ///     .router();
    ///
    /// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
    /// let request = Request::patch("/api/pools/db").header("content-type", "application/json");
    /// app.call(request.body(Body::from(r#"{"threads": 8}"#))?).await?;
    /// assert_eq!(pool.stats().max_threads, 8);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the pool was not given to [`Ops::new`].
    #[track_caller]
    pub fn tunable(
        mut self,
        pool: Resizer,
        check: impl Fn(&Change) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        let handle = pool.handle();
        let name = handle.name().to_owned();
        // All handles of a pool lend the same string, so its address tells pools of one name apart.
        let is_same = |shown: &Handle| std::ptr::eq(shown.name(), handle.name());
        assert!(
            self.pools.iter().any(is_same),
            "the pool {name:?} is not on the page; give it to `Ops::new` too"
        );
        self.tuning.allow(name, pool, Box::new(check));
        self
    }

    /// The [page](Self::page) and the [API](Self::api) together.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        Self::page().merge(self.api())
    }

    /// The page alone. It expects the API under the same mount point. [`Page`] can add to it.
    pub fn page<S: Clone + Send + Sync + 'static>() -> Router<S> {
        Page::new().router()
    }

    /// The API alone. A thread records the pools' history until the router is dropped.
    ///
    /// ```
    /// use axum::http::StatusCode;
    /// use axum::{extract::Request, middleware::map_request};
    /// use sluicegate::{Pool, ops::Ops};
    /// # use axum::body::Body;
    /// # use tower::Service;
    /// # fn is_signed_in(_: &Request) -> bool { false }
    ///
    /// async fn auth(request: Request) -> Result<Request, StatusCode> {
    ///     is_signed_in(&request).then_some(request).ok_or(StatusCode::UNAUTHORIZED)
    /// }
    ///
    /// let pool = Pool::builder("db").build()?;
    /// let api = Ops::new([pool.handle()]).api().route_layer(map_request(auth));
    /// let mut app: axum::Router = Ops::page().merge(api);
    ///
    /// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
    /// for (path, status) in [("/", 200), ("/api/pools", 401)] {
    ///     assert_eq!(app.call(Request::get(path).body(Body::empty())?).await?.status(), status);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(()) })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the operating system will not start that thread.
    pub fn api<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        api::router(self)
    }
}
