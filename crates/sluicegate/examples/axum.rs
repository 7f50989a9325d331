//! A service whose blocking work is bounded, timed out and drained at exit.
//!
//! ```sh
//! cargo run -p sluicegate --features axum --example axum
//! curl -i http://127.0.0.1:3000/reports/100    # 200 after 100 ms
//! curl -i http://127.0.0.1:3000/reports/5000   # 504 after 2 s
//! ```
//!
//! More requests than the pool can finish in time get 503 and `Retry-After` at once.

use axum::extract::{Path, State};
use axum::{Router, routing::get};
use sluicegate::{Error, Handle, Pool, ShutdownReport, http::ShedLayer};
use std::time::Duration;
use tokio::net::TcpListener;

/// Stands for the application's blocking work. It ends early if nobody wants it any more.
fn write_report(pages: u64) -> String {
    match sluicegate::current().sleep(Duration::from_millis(pages)) {
        Ok(()) => format!("a report of {pages} pages\n"),
        Err(_) => String::new(),
    }
}

async fn report(State(pool): State<Handle>, Path(pages): Path<u64>) -> Result<String, Error> {
    pool.run(move || write_report(pages)).await
}

type Exit<T = ShutdownReport> = Result<T, Box<dyn std::error::Error>>;

async fn serve(listener: TcpListener, stop: impl Future<Output = ()> + Send + 'static) -> Exit {
    let pool = Pool::fixed("reports", 4).queue_capacity(8).build()?;
    let limit = Duration::from_secs(2);
    let app = Router::new()
        .route("/reports/{pages}", get(report))
        .route_layer(ShedLayer::new(pool.handle()).timeout(limit))
        .with_state(pool.handle());
    let server = axum::serve(listener, app).with_graceful_shutdown(stop);
    server.await?;
    Ok(pool.shutdown_async(limit, limit).await)
}

#[tokio::main]
async fn main() -> Exit<()> {
    let listener = TcpListener::bind("127.0.0.1:3000").await?;
    let stop = async { tokio::signal::ctrl_c().await.expect("Ctrl-C can be caught") };
    println!("{}", serve(listener, stop).await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::SocketAddr;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::{net::TcpStream, sync::oneshot, task::JoinSet};

    async fn ask(server: SocketAddr, pages: u64) -> String {
        let mut socket = TcpStream::connect(server).await.unwrap();
        let request = format!("GET /reports/{pages} HTTP/1.0\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn it_serves_sheds_times_out_and_exits_cleanly() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        let clients = async {
            assert!(ask(server, 1).await.ends_with("a report of 1 pages\n"));

            let endless: JoinSet<_> = (0..20).map(|_| ask(server, u64::MAX)).collect();
            let answers = endless.join_all().await;
            for refused in &answers[..8] {
                assert!(refused.starts_with("HTTP/1.0 503"), "{refused}");
                assert!(refused.contains("retry-after: "), "{refused}");
            }
            let timed_out = answers.iter().filter(|a| a.starts_with("HTTP/1.0 504"));
            assert!(timed_out.count() >= 4, "{answers:?}");
            stop.send(()).unwrap();
        };
        let (exit, ()) = tokio::join!(serve(listener, async { stopped.await.unwrap() }), clients);
        assert!(exit.unwrap().is_clean());
    }
}
