//! The example `async-postgres` beside its peers, while one tenant floods a real PostgreSQL.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_postgres::{CONNECTIONS, connections, query};
use axum::error_handling::HandleErrorLayer;
use axum::{Router, routing::get};
use futures_util::future::try_join_all;
use http::{Request, StatusCode};
use pico_args::Arguments;
use scenes::{Fate, Scene, Source};
use sluicegate_bench::cluster::Cluster;
use sluicegate_bench::player::{self, play};
use sluicegate_bench::{Table, count, figure, hardware, percent};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tower::limit::GlobalConcurrencyLimitLayer;
use tower::{BoxError, ServiceBuilder};

use crate::client::Connection;
use crate::process::{self, Server};

pub(crate) const SERVE: &str = "serve-postgres";

const OURS: &str = "Limiter";
const SEMAPHORE: &str = "semaphore";
const TOWER: &str = "tower's concurrency limit, with load shedding";

/// What each tenant asks for, over the database's capacity. It comes to 3.
const FLOODER: f64 = 2.6;
const QUIET: [f64; 4] = [0.1; 4];
/// In seconds.
const PATIENCE: f64 = 1.0;

pub(crate) fn measure(mut arguments: Arguments) -> Result<()> {
    let length = count(&mut arguments, "--seconds", 15)? as f64;
    let least: f64 = arguments.opt_value_from_str("--least")?.unwrap_or(0.0);
    let contestants = process::contestants(arguments, &[OURS, SEMAPHORE, TOWER])?;
    let cluster = Cluster::new();
    let capacity = Runtime::new()?.block_on(capacity(&cluster.url()))?;
    let run = CONNECTIONS as f64 / capacity;
    let mut scene = Scene::new("3x", CONNECTIONS, length);
    for load in QUIET.into_iter().chain([FLOODER]) {
        scene = scene.with(Source::steady(load, run).patience(PATIENCE));
    }

    let mut table = Table::new([
        "Server",
        "Goodput, %",
        "Quiet tenants served, %",
        "Their p99, ms",
    ]);
    for who in contestants {
        let server = Server::start(&[SERVE, who, &cluster.url()])?;
        let address = server.address;
        let client = player::Server::new(move |job| async move {
            match ask(address, job.key()).await {
                Ok(StatusCode::OK) => Fate::Served,
                Ok(StatusCode::SERVICE_UNAVAILABLE) => Fate::Refused,
                _ => Fate::Failed,
            }
        });
        let history = play(vec![(&scene, client)])?.histories.remove(0);
        let all = || history.during(0.0..length);
        let quiet = || (0..QUIET.len()).map(|source| all().of(source));
        let goodput = all().throughput() / capacity;
        let served = quiet().map(|it| it.served()).sum::<f64>() / QUIET.len() as f64;
        ensure!(
            100.0 * goodput.min(served) >= least,
            "{who} has a goodput of {goodput:.2}, and served {served:.2} of the quiet calls"
        );
        table.row([
            who.to_owned(),
            percent(goodput),
            percent(served),
            figure(1e3 * sluicegate_bench::most(quiet().map(|it| it.p99()))),
        ]);
    }
    println!(
        "{table}\nCapacity is {capacity:.0} queries a second: what {CONNECTIONS} connections do with no \
         server or client beside them. Clients disconnect after {PATIENCE} s.\n{}.",
        hardware()
    );
    Ok(())
}

/// Queries a second.
async fn capacity(url: &str) -> Result<f64> {
    let connections = connections(url)?;
    let rate = async |time| {
        let began = Instant::now();
        let mut queries = 0.0;
        while began.elapsed() < time {
            ensure!(query(&connections).await.is_ok(), "a query failed");
            queries += 1.0;
        }
        Ok(queries / began.elapsed().as_secs_f64())
    };
    let on_each = |time| try_join_all((0..CONNECTIONS).map(move |_| rate(time)));
    // This opens the connections.
    on_each(Duration::from_millis(200)).await?;
    Ok(on_each(Duration::from_secs(2)).await?.into_iter().sum())
}

async fn ask(address: SocketAddr, tenant: u64) -> Result<StatusCode> {
    let request = Request::get("/report").header("x-tenant", tenant);
    let mut connection = Connection::open(address).await?;
    Ok(connection.send(request, "").await?.status())
}

pub(crate) fn serve(mut arguments: Arguments) -> Result<()> {
    let who: String = arguments.free_from_str()?;
    let connections = connections(&arguments.free_from_str::<String>()?)?;
    let app = match who.as_str() {
        OURS => async_postgres::app(connections)?,
        SEMAPHORE => {
            let permits = Arc::new(Semaphore::new(CONNECTIONS));
            let report = async move || {
                let _permit = permits.acquire().await;
                query(&connections).await
            };
            Router::new().route("/report", get(report))
        }
        _ => {
            let refuse = async |_: BoxError| StatusCode::SERVICE_UNAVAILABLE;
            let layers = ServiceBuilder::new()
                .layer(HandleErrorLayer::new(refuse))
                .load_shed()
                .layer(GlobalConcurrencyLimitLayer::new(CONNECTIONS));
            let report = async move || query(&connections).await;
            Router::new().route("/report", get(report).layer(layers))
        }
    };
    process::serve(&Runtime::new()?, app)
}
