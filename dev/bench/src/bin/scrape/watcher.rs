//! A server with a pool's metrics and live page, and a client that stays connected to it.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::routing::get;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use sluicegate::Pool;
use sluicegate::ops::Ops;
use sluicegate::prometheus::PoolCollector;
use tokio::runtime::{Builder, Runtime};

#[derive(Clone, Copy)]
pub(crate) enum Serves {
    Pool,
    /// The same requests, with the pool left alone: what any HTTP traffic on its CPUs costs.
    Constant,
}

pub(crate) struct Watcher {
    client: ureq::Agent,
    urls: [String; 2],
    _server: Runtime,
}

impl Watcher {
    pub(crate) fn start(pool: &Pool, serves: Serves) -> anyhow::Result<Self> {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(PoolCollector::new([pool.handle()])));
        let registry = Arc::new(registry);
        let metrics = move || {
            let mut text = String::new();
            prometheus_text::encode(&mut text, &registry).expect("a String takes any text");
            std::future::ready(text)
        };
        let app = match serves {
            Serves::Pool => Ops::new([pool.handle()])
                .router()
                .route("/metrics", get(metrics)),
            Serves::Constant => axum::Router::new().fallback(async || "constant"),
        };

        let server = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let listener = server.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let address = listener.local_addr()?;
        server.spawn(axum::serve(listener, app).into_future());

        let watcher = Self {
            client: ureq::Agent::config_builder().proxy(None).build().into(),
            urls: ["metrics", "api/pools"].map(|path| format!("http://{address}/{path}")),
            _server: server,
        };
        // Prometheus and a browser keep their connection too.
        watcher.scrape()?;
        Ok(watcher)
    }

    pub(crate) fn scrape(&self) -> anyhow::Result<()> {
        for url in &self.urls {
            let mut body = self.client.get(url).call()?.into_body().into_reader();
            io::copy(&mut body, &mut io::sink())?;
        }
        Ok(())
    }
}
