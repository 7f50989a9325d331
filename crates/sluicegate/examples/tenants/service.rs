//! The service. Only the numbers of threads are set.

use axum::body::Body;
use axum::extract::{self, Path, State};
use axum::http::StatusCode;
use axum::routing::{Router, get, post};
use futures_util::{StreamExt, future::try_join_all, stream};
use sluicegate::{Error, Handle, Key, Request, http::ShedLayer};
use std::time::Duration;
use tokio::sync::mpsc::UnboundedSender;

pub(crate) const DB_THREADS: usize = 8;
pub(crate) const PDF_THREADS: usize = 2;
pub(crate) const QUERY: Duration = Duration::from_millis(20);
pub(crate) const RENDER: Duration = Duration::from_millis(40);
pub(crate) const SHARDS: u32 = 8;
pub(crate) const CHUNKS: u32 = 5;

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) db: Handle,
    pub(crate) pdf: Handle,
    /// Is told how each background job ended.
    pub(crate) jobs: UnboundedSender<(u64, Result<(), Error>)>,
}

pub(crate) fn router(app: App) -> Router {
    let shed = |pool: &Handle| ShedLayer::new(pool.clone()).key(tenant);
    Router::new()
        .route("/quote", get(quote))
        .route("/invoice", get(invoice).route_layer(shed(&app.pdf)))
        .route("/search", get(search))
        .route("/export", get(export))
        .route("/reindex/{id}", post(reindex))
        .route_layer(shed(&app.db))
        .with_state(app)
}

/// A real service takes this from a checked token: callers must not be able to make it up.
fn tenant(call: &extract::Request) -> Key {
    let name = call.headers().get("x-tenant");
    Key::from(name.and_then(|it| it.to_str().ok()).unwrap_or("anonymous"))
}

/// An upstream call, and then two tasks.
async fn quote(State(app): State<App>) -> Result<String, Error> {
    tokio::time::sleep(Duration::from_millis(50)).await;
    let price = app.db.run(query).await?;
    let stock = app.db.run(query).await?;
    Ok(price + &stock)
}

/// Two pools. The route has a layer for each, so both judge it before any work starts.
async fn invoice(State(app): State<App>) -> Result<String, Error> {
    let row = app.db.run(query).await?;
    app.pdf.run(move || render(&row)).await
}

/// A fan-out.
async fn search(State(app): State<App>) -> Result<String, Error> {
    let rows = try_join_all((0..SHARDS).map(|_| app.db.run(query))).await?;
    Ok(rows.concat())
}

/// A streamed body, with a task for each chunk.
async fn export(State(app): State<App>) -> Body {
    Body::from_stream(stream::iter(0..CHUNKS).then(move |_| {
        let db = app.db.clone();
        async move { db.run(query).await }
    }))
}

/// A job that outlives its call, and keeps the tenant's key. It is judged on its own, so it may be
/// refused after the 202.
async fn reindex(State(app): State<App>, Path(id): Path<u64>) -> StatusCode {
    tokio::spawn(Request::detached().scope(async move {
        let outcome = app.db.run(query).await;
        _ = app.jobs.send((id, outcome.map(drop)));
    }));
    StatusCode::ACCEPTED
}

/// Stands for a blocking database call, which nothing can interrupt.
fn query() -> String {
    std::thread::sleep(QUERY);
    "a row\n".into()
}

/// Stands for other blocking work.
fn render(row: &str) -> String {
    std::thread::sleep(RENDER);
    format!("an invoice for {row}")
}
