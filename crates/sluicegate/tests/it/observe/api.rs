//! The live page's JSON API, over a socket.

use super::logs::Log;
use super::server::{Server, call};
use crate::support::{Gate, Polled, eventually};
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
fn keys_are_named_only_if_the_app_asks() {
    let pool = Pool::single("db").build().unwrap();
    let hiding = serve(Ops::new([pool.handle()]));
    let showing = serve(Ops::new([pool.handle()]).show_keys());
    let quiet = pool.task().key("globex").spawn(|| ());
    quiet.unwrap().join().unwrap();
    (0..5).for_each(|_| _ = pool.task().key("acme").refuse());

    let hidden = first_pool(&hiding, "");
    let shown = first_pool(&showing, "");
    let all = hidden.to_string();
    assert!(!all.contains("acme") && !all.contains("globex"), "{all}");
    assert!(all.contains("Only one key was refused."), "{all}");
    assert_eq!(hidden["keys"][0]["refused"], 5);
    assert_eq!(hidden["priorities"], shown["priorities"]);

    assert_eq!(shown["keys"][0]["name"], "acme");
    let summary = shown["summary"].as_str().unwrap();
    assert!(summary.contains("Only the key \"acme\""), "{summary}");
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
fn a_queue_that_comes_and_goes_between_readings_is_plotted_at_its_peak() {
    let pool = Pool::single("db").build().unwrap();
    let server = serve(Ops::new([pool.handle()]));
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    (0..150).for_each(|_| pool.execute(|| ()).unwrap());
    gate.open();
    eventually("a sample has the peak", || {
        std::thread::sleep(Duration::from_millis(100));
        let samples = first_pool(&server, "")["samples"].take();
        samples
            .as_array()
            .unwrap()
            .iter()
            .any(|sample| sample["queued"] == 150)
    });
}

#[test]
fn a_pool_is_failing_from_its_latest_failure_until_its_next_success() {
    let pool = Pool::single("db").build().unwrap();
    let fail = || pool.spawn(|| sluicegate::current().fail()).unwrap().join();
    let succeed = || pool.spawn(|| ()).unwrap().join();
    // Before the page's history begins, so that no count of its last few seconds has these.
    succeed().unwrap();
    fail().unwrap();
    let server = serve(Ops::new([pool.handle()]));
    let shown = first_pool(&server, "");
    assert_eq!(shown["state"], "failing");
    assert!(shown["advice"][0].as_str().unwrap().contains("database"));
    succeed().unwrap();
    assert_ne!(first_pool(&server, "")["state"], "failing");
}

#[test]
fn runs_that_stop_because_their_callers_left_are_not_done() {
    let pool = Pool::single("db").build().unwrap();
    let server = serve(Ops::new([pool.handle()]));
    for (left, state) in [(1, "healthy"), (2, "failing")] {
        let gate = Gate::default();
        let caller = Polled::pending(pool.run(gate.hold()));
        gate.await_arrivals(1);
        drop(caller);
        gate.open();
        eventually("it has stopped", || pool.stats().stopped == left);
        let shown = first_pool(&server, "");
        assert_eq!(shown["state"], state);
        assert_eq!(shown["total"]["completed"], 0);
    }
}

#[test]
fn one_caller_who_leaves_is_no_alarm_but_several_are() {
    let pool = Pool::fixed("db", 4).build().unwrap();
    let server = serve(Ops::new([pool.handle()]));
    let gate = Gate::default();
    for (callers, state) in [(1, "healthy"), (2, "overloaded")] {
        let caller = Polled::pending(pool.run(gate.hold()));
        gate.await_arrivals(callers);
        drop(caller);
        let shown = first_pool(&server, "");
        assert_eq!(
            (&shown["state"], &shown["abandoned"]),
            (&json!(state), &json!(callers))
        );
    }
}

#[test]
fn refusals_on_the_pools_behalf_point_outside_it() {
    let pool = Pool::fixed("db", 4).build().unwrap();
    let server = serve(Ops::new([pool.handle()]));
    (0..10).for_each(|_| _ = pool.task().refuse());
    let shown = first_pool(&server, "");
    assert_eq!(shown["state"], "overloaded");
    assert!(
        shown["advice"].to_string().contains("outside the pool"),
        "{shown}"
    );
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
    for (change, field, cause) in [
        (json!({}), None, "at least one"),
        (json!([3, 3, 3]), None, "an object"),
        (
            json!({"maxThreads": 9, "queueCapacity": 5}),
            None,
            "over budget",
        ),
        (
            json!({"threads": 0, "queueCapacity": 5}),
            Some("threads"),
            "at least 1",
        ),
        (json!({"threads": -1}), Some("threads"), "whole number"),
        (json!({"threads": 1.5}), Some("threads"), "whole number"),
        (json!({"threads": "3"}), Some("threads"), "whole number"),
        (json!({"threads": 10_001}), None, "over budget"),
        (json!({"thread": 3}), Some("thread"), "is not one of"),
        (
            json!({"threads": 4, "maxThreads": 3}),
            Some("maxThreads"),
            "`maxThreads`: 3 is less",
        ),
        (
            json!({"queueCapacity": u64::MAX}),
            Some("queueCapacity"),
            "at most 10000000",
        ),
        // `null` is how the API shows no bound, which no change can ask for.
        (
            json!({"threads": 3, "queueCapacity": null}),
            Some("queueCapacity"),
            "whole number",
        ),
    ] {
        let (status, problem) = tune(&server, "db", change);
        assert_eq!(
            (status, problem["field"].as_str()),
            (400, field),
            "{problem}"
        );
        assert!(
            problem["detail"].as_str().unwrap().contains(cause),
            "{problem}"
        );
    }
    assert_eq!(limits(&pool), (2, 2, 200));
}

#[test]
fn a_bad_address_gets_a_problem_document_too() {
    let pool = Pool::single("db").build().unwrap();
    let server = serve(Ops::new([pool.handle()]));
    let (status, problem) = call(
        "GET",
        &format!("{}/ops/api/pools?after=x", server.url),
        None,
    );
    assert_eq!((status, &problem["field"]), (400, &json!("after")));
    let (status, problem) = tune(&server, "%FF", json!({"threads": 1}));
    assert_eq!((status, &problem["status"]), (400, &json!(400)));
}

#[test]
#[should_panic = "the pool \"db\" is not on the page"]
fn a_namesake_of_a_pool_on_the_page_cannot_be_tuned_in_its_place() {
    let [shown, other] = [(); 2].map(|()| Pool::single("db").build().unwrap());
    drop(Ops::new([shown.handle()]).tunable(other.resizer(), |_| Ok(())));
}

#[test]
fn it_can_be_mounted_under_a_path_with_a_parameter() {
    let pool = Pool::single("db").build().unwrap();
    let ops = Ops::new([pool.handle()]).tunable(pool.resizer(), |_| Ok(()));
    let server = Server::start(Router::new().nest("/{tenant}", ops.router()));
    assert_eq!(tune(&server, "db", json!({"threads": 3})).0, 200);
    assert_eq!(limits(&pool), (3, 3, 200));
}
