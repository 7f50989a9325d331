//! HTTP/1.1 clients, and when they call.

use std::net::SocketAddr;

use anyhow::Result;
use axum::body::Bytes;
use http::header::HOST;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use scenes::{Fate, Scene, Selection, Shape, Source};
use sluicegate_bench::AbortOnDrop;
use tokio::net::TcpStream;

/// Dropping it closes the socket, even in the middle of a request.
pub(crate) struct Connection {
    sender: SendRequest<String>,
    _socket: AbortOnDrop<hyper::Result<()>>,
}

impl Connection {
    pub(crate) async fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (sender, socket) = handshake(TokioIo::new(stream)).await?;
        let _socket = AbortOnDrop(tokio::spawn(socket));
        Ok(Self { sender, _socket })
    }

    /// Whether it can take another request. If not, the other side has closed it.
    pub(crate) async fn is_open(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    pub(crate) async fn send(
        &mut self,
        request: http::request::Builder,
        body: &str,
    ) -> Result<Response<Bytes>> {
        let request: Request<_> = request.header(HOST, "localhost").body(body.into())?;
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }
}

/// Clients who call independently, and disconnect when their `patience` runs out.
pub(crate) fn scene(workers: usize, run: f64, load: f64, patience: f64, length: f64) -> Scene {
    let clients = Source::steady(load, run).shape(Shape::Constant);
    Scene::new(format!("{load}x"), workers, length).with(clients.patience(patience))
}

pub(crate) fn share_who_left(calls: &Selection) -> f64 {
    calls.count(Fate::Late) as f64 / calls.answers().count() as f64
}
