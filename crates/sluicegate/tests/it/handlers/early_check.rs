//! When the layer refuses a call before its handler runs, and when it must not.

use super::*;
use crate::support::{Log, Polled, teach_with};
use axum::http::Uri;
use axum::routing::get;
use sluicegate::ManualClock;
use sluicegate::http::ShedLayer;
use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tower::{Layer, Service};

/// `/direct` runs a task at once. `/upstream` waits first, unless it has the answer `?cached`.
fn app(pool: &Pool, entered: &Log<()>) -> Router {
    let entered = entered.clone();
    let handler = async move |pool: State<Handle>, uri: Uri| {
        entered.push(());
        if uri.query() == Some("cached") {
            return Ok(());
        }
        if uri.path() == "/upstream" {
            tokio::task::yield_now().await;
        }
        one_task(pool).await
    };
    Router::new()
        .route("/direct", get(handler.clone()))
        .route("/upstream", get(handler))
        .route_layer(ShedLayer::new(pool.handle()))
        .with_state(pool.handle())
}

#[test]
fn only_a_route_whose_handler_waits_first_loses_the_early_check() {
    let pool = tiny();
    let entered = Log::new();
    let app = app(&pool, &entered);
    let answer = |path| (status(&app, path), entered.take().len());
    let gate = occupied(&pool);
    assert_eq!(answer("/upstream"), (503, 0));
    release(&pool, gate);
    assert_eq!([answer("/direct"), answer("/upstream")], [(200, 1); 2]);

    let gate = occupied(&pool);
    assert_eq!(answer("/direct"), (503, 0));
    assert_eq!(answer("/upstream"), (503, 1), "its first task is judged");
    let comes_while_full = Polled::pending(call(&app, "/upstream"));
    release(&pool, gate);
    assert_eq!(comes_while_full.finish().status(), 200);
    assert_eq!(pool.stats().refused, 3);
}

#[test]
fn an_answer_that_needs_no_task_does_not_bring_the_early_check_back() {
    let pool = tiny();
    let app = app(&pool, &Log::new());
    assert_eq!(status(&app, "/upstream"), 200);
    assert_eq!(status(&app, "/upstream?cached"), 200);

    let gate = occupied(&pool);
    let comes_while_full = Polled::pending(call(&app, "/upstream"));
    release(&pool, gate);
    assert_eq!(comes_while_full.finish().status(), 200);
}

#[test]
fn without_state_a_quick_route_is_not_judged_by_a_slow_ones_label() {
    let clock = ManualClock::new();
    let pool = sized(1, 100).clock(&clock).build().unwrap();
    let route = |label: &'static str| {
        let pool = pool.handle();
        get(async move || pool.task().label(label).run(|| ()).await)
    };
    let app = Router::new()
        .route("/quick", route("quick"))
        .route("/slow", route("slow"))
        .route_layer(ShedLayer::new(pool.handle()).timeout(HOUR));
    assert_eq!(status(&app, "/slow"), 200);
    teach_with(pool.task().label("slow"), &clock, 100, 2 * HOUR);
    let quick = || pool.task().label("quick");
    teach_with(quick(), &clock, 100, Duration::from_millis(1));

    let gate = Gate::default();
    quick().execute(gate.hold()).unwrap();
    gate.await_arrivals(1);
    let slow = Polled::new(call(&app, "/slow")).poll();
    assert_eq!(slow.map(|it| it.status().as_u16()), Poll::Ready(503));
    let quick = Polled::pending(call(&app, "/quick"));
    gate.open();
    assert_eq!(quick.finish().status(), 200);
}

/// Takes a permit to become ready, as tower's `ConcurrencyLimit` does.
struct Limited(Arc<Semaphore>, Option<OwnedSemaphorePermit>);

impl Clone for Limited {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0), None)
    }
}

impl Service<()> for Limited {
    type Response = Response;
    type Error = Infallible;
    type Future = std::future::Ready<Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        let acquire = || Arc::clone(&self.0).try_acquire_owned().unwrap();
        self.1.get_or_insert_with(acquire);
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, (): ()) -> Self::Future {
        drop(self.1.take().expect("it was not made ready"));
        std::future::ready(Ok(Response::default()))
    }
}

#[test]
fn a_refused_call_releases_the_inner_services_readiness() {
    let pool = tiny();
    let permits = Arc::new(Semaphore::new(1));
    let mut service = ShedLayer::new(pool.handle()).layer(Limited(Arc::clone(&permits), None));
    let gate = occupied(&pool);
    block_on(service.ready()).unwrap();
    assert_eq!(permits.available_permits(), 0);
    assert_eq!(block_on(service.call(())).unwrap().status(), 503);
    assert_eq!(permits.available_permits(), 1);

    release(&pool, gate);
    assert_eq!(block_on(service.oneshot(())).unwrap().status(), 200);
}
