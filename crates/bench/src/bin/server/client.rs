//! An HTTP/1.1 client.

use std::net::SocketAddr;

use anyhow::Result;
use axum::body::Bytes;
use http::header::HOST;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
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
