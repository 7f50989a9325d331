//! What a client is told, and whether it is true.

use super::*;
use crate::support::Polled;
use axum::routing::get;
use sluicegate::http::{ShedLayer, time_left};
use sluicegate::{Refusal, Scheduler};
use std::sync::Arc;

#[tokio::test(start_paused = true)]
async fn the_layers_time_out_follows_paused_time() {
    let pool = tiny();
    let handler = async || {
        let before = time_left();
        tokio::time::advance(HOUR).await;
        assert_eq!([before, time_left()], [Some(3 * HOUR), Some(2 * HOUR)]);
    };
    let layer = ShedLayer::new(pool.handle()).timeout(3 * HOUR);
    let app = Router::new().route("/", get(handler)).route_layer(layer);
    assert_eq!(call(&app, "/").await.status(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_outlasts_the_time_out_gets_504_and_is_no_sign_of_load() {
    let pool = tiny();
    let handler = async |pool: State<Handle>| {
        tokio::time::advance(2 * HOUR).await;
        one_task(pool).await
    };
    let app = Router::new()
        .route("/", get(handler))
        .route_layer(ShedLayer::new(pool.handle()).timeout(HOUR))
        .with_state(pool.handle());

    let response = call(&app, "/").await;
    assert_eq!(verdict(&response), (504, FailureKind::TimedOut));
    assert!(!response.headers().contains_key("retry-after"));
    let stats = pool.stats();
    let counts = [
        stats.accepted,
        stats.refused,
        stats.expired,
        stats.abandoned,
    ];
    assert_eq!(counts, [0; 4]);
}

/// Sets a timer on `mail`, cancels it if the call has a query, and then runs a task on `db`.
fn timer_then_task(mail: &Pool, db: &Pool) -> Router {
    let scheduler = Arc::new(Scheduler::new(mail.handle()));
    let db = db.handle();
    let handler = async move |call: Call| {
        let timer = scheduler.after(HOUR, || ())?;
        if call.uri().query().is_some() {
            timer.cancel();
        }
        db.run(|| ()).await
    };
    Router::new().route("/", get(handler))
}

#[test]
fn a_request_that_has_set_a_timer_has_started_unless_it_cancelled_it() {
    let mail = tiny();
    let db = tiny();
    let app = timer_then_task(&mail, &db).route_layer(ShedLayer::new(mail.handle()));
    let _gate = occupied(&db);

    let response = block_on(call(&app, "/"));
    assert_eq!(verdict(&response), (500, FailureKind::Incomplete));
    assert!(!response.headers().contains_key("retry-after"));

    let response = block_on(call(&app, "/?cancel"));
    assert_eq!(verdict(&response), (503, FailureKind::Overloaded));
    assert!(block_on(text(response)).contains("did not start"));
}

#[test]
fn without_a_layer_a_503_claims_nothing_about_other_tasks() {
    let mail = tiny();
    let db = tiny();
    let app = timer_then_task(&mail, &db);
    let _gate = occupied(&db);
    let says = |words: &str| {
        let response = block_on(call(&app, "/"));
        assert_eq!(response.status(), 503);
        let body = block_on(text(response));
        assert!(body.contains(words), "{body}");
    };
    says("\"The service is overloaded.\"");
    db.close();
    says("\"The service is unavailable.\"");
}

/// Submits tasks of one key until the pool refuses one.
fn flood(pool: &Pool, gate: &Gate, key: &str) -> Refusal {
    loop {
        if let Err(refused) = pool.task().key(key).execute(gate.hold()) {
            return refused.refusal();
        }
    }
}

/// A call's path is its key. With a query, its handler waits before the task.
fn keyed(pool: &Pool, layer: ShedLayer) -> Router {
    let handler = async |pool: State<Handle>, call: Call| {
        if call.uri().query().is_some() {
            tokio::task::yield_now().await;
        }
        one_task(pool).await
    };
    Router::new()
        .route("/{tenant}", get(handler))
        .route_layer(layer.key(|call: &Call| call.uri().path().to_owned()))
        .with_state(pool.handle())
}

#[test]
fn a_flooder_is_over_its_share_and_gets_429_only_if_the_layer_asks() {
    for path in ["/noisy", "/noisy?wait"] {
        let pool = sized(1, 32).build().unwrap();
        let gate = Gate::default();
        let layer = || ShedLayer::new(pool.handle());
        let plain = keyed(&pool, layer());
        let asking = keyed(&pool, layer().over_share_as_429());
        assert_eq!([status(&plain, path), status(&asking, path)], [200; 2]);
        assert!(flood(&pool, &gate, "/noisy").is_over_share());

        for (app, expected) in [(&plain, 503), (&asking, 429)] {
            let response = block_on(call(app, path));
            assert_eq!(verdict(&response), (expected, FailureKind::Overloaded));
            assert!(failure(&response).is_over_share());
            assert!(response.headers().contains_key("retry-after"));
            let body: serde_json::Value = block_on(text(response)).parse().unwrap();
            assert_eq!(body["status"], expected);
        }
        let quiet = Polled::pending(call(&asking, "/quiet"));
        gate.open();
        assert_eq!(quiet.finish().status(), 200);
    }
}

#[test]
fn a_key_that_is_not_at_fault_gets_503_even_if_the_layer_asks_for_429() {
    let pool = sized(1, 32).build().unwrap();
    let gate = Gate::default();
    let app = keyed(&pool, ShedLayer::new(pool.handle()).over_share_as_429());
    let refusal = (0..).find_map(|key| pool.task().key(key).execute(gate.hold()).err());
    assert!(!refusal.unwrap().refusal().is_over_share());

    let response = block_on(call(&app, "/quiet"));
    assert_eq!(verdict(&response), (503, FailureKind::Overloaded));
    assert!(!failure(&response).is_over_share());
}

#[test]
fn a_key_at_max_per_key_is_over_its_share() {
    let pool = sized(2, 32).max_per_key(1).build().unwrap();
    let gate = Gate::default();
    assert!(flood(&pool, &gate, "noisy").is_over_share());
}
