//! Reaching a server at one of its hosts.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors::describe;
use super::tls;
use super::url::{self, Parameters};

/// The longest wait for one host, unless `connect_timeout` sets another.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// After this long without an answer, the next host is tried as well. To wait out `connect_timeout`
/// first would take longer than a request has.
pub(super) const SLOW_HOST: Duration = Duration::from_millis(500);

type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;
pub(super) type Connection = tokio_postgres::Connection<Socket, Stream>;

/// How to reach a server, and how far to trust it.
pub(in crate::store) struct Server {
    hosts: Vec<Host>,
    /// The host that answered last, and is tried first.
    current: AtomicUsize,
    pub(super) tls: MakeRustlsConnect,
}

struct Host {
    /// With its port.
    name: String,
    config: Config,
}

impl Server {
    pub(super) fn current_host(&self) -> usize {
        self.current.load(Relaxed)
    }

    /// Connects to the first host that answers, and says which that was.
    pub(super) async fn connect(&self) -> Result<(usize, Client, Connection), String> {
        let first = self.current_host();
        let mut untried = (first..self.hosts.len()).chain(0..first);
        let mut attempts = FuturesUnordered::new();
        let mut failures = Vec::new();
        loop {
            let attempt = |host| async move { (host, self.connect_to(&self.hosts[host]).await) };
            attempts.extend(untried.next().map(attempt));
            match timeout(SLOW_HOST, attempts.next()).await {
                Ok(Some((host, Ok((client, connection))))) => {
                    if host != first && self.current.swap(host, Relaxed) != host {
                        let from = &self.hosts[first].name;
                        let to = &self.hosts[host].name;
                        let cause = failures.first().map_or("no answer", String::as_str);
                        tracing::warn!(
                            "the database is unavailable at {from} ({cause}); using {to}"
                        );
                    }
                    return Ok((host, client, connection));
                }
                Ok(Some((host, Err(why)))) => {
                    failures.push(format!("{}: {why}", self.hosts[host].name));
                }
                Ok(None) => return Err(failures.join("; ")),
                Err(_slow) => {}
            }
        }
    }

    async fn connect_to(&self, Host { config, .. }: &Host) -> Result<(Client, Connection), String> {
        let connecting = async {
            let error = match config.connect(self.tls.clone()).await {
                Ok(connected) => return Ok(connected),
                Err(error) => error,
            };
            // `prefer` also means plain text where the server offers TLS but will not let us in by it.
            let refused = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
            let cause = tls::explain(&error).unwrap_or_else(|| describe(&error));
            if config.get_ssl_mode() != SslMode::Prefer || !refused {
                return Err(cause);
            }
            let mut plain = config.clone();
            let connecting = plain.ssl_mode(SslMode::Disable).connect(self.tls.clone());
            connecting.await.map_err(|error| match describe(&error) {
                again if again == cause => cause,
                again => format!("{cause}; and without TLS: {again}"),
            })
        };
        // The client library limits only the opening of the socket, which a frozen server allows.
        let limit = *config.get_connect_timeout().unwrap_or(&CONNECT_PATIENCE);
        let unanswered = |_| Err(format!("no answer within {limit:?}"));
        timeout(limit, connecting).await.unwrap_or_else(unanswered)
    }
}

impl FromStr for Server {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        let mut parameters = url::parameters(url, |name| std::env::var(name).ok())?;
        let mode = parameters.remove("sslmode");
        let root = parameters.remove("sslrootcert");
        let (ssl_mode, tls) = tls::connector(mode.as_deref(), root)?;

        let lists = ["host", "hostaddr", "port"].map(|name| parameters.remove(name));
        let [names, addresses, ports] = lists
            .each_ref()
            .map(|list| Vec::from_iter(list.iter().flat_map(|list| list.split(','))));
        let count = names.len().max(addresses.len());
        if count == 0 {
            return Err("must name a host, unless PGHOST does".into());
        }
        if ports.len() > 1 && ports.len() != count {
            return Err("must name one port, or one for each host".into());
        }
        let mut default = |name: &str, value: &str| {
            parameters.entry(name.into()).or_insert(value.into());
        };
        default("application_name", "libraryd");
        // The usual two hours let a firewall forget an idle worker's connection.
        default("keepalives_idle", "60");
        if count > 1 {
            default("target_session_attrs", "read-write");
        }

        let host = |index: usize| {
            let port = ports.get(index).or(ports.first());
            let port = *port.filter(|port| !port.is_empty()).unwrap_or(&"5432");
            let name = names.get(index);
            let address = addresses.get(index);
            let mut own = parameters.clone();
            own.insert("port".into(), port.into());
            own.extend(name.map(|&name| ("host".into(), name.into())));
            own.extend(address.map(|&address| ("hostaddr".into(), address.into())));
            let mut config = config(&own)?;
            // As in libpq, `sslmode` does not apply to a Unix socket.
            let is_socket = address.is_none() && name.is_some_and(|name| name.starts_with('/'));
            config.ssl_mode(if is_socket {
                SslMode::Disable
            } else {
                ssl_mode
            });
            let name = format!("{}:{port}", name.or(address).unwrap_or(&""));
            Ok(Host { name, config })
        };
        Ok(Self {
            hosts: (0..count).map(host).collect::<Result<_, String>>()?,
            current: AtomicUsize::new(0),
            tls,
        })
    }
}

/// The client library checks the names and values, which it takes only as text.
fn config(parameters: &Parameters) -> Result<Config, String> {
    let quoted = parameters.iter().map(|(name, value)| {
        let value = value.replace('\\', r"\\").replace('\'', r"\'");
        format!("{name}='{value}' ")
    });
    String::from_iter(quoted)
        .parse()
        .map_err(|error| describe(&error))
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.hosts.iter().map(|host| host.name.as_str()));
        let database = self.hosts[0].config.get_dbname().unwrap_or_default();
        write!(f, "postgres://{}/{database}", names.join(","))
    }
}
