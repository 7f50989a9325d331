//! A limiter behind the tower layer.

use super::*;
use axum::{Router, body::Body, extract::Request, routing::get};
use sluicegate::{Pool, http::ShedLayer};
use tower::ServiceExt;

fn call(app: &Router) -> (u16, bool) {
    let response = block_on(app.clone().oneshot(Request::new(Body::empty()))).unwrap();
    let has_retry = response.headers().contains_key("retry-after");
    (response.status().as_u16(), has_retry)
}

#[test]
fn its_futures_have_the_layers_key_and_a_full_one_answers_503() {
    let limiter = sized(1, 0).build().unwrap();
    let db = limiter.clone();
    let layer = ShedLayer::new(limiter.handle());
    let app = Router::new()
        .route("/", get(async move || db.run(async {}).await))
        .route_layer(layer.key(|_: &Request| "acme"));
    assert_eq!(call(&app), (200, false));
    assert_eq!(stats(&limiter).keys[0].key, "acme".into());
    let _held = hold(&limiter);
    assert_eq!(call(&app), (503, true));
}

#[test]
fn the_layers_time_out_drops_a_future() {
    let limiter = sized(1, 0).build().unwrap();
    let layer = ShedLayer::new(limiter.handle()).timeout(Duration::from_millis(20));
    let app = Router::new()
        .route("/", get(async move || limiter.run(pending::<()>()).await))
        .route_layer(layer);
    assert!(matches!(call(&app).0, 503 | 504));
}

#[test]
fn p18_a_request_does_not_begin_on_a_pool_if_its_limiter_is_full() {
    let limiter = sized(1, 0).build().unwrap();
    let pool = Pool::single("cpu").build().unwrap();
    let db = limiter.clone();
    let cpu = pool.handle();
    let handler = async move || {
        cpu.run(|| ()).await?;
        db.run(async {}).await
    };
    let app = Router::new()
        .route("/", get(handler))
        .route_layer(ShedLayer::new(limiter.handle()))
        .route_layer(ShedLayer::new(pool.handle()));
    assert_eq!(call(&app).0, 200);
    let _held = hold(&limiter);
    assert_eq!((call(&app).0, pool.stats().accepted), (503, 1));
}
