//! A SQLite point query, as a service would run it: within a bound, under a deadline, in a span.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::{Path, State};
use axum::{Router, routing::get};
use http::StatusCode;
use sluicegate::{Handle, Pool, http::ShedLayer};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tracing::{Instrument, Span, info_span};

/// The floor: the handler makes the query itself.
pub(crate) const INLINE: &str = "no pool";
/// The same behind a layer that does nothing, which shows what axum charges for any layer.
pub(crate) const EMPTY_LAYER: &str = "no pool, behind an empty layer";
pub(crate) const OURS: &str = "sluicegate";
pub(crate) const KEYED: &str = "sluicegate, 1,000 keys";
pub(crate) const PEER: &str = "spawn_blocking";
pub(crate) const BOOKS: u32 = 100_000;
const QUEUE: usize = 200;
const TIMEOUT: Duration = Duration::from_secs(2);
/// What either side may have, with nothing set.
const MOST_THREADS: usize = 512;

/// Makes the database, and gives its folder and path.
pub(crate) fn create() -> Result<(TempDir, String)> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("books.db");
    let file = file.to_str().context("the temporary path is not UTF-8")?;
    rusqlite::Connection::open(file)?.execute_batch(&format!(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE books (id INTEGER PRIMARY KEY, title TEXT NOT NULL);
         WITH RECURSIVE ids (id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM ids LIMIT {BOOKS})
         INSERT INTO books SELECT id, 'Book ' || id FROM ids;"
    ))?;
    Ok((folder, file.to_owned()))
}

/// One contestant's service. With no `workers`, no thread count is set.
pub(crate) struct Service {
    pub(crate) app: Router,
    pub(crate) runtime: Runtime,
    _pool: Pool,
}

impl Service {
    pub(crate) fn new(
        who: &str,
        workers: Option<usize>,
        file: &'static str,
        mut runtime: Builder,
    ) -> Result<Self> {
        tracing::subscriber::set_global_default(tracing_subscriber::registry())?;
        let threads = workers.unwrap_or(MOST_THREADS);
        let runtime = runtime.max_blocking_threads(threads).enable_all().build()?;
        let pool = workers.map_or(Pool::builder("books"), |it| Pool::fixed("books", it));
        let pool = pool.queue_capacity(QUEUE).build()?;

        let span = |id: u32| info_span!("request", id);
        let ours = get(move |State(pool), Path(id)| on_pool(pool, file, id).instrument(span(id)));
        let layer = ShedLayer::new(pool.handle()).timeout(TIMEOUT);
        let inline = get(move |Path(id)| async move { title(file, id) }.instrument(span(id)));
        let route = match who {
            INLINE => inline,
            EMPTY_LAYER => inline.route_layer(tower::layer::util::Identity::new()),
            OURS => ours.route_layer(layer).with_state(pool.handle()),
            KEYED => ours
                .route_layer(layer.key(tenant))
                .with_state(pool.handle()),
            _ => {
                get(move |State(places), Path(id)| on_tokio(places, file, id).instrument(span(id)))
                    .with_state(Arc::new(Semaphore::new(threads + QUEUE)))
            }
        };
        Ok(Self {
            app: Router::new().route("/books/{id}", route).with_state(()),
            runtime,
            _pool: pool,
        })
    }
}

/// The last three digits of the book's id, as text, which a tenant's name would be.
fn tenant(request: &axum::extract::Request) -> String {
    let path = request.uri().path();
    path[path.len() - 3..].to_owned()
}

async fn on_pool(pool: Handle, file: &'static str, id: u32) -> Result<String, sluicegate::Error> {
    pool.task().label("book").run(move || title(file, id)).await
}

async fn on_tokio(
    places: Arc<Semaphore>,
    file: &'static str,
    id: u32,
) -> Result<String, StatusCode> {
    let place = places.try_acquire_owned();
    let place = place.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let span = Span::current();
    let task = tokio::task::spawn_blocking(move || {
        let _place = place;
        span.in_scope(|| title(file, id))
    });
    let ended = tokio::time::timeout(TIMEOUT, task).await;
    ended
        .map_err(|_| StatusCode::GATEWAY_TIMEOUT)?
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

/// Each thread has a connection of its own, on both servers.
fn title(file: &str, id: u32) -> String {
    thread_local!(static DATABASE: OnceCell<rusqlite::Connection> = const { OnceCell::new() });
    DATABASE.with(|database| {
        let open = || rusqlite::Connection::open(file).expect("the file exists");
        let query = "SELECT title FROM books WHERE id = ?";
        let statement = database.get_or_init(open).prepare_cached(query);
        let title = statement.and_then(|mut it| it.query_row([id], |row| row.get(0)));
        title.expect("the book exists")
    })
}
