//! Requests that end early: by a panic, a time-out or a disconnect.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;

use crate::support::{Request, Server, TestDatabase, book, eventually, on_both_stores};

on_both_stores!(
    a_panic_halfway_through_a_loan_rolls_back,
    a_failed_audit_entry_takes_its_loan_with_it,
    a_time_out_stops_the_sql,
    a_disconnect_stops_the_sql,
    a_cancel_never_touches_the_next_read,
    a_cancel_never_touches_the_next_write,
);

/// A borrow fails under `sabotage`, leaves nothing behind, and works once that is gone.
fn borrow_is_undone(db: &TestDatabase, sabotage: &str, table: &str) -> Server {
    let api = Server::start(db, &[]);
    let borrow = api.borrow(api.add_book(1), api.add_member()).key("key");
    let sql = db.sql();
    sql.run(sabotage);

    let reply = borrow.clone().id("doomed").send();
    reply.problem(500, "E_INTERNAL");
    assert!(
        !reply.body.contains("column") && !reply.body.contains("sabotage"),
        "{reply:?}"
    );
    assert_eq!(
        ["loans", "audit", "idempotency_keys"].map(|table| sql.count(table)),
        [0; 3]
    );

    sql.run(db.either(
        "DROP TRIGGER sabotage",
        &format!("DROP TRIGGER sabotage ON {table}"),
    ));
    assert!(!borrow.send().replayed());
    assert_eq!(api.available(1), 0);
    api
}

fn a_panic_halfway_through_a_loan_rolls_back(db: &TestDatabase) {
    // The loan is inserted and then read back, and a time that cannot exist makes the reading panic.
    let sabotage = db.either(
        "CREATE TRIGGER sabotage AFTER INSERT ON loans BEGIN UPDATE loans SET due_at = 1 << 62; END",
        "CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.due_at = 1e18; RETURN new; END';
         CREATE TRIGGER sabotage BEFORE INSERT ON loans FOR EACH ROW EXECUTE FUNCTION sabotage()",
    );
    let api = borrow_is_undone(db, sabotage, "loans");
    assert!(api.logged(&["libraryd-writer-", "request_id=doomed", "panicked"]) >= 1);
}

fn a_failed_audit_entry_takes_its_loan_with_it(db: &TestDatabase) {
    let sabotage = db.either(
        "CREATE TRIGGER sabotage AFTER INSERT ON audit BEGIN SELECT RAISE(FAIL, 'sabotage'); END",
        "CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'sabotage'; END$$;
         CREATE TRIGGER sabotage AFTER INSERT ON audit EXECUTE FUNCTION sabotage()",
    );
    let api = borrow_is_undone(db, sabotage, "audit");
    assert_eq!(api.logged(&["ERROR", "request_id=doomed", "sabotage"]), 1);
}

fn slow_request(db: &TestDatabase, api: &Server) -> Request {
    db.slow_down_one_member();
    api.enrol("slow").id("slow")
}

fn assert_stopped(db: &TestDatabase, api: &Server) {
    api.await_log(&["request_id=slow", "the SQL was stopped"]);
    // This waits for as long as the slow transaction lives.
    drop(db.hold_writes());
    api.add_member();
    assert_eq!(api.column("/api/members", "name"), json!(["A Member"]));
}

fn a_time_out_stops_the_sql(db: &TestDatabase) {
    let api = Server::start(db, &[("REQUEST_TIMEOUT", "1s")]);
    slow_request(db, &api)
        .send()
        .problem(503, "E_DB_UNAVAILABLE");
    assert_stopped(db, &api);
}

fn a_disconnect_stops_the_sql(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let connection = slow_request(db, &api).begin();
    let sql = db.sql();
    eventually("the SQL runs", || match db {
        TestDatabase::Sqlite(_) => api.logged(&["request_id=slow", "started"]) == 1,
        TestDatabase::Postgres(_) => {
            sql.count("pg_stat_activity WHERE wait_event = 'PgSleep'") == 1
        }
    });
    drop(connection);
    assert_stopped(db, &api);
}

/// Hangs up on `request` at moments spread over its run time, until cancels have come both in time
/// and too late. After each, the same request is sent in earnest and must succeed.
fn hang_up_repeatedly(api: &Server, request: &Request, status: u16) -> usize {
    let mut random = Rng::with_seed(24);
    let mut run_time = Duration::ZERO;
    let mut rounds = 0;
    eventually("cancels have raced with running SQL", || {
        for _ in 0..10 {
            let connection = request.clone().id("abandoned").begin();
            thread::sleep(run_time.mul_f64(random.f64() * 1.5));
            drop(connection);

            let sent = Instant::now();
            request.clone().id("earnest").send().expect(status);
            run_time = sent.elapsed();
            rounds += 1;
        }
        let abandoned = |word| api.logged(&["request_id=abandoned", word]);
        rounds >= 100 && abandoned("the SQL was stopped") >= 5 && abandoned("answered") >= 5
    });
    rounds
}

fn a_cancel_never_touches_the_next_read(db: &TestDatabase) {
    let books = Vec::from_iter((0..500).map(|n| book(format!("Volume {n}"))));
    db.open().add_books(&books).unwrap();
    let api = Server::start(db, &[("WORKER_THREADS", "1")]);
    hang_up_repeatedly(
        &api,
        &api.request("GET", "/api/books?q=volume&size=100"),
        200,
    );
}

fn a_cancel_never_touches_the_next_write(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let add = api
        .request("POST", "/api/books")
        .json(json!({"title": "Volume ".repeat(140)}));
    let rounds = hang_up_repeatedly(&api, &add, 201);
    // What a worker says it did is what happened, whether or not anybody was listening.
    eventually("the last task ends", || {
        api.logged(&["started"])
            == api.logged(&["committed"]) + api.logged(&["the SQL was stopped"])
    });
    let abandoned = api.logged(&["request_id=abandoned", "committed"]);
    assert_eq!(db.sql().count("books") as usize, rounds + abandoned);
}
