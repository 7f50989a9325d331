//! Reading a `postgres://` URL.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors::describe;
use super::tls::{self, Verify};

/// How to reach a server, and how far to trust it.
pub(in crate::store) struct Server {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl FromStr for Server {
    type Err = String;

    /// `sslmode` and `sslrootcert` mean what they do to libpq. The client library knows only some
    /// of their values, so they are taken out before it reads the rest.
    fn from_str(url: &str) -> Result<Self, String> {
        let after_password = url.find('@').unwrap_or(0);
        // The client library would take the rest of such a password for the host, which is logged.
        if url.matches('@').count() > 1 || url[..after_password].contains("password=") {
            return Err("an @ that does not come just before the host must be written %40".into());
        }
        let (base, query) = url.split_at(
            url[after_password..]
                .find('?')
                .map_or(url.len(), |at| after_password + at),
        );
        let (mut mode, mut root, mut others) = (None, None, Vec::new());
        for pair in query.split(['?', '&']).filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => {
                    root = Some(percent_decode_str(value).decode_utf8_lossy())
                }
                _ => others.push(pair),
            }
        }

        let root = root.as_deref();
        let (ssl_mode, verify) = match (mode, root) {
            (Some("disable"), _) => (SslMode::Disable, Verify::Nothing),
            (None | Some("allow" | "prefer"), None) => (SslMode::Prefer, Verify::Nothing),
            (Some("require"), None) => (SslMode::Require, Verify::Nothing),
            (Some("verify-full"), _) => (SslMode::Require, Verify::IssuerAndHost),
            (None | Some("allow" | "prefer" | "require" | "verify-ca"), _) => match root {
                // Anybody can get a certificate from a public authority, so its name must count.
                None | Some(tls::SYSTEM_ROOTS) => (SslMode::Require, Verify::IssuerAndHost),
                Some(_) => (SslMode::Require, Verify::Issuer),
            },
            _ => {
                return Err(
                    "sslmode must be disable, prefer, require, verify-ca or verify-full".into(),
                );
            }
        };

        let mut config: Config = format!("{base}?{}", others.join("&"))
            .parse()
            .map_err(|error| describe(&error))?;
        config.ssl_mode(ssl_mode);
        if config.get_application_name().is_none() {
            config.application_name("libraryd");
        }
        // The usual two hours let a firewall forget an idle worker's connection.
        if !query.contains("keepalives_idle=") {
            config.keepalives_idle(Duration::from_secs(60));
        }
        Ok(Self {
            config,
            tls: tls::connector(verify, root)?,
        })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://")?;
        if let Some(Host::Tcp(host)) = self.config.get_hosts().first() {
            write!(
                f,
                "{host}:{}",
                self.config.get_ports().first().unwrap_or(&5432)
            )?;
        }
        write!(f, "/{}", self.config.get_dbname().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::Server;

    #[test]
    fn no_part_of_a_password_is_taken_for_the_host() {
        for url in [
            "postgres://me:x@hunter2@db/library",
            "postgres://db/library?password=x@hunter2",
        ] {
            assert!(
                url.parse::<Server>()
                    .is_err_and(|error| error.contains("%40")),
                "{url}"
            );
        }
        let server: Server = "postgres://me:x%40?/y@db/library?sslmode=require"
            .parse()
            .unwrap();
        assert_eq!(server.config.get_password(), Some(&b"x@?/y"[..]));
        assert_eq!(server.to_string(), "postgres://db:5432/library");
    }
}
