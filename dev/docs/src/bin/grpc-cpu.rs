//! The CPU that a call to the tonic recipe takes, beside the same call with no pool and with
//! `spawn_blocking`. The client is in the same process, so only the differences mean anything.

use sluicegate::Pool;
use sluicegate_docs::recipes::grpc::{self, reports};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tonic::transport::Server;
use tonic::{Request, Response, Status};

const CALLERS: usize = 64;
const CALLS_EACH: usize = 200;
const ROUNDS: usize = 11;
const TIMEOUT: Duration = Duration::from_secs(2);

/// With no semaphore, the handler does the work itself.
struct Peer(Option<Arc<Semaphore>>);

#[tonic::async_trait]
impl reports::Reports for Peer {
    async fn write(&self, pages: Request<u64>) -> Result<Response<String>, Status> {
        let work = move || format!("{} pages", pages.into_inner());
        let Some(places) = self.0.clone() else {
            return Ok(Response::new(work()));
        };
        let place = places.try_acquire_owned().expect("there is room");
        let task = tokio::task::spawn_blocking(move || (work(), drop(place)).0);
        let report = tokio::time::timeout(TIMEOUT, task).await;
        Ok(Response::new(
            report.expect("it is in time").expect("no panic"),
        ))
    }
}

async fn start(peer: Peer) -> reports::ReportsClient {
    let service = reports::ReportsServer::new(peer);
    reports::connect(|incoming| Server::builder().serve_with_incoming(service, incoming)).await
}

/// Microseconds for each call.
async fn sample(client: &reports::ReportsClient) -> f64 {
    let began = cpu_time::ProcessTime::now();
    let mut callers = JoinSet::new();
    for _ in 0..CALLERS {
        let client = client.clone();
        callers.spawn(async move {
            for _ in 0..CALLS_EACH {
                let report = client.clone().write(Request::new(0)).await;
                assert_eq!(report.expect("it is answered"), "0 pages");
            }
        });
    }
    callers.join_all().await;
    began.elapsed().as_secs_f64() * 1e6 / (CALLERS * CALLS_EACH) as f64
}

#[tokio::main]
async fn main() {
    let pool = Pool::builder("reports").build().expect("it is valid");
    let floor = start(Peer(None)).await;
    let places = Arc::new(Semaphore::new(CALLERS));
    let mut contestants = [
        ("sluicegate", grpc::start(pool.handle()).await, Vec::new()),
        (
            "spawn_blocking",
            start(Peer(Some(places))).await,
            Vec::new(),
        ),
    ];
    for _ in 0..ROUNDS {
        let floor = sample(&floor).await;
        for (_, client, added) in &mut contestants {
            added.push(sample(client).await - floor);
        }
        contestants.rotate_left(1);
    }
    println!("| Blocking work on | CPU added to a call, µs |\n|---|--:|");
    for (name, _, added) in &mut contestants {
        added.sort_by(f64::total_cmp);
        println!("| {name} | {:.1} |", added[ROUNDS / 2]);
    }
    pool.detach();
}
