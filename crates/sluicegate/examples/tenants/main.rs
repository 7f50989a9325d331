//! A service that many tenants share: an upstream call, two pools, a fan-out, a streamed export and
//! a background job. `service.rs` is the part to copy.
//!
//! ```sh
//! cargo run -p sluicegate --features axum --example tenants
//! curl -H 'x-tenant: acme' http://127.0.0.1:3000/export
//!
//! # Serves on a free port, overloads itself for 20 s, and prints what came of it.
//! cargo run -p sluicegate --features axum --example tenants -- --flood 20
//! ```

mod flood;
mod service;

use service::{App, DB_THREADS, PDF_THREADS};
use sluicegate::Pool;
use std::time::Duration;
use tokio::{net::TcpListener, sync::mpsc};

type Exit<T = ()> = Result<T, Box<dyn std::error::Error>>;
type JobEnd = (u64, Result<(), sluicegate::Error>);

async fn serve(
    listener: TcpListener,
    jobs: mpsc::UnboundedSender<JobEnd>,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Exit {
    let db = Pool::fixed("db", DB_THREADS).build()?;
    let pdf = Pool::fixed("pdf", PDF_THREADS).build()?;
    let router = service::router(App {
        db: db.handle(),
        pdf: pdf.handle(),
        jobs,
    });
    let server = axum::serve(listener, router).with_graceful_shutdown(stop);
    server.await?;
    let limit = Duration::from_secs(2);
    for pool in [db, pdf] {
        let report = pool.shutdown_async(limit, limit).await;
        if !report.is_clean() {
            eprintln!("{report}");
        }
    }
    Ok(())
}

async fn serve_until_interrupted() -> Exit {
    let (jobs, mut ended) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some((id, outcome)) = ended.recv().await {
            println!("job {id}: {outcome:?}");
        }
    });
    let stop = async { tokio::signal::ctrl_c().await.expect("Ctrl-C can be caught") };
    serve(TcpListener::bind("127.0.0.1:3000").await?, jobs, stop).await
}

#[tokio::main]
async fn main() -> Exit {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let length = match &args[..] {
        [] => return serve_until_interrupted().await,
        [flag] if flag == "--flood" => flood::LENGTH,
        [flag, seconds] if flag == "--flood" => {
            Duration::from_secs(seconds.parse::<std::num::NonZeroU16>()?.get().into())
        }
        _ => return Err("usage: tenants [--flood [seconds]]".into()),
    };
    print!("{}", flood::run(length).await?);
    Ok(())
}
