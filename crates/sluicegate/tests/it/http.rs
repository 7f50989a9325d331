//! The tower layer and the axum responses.

use crate::support::{Gate, PATIENCE, eventually};
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::Request;
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get};
use serde_json::{Value, json};
use sluicegate::http::{Failure, FailureKind, ShedLayer, time_left};
use sluicegate::{Error, Handle, Pool, TaskError, WhenFull, current};
use std::io::Write;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use tower::ServiceExt;

const HOUR: Duration = Duration::from_secs(3600);

async fn hello(State(pool): State<Handle>) -> Result<&'static str, Error> {
    pool.run(|| "hello").await
}

fn app(pool: &Pool, layer: ShedLayer) -> Router {
    Router::new()
        .route("/", get(hello))
        .route("/other", get(hello))
        .route_layer(layer)
        .with_state(pool.handle())
}

async fn call(app: &Router, path: &str) -> Response {
    let request = Request::get(path).body(Body::empty()).unwrap();
    app.clone().oneshot(request).await.unwrap()
}

/// Whether the first poll leaves the future waiting.
fn waits(future: std::pin::Pin<&mut impl Future>) -> bool {
    let mut context = Context::from_waker(Waker::noop());
    future.poll(&mut context).is_pending()
}

async fn text(response: Response) -> String {
    let bytes = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    String::from_utf8(bytes.into()).unwrap()
}

async fn problem(response: Response) -> Value {
    let content_type = &response.headers()["content-type"];
    assert_eq!(content_type, "application/problem+json");
    serde_json::from_str(&text(response).await).unwrap()
}

fn retry_after(response: &Response) -> Option<u64> {
    let value = response.headers().get("retry-after")?;
    Some(value.to_str().unwrap().parse().unwrap())
}

#[tokio::test]
async fn two_routes_and_a_cloned_router_share_one_limit() {
    let pool = Pool::single("db").queue_capacity(2).build().unwrap();
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    let app = app(&pool, ShedLayer::new(pool.handle()).label("web"));
    let clone = app.clone();
    let mut first = pin!(call(&app, "/"));
    let mut second = pin!(call(&clone, "/other"));
    assert!(waits(first.as_mut()) && waits(second.as_mut()));

    for router in [&app, &clone] {
        for path in ["/", "/other"] {
            let response = call(router, path).await;
            assert_eq!(response.status(), 503);
            assert!(matches!(retry_after(&response), Some(1..=2)));
            let expected = json!({
                "type": "about:blank",
                "title": "Service Unavailable",
                "status": 503,
                "code": "overloaded",
                "detail": "The service is overloaded and did not start the work.",
            });
            assert_eq!(problem(response).await, expected);
        }
    }
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.refused), (3, 4));
    assert_eq!(stats.labels[0].refusals.total(), 4, "the layer shed them");

    gate.open();
    assert_eq!(text(first.await).await, "hello");
    assert_eq!(text(second.await).await, "hello");
}

#[tokio::test]
async fn a_pool_that_fills_after_the_layer_looked_counts_one_refusal() {
    let pool = Pool::single("db").queue_capacity(0).build().unwrap();
    let gate = Gate::default();
    let hold = gate.hold();
    let handler = async move |State(pool): State<Handle>| {
        // From another thread, so that it is no step of this request.
        std::thread::scope(|scope| scope.spawn(|| pool.execute(hold)).join().unwrap())?;
        pool.run(|| ()).await
    };
    let app = Router::new()
        .route("/", get(handler))
        .route_layer(ShedLayer::new(pool.handle()))
        .with_state(pool.handle());

    assert_eq!(call(&app, "/").await.status(), 503);
    assert_eq!((pool.stats().accepted, pool.stats().refused), (1, 1));
}

#[tokio::test]
async fn a_pool_that_waits_or_evicts_is_left_to_do_so() {
    for policy in [WhenFull::Wait(HOUR), WhenFull::EvictOldest] {
        let pool = Pool::single("db").queue_capacity(1).when_full(policy);
        let pool = pool.build().unwrap();
        let gate = Gate::default();
        pool.execute(gate.hold()).unwrap();
        pool.execute(gate.hold()).unwrap();
        let app = app(&pool, ShedLayer::new(pool.handle()));

        let mut response = pin!(call(&app, "/"));
        assert!(waits(response.as_mut()), "{policy:?}");
        gate.open();
        assert_eq!(response.await.status(), 200);
        assert_eq!(pool.stats().refused, 0);

        pool.close();
        assert_eq!(problem(call(&app, "/").await).await["code"], "unavailable");
    }
}

#[tokio::test]
async fn time_spent_queued_or_in_line_is_overload() {
    for capacity in [1, 0] {
        let pool = Pool::single("db").queue_capacity(capacity);
        let pool = pool.when_full(WhenFull::Wait(HOUR)).build().unwrap();
        let gate = Gate::default();
        pool.execute(gate.hold()).unwrap();
        let layer = ShedLayer::new(pool.handle()).timeout(Duration::from_millis(5));

        let response = call(&app(&pool, layer), "/").await;
        assert_eq!(response.status(), 503);
        assert!(retry_after(&response).is_some());
        assert_eq!(problem(response).await["code"], "overloaded");
        assert_eq!(pool.stats().expired + pool.stats().refused, 1);
    }
}

#[tokio::test]
async fn errors_of_tasks_that_ran_invite_no_retry_and_leak_nothing() {
    let pool = Pool::single("db").build().unwrap();
    let panicked = pool.run(|| panic!("secret")).await.unwrap_err();
    for (error, status, code) in [
        (Error::Task(TaskError::TimedOut), 504, "timed_out"),
        (panicked, 500, "internal"),
    ] {
        let response = error.into_response();
        assert_eq!(response.status(), status);
        assert_eq!(retry_after(&response), None);
        let document = problem(response).await;
        assert_eq!(document["code"], code);
        assert_eq!(document["status"], status);
        assert!(!document.to_string().contains("secret"));
    }
}

/// In whole hours, rounded up.
fn hours_left() -> Option<u64> {
    let left = current().deadline()? - Instant::now();
    Some(left.as_secs().div_ceil(3600))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_earliest_deadline_reaches_run_and_nothing_that_outlives_the_request() {
    async fn handler(State(pool): State<Handle>) {
        tokio::task::yield_now().await;
        assert!(time_left().is_some_and(|left| HOUR * 2 < left && left <= HOUR * 3));
        let within = |hours| pool.task().timeout(HOUR * hours).run(hours_left);
        assert_eq!(pool.run(hours_left).await, Ok(Some(3)));
        assert_eq!(within(9).await, Ok(Some(3)));
        assert_eq!(within(1).await, Ok(Some(1)));
        let with_state = pool.task().run_with(|(): &mut ()| hours_left());
        assert_eq!(with_state.await, Ok(Some(3)));

        let hasty = Pool::single("hasty").timeout(HOUR * 2).build().unwrap();
        assert_eq!(hasty.run(hours_left).await, Ok(Some(2)));

        assert_eq!(pool.spawn(hours_left).unwrap().await, Ok(None));
        assert_eq!(tokio::spawn(pool.run(hours_left)).await.unwrap(), Ok(None));
    }

    let pool = Pool::single("db").worker_state(|| ()).build().unwrap();
    for (inner, outer) in [(3, 5), (5, 3)] {
        let app = Router::new()
            .route("/", get(handler))
            .layer(ShedLayer::new(pool.handle()).timeout(HOUR * inner))
            .layer(ShedLayer::new(pool.handle()).timeout(HOUR * outer))
            .with_state(pool.handle());
        assert_eq!(call(&app, "/").await.status(), 200);
        assert_eq!(pool.run(hours_left).await, Ok(None));
    }
}

#[tokio::test]
async fn a_handler_that_panics_leaves_no_deadline_on_its_thread() {
    async fn handler() {
        panic!("a bug");
    }
    let pool = Pool::single("db").build().unwrap();
    let layer = ShedLayer::new(pool.handle()).timeout(HOUR);
    let app = Router::new().route("/", get(handler)).layer(layer);

    let request = tokio::spawn(async move { call(&app, "/").await });
    assert!(request.await.unwrap_err().is_panic());
    assert_eq!(time_left(), None);
}

#[tokio::test]
async fn one_error_body_serves_the_layer_and_the_handlers() {
    let pool = Pool::single("db").build().unwrap();
    let layer = ShedLayer::new(pool.handle())
        .error_body("text/plain", |failure| failure.kind().as_str().into());
    let app = Router::new()
        .route("/", get(async || TaskError::Expired))
        .route("/own", get(async || axum::http::StatusCode::BAD_GATEWAY))
        .layer(layer);

    assert_eq!(text(call(&app, "/own").await).await, "");
    let from_handler = call(&app, "/").await;
    pool.close();
    let from_layer = call(&app, "/").await;
    for (response, kind) in [
        (from_handler, FailureKind::Overloaded),
        (from_layer, FailureKind::Unavailable),
    ] {
        let failure = *response.extensions().get::<Failure>().unwrap();
        assert_eq!((response.status().as_u16(), failure.kind()), (503, kind));
        let hint = failure.retry_after().unwrap().as_secs();
        assert_eq!(retry_after(&response), Some(hint));
        assert_eq!(response.headers()["content-type"], "text/plain");
        assert_eq!(text(response).await, kind.as_str());
    }
}

#[test]
fn a_client_that_disconnects_cancels_its_work_queued_or_running() {
    let pool = Pool::single("db").build().unwrap();
    let (tell, events) = mpsc::channel();
    let handler = move |State(pool): State<Handle>| {
        pool.run(move || {
            tell.send("started").unwrap();
            current().sleep(PATIENCE).unwrap_err();
            tell.send("stopped").unwrap();
        })
    };
    let app = Router::new()
        .route("/", get(handler))
        .layer(ShedLayer::new(pool.handle()))
        .with_state(pool.handle());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
    let listener = listener.unwrap();
    let server = listener.local_addr().unwrap();
    runtime.spawn(axum::serve(listener, app).into_future());
    let connect = || {
        let mut client = std::net::TcpStream::connect(server).unwrap();
        let request = b"GET / HTTP/1.1\r\nhost: test\r\n\r\n";
        client.write_all(request).unwrap();
        client
    };

    let running = connect();
    assert_eq!(events.recv_timeout(PATIENCE), Ok("started"));
    let queued = connect();
    eventually("the second request is queued", || pool.stats().queued == 1);

    drop(queued);
    eventually("it is cancelled", || pool.stats().cancelled == 1);
    assert_eq!(pool.stats().queued, 0);
    drop(running);
    assert_eq!(events.recv_timeout(PATIENCE), Ok("stopped"));
}

#[tokio::test]
async fn once_a_step_has_started_no_response_says_that_nothing_ran() {
    async fn pay_then_mail(State(pool): State<Handle>) -> Result<(), Error> {
        pool.run(|| "paid").await?;
        let mail = Pool::single("mail").build()?;
        mail.close();
        mail.run(|| ()).await
    }
    let pool = Pool::single("db").build().unwrap();
    // The second makes its response on another task, outside the request's scope.
    let elsewhere = async |pool| {
        let result = pay_then_mail(pool).await;
        tokio::spawn(async { result.into_response() })
            .await
            .unwrap()
    };
    let app = Router::new()
        .route("/", get(pay_then_mail))
        .route("/elsewhere", get(elsewhere))
        .route_layer(ShedLayer::new(pool.handle()))
        .with_state(pool.handle());
    for path in ["/", "/elsewhere"] {
        let response = call(&app, path).await;
        assert_eq!(
            (response.status().as_u16(), retry_after(&response)),
            (500, None)
        );
        assert_eq!(problem(response).await["code"], "incomplete");
    }
}

#[tokio::test]
async fn the_layers_refusals_are_counted_under_the_label_of_each_routes_work() {
    let pool = Pool::single("db").queue_capacity(0).build().unwrap();
    let labelled = |label| {
        get(async move |State(pool): State<Handle>| pool.task().label(label).run(|| ()).await)
    };
    let app = Router::new()
        .route("/search", labelled("search"))
        .route("/loan", labelled("loan"))
        .route_layer(ShedLayer::new(pool.handle()))
        .with_state(pool.handle());
    for path in ["/search", "/loan"] {
        assert_eq!(call(&app, path).await.status(), 200);
    }
    let _only_place = pool.reserve().await.unwrap();
    for path in ["/search", "/search", "/loan"] {
        assert_eq!(call(&app, path).await.status(), 503);
    }
    let refusals = pool
        .stats()
        .labels
        .into_iter()
        .map(|it| it.refusals.total());
    assert_eq!(refusals.collect::<Vec<_>>(), [2, 1]);
}

#[tokio::test]
async fn the_layer_gives_a_calls_key_and_priority_to_its_tasks() {
    let pool = Pool::single("db").build().unwrap();
    let layer = ShedLayer::new(pool.handle())
        .key(|call: &Request<Body>| call.uri().path().to_owned())
        .priority(|_: &Request<Body>| sluicegate::Priority::High);
    let app = Router::new().route("/", get(hello)).route_layer(layer);
    assert_eq!(
        call(&app.with_state(pool.handle()), "/").await.status(),
        200
    );
    let stats = pool.stats();
    assert_eq!(
        (stats.keys[0].key.to_string(), stats.priorities[0].started),
        ("/".into(), 1)
    );
}
