//! `/metrics` and `/ops`.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

use serde_json::json;

use crate::support::{Server, TestDatabase, eventually, on_both_stores, race};

on_both_stores!(
    the_503s_that_clients_count_equal_the_counters,
    tuning_keeps_within_the_connection_budget
);

const OVERLOADED: &str = r#"libraryd_errors_total{code="E_SERVICE_OVERLOADED"}"#;

struct Metrics(String);

impl Metrics {
    fn of(api: &Server) -> Self {
        let reply = api.get("/metrics");
        assert_eq!(reply.status, 200);
        Self(reply.body)
    }

    /// The total of the series that start with `name` and have `label`.
    #[track_caller]
    fn sum(&self, name: &str, label: &str) -> usize {
        let series = self
            .0
            .lines()
            .filter(|line| line.starts_with(name) && line.contains(label));
        let values = series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        values
            .reduce(|a, b| a + b)
            .unwrap_or_else(|| panic!("no {name} with {label} in\n{}", self.0)) as usize
    }

    /// What the pools refused, or dropped from their queues.
    fn shed(&self) -> usize {
        self.sum("sluicegate_refused_total", "") + self.sum("sluicegate_finished_total", "expired")
    }
}

/// Overloads a server, first with its workers stuck and then as they run, and returns it with the
/// number of 503s that the clients got.
fn overload(db: &TestDatabase) -> (Server, usize) {
    let api = Server::start(db, &[("WORKER_THREADS", "2"), ("WORKER_QUEUE", "3")]);
    let search = api.request("GET", "/api/books?q=a");
    let gate = db.hold_everything();
    let (sender, statuses) = mpsc::channel();
    for _ in 0..20 {
        let search = search.clone();
        let sender = sender.clone();
        thread::spawn(move || sender.send(search.send().status));
    }
    drop(sender);
    assert_eq!(Vec::from_iter(statuses.iter().take(15)), [503; 15]);

    let stuck = Metrics::of(&api);
    assert_eq!(stuck.sum("sluicegate_active_tasks", "libraryd-worker"), 2);
    assert_eq!(stuck.sum("sluicegate_queued_tasks", "libraryd-worker"), 3);
    assert_eq!((stuck.shed(), stuck.sum(OVERLOADED, "")), (15, 15));
    assert_eq!(api.get("/ops").status, 200);
    assert_eq!(
        api.get("/ops/api/pools").expect(200)["pools"][0]["queued"],
        3
    );
    drop(gate);
    assert_eq!(Vec::from_iter(statuses), [200; 5]);

    let add = api.enrol("A");
    let refused = race(32, |client| {
        let request = if client % 2 == 0 { &add } else { &search };
        (0..20).filter(|_| request.send().status == 503).count()
    });
    (api, 15 + refused.iter().sum::<usize>())
}

fn the_503s_that_clients_count_equal_the_counters(db: &TestDatabase) {
    let (api, refused) = overload(db);
    let metrics = Metrics::of(&api);
    assert_eq!(metrics.shed(), refused);
    assert_eq!(metrics.sum(OVERLOADED, ""), refused);
    assert_eq!(
        metrics.sum("libraryd_http_requests_total", r#"status="503""#),
        refused
    );
    assert_eq!(
        metrics.sum("libraryd_http_requests_total", r#"route="/api/"#),
        20 + 32 * 20
    );
    assert_eq!(metrics.sum("libraryd_http_requests_in_flight", ""), 1);
    api.await_log(&["pool overloaded", "libraryd-worker"]);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_of_an_overloaded_server() {
    let db = TestDatabase::sqlite();
    let (api, _) = overload(&db);
    let mut promtool = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    promtool
        .stdin
        .take()
        .unwrap()
        .write_all(Metrics::of(&api).0.as_bytes())
        .unwrap();
    assert!(promtool.wait().unwrap().success());
}

#[test]
fn only_the_page_itself_is_open() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    let anonymous = |method, target| api.request(method, target).without("authorization");
    for target in ["/ops", "/ops/assets/main.js"] {
        assert_eq!(anonymous("GET", target).send().status, 200, "{target}");
    }
    for request in [
        anonymous("GET", "/metrics"),
        anonymous("GET", "/ops/api/pools"),
        anonymous("PATCH", "/ops/api/pools/libraryd-worker").json(json!({"threads": 1})),
    ] {
        request.send().problem(401, "E_UNAUTHORIZED");
    }
}

fn tuning_keeps_within_the_connection_budget(db: &TestDatabase) {
    let api = Server::start(db, &[("WORKER_THREADS", "1"), ("DB_CONNECTIONS", "7")]);
    let writers = db.either(1, 3);
    let readers = 7 - writers - 1;
    let tune = |pool: &str, change| api.patch(&format!("/ops/api/pools/libraryd-{pool}"), change);
    tune("worker", json!({"threads": "two"})).invalid("threads");
    for (pool, change, cause) in [
        (
            "worker",
            json!({"threads": readers + 1}),
            "LIBRARYD_DB_CONNECTIONS",
        ),
        (
            "worker",
            json!({"maxThreads": readers + 1}),
            "`maxThreads` may be",
        ),
        ("writer", json!({"threads": writers + 1}), "this database"),
        ("worker", json!({"queueCapacity": -1}), "queueCapacity"),
    ] {
        let reply = tune(pool, change);
        reply.problem(400, "E_VALIDATION_FAILED");
        assert!(reply.body.contains(cause), "{}", reply.body);
    }
    tune("probe", json!({"threads": 2})).problem(404, "E_NOT_FOUND");
    assert_eq!(api.logged(&["pool resized"]), 0);

    tune("worker", json!({"threads": readers})).expect(200);
    assert_eq!(Metrics::of(&api).sum("sluicegate_max_threads", ""), 7);
    api.await_log(&["pool resized", "libraryd-worker", "request_id"]);
}

#[test]
fn connections_are_counted_as_workers_come_and_go() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[("WORKER_THREADS", "2")]);
    let open = || Metrics::of(&api).sum("libraryd_db_connections ", "");
    assert_eq!(open(), 0);
    api.add_member();
    api.get("/api/books").expect(200);
    assert_eq!(open(), 2);

    eventually("both readers have connected", || {
        race(8, |_| api.get("/api/books").expect(200));
        open() == 3
    });
    api.patch("/ops/api/pools/libraryd-worker", json!({"threads": 1}))
        .expect(200);
    eventually("one has closed its connection", || open() == 2);
}

#[test]
fn clients_cannot_invent_series_and_those_who_leave_are_counted() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    let gate = db.hold_everything();
    let client = api.request("GET", "/api/books/12345").begin();
    eventually("it runs", || {
        Metrics::of(&api).sum("sluicegate_active_tasks", "") == 1
    });
    drop(client);
    let left = r#"{method="GET",route="/api/books/{id}",status="499"} 1"#;
    eventually("it is counted", || Metrics::of(&api).0.contains(left));
    drop(gate);

    api.request("BREW", "/teapot")
        .send()
        .problem(404, "E_NOT_FOUND");
    let metrics = Metrics::of(&api);
    assert_eq!(
        metrics.sum(
            "libraryd_http_requests_total",
            r#"method="other",route="other""#
        ),
        1
    );
    assert_eq!(metrics.sum("libraryd_errors_total", "E_NOT_FOUND"), 1);
}

#[test]
fn metrics_answer_past_the_connection_limit_and_count_those_refusals() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[("MAX_CONNECTIONS", "1")]);
    let _idle = api.write("").unwrap();
    for reply in [
        api.get("/api/books"),
        api.get("/api/books"),
        api.enrol("A").send(),
    ] {
        reply.problem(503, "E_SERVICE_OVERLOADED");
    }
    api.get("/healthz").expect(200);
    let metrics = Metrics::of(&api);
    assert_eq!((metrics.sum(OVERLOADED, ""), metrics.shed()), (3, 3));

    let report = api.get("/ops/api/pools").expect(200);
    for (pool, route, refused) in [(0, "books", 2), (1, "members", 1)] {
        let pool = &report["pools"][pool];
        assert_eq!(pool["state"], "overloaded");
        assert_eq!(
            pool["keys"][0]["name"],
            format!("127.0.0.1 /api/{route} with token")
        );
        assert_eq!(pool["keys"][0]["refused"], refused);
        assert!(pool["advice"][0].as_str().unwrap().contains("connections"));
    }
}
