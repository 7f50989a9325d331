//! The shapes that real handlers have, behind the tower layer.

mod answers;
mod early_check;
mod outliving;
mod pools;

use crate::support::{Gate, block_on, eventually, sized};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request as Call, State};
use axum::response::Response;
use sluicegate::http::{Failure, FailureKind};
use sluicegate::{Error, Handle, Pool};
use std::time::Duration;
use tower::ServiceExt;

const HOUR: Duration = Duration::from_secs(3600);

/// A pool that one task fills.
fn tiny() -> Pool {
    sized(1, 0).build().unwrap()
}

async fn one_task(State(pool): State<Handle>) -> Result<(), Error> {
    pool.run(|| ()).await
}

async fn call(app: &Router, path: &str) -> Response {
    let call = Call::get(path).body(Body::empty()).unwrap();
    app.clone().oneshot(call).await.unwrap()
}

fn status(app: &Router, path: &str) -> u16 {
    block_on(call(app, path)).status().as_u16()
}

async fn text(response: Response) -> String {
    let bytes = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    String::from_utf8(bytes.into()).unwrap()
}

#[track_caller]
fn failure(response: &Response) -> Failure {
    *response.extensions().get().expect("it is no failure")
}

#[track_caller]
fn verdict(response: &Response) -> (u16, FailureKind) {
    (response.status().as_u16(), failure(response).kind())
}

/// Holds the one worker of `pool`.
fn occupied(pool: &Pool) -> Gate {
    let gate = Gate::default();
    gate.occupy(pool, 1);
    gate
}

fn release(pool: &Pool, gate: Gate) {
    drop(gate);
    eventually("the pool is idle", || {
        let stats = pool.stats();
        stats.active + stats.queued == 0
    });
}
