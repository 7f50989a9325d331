//! A SQLite point query, as a service would run it: within a bound, under a deadline, in a span.

use std::cell::OnceCell;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::extract::{Path, State};
use axum::{Router, routing::get};
use futures_util::future::try_join_all;
use http::{Request, StatusCode};
use pico_args::Arguments;
use sluicegate::{Handle, Pool, http::ShedLayer};
use sluicegate_bench::{Table, count, counts, figure, hardware, interleave, median};
use tokio::runtime::Builder;
use tokio::sync::Semaphore;
use tracing::{Instrument, Span, info_span};

use crate::client::Connection;
use crate::process::{self, Server};

pub(crate) const SERVE: &str = "serve-query";

const OURS: &str = "sluicegate";
const KEYED: &str = "sluicegate, 1,000 keys";
const PEER: &str = "spawn_blocking";
const BOOKS: u32 = 100_000;
const QUEUE: usize = 200;
const TIMEOUT: Duration = Duration::from_secs(2);

struct Sample {
    rate: f64,
    cpu_micros: f64,
}

pub(crate) fn measure(mut arguments: Arguments) -> Result<()> {
    let sizes = counts(&mut arguments, "--workers", &[2, 8])?;
    let connections = count(&mut arguments, "--connections", 64)?;
    let rounds = count(&mut arguments, "--rounds", 7)?;
    let window = Duration::from_millis(count(&mut arguments, "--millis", 500)? as u64);
    let contestants = process::contestants(arguments, &[OURS, KEYED, PEER])?;

    let folder = tempfile::tempdir()?;
    let file = folder.path().join("books.db");
    let file = file.to_str().context("the temporary path is not UTF-8")?;
    create(file)?;

    let mut table = Table::new([
        "Server",
        "Workers",
        "Requests a second",
        "Its CPU for each, µs",
    ]);
    for workers in sizes {
        let workers = workers.to_string();
        let samples = interleave(rounds, &contestants, |who| {
            sample(
                Server::start(&[SERVE, who, &workers, file])?,
                connections,
                window,
            )
        });
        for (who, samples) in contestants.iter().zip(samples) {
            let samples = samples.into_iter().collect::<Result<Vec<_>>>()?;
            let middle =
                |of: fn(&Sample) -> f64| median(&mut Vec::from_iter(samples.iter().map(of)));
            let (rate, cpu) = (middle(|it| it.rate), middle(|it| it.cpu_micros));
            table.row([*who, &workers, &figure(rate), &format!("{cpu:.1}")]);
        }
    }
    println!(
        "{table}\n{connections} connections, from a client on the same cores; medians of {rounds} \
         interleaved rounds.\n{}.",
        hardware()
    );
    Ok(())
}

fn create(file: &str) -> rusqlite::Result<()> {
    rusqlite::Connection::open(file)?.execute_batch(&format!(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE books (id INTEGER PRIMARY KEY, title TEXT NOT NULL);
         WITH RECURSIVE ids (id) AS (VALUES (1) UNION ALL SELECT id + 1 FROM ids LIMIT {BOOKS})
         INSERT INTO books SELECT id, 'Book ' || id FROM ids;"
    ))
}

fn sample(mut server: Server, connections: usize, window: Duration) -> Result<Sample> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let address: SocketAddr = server.address;
    runtime.block_on(async {
        let mut clients = try_join_all((0..connections).map(|_| Connection::open(address))).await?;
        load(&mut clients, window / 4).await?;
        let (began, cpu) = (Instant::now(), server.cpu()?);
        let answered = load(&mut clients, window).await?;
        Ok(Sample {
            rate: answered / began.elapsed().as_secs_f64(),
            cpu_micros: (server.cpu()? - cpu).as_secs_f64() * 1e6 / answered,
        })
    })
}

/// Checks every answer, and says how many there were.
async fn load(clients: &mut [Connection], window: Duration) -> Result<f64> {
    let end = Instant::now() + window;
    let ask = async |(client, seed): (&mut Connection, u64)| {
        let (mut rng, mut answered) = (fastrand::Rng::with_seed(seed), 0.0);
        while Instant::now() < end {
            let id = rng.u32(1..=BOOKS);
            let answer = client
                .send(Request::get(format!("/books/{id}")), "")
                .await?;
            ensure!(*answer.body() == format!("Book {id}"), "{answer:?}");
            answered += 1.0;
        }
        Ok(answered)
    };
    let answered = try_join_all(clients.iter_mut().zip(0..).map(ask)).await?;
    Ok(answered.iter().sum())
}

pub(crate) fn serve(mut arguments: Arguments) -> Result<()> {
    let who: String = arguments.free_from_str()?;
    let workers: usize = arguments.free_from_str()?;
    let file: &str = arguments.free_from_str::<String>()?.leak();
    tracing::subscriber::set_global_default(tracing_subscriber::registry())?;

    let mut runtime = Builder::new_multi_thread();
    let runtime = runtime.max_blocking_threads(workers).enable_all().build()?;
    let pool = Pool::fixed("books", workers)
        .queue_capacity(QUEUE)
        .build()?;
    let span = |id: u32| info_span!("request", id);
    let ours = get(move |State(pool), Path(id)| on_pool(pool, file, id).instrument(span(id)));
    let layer = ShedLayer::new(pool.handle()).timeout(TIMEOUT);
    let route = match who.as_str() {
        OURS => ours.route_layer(layer).with_state(pool.handle()),
        KEYED => ours
            .route_layer(layer.key(tenant))
            .with_state(pool.handle()),
        _ => get(move |State(places), Path(id)| on_tokio(places, file, id).instrument(span(id)))
            .with_state(Arc::new(Semaphore::new(workers + QUEUE))),
    };
    process::serve(&runtime, Router::new().route("/books/{id}", route))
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
