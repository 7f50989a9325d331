//! An app on a loopback port, and a client for it.

use crate::support::PATIENCE;
use axum::Router;
use serde_json::Value;
use std::net::Ipv4Addr;
use tokio::runtime::{Builder, Runtime};
use tracing::{Dispatch, dispatcher};

/// Serves until it is dropped.
pub(super) struct Server {
    pub(super) url: String,
    _runtime: Runtime,
}

impl Server {
    pub(super) fn start(app: Router) -> Self {
        let subscriber = dispatcher::get_default(Dispatch::clone);
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .on_thread_start(move || std::mem::forget(dispatcher::set_default(&subscriber)))
            .enable_all()
            .build()
            .unwrap();
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let listener = runtime.block_on(listener).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, app).into_future());
        Self {
            url,
            _runtime: runtime,
        }
    }
}

/// Sends `body`, if any, as JSON. Returns the status and the JSON that came back.
pub(super) fn call(method: &str, url: &str, body: Option<Value>) -> (u16, Value) {
    let config = ureq::config::Config::builder()
        .http_status_as_error(false)
        .proxy(None)
        .timeout_global(Some(PATIENCE));
    let agent = config.build().new_agent();
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(url)
        .header("content-type", "application/json");
    let response = match body {
        Some(body) => agent.run(request.body(body.to_string()).unwrap()),
        None => agent.run(request.body(()).unwrap()),
    };
    let mut response = response.unwrap();
    let json = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
    (response.status().as_u16(), json)
}
