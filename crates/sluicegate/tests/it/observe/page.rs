//! The live page, in a real browser.

use super::browser::Browser;
use super::server::Server;
use crate::support::Gate;
use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use serde_json::json;
use sluicegate::Pool;
use sluicegate::ops::Ops;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const MARKUP: &str = "<img src=x onerror=\"document.title='run'\"><b>&amp;</b>";

#[test]
#[ignore = "needs chromium and chromedriver"]
fn plots_move_labels_stay_text_and_a_resize_takes_effect() {
    let pool = Pool::fixed("<i>db</i>", 2)
        .queue_capacity(3)
        .build()
        .unwrap();
    let ops = Ops::new([pool.handle()]).tunable(pool.resizer(), |change| {
        (change.most_threads() <= Some(8))
            .then_some(())
            .ok_or(MARKUP.into())
    });
    let server = Server::start(Router::new().nest("/admin/pools", ops.router()));
    let browser = Browser::open(&format!("{}/admin/pools", server.url));
    browser.await_text(".state", "Idle");
    browser.await_text(".legend", "peak0");

    let gate = Gate::default();
    let submit = || pool.task().label(MARKUP).execute(gate.hold());
    assert_eq!((0..10).filter(|_| submit().is_err()).count(), 5);
    browser.await_text(".state", "Overloaded");
    for key in ["accepted", "refused", "queued", "busy"] {
        browser.await_that(&format!(
            "document.querySelector('[data-key={key}]').getBBox().height > 30"
        ));
    }
    let line = "document.querySelector('[data-key=queued]').getAttribute('d')";
    browser.await_that(&format!("{line} !== {}", browser.eval(line)));

    browser.await_text("h2", "<i>db</i>");
    browser.await_text(".running td", MARKUP);
    browser.await_text(".labels td", MARKUP);
    assert_eq!(browser.complaints(), json!([]));

    browser.click(".tune");
    browser.type_into("[name=threads]", "9");
    browser.click(".tuning button");
    browser.await_text(".tuning output", &format!("Not applied: {MARKUP}"));
    assert_eq!(
        browser.eval("document.querySelectorAll('img, i, td b').length"),
        0
    );

    browser.type_into("[name=threads]", "5");
    browser.type_into("[name=queueCapacity]", "40");
    browser.click(".tuning button");
    gate.await_arrivals(5);
    assert_eq!((pool.stats().max_threads, pool.stats().capacity), (5, 40));
    browser.await_text(".settings", "5 threads, queue of 40");
    browser.await_text(".legend", "busy5");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn it_asks_for_the_token_and_owns_up_to_lost_contact() {
    let pool = Pool::single("db").build().unwrap();
    let frozen = Arc::new(AtomicBool::new(false));
    let guard = {
        let frozen = Arc::clone(&frozen);
        move |request: Request, next: Next| {
            let frozen = frozen.load(Ordering::Relaxed);
            async move {
                match request.headers().get("authorization") {
                    _ if frozen => std::future::pending().await,
                    Some(token) if token == "Bearer s3cret" => Ok(next.run(request).await),
                    _ => Err(StatusCode::UNAUTHORIZED),
                }
            }
        }
    };
    let api = Ops::new([pool.handle()]).api().route_layer(from_fn(guard));
    let server = Server::start(Ops::page().merge(api));
    let browser = Browser::open(&server.url);

    browser.await_text("#login", "needs its token");
    browser.type_into("[name=token]", "三体");
    browser.click("#login button");
    browser.await_text("#login", "refused that token");
    browser.type_into("[name=token]", " s3cret ");
    browser.click("#login button");
    browser.await_text(".state", "Idle");
    assert_eq!(
        browser.eval("document.querySelector('.tune').checkVisibility()"),
        false
    );

    frozen.store(true, Ordering::Relaxed);
    browser.await_text("#alert", "No contact");
    browser.await_text(".state", "Unknown");

    frozen.store(false, Ordering::Relaxed);
    browser.await_text("#contact", "Live");
    browser.await_text(".state", "Idle");
    assert_eq!(
        browser.eval("document.querySelector('#alert').checkVisibility()"),
        false
    );

    drop(server);
    browser.await_text("#alert", "No contact");
}
