//! `libraryd serve`: the life of the process, from its settings to its exit.

mod logging;
mod signals;

use std::io::{self, Write};
use std::num::NonZero;
use std::pin::pin;
use std::sync::Arc;
use std::thread;

use anyhow::Context;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::time::{sleep, timeout};

use crate::http::{self, Monitor, Server};
use crate::import;
use crate::service::{self, Pools, Service};
use crate::settings::Settings;
use signals::Signals;

/// Serves until SIGTERM, SIGHUP or Ctrl-C. It sets the process's log, panic hook and signal handlers, so it
/// is for `main` to call, once.
pub fn run(settings: &Settings) -> anyhow::Result<()> {
    let service = settings.service()?;
    let mut http = settings.http()?;
    logging::start(settings.log_level, settings.log_format);
    http.max_connections = Server::make_room(http.max_connections, settings.db_connections);

    let database = &service.database;
    let mut store = database
        .open()
        .with_context(|| format!("cannot open {database} (LIBRARYD_DATABASE)"))?;
    if settings.sample {
        let books = store
            .seed(&import::sample())
            .context("cannot load the sample")?;
        match books {
            0 => tracing::info!("the catalogue has books, so the sample is not loaded"),
            _ => tracing::info!(books, "loaded the sample"),
        }
    }
    // From here on, only workers have connections.
    drop(store);

    // The work is in the pools. With a thread for every CPU, these would mostly wake each other.
    let cpus = thread::available_parallelism().map_or(1, NonZero::get);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cpus.div_ceil(2))
        .thread_name("libraryd-http")
        .enable_all()
        .build()?;
    runtime.block_on(serve(settings, &service, &http))
}

async fn serve(
    settings: &Settings,
    config: &service::Config,
    http: &http::Config,
) -> anyhow::Result<()> {
    let mut signals = Signals::new()?;
    let listen = settings.listen;
    let server = Server::bind(listen)
        .with_context(|| format!("cannot listen on {listen} (LIBRARYD_LISTEN)"))?;
    let address = server.address()?;
    let pools = Pools::start(config)?;
    let service = Arc::new(Service::new(&pools, config));
    let monitor = Monitor::new(&pools, config, http);
    let routers = http::router(Arc::clone(&service), &monitor, http);

    tracing::info!(%address, database = %config.database, readers = config.readers, "serving");
    // Not in the log, which gets collected. Nobody may be reading, and that is no reason to stop.
    let mut greeting = format!("libraryd is listening on http://{address}\n");
    if settings.token.is_none() {
        greeting += &format!("Token for this run: {}\n", http.token.reveal());
    }
    for (page, path) in [("Desk:", ""), ("Live status:", "ops"), ("API:", "docs/")] {
        greeting += &format!("  {page:12} http://{address}/{path}\n");
    }
    let _ = io::stdout().write_all(greeting.as_bytes());

    let stop = async {
        signals.first().await;
        service.readiness.stop();
    };
    let connections = server.run(routers, http, stop).await;
    shut_down(settings, connections, pools, signals).await;
    Ok(())
}

/// Every task that somebody waits for has a connection, so draining those drains the pools. They
/// stay open meanwhile, for requests that were still arriving.
async fn shut_down(
    settings: &Settings,
    connections: GracefulShutdown,
    pools: Pools,
    mut signals: Signals,
) {
    tracing::info!(connections = connections.count(), limit = ?settings.drain, "draining; signal again to skip");
    let mut closed = pin!(connections.shutdown());
    let drained = tokio::select! {
        () = &mut closed => true,
        () = sleep(settings.drain) => false,
        () = signals.next() => false,
    };
    // The callers of stopped tasks are still owed their 503.
    let answered = async { drained || timeout(settings.grace, closed).await.is_ok() };
    if let ((), false) = tokio::join!(pools.stop(settings.grace), answered) {
        tracing::warn!("closing connections with unfinished requests");
    }
    tracing::info!("stopped");
}
