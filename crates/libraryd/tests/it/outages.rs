//! A database that is locked, stopped or frozen.

use std::fs;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Reply, Request, Server, TestDatabase, eventually, on_both_stores, race};

on_both_stores!(locked_against_writes, locked_against_everything);

const DEADLINE: Duration = Duration::from_secs(1);
pub(crate) const SHORT: [(&str, &str); 1] = [("REQUEST_TIMEOUT", "1s")];
/// For a busy test machine. A wait that the deadline does not end lasts 10 s or for ever.
const SLACK: Duration = Duration::from_secs(1);

/// Sends more of each request than there are workers, so some run out of time in the queue.
fn assert_unavailable(api: &Server, requests: &[Request]) {
    let outcomes = race(requests.len() * 10, |n| {
        let sent = Instant::now();
        let reply = requests[n % requests.len()].send();
        assert!(
            sent.elapsed() < DEADLINE + SLACK,
            "answered after {:?}",
            sent.elapsed()
        );
        assert_eq!(reply.status, 503, "{reply:?}");
        api.get("/healthz").expect(200);
        reply.outcome()
    });
    assert!(
        outcomes.iter().any(|code| code == "E_DB_UNAVAILABLE"),
        "{outcomes:?}"
    );
    assert!(
        outcomes
            .iter()
            .all(|code| code == "E_DB_UNAVAILABLE" || code == "E_SERVICE_OVERLOADED"),
        "{outcomes:?}"
    );
}

fn assert_down(api: &Server) {
    assert_unavailable(api, &[api.request("GET", "/api/books"), api.enrol("A")]);
    for reply in race(5, |_| api.get("/readyz")) {
        reply.problem(503, "E_DB_UNAVAILABLE");
    }
    assert_shows_trouble(api, 0);
}

#[track_caller]
fn assert_shows_trouble(api: &Server, pool: usize) {
    let state = api.pool_state(pool);
    assert!(state == "failing" || state == "overloaded", "{state}");
}

/// None of the members that were refused meanwhile may exist.
fn assert_resumes(api: &Server, members: i64) {
    eventually("it is ready", || api.get("/readyz").status == 200);
    eventually("it writes", || api.enrol("A").send().status == 201);
    eventually("it reads", || api.get("/api/members").status == 200);
    assert_eq!(api.get("/api/members").expect(200)["total"], members + 1);
}

fn locked_against_writes(db: &TestDatabase) {
    let api = Server::start(db, &SHORT);
    let lock = db.hold_writes();
    assert_unavailable(&api, &[api.enrol("A")]);
    assert_shows_trouble(&api, 1);
    api.await_log(&["WARN", "database", "locked"]);
    api.get("/api/books").expect(200);
    api.get("/readyz").expect(200);
    drop(lock);
    assert_resumes(&api, 0);
}

fn locked_against_everything(db: &TestDatabase) {
    let api = Server::start(db, &SHORT);
    let lock = db.hold_everything();
    assert_down(&api);
    drop(lock);
    assert_resumes(&api, 0);
}

/// Gives every pool an idle connection.
pub(crate) fn warm_up(api: &Server) {
    api.add_book(1);
    api.get("/api/books").expect(200);
    api.get("/readyz").expect(200);
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_stopped() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &SHORT);
    warm_up(&api);
    db.cluster().stop();
    assert_down(&api);
    db.cluster().start();
    assert_resumes(&api, 0);
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_restarted_while_idle_fails_no_request() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &[]);
    warm_up(&api);
    db.cluster().stop();
    db.cluster().start();
    warm_up(&api);
    assert_eq!(db.sql().count("books"), 2);
}

/// The processes of the test's own cluster, stopped until this is dropped.
pub(crate) struct Frozen(Vec<Pid>);

impl Frozen {
    pub(crate) fn new(db: &TestDatabase) -> Self {
        let postmaster = db
            .cluster()
            .read("postmaster.pid")
            .lines()
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let backends = db
            .sql()
            .ints("SELECT pid::bigint FROM pg_stat_activity WHERE application_name = 'libraryd'");
        assert!(backends.len() >= 3);
        let frozen = Self(
            backends
                .into_iter()
                .chain([postmaster])
                .map(|pid| Pid::from_raw(pid as i32))
                .collect(),
        );
        frozen.signal(Signal::SIGSTOP);
        frozen
    }

    fn signal(&self, signal: Signal) {
        for &pid in &self.0 {
            kill(pid, signal).unwrap();
        }
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.signal(Signal::SIGCONT);
    }
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_frozen() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &SHORT);
    warm_up(&api);
    let frozen = Frozen::new(&db);
    assert_down(&api);
    api.await_log(&["WARN", "database", "no answer"]);
    drop(frozen);
    assert_resumes(&api, 0);
}

/// Makes the COMMIT of a new member run `action`.
fn at_commit(db: &TestDatabase, action: &str) {
    db.sql().run(&format!(
        "CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM {action}; RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER late AFTER INSERT ON members INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late()"
    ));
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_commit_that_outlasts_the_deadline_gives_its_real_result() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &SHORT);
    at_commit(&db, "pg_sleep(1.2)");
    api.enrol("A").send().id();
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_commit_without_an_answer_is_settled_by_a_retry() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &SHORT);
    at_commit(&db, "pg_advisory_xact_lock(1)");
    let gate = db.sql();
    gate.run("SELECT pg_advisory_lock(1)");

    let request = api.enrol("A").key("key");
    let sent = Instant::now();
    request.send().problem(503, "E_OUTCOME_UNKNOWN");
    let limit = DEADLINE + Duration::from_secs(2);
    assert!(
        (limit..limit + SLACK).contains(&sent.elapsed()),
        "{:?}",
        sent.elapsed()
    );

    drop(gate);
    assert!(request.send().replayed());
    assert_eq!(db.sql().count("members"), 1);
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_commit_that_is_lost_is_settled_by_a_retry() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &[]);
    at_commit(&db, "pg_advisory_xact_lock(1)");
    let gate = db.sql();
    gate.run("SELECT pg_advisory_lock(1)");

    let request = api.enrol("A").key("key");
    let pending = request.begin();
    eventually("COMMIT waits", || {
        gate.count("pg_locks WHERE NOT granted") == 1
    });
    gate.run("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted");
    Reply::read(pending)
        .unwrap()
        .problem(503, "E_OUTCOME_UNKNOWN");

    drop(gate);
    request.send().id();
    assert_eq!(db.sql().count("members"), 1);
}

#[test]
fn a_sqlite_file_that_has_gone_is_an_outage_and_is_not_made_again() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    let path = db.url();
    let elsewhere = db.url() + ".moved";
    fs::rename(&path, &elsewhere).unwrap();
    api.get("/api/books").problem(503, "E_DB_UNAVAILABLE");
    api.enrol("A").send().problem(503, "E_DB_UNAVAILABLE");
    assert!(!fs::exists(&path).unwrap());

    fs::rename(&elsewhere, &path).unwrap();
    api.enrol("A").send().expect(201);
}

#[test]
fn an_outage_is_logged_at_most_once_a_second() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[("LOG_LEVEL", "warn")]);
    fs::remove_file(db.url()).unwrap();
    let started = Instant::now();
    for _ in 0..50 {
        api.get("/api/books").problem(503, "E_DB_UNAVAILABLE");
    }
    let lines = api.logged(&["the database is unavailable"]) as u64;
    assert!(
        (1..=1 + started.elapsed().as_secs()).contains(&lines),
        "{lines} lines"
    );
}

#[test]
fn quick_errors_of_the_database_show_as_failures_and_refusals_by_the_rules_do_not() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    for _ in 0..20 {
        api.get("/api/books/1").problem(404, "E_BOOK_NOT_FOUND");
    }
    assert_ne!(api.pool_state(0), "failing");
    fs::remove_file(db.url()).unwrap();
    for _ in 0..40 {
        api.get("/api/books/1").problem(503, "E_DB_UNAVAILABLE");
    }
    assert_eq!(api.pool_state(0), "failing");
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn a_statement_that_postgres_cancels_by_itself_is_a_failure() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &[]);
    db.sql().run(
        "CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END';
         CREATE TRIGGER cancel AFTER INSERT ON members FOR EACH ROW EXECUTE FUNCTION cancel()",
    );
    let reply = api.enrol("Kim").send();
    reply.problem(503, "E_DB_UNAVAILABLE");
    assert_eq!(api.pool_state(1), "failing");
}
