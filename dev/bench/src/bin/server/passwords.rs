//! Password hashing under overload, on a pool with nothing set, for clients that disconnect.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::State;
use axum::{Router, routing::post};
use http::{Request, StatusCode};
use pico_args::Arguments;
use scenes::{Fate, History};
use sluicegate::{Handle, Pool, http::ShedLayer};
use sluicegate_bench::player::{self, play};
use sluicegate_bench::{Table, cores, count, figure, hardware, percent};
use tokio::sync::Semaphore;

use crate::client::{self, Connection};
use crate::process::{self, Server};

pub(crate) const SERVE: &str = "serve-passwords";

const LAYERED: &str = "sluicegate, behind ShedLayer";
const UNLAYERED: &str = "sluicegate, run alone";
const PEER: &str = "spawn_blocking, semaphore";
const PASSWORD: &str = "a long and unusual passphrase";

/// Times in this file are in seconds.
const PATIENCE: f64 = 1.0;
/// The first part of a trial, which the figures leave out.
const WARM_UP: f64 = 0.4;

pub(crate) fn measure(mut arguments: Arguments) -> Result<()> {
    let length = count(&mut arguments, "--seconds", 10)? as f64;
    let contestants = process::contestants(arguments, &[LAYERED, UNLAYERED, PEER])?;
    let settled = WARM_UP * length..length;

    let mut table = Table::new([
        "Server",
        "Load",
        "Capacity, a second",
        "Goodput, %",
        "p99, ms",
        "Clients who left, %",
    ]);
    // The machine's speed drifts, so a trial is judged by the capacity just before and after it.
    let mut before = capacity();
    for load in [1.5, 5.0] {
        for who in &contestants {
            let server = Server::start(&[SERVE, who])?;
            let history = trial(&server, load, before, length)?;
            drop(server);
            let after = capacity();
            let capacity = f64::midpoint(before, after);
            before = after;

            let settled = history.during(settled.clone());
            table.row([
                who.to_string(),
                format!("{load}x"),
                figure(capacity),
                percent(settled.throughput() / capacity),
                figure(1e3 * settled.p99()),
                percent(client::share_who_left(&settled)),
            ]);
        }
    }
    println!(
        "{table}\nClients disconnect after {PATIENCE} s. Capacity is what bare threads hash on every \
         core, with no server or client beside them.\n{}.",
        hardware()
    );
    Ok(())
}

/// Hashes a second.
fn capacity() -> f64 {
    let rate = || {
        // The first maps the memory.
        hash(PASSWORD);
        let began = Instant::now();
        let mut hashes = 0.0;
        while began.elapsed() < Duration::from_secs(1) {
            hash(PASSWORD);
            hashes += 1.0;
        }
        hashes / began.elapsed().as_secs_f64()
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..cores()).map(|_| scope.spawn(rate)).collect();
        let rates = threads.into_iter().map(|it| it.join().expect("no panic"));
        rates.sum()
    })
}

fn trial(server: &Server, load: f64, capacity: f64, length: f64) -> Result<History> {
    let run = cores() as f64 / capacity;
    let scene = client::scene(cores(), run, load, PATIENCE, length);
    let address = server.address;
    let expected = hash(PASSWORD);
    let server = player::Server::new(move |_| async move {
        match log_in(address, expected).await {
            Ok(true) => Fate::Served,
            Ok(false) => Fate::Refused,
            Err(_) => Fate::Failed,
        }
    });
    Ok(play(vec![(&scene, server)])?.histories.remove(0))
}

async fn log_in(address: SocketAddr, expected: [u8; 32]) -> Result<bool> {
    let mut connection = Connection::open(address).await?;
    let answer = connection.send(Request::post("/"), PASSWORD).await?;
    Ok(*answer.body() == expected[..])
}

pub(crate) fn serve(mut arguments: Arguments) -> Result<()> {
    let who: String = arguments.free_from_str()?;
    let pool = Pool::builder("passwords").build()?;
    let route = match who.as_str() {
        LAYERED => post(on_pool)
            .route_layer(ShedLayer::new(pool.handle()))
            .with_state(pool.handle()),
        UNLAYERED => post(on_pool).with_state(pool.handle()),
        _ => post(on_tokio).with_state(Arc::new(Semaphore::new(cores()))),
    };
    process::serve(
        &tokio::runtime::Runtime::new()?,
        Router::new().route("/", route),
    )
}

async fn on_pool(
    State(pool): State<Handle>,
    password: String,
) -> Result<[u8; 32], sluicegate::Error> {
    pool.run(move || hash(&password)).await
}

async fn on_tokio(
    State(permits): State<Arc<Semaphore>>,
    password: String,
) -> Result<[u8; 32], StatusCode> {
    let permit = permits.acquire_owned().await;
    let task = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        hash(&password)
    });
    task.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

/// Argon2id at its default cost. The salt is fixed so that the client can check each answer.
fn hash(password: &str) -> [u8; 32] {
    let mut hash = [0; 32];
    argon2::Argon2::default()
        .hash_password_into(password.as_bytes(), b"benchmark's salt", &mut hash)
        .expect("the lengths are valid");
    std::hint::black_box(hash)
}
