//! Accepting connections, within limits.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutStream;

use super::fairness::Peer;
use super::{Config, Routers};

const MAX_HEAD_BYTES: usize = 64 * 1024;
const BACKLOG: u32 = 4096;
/// Connections past the limit that are being told so. Any more wait in the kernel's backlog.
const REFUSING: usize = 256;
/// How long one of those gets to send the request that will be refused.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(1);
const FILES_PER_DB_CONNECTION: usize = 8;
const OTHER_FILES: usize = 32;

pub(crate) struct Server {
    listener: TcpListener,
}

impl Server {
    pub(crate) fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        // On Windows this would let another process take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        Ok(Self {
            listener: socket.listen(BACKLOG)?,
        })
    }

    pub(crate) fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Raises the limit on open files, and says how many connections fit. Clients must never take
    /// the files that a worker needs to reach the database.
    pub(crate) fn make_room(wanted: usize, db_connections: usize) -> usize {
        let others = REFUSING + db_connections * FILES_PER_DB_CONNECTION + OTHER_FILES;
        let files = rlimit::increase_nofile_limit((wanted + others) as u64).unwrap_or(u64::MAX);
        let fit = usize::try_from(files).map_or(wanted, |files| {
            files.saturating_sub(others).clamp(1, wanted)
        });
        if fit < wanted {
            tracing::warn!(
                "the limit of {files} open files lowers LIBRARYD_MAX_CONNECTIONS to {fit}"
            );
        }
        fit
    }

    /// Serves until `stop`, and closes the port. Returns the connections that are still open.
    pub(crate) async fn run(
        mut self,
        routers: Routers,
        config: &Config,
        stop: impl Future<Output = ()>,
    ) -> GracefulShutdown {
        let connections = GracefulShutdown::new();
        let sockets = Arc::new(Semaphore::new(config.max_connections + REFUSING));
        let places = Arc::new(Semaphore::new(config.max_connections));
        let serving = (protocol(config.client_timeout, true), routers.serving);
        let refusing = (protocol(REFUSAL_TIMEOUT, false), routers.refusing);

        let accept = async {
            while let Ok(socket) = Arc::clone(&sockets).acquire_owned().await {
                let (stream, peer) = Listener::accept(&mut self.listener).await;
                // Only a connection that is already lost fails here.
                let _ = stream.set_nodelay(true);
                // A client that never reads its answer must not keep its place either.
                let mut stream = Box::pin(TimeoutStream::new(stream));
                stream
                    .as_mut()
                    .set_write_timeout_pinned(Some(config.client_timeout));

                let place = Arc::clone(&places).try_acquire_owned();
                let (protocol, app) = if place.is_ok() { &serving } else { &refusing };
                let app = TowerToHyperService::new(app.clone());
                let app = service_fn(move |mut request: Request<Incoming>| {
                    request.extensions_mut().insert(Peer(peer.ip()));
                    app.call(request)
                });
                let connection = protocol.serve_connection(TokioIo::new(stream), app);
                let connection = connections.watch(connection);
                tokio::spawn(async move {
                    if let Err(error) = connection.await {
                        tracing::debug!("connection ended: {error}");
                    }
                    drop((place, socket));
                });
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        connections
    }
}

fn protocol(head_timeout: Duration, keep_alive: bool) -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(head_timeout)
        .max_header_size(MAX_HEAD_BYTES)
        .keep_alive(keep_alive);
    builder
}
