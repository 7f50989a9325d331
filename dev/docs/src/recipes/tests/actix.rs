use super::{ENDLESS, occupy, one_worker, until};
use crate::recipes::write_report;
use std::net::SocketAddr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

recipe!("actix-web");

fn start(
    pool: &Handle,
    serve: impl FnOnce(Handle, TcpListener) -> io::Result<Server>,
) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(pool.clone(), listener).unwrap());
    address
}

async fn ask(server: SocketAddr, pages: u64) -> TcpStream {
    let mut socket = TcpStream::connect(server).await.unwrap();
    let request = format!("GET /{pages} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\r\n");
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

async fn read(mut socket: TcpStream) -> String {
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    response
}

#[tokio::test]
async fn a_full_pool_answers_with_a_time_to_retry() {
    let pool = one_worker(0).build().unwrap();
    let server = start(&pool, serve);
    assert!(read(ask(server, 1).await).await.ends_with("1 pages"));

    let _busy = occupy(&pool);
    let refused = read(ask(server, 1).await).await;
    assert!(refused.starts_with("HTTP/1.1 503"), "{refused}");
    assert!(refused.contains("retry-after: "), "{refused}");
}

#[tokio::test]
async fn a_client_that_leaves_takes_its_task_with_it() {
    let pool = one_worker(1).build().unwrap();
    let server = start(&pool, serve);
    let _busy = occupy(&pool);
    let client = ask(server, ENDLESS).await;
    until(&pool, |stats| stats.queued == 1).await;
    drop(client);
    until(&pool, |stats| (stats.queued, stats.abandoned) == (0, 1)).await;
}

#[tokio::test]
async fn by_default_the_end_of_a_clients_stream_cancels_nothing() {
    let pool = one_worker(1).build().unwrap();
    let server = start(&pool, |pool, listener| {
        let pool = web::Data::new(pool);
        let app = move || {
            App::new()
                .app_data(pool.clone())
                .route("/{pages}", web::to(report))
        };
        Ok(HttpServer::new(app).listen(listener)?.run())
    });
    let busy = occupy(&pool);
    let mut client = ask(server, 1).await;
    // The server cannot tell this from a client that has gone.
    client.shutdown().await.unwrap();
    until(&pool, |stats| stats.queued == 1).await;
    busy.cancel();
    assert!(read(client).await.ends_with("1 pages"));
}
