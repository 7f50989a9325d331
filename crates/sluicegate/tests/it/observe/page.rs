//! The live page, in a real browser.

use super::browser::{Browser, ENTER, ESCAPE, HOME, RIGHT, TAB};
use super::server::Server;
use crate::support::Gate;
use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use serde_json::json;
use sluicegate::ops::{Ops, Page};
use sluicegate::{Pool, Priority};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

const MARKUP: &str = "<img src=x onerror=\"document.title='run'\"><b>&amp;</b>";

/// Serves `ops` at the root, and opens its page.
pub(super) fn open(ops: Ops) -> (Server, Browser) {
    let server = Server::start(ops.router());
    let browser = Browser::open(&server.url);
    browser.await_text("#contact", "Live");
    (server, browser)
}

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
    let right = Arc::new(Mutex::new("Bearer s3cret"));
    let guard = {
        let frozen = Arc::clone(&frozen);
        let right = Arc::clone(&right);
        move |request: Request, next: Next| {
            let right = *right.lock().unwrap();
            let frozen = frozen.load(Ordering::Relaxed);
            async move {
                match request.headers().get("authorization") {
                    _ if frozen => std::future::pending().await,
                    Some(token) if token == right => Ok(next.run(request).await),
                    _ => Err(StatusCode::UNAUTHORIZED),
                }
            }
        }
    };
    let api = Ops::new([pool.handle()]).api().route_layer(from_fn(guard));
    let page = Page::new()
        .link(MARKUP, "/shop")
        .token_hint("See shop.env.");
    let server = Server::start(page.router().merge(api));
    let browser = Browser::open(&server.url);

    browser.await_text("#login", "See shop.env.");
    browser.await_text("#links [href='/shop']", MARKUP);
    assert_eq!(browser.read("#login output", "value"), "");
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

    browser.await_focus("#pools");

    *right.lock().unwrap() = "Bearer n3w";
    browser.await_text("#login output", "The token has changed");
    browser.await_focus("[name=token]");
    "n3w"
        .chars()
        .chain([ENTER])
        .for_each(|key| browser.press(key));
    browser.await_focus("#pools");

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

#[test]
#[ignore = "needs chromium and chromedriver"]
fn plots_are_read_by_keyboard_and_by_a_tap() {
    let pool = Pool::single("db").build().unwrap();
    let (_server, browser) = open(Ops::new([pool.handle()]));
    browser.await_text(".legend", "busy0");
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    browser.await_text(".legend", "busy1");

    // Past the choice of time and two plots, to that of the threads.
    (0..4).for_each(|_| browser.press(TAB));
    browser.await_focus("[aria-label=Threads]");
    browser.press(HOME);
    browser.await_text(".legend", "busy0");
    let spoken = browser.read(":focus", "ariaValueText");
    assert!(spoken.as_str().unwrap().contains("busy 0"), "{spoken}");
    browser.press(RIGHT);
    assert_eq!(browser.read(":focus", "ariaValueNow"), "1");
    browser.press(ESCAPE);
    browser.await_text(".legend", "busy1");

    // The middle of a plot this young is before its first sample.
    browser.become_phone();
    browser.tap("[aria-label=Queue]");
    browser.await_focus("[aria-label=Queue]");
    let samples = "document.activeElement.ariaValueMax";
    browser.await_that(&format!("{samples} !== {}", browser.eval(samples)));
    assert_eq!(browser.read(".cursor", "checkVisibility()"), true);
    browser.tap(".pool h2");
    browser.await_that("!document.querySelector('.cursor')");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn on_a_phone_nothing_is_cut_nothing_jumps_and_every_row_can_be_reached() {
    let [pool, other] = ["library-worker", "mail"]
        .map(|name| Pool::fixed(name, 12).queue_capacity(2).build().unwrap());
    let task = |number: u32| {
        pool.task()
            .label(format!("GET /api/members/{{id}}/loans/overdue/{number}"))
    };
    (0..12).for_each(|number| task(number).spawn(|| ()).unwrap().join().unwrap());
    let (_server, browser) = open(Ops::new([pool.handle(), other.handle()]));
    browser.become_phone();
    browser.await_text(".state", "Idle");
    let tops = "[...document.querySelectorAll('h2, h3')].map(e => e.getBoundingClientRect().top + scrollY)";
    let before = browser.eval(tops);

    let gate = Gate::default();
    let refused = (0..123_470).filter(|number| task(number % 12).execute(gate.hold()).is_err());
    assert_eq!(refused.count(), 123_456);
    browser.await_text(".state", "Overloaded");
    browser.await_text(".labels .total [title='123,456']", "123K");
    browser.await_text(".running h3", "12");
    assert_eq!(browser.eval(tops), before);
    let cut = "[...document.querySelectorAll('html, td, th, h2, .legend span, .clip')]\
        .filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)";
    assert_eq!(browser.eval(cut), json!([]));

    for table in [".running", ".labels"] {
        let clip = format!("document.querySelector('{table} .clip')");
        let is_whole = format!("{clip}.scrollHeight <= {clip}.clientHeight");
        assert_eq!(browser.eval(&is_whole), false);
        browser.await_text(&format!("{table} .more"), "Show all 12");
        browser.tap(&format!("{table} .more"));
        browser.await_that(&is_whole);
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_key_and_the_priority_that_are_refused_stand_out_and_keys_stay_text() {
    let pool = Pool::fixed("db", 2).queue_capacity(16).build().unwrap();
    let (_server, browser) = open(Ops::new([pool.handle()]).show_keys());
    assert_eq!(browser.read(".keys", "checkVisibility()"), false);

    pool.task()
        .key("quiet")
        .spawn(|| ())
        .unwrap()
        .join()
        .unwrap();
    let gate = Gate::default();
    let noisy = || pool.task().key(MARKUP).priority(Priority::Low);
    let refused = (0..100)
        .filter(|_| noisy().execute(gate.hold()).is_err())
        .count();
    browser.await_text(".keys .alarm", MARKUP);
    browser.await_text(".keys .alarm :last-child", &refused.to_string());
    browser.await_text(".keys tr:not(.alarm)", "quiet");
    browser.await_text(".priorities .alarm", "low");
    browser.await_text(".priorities tr:not(.alarm)", "high");
    browser.await_text(".summary", "Only the key \"<img");
    assert_eq!(
        browser.eval("document.querySelectorAll('img, td b').length"),
        0
    );
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_key_with_a_few_refusals_is_not_in_the_flooders_red_and_headings_stay_apart_on_a_phone() {
    let pool = Pool::single("db").build().unwrap();
    let (_server, browser) = open(Ops::new([pool.handle()]).show_keys());
    browser.become_phone();
    for (key, count) in [("quiet", 1), ("noisy", 500)] {
        (0..count).for_each(|_| _ = pool.task().key(key).refuse());
    }
    browser.await_text(".keys .alarm", "noisy");
    browser.await_text(".keys .warning", "quiet");
    browser.await_text(".advice", "outside the pool");

    let crowded = "[...document.querySelectorAll('th + th')].filter(th => {
        const [before, own] = [th.previousSibling, th].map(cell => {
            const text = new Range();
            text.selectNodeContents(cell);
            return text.getBoundingClientRect();
        });
        return getComputedStyle(th.previousSibling).opacity > 0 && own.left - before.right < 6;
    }).map(th => th.textContent)";
    assert_eq!(browser.eval(crowded), json!([]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_limiter_is_shown_with_permits_and_no_word_of_threads() {
    let limiter = sluicegate::Limiter::builder("db")
        .limit(2)
        .queue_capacity(1);
    let limiter = limiter.build().unwrap();
    let (_server, browser) = open(Ops::new([limiter.handle()]));
    let _held = [(); 3].map(|()| crate::limiter::hold(&limiter));
    crate::support::block_on(limiter.run(async {})).unwrap_err();
    browser.await_text(".state", "Overloaded");
    browser.await_text(".summary", "2 of 2");
    browser.await_text(".settings", "2 permits");
    browser.await_text(".charts", "Permits");
    browser.await_text(".running", "its caller");
    let text = browser.eval("document.querySelector('.pool').innerText");
    assert!(
        !text.to_string().to_lowercase().contains("thread"),
        "{text}"
    );
}
