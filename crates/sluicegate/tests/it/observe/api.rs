//! The live page's JSON API, over a socket.

use super::logs::Log;
use super::server::{Server, call};
use crate::support::{Gate, eventually};
use axum::Router;
use serde_json::{Value, json};
use sluicegate::Pool;
use sluicegate::ops::Ops;
use std::time::Duration;

fn serve(ops: Ops) -> Server {
    Server::start(Router::new().nest("/ops", ops.router()))
}

fn first_pool(server: &Server, query: &str) -> Value {
    let (status, mut report) = call("GET", &format!("{}/ops/api/pools{query}", server.url), None);
    assert_eq!(status, 200);
    report["pools"][0].take()
}

fn tune(server: &Server, pool: &str, change: Value) -> (u16, Value) {
    call(
        "PATCH",
        &format!("{}/ops/api/pools/{pool}", server.url),
        Some(change),
    )
}

fn limits(pool: &Pool) -> (usize, usize, usize) {
    let stats = pool.stats();
    (stats.core_threads, stats.max_threads, stats.capacity)
}

#[test]
fn it_answers_while_every_worker_is_stuck() {
    let pool = Pool::fixed("db", 2)
        .queue_capacity(3)
        .stuck_after(Duration::ZERO)
        .build()
        .unwrap();
    let server = serve(Ops::new([pool.handle()]));
    let gate = Gate::default();
    let search = || pool.task().label("search").execute(gate.hold());
    assert_eq!((0..10).filter(|_| search().is_err()).count(), 5);
    gate.await_arrivals(2);

    let shown = first_pool(&server, "");
    for (pointer, expected) in [
        ("/name", json!("db")),
        ("/state", json!("stuck")),
        ("/active", json!(2)),
        ("/queued", json!(3)),
        ("/refused/full", json!(5)),
        ("/labels/0/refused", json!(5)),
        ("/running/1/label", json!("search")),
        ("/running/1/stuck", json!(true)),
    ] {
        assert_eq!(
            shown.pointer(pointer),
            Some(&expected),
            "{pointer} in {shown}"
        );
    }
}

#[test]
fn history_is_there_before_the_first_visit_and_is_sent_once() {
    let pool = Pool::single("db").queue_capacity(1).build().unwrap();
    let gate = Gate::default();
    (0..2).for_each(|_| pool.execute(gate.hold()).unwrap());
    let server = serve(Ops::new([pool.handle()]));
    eventually("there is a sample", || {
        std::thread::sleep(Duration::from_millis(100));
        first_pool(&server, "")["samples"][0].is_object()
    });

    let first = first_pool(&server, "")["samples"][0].take();
    assert_eq!((&first["queued"], &first["busy"]), (&json!(1), &json!(1.0)));
    let later = first_pool(&server, &format!("?after={}", first["at"]));
    assert_ne!(later["samples"][0]["at"], first["at"]);
}

#[test]
fn tuning_is_off_unless_the_app_turns_it_on() {
    let [db, mail] = ["db", "mail"].map(|name| Pool::fixed(name, 2).build().unwrap());
    let server = serve(Ops::new([db.handle(), mail.handle()]).tunable(mail.resizer(), |_| Ok(())));
    assert_eq!(first_pool(&server, "")["tunable"], false);
    assert_eq!(tune(&server, "db", json!({"threads": 3})).0, 403);
    assert_eq!(tune(&server, "dc", json!({"threads": 3})).0, 404);
    assert_eq!((limits(&db), limits(&mail)), ((2, 2, 200), (2, 2, 200)));
}

#[test]
fn a_change_takes_effect_under_a_backlog_and_is_logged() {
    let log = Log::new();
    let _default = tracing::dispatcher::set_default(&log.subscriber);
    let pool = Pool::single("a/b c").build().unwrap();
    let server = serve(Ops::new([pool.handle()]).tunable(pool.resizer(), |_| Ok(())));
    let gate = Gate::default();
    (0..3).for_each(|_| pool.execute(gate.hold()).unwrap());

    let (status, settings) = tune(
        &server,
        "a%2Fb%20c",
        json!({"threads": 3, "queueCapacity": 9}),
    );
    assert_eq!((status, &settings["maxThreads"]), (200, &json!(3)));
    gate.await_arrivals(3);
    assert_eq!(
        log.lines(),
        [
            "INFO sluicegate: pool resized pool=\"a/b c\" threads=3 max_threads=3 capacity=9 \
          old_threads=1 old_max_threads=1 old_capacity=200"
        ]
    );
}

#[test]
fn a_bad_change_names_its_cause_and_changes_nothing() {
    let pool = Pool::fixed("db", 2).build().unwrap();
    let server = serve(Ops::new([pool.handle()]).tunable(pool.resizer(), |change| {
        (change.most_threads() <= Some(8))
            .then_some(())
            .ok_or("over budget".into())
    }));
    for (change, cause) in [
        (json!({}), "at least one"),
        (json!({"threads": 0, "queueCapacity": 5}), "`threads`"),
        (json!({"threads": -1}), "threads"),
        (json!({"threads": 1.5}), "threads"),
        (json!({"threads": "3"}), "threads"),
        (json!({"thread": 3}), "unknown field `thread`"),
        (json!({"threads": 4, "maxThreads": 3}), "`max_threads`"),
        (json!({"maxThreads": 9, "queueCapacity": 5}), "over budget"),
        (json!({"threads": 10_001}), "at most 10000"),
        (json!({"queueCapacity": u64::MAX}), "`queueCapacity`"),
    ] {
        let (status, problem) = tune(&server, "db", change);
        assert_eq!(status, 400, "{problem}");
        assert!(
            problem["detail"].as_str().unwrap().contains(cause),
            "{problem}"
        );
    }
    assert_eq!(limits(&pool), (2, 2, 200));
}
