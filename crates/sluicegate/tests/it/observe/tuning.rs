//! The live page's Tune form, in a real browser.

use super::browser::Browser;
use super::page::open;
use super::server::Server;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::map_request_with_state;
use sluicegate::ops::Ops;
use sluicegate::{Builder, Pool};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A pool that may have up to 8 threads, and its page with the form open.
fn tune(builder: Builder) -> (Pool, Server, Browser) {
    let pool = builder.build().unwrap();
    let (server, browser) =
        open(Ops::new([pool.handle()]).tunable(
            pool.resizer(),
            |change| match change.most_threads() {
                Some(9..) => Err("`threads` may be 8 at most".into()),
                _ => Ok(()),
            },
        ));
    browser.click(".tune");
    (pool, server, browser)
}

#[track_caller]
fn apply(browser: &Browser, fields: &[(&str, &str)], answer: &str) {
    for (name, text) in fields {
        browser.type_into(&format!("[name={name}]"), text);
    }
    browser.click(".tuning button");
    browser.await_text(".tuning output", answer);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn what_the_form_shows_is_what_it_applies() {
    let (pool, _server, browser) = tune(Pool::builder("db").threads(4));
    let threads = || (pool.stats().core_threads, pool.stats().max_threads);
    browser.type_into("[name=threads]", "6");
    assert_eq!(browser.read("[name=maxThreads]", "value"), "6");
    apply(&browser, &[], "Applied: 6 threads");
    assert_eq!(threads(), (6, 6));
    browser.await_focus(".tuning button");

    // The maximum is still unset, so the app can go past it.
    pool.resize().threads(7).apply().unwrap();
    browser.await_text(".tuning output", "changed since");
    assert_eq!(browser.read("[name=threads]", "value"), "7");

    apply(
        &browser,
        &[("threads", "2"), ("maxThreads", "7")],
        "Applied: 2 to 7 threads",
    );
    apply(&browser, &[("threads", "7")], "Applied: 7 threads");
    // Now it is set, and still moves with Threads in the form.
    apply(&browser, &[("threads", "8")], "Applied: 8 threads");
    apply(&browser, &[("threads", "3")], "Applied: 3 threads");
    assert_eq!(threads(), (3, 3));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_refusal_uses_the_forms_words_and_the_real_limit() {
    let (pool, _server, browser) = tune(Pool::builder("db").threads(4));
    apply(
        &browser,
        &[("threads", "20000")],
        "Not applied: Threads may be 8 at most",
    );
    apply(
        &browser,
        &[("threads", "5"), ("maxThreads", "3")],
        "Not applied: Max threads: 3 is less than Threads, 5",
    );
    apply(
        &browser,
        &[("maxThreads", "5"), ("queueCapacity", "")],
        "Not applied: Queue capacity needs a whole number",
    );
    browser.await_focus("[name=queueCapacity]");
    assert_eq!((pool.stats().max_threads, pool.stats().capacity), (4, 200));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn no_refusal_blames_a_field_that_was_not_touched() {
    let (pool, _server, browser) = tune(Pool::builder("db").threads(4));
    apply(&browser, &[("threads", "0")], "Applied: 0 to 4 threads");
    apply(
        &browser,
        &[("threads", "6")],
        "Not applied: Threads may be 4 at most",
    );
    assert_eq!(pool.stats().core_threads, 0);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn no_answer_goes_when_the_service_answers_again() {
    let pool = Pool::builder("db").threads(4).build().unwrap();
    let is_down = Arc::new(AtomicBool::new(false));
    let outage = async |State(is_down): State<Arc<AtomicBool>>, request: Request| {
        let is_up = !is_down.load(Ordering::SeqCst);
        is_up.then_some(request).ok_or(StatusCode::BAD_GATEWAY)
    };
    let ops = Ops::new([pool.handle()]).tunable(pool.resizer(), |_| Ok(()));
    let server = Server::start(
        ops.router()
            .layer(map_request_with_state(Arc::clone(&is_down), outage)),
    );
    let browser = Browser::open(&server.url);
    browser.await_text("#contact", "Live");
    browser.click(".tune");
    is_down.store(true, Ordering::SeqCst);
    apply(&browser, &[("threads", "6")], "No answer");
    is_down.store(false, Ordering::SeqCst);
    browser.await_text(".tuning output", "answers again, and has 4 threads");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_unbounded_queue_may_stay_blank() {
    let (_pool, _server, browser) = tune(Pool::single("db").unbounded_queue());
    apply(
        &browser,
        &[("threads", "2")],
        "Applied: 2 threads, unbounded queue",
    );
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_pool_that_chooses_its_threads_shows_its_limit_and_takes_a_maximum() {
    let (pool, _server, browser) = tune(Pool::builder("db").auto_threads(8));
    browser.await_text(".settings", "up to 8 threads");
    browser.await_text(".note", &format!("now {}: ", pool.stats().thread_limit));
    assert_eq!(browser.read("[name=threads]", "checkVisibility()"), false);

    apply(&browser, &[("maxThreads", "1")], "Applied: up to 1 thread,");
    assert_eq!(
        (pool.stats().max_threads, pool.stats().thread_limit),
        (1, 1)
    );
    browser.await_text(".note", "now 1: it reached the maximum");
    apply(&browser, &[("maxThreads", "6")], "Applied: up to 6 threads");
}
