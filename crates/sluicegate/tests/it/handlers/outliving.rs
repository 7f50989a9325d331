//! Work that goes on after its handler has returned: a streamed body, or a job.

use super::*;
use crate::support::{Log, Polled};
use axum::body::Bytes;
use axum::routing::get;
use http_body::Frame;
use sluicegate::http::{Classifier, ShedLayer, time_left};
use sluicegate::{Priority, Request};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

type Chunk = Pin<Box<dyn Future<Output = Result<String, Error>> + Send>>;

/// A body with a task for each chunk.
struct Export(Vec<Chunk>);

impl http_body::Body for Export {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let Some(chunk) = self.0.first_mut() else {
            return Poll::Ready(None);
        };
        let chunk = ready!(chunk.as_mut().poll(cx));
        drop(self.0.remove(0));
        Poll::Ready(Some(chunk.map(|text| Frame::data(text.into()))))
    }
}

async fn export(State(pool): State<Handle>) -> Body {
    let chunks = [(); 3].map(|()| Box::pin(introduce(pool.clone())) as Chunk);
    Body::new(Export(chunks.into()))
}

/// A tiny pool whose stats list the key, which they do once it has run or been refused.
fn pool() -> Pool {
    let pool = tiny();
    _ = pool.task().key("acme").refuse();
    pool
}

fn layer(pool: &Pool) -> ShedLayer<Classifier<Call>> {
    ShedLayer::new(pool.handle())
        .timeout(HOUR)
        .key(|_: &Call| "acme")
        .priority(|_: &Call| Priority::High)
}

fn exporter(pool: &Pool) -> Router {
    let app = Router::new().route("/", get(export));
    app.route_layer(layer(pool)).with_state(pool.handle())
}

/// Runs a task that says what key and priority the pool counts it under.
async fn introduce(pool: Handle) -> Result<String, Error> {
    let seen = pool.clone();
    let stats = pool.run(move || seen.stats()).await?;
    let key = stats.keys.iter().find(|it| it.running == 1);
    let priority = stats.priorities.iter().find(|it| it.running == 1);
    let key = key.expect("it has no key");
    Ok(format!("{} {};", key.key, priority.unwrap().priority))
}

#[tokio::test(start_paused = true)]
async fn a_streamed_body_keeps_the_key_and_priority_but_not_the_deadline() {
    let pool = pool();
    let response = call(&exporter(&pool), "/").await;
    tokio::time::advance(2 * HOUR).await;
    assert_eq!(text(response).await, "acme high;".repeat(3));
}

#[test]
fn a_streamed_body_waits_for_room_rather_than_break_off() {
    let pool = pool();
    let app = exporter(&pool);
    let response = block_on(call(&app, "/"));
    let gate = occupied(&pool);
    let body = Polled::pending(text(response));
    assert_eq!(pool.stats().waiting, 1);
    assert_eq!(status(&app, "/"), 503, "a new stream does not begin");
    gate.open();
    assert_eq!(body.finish(), "acme high;".repeat(3));
}

/// Each handler awaits before it answers. `/news` streams without the pool.
fn slow_exporter(pool: &Pool) -> Router {
    let export = async |pool| (tokio::task::yield_now().await, export(pool).await).1;
    let news = async || {
        tokio::task::yield_now().await;
        Body::new(Export(vec![Box::pin(async { Ok("news".into()) })]))
    };
    let app = Router::new().route("/", get(export));
    let app = app.route("/news", get(news)).route_layer(layer(pool));
    app.with_state(pool.handle())
}

#[test]
fn a_handler_that_awaits_and_then_streams_is_judged_before_its_response_begins() {
    let pool = pool();
    let app = slow_exporter(&pool);
    let body = |path| block_on(async { text(call(&app, path).await).await });
    assert_eq!(body("/"), "acme high;".repeat(3));
    assert_eq!(body("/news"), "news");

    let _gate = occupied(&pool);
    let refused = block_on(call(&app, "/"));
    assert_eq!(verdict(&refused), (503, FailureKind::Overloaded));
    assert_eq!(body("/news"), "news");
}

#[test]
fn p14_a_drain_waits_for_a_stream_that_has_yet_to_run_a_task() {
    let pool = pool();
    let app = exporter(&pool);
    block_on(text(block_on(call(&app, "/"))));
    let response = block_on(call(&app, "/"));
    let shutdown = pool.shutdown_async(HOUR, HOUR);
    assert_eq!(block_on(text(response)), "acme high;".repeat(3));
    assert!(block_on(shutdown).is_clean());
}

/// The detached request of a handler that has run a task and returned.
async fn job_of_a_handler(pool: &Pool) -> Request {
    let jobs = Log::new();
    let log = jobs.clone();
    let handler = async move |pool: State<Handle>| {
        let result = one_task(pool).await;
        log.push(Request::detached());
        result
    };
    let app = Router::new().route("/", get(handler));
    let app = app.route_layer(layer(pool)).with_state(pool.handle());
    assert_eq!(call(&app, "/").await.status(), 200);
    jobs.take().remove(0)
}

#[tokio::test(start_paused = true)]
async fn a_detached_job_keeps_the_key_and_priority_but_not_the_deadline() {
    let pool = pool();
    let job = job_of_a_handler(&pool).await;
    tokio::time::advance(2 * HOUR).await;
    assert_eq!(job.enter(time_left), None);
    let job = tokio::spawn(job.scope(introduce(pool.handle())));
    assert_eq!(job.await.unwrap().unwrap(), "acme high;");
}

#[test]
fn a_detached_job_is_judged_as_new_work() {
    let pool = pool();
    let job = block_on(job_of_a_handler(&pool));
    let _gate = occupied(&pool);
    let first_step = Polled::new(job.scope(pool.run(|| ()))).poll();
    assert!(matches!(first_step, Poll::Ready(Err(Error::Refused(_)))));
    assert!(!job.started());
}
