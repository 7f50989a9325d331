//! What `tonic-build` would generate for a service of one method, written out to need no `protoc`.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::NamedService;
use tonic::transport::{Channel, Endpoint, server::TcpIncoming};
use tonic::{Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;

/// The service.
#[tonic::async_trait]
pub trait Reports: Send + Sync + 'static {
    /// Writes a report of so many pages.
    async fn write(&self, pages: Request<u64>) -> Result<Response<String>, Status>;
}

/// Its server, which answers every method with `write`.
#[derive(Clone)]
pub struct ReportsServer(Arc<dyn Reports>);

impl ReportsServer {
    /// Serves `service`.
    pub fn new(service: impl Reports) -> Self {
        Self(Arc::new(service))
    }
}

impl NamedService for ReportsServer {
    const NAME: &str = "Reports";
}

impl Service<http::Request<Body>> for ReportsServer {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: http::Request<Body>) -> Self::Future {
        let service = Arc::clone(&self.0);
        let write = tower::service_fn(move |pages| {
            let service = Arc::clone(&service);
            async move { service.write(pages).await }
        });
        let mut server = tonic::server::Grpc::new(ProstCodec::default());
        Box::pin(async move { Ok(server.unary(write, call).await) })
    }
}

/// Its client.
#[derive(Clone)]
pub struct ReportsClient(tonic::client::Grpc<Channel>);

impl ReportsClient {
    /// Calls [`Reports::write`].
    pub async fn write(self, pages: Request<u64>) -> Result<String, Status> {
        self.call("/Reports/Write", pages).await
    }

    /// Calls the method at `path`.
    pub async fn call(mut self, path: &'static str, pages: Request<u64>) -> Result<String, Status> {
        self.0.ready().await.expect("the channel is open");
        let path = http::uri::PathAndQuery::from_static(path);
        let response = self.0.unary(pages, path, ProstCodec::default()).await?;
        Ok(response.into_inner())
    }

    /// Calls a method that answers with a stream.
    pub async fn stream(mut self, pages: Request<u64>) -> Result<Streaming<String>, Status> {
        self.0.ready().await.expect("the channel is open");
        let path = http::uri::PathAndQuery::from_static("/Reports/Stream");
        let response = self.0.server_streaming(pages, path, ProstCodec::default());
        Ok(response.await?.into_inner())
    }
}

/// Spawns what `serve` makes of a free port.
pub fn listen<F>(serve: impl FnOnce(TcpIncoming) -> F) -> SocketAddr
where
    F: Future<Output: Send> + Send + 'static,
{
    let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a port is free");
    let address = incoming.local_addr().expect("it is bound");
    tokio::spawn(serve(incoming.with_nodelay(Some(true))));
    address
}

/// As [`listen`], and connects to it.
pub async fn connect<F>(serve: impl FnOnce(TcpIncoming) -> F) -> ReportsClient
where
    F: Future<Output: Send> + Send + 'static,
{
    let address = listen(serve);
    let server = Endpoint::from_shared(format!("http://{address}")).expect("it is a URL");
    let channel = server.connect().await.expect("the server listens");
    ReportsClient(tonic::client::Grpc::new(channel))
}
