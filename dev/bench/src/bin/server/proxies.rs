//! The README's server under overload: direct, and behind proxies that hide who has left.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::extract::State;
use axum::{Router, routing::get};
use http::header::RETRY_AFTER;
use http::{Request, StatusCode};
use pico_args::Arguments;
use scenes::{Fate, Scene};
use sluicegate::{Admission, Handle, Pool, http::ShedLayer};
use sluicegate_bench::player::{self, Played, SendingDelay, play};
use sluicegate_bench::{Table, count, figure, hardware, no_more, percent};
use tokio::sync::Semaphore;

use crate::client::{self, Connection};
use crate::process::{self, Server};
use crate::proxy::Proxy;

pub(crate) const SERVE: &str = "serve-reports";

const DEFAULT: &str = "nothing set";
const FIXED: &str = "Admission::Fixed";
const REPORT: &str = "the result of some blocking work";
/// A request's work holds one of so many, which is what limits the server.
const CONNECTIONS: usize = 2;
const LOADS: [f64; 2] = [1.5, 5.0];

/// Starts whatever stands between the clients and the server at an address.
type Route = fn(SocketAddr) -> Result<Option<Proxy>>;

const ROUTES: [(&str, Route); 3] = [
    ("direct", |_| Ok(None)),
    ("HAProxy", |server| Proxy::haproxy(server).map(Some)),
    ("nginx with a cache", |server| {
        Proxy::nginx(server).map(Some)
    }),
];

struct Trial {
    route_name: &'static str,
    route: Route,
    scene: Scene,
}

pub(crate) fn measure(mut arguments: Arguments) -> Result<()> {
    let length = count(&mut arguments, "--seconds", 60)? as f64;
    let millis = count(&mut arguments, "--millis", 10)?;
    let patience = arguments
        .opt_value_from_str("--patience")
        .context("--patience")?;
    let patience: f64 = patience.unwrap_or(0.5);
    ensure!(
        patience > 0.0 && patience <= 60.0,
        "--patience must be over 0 and at most 60"
    );
    no_more(arguments)?;

    let run = millis as f64 / 1e3;
    let trials = ROUTES.iter().flat_map(|&(route_name, route)| {
        let scene = |load| client::scene(CONNECTIONS, run, load, patience, length);
        LOADS.map(|load| Trial {
            route_name,
            route,
            scene: scene(load),
        })
    });
    let trials = Vec::from_iter(trials);
    let batches = [
        (DEFAULT, batch(&trials, DEFAULT, millis)?),
        (FIXED, batch(&trials, FIXED, millis)?),
    ];

    let capacity = CONNECTIONS as f64 / run;
    let settled = length / 3.0..length;
    let mut table = Table::new([
        "Route",
        "Load",
        "Pool",
        "Goodput, %",
        &format!("In the last {:.0} s, %", length - settled.start),
        "p99, ms",
        "Clients who left, %",
    ]);
    for (index, trial) in trials.iter().enumerate() {
        for (pool, played) in &batches {
            let history = &played.histories[index];
            let goodput = |window| percent(history.during(window).throughput() / capacity);
            table.row([
                trial.route_name,
                &trial.scene.name,
                pool,
                &goodput(0.0..length),
                &goodput(settled.clone()),
                &figure(1e3 * history.all().p99()),
                &percent(client::share_who_left(&history.all())),
            ]);
        }
    }
    let delay = SendingDelay::max(batches[0].1.delay, batches[1].1.delay);
    println!(
        "{table}\n{CONNECTIONS} connections and {millis} ms of work make a capacity of {capacity:.0} a second. \
         Trials last {length} s, and clients disconnect after {patience} s.\n{delay}\n{}.",
        hardware()
    );
    Ok(())
}

/// Plays all `trials` at once, each with a server and a proxy of its own.
fn batch(trials: &[Trial], pool: &str, millis: usize) -> Result<Played> {
    let mut processes = Vec::new();
    let mut clients = Vec::new();
    let first_error = Arc::new(OnceLock::new());
    for trial in trials {
        let server = Server::start(&[SERVE, pool, &millis.to_string()])?;
        let proxy = (trial.route)(server.address)?;
        let address = proxy.as_ref().map_or(server.address, |proxy| proxy.address);
        processes.push((proxy, server));
        clients.push((&trial.scene, over_http(address, Arc::clone(&first_error))));
    }
    let played = play(clients)?;
    if let Some(error) = first_error.get() {
        let failures = played
            .histories
            .iter()
            .map(|it| it.all().count(Fate::Failed));
        let failures: usize = failures.sum();
        println!("WITH {pool}, {failures} REQUESTS FAILED. The first: {error:#}");
    }
    Ok(played)
}

fn over_http(address: SocketAddr, first_error: Arc<OnceLock<anyhow::Error>>) -> player::Server {
    let idle = Arc::default();
    player::Server::new(move |job| {
        let idle = Arc::clone(&idle);
        let first_error = Arc::clone(&first_error);
        async move {
            ask(address, &idle, job.index)
                .await
                .unwrap_or_else(|error| {
                    _ = first_error.set(error);
                    Fate::Failed
                })
        }
    })
}

/// A connection that was answered is used again. That of a client who leaves is closed.
async fn ask(address: SocketAddr, idle: &Mutex<Vec<Connection>>, number: usize) -> Result<Fate> {
    let idle = || idle.lock().expect("no panic under this lock");
    let mut connection = loop {
        let Some(mut connection) = idle().pop() else {
            break Connection::open(address).await?;
        };
        if connection.is_open().await {
            break connection;
        }
    };
    // No two URLs are the same, so a cache never has the answer.
    let answer = connection
        .send(Request::get(format!("/report?{number}")), "")
        .await?;
    idle().push(connection);
    match answer.status() {
        StatusCode::OK if answer.body() == REPORT => Ok(Fate::Served),
        // A proxy's own 503 has no such header.
        StatusCode::SERVICE_UNAVAILABLE if answer.headers().contains_key(RETRY_AFTER) => {
            Ok(Fate::Refused)
        }
        _ => bail!("{answer:?}"),
    }
}

pub(crate) fn serve(mut arguments: Arguments) -> Result<()> {
    let who: String = arguments.free_from_str()?;
    let run = Duration::from_millis(arguments.free_from_str()?);
    let pool = match who.as_str() {
        FIXED => Pool::fixed("reports", CONNECTIONS)
            .admission(Admission::Fixed)
            .build()?,
        _ => Pool::builder("reports").build()?,
    };
    static DATABASE: Semaphore = Semaphore::const_new(CONNECTIONS);
    let report = move |State(pool): State<Handle>| {
        pool.run(move || {
            let _connection = futures_executor::block_on(DATABASE.acquire());
            thread::sleep(run);
            REPORT
        })
    };
    let app = Router::new()
        .route("/report", get(report))
        .route_layer(ShedLayer::new(pool.handle()))
        .with_state(pool.handle());
    process::serve(&tokio::runtime::Runtime::new()?, app)
}
