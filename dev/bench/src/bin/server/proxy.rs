//! Real reverse proxies on loopback. Both, as set up here, hide from a server that a client has left.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// Far more than a full pool and its idle clients have open.
const CONNECTIONS: usize = 4_096;
const TIME_TO_START: Duration = Duration::from_secs(10);

/// A proxy's process, which runs until this is dropped.
pub(crate) struct Proxy {
    child: Child,
    pub(crate) address: SocketAddr,
    _folder: TempDir,
}

impl Proxy {
    /// With only what HAProxy needs to start, and so without `option abortonclose`.
    pub(crate) fn haproxy(server: SocketAddr) -> Result<Self> {
        let address = free_address()?;
        let config = format!(
            "global
                maxconn {CONNECTIONS}
            listen bench
                mode http
                timeout connect 5s
                timeout client 5m
                timeout server 5m
                bind {address}
                server only {server}\n"
        );
        Self::start("haproxy", &["-db", "-f"], &config, address)
    }

    /// With a cache, for whose sake nginx finishes a request that its client has given up.
    pub(crate) fn nginx(server: SocketAddr) -> Result<Self> {
        let address = free_address()?;
        // With no master there is one process, so ending it leaves no worker behind.
        let config = format!(
            "daemon off;
            master_process off;
            pid nginx.pid;
            events {{ worker_connections {CONNECTIONS}; }}
            http {{
                access_log off;
                client_body_temp_path body;
                fastcgi_temp_path fastcgi;
                proxy_temp_path proxy;
                scgi_temp_path scgi;
                uwsgi_temp_path uwsgi;
                proxy_cache_path cache keys_zone=bench:32m;
                server {{
                    listen {address};
                    location / {{
                        proxy_pass http://{server};
                        proxy_cache bench;
                        proxy_cache_valid 200 5m;
                    }}
                }}
            }}\n"
        );
        Self::start(
            "nginx",
            &["-e", "stderr", "-p", ".", "-c"],
            &config,
            address,
        )
    }

    /// Runs `program` in a new folder, with the path of its `config` after the `arguments`.
    fn start(program: &str, arguments: &[&str], config: &str, address: SocketAddr) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("proxy.conf");
        fs::write(&file, config)?;
        let child = Command::new(program)
            .args(arguments)
            .arg(file)
            .current_dir(&folder)
            .stdin(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot run `{program}`: install it, and put its folder (often /usr/sbin) on the PATH"))?;
        let mut proxy = Self {
            child,
            address,
            _folder: folder,
        };

        let began = Instant::now();
        while TcpStream::connect(address).is_err() {
            if let Some(status) = proxy.child.try_wait()? {
                bail!("{program} ended as it started, with {status}");
            }
            ensure!(
                began.elapsed() < TIME_TO_START,
                "{program} does not listen on {address}"
            );
            thread::sleep(Duration::from_millis(20));
        }
        Ok(proxy)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
