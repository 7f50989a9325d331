//! Standbys, several hosts, and files that change or grow.

use std::fs;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use serde_json::json;

use crate::support::{Reply, Server, TestDatabase, complaint, eventually, libraryd, race};

const WAITING: &str = "pg_stat_activity WHERE wait_event = 'SyncRep'";

/// Makes every COMMIT wait for a standby that is not there.
fn require_standby(db: &TestDatabase) {
    db.sql()
        .run("ALTER SYSTEM SET synchronous_standby_names = 'absent'");
    db.cluster().stop();
    db.cluster().start();
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_commits_that_wait_for_a_standby_take_no_more_backends_and_are_never_confirmed() {
    let db = TestDatabase::postgres();
    let settings = [("REQUEST_TIMEOUT", "300ms"), ("DB_CONNECTIONS", "5")];
    let api = Server::start(&db, &settings);
    require_standby(&db);
    let sql = db.sql();
    let mut unknown = Vec::new();
    let enrol = |key: usize| api.enrol("A").key(&key.to_string()).send();
    // Enough unanswered COMMITs to pass the limit, if each left its backend behind.
    for round in (0..).map(|round| 3 * round) {
        for (key, reply) in (round..).zip(race(3, |n| enrol(round + n))) {
            assert_eq!(reply.status, 503, "{reply:?}");
            unknown.extend((reply.outcome() == "E_OUTCOME_UNKNOWN").then_some(key));
        }
        let backends = sql.count("pg_stat_activity WHERE application_name = 'libraryd'");
        assert!(backends <= 5 + 4, "{backends} backends");
        if unknown.len() >= 12 {
            break;
        }
        assert!(round < 300, "writes no longer reach their COMMIT");
    }
    // The first is committed on the primary by now, which a retry must not pass off as confirmed.
    for _ in 0..4 {
        assert_eq!(enrol(unknown[0]).status, 503);
    }

    sql.run("ALTER SYSTEM RESET synchronous_standby_names");
    sql.run("SELECT pg_reload_conf()");
    for &key in &unknown {
        eventually("it writes", || enrol(key).status == 201);
    }
    assert_eq!(sql.count("members") as usize, unknown.len());
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_commit_whose_wait_for_a_standby_is_cancelled_is_not_confirmed() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &[]);
    db.sql().run("ALTER SYSTEM SET client_min_messages = error");
    require_standby(&db);
    let sql = db.sql();
    let pending = api.enrol("A").begin();
    eventually("COMMIT waits", || sql.count(WAITING) == 1);
    sql.run(&format!("SELECT pg_cancel_backend(pid) FROM {WAITING}"));
    Reply::read(pending)
        .unwrap()
        .problem(503, "E_OUTCOME_UNKNOWN");
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_hosts_that_do_not_answer_are_passed_over_and_logged() {
    let db = TestDatabase::postgres();
    // The system completes connections to it, as it does for a frozen server.
    let frozen = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = frozen.local_addr().unwrap();
    let api = Server::spawn(&mut libraryd(
        &db.url().replace('@', &format!("@{silent},")),
        &[],
    ));
    api.add_member();
    api.await_log(&["WARN", "unavailable", &silent.to_string()]);

    let url = format!("postgres://test@{silent},{silent}/postgres?connect_timeout=1");
    let said = complaint(&mut libraryd(&url, &[]));
    assert_eq!(said.matches("no answer within 1s").count(), 2, "{said}");
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_fails_over_when_the_host_in_use_freezes() {
    let first = TestDatabase::postgres();
    let second = TestDatabase::postgres();
    second.open();
    let hosts = format!("@127.0.0.1:{},", first.cluster().port);
    let url = second.url().replace('@', &hosts);
    let api = Server::spawn(&mut libraryd(&url, &crate::outages::SHORT));
    crate::outages::warm_up(&api);
    let _frozen = crate::outages::Frozen::new(&first);
    eventually("it writes", || api.enrol("A").send().status == 201);
    // The other workers follow without each waiting for the frozen host.
    api.get("/readyz").expect(200);
    assert_eq!(api.get("/api/members").expect(200)["total"], 1);
    assert_eq!(second.sql().count("members"), 1);
    api.await_log(&["WARN", "unavailable", &first.cluster().port.to_string()]);
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_standby_is_not_ready_until_it_is_promoted() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &[]);
    db.cluster().stop();
    db.cluster().write("standby.signal", "");
    db.cluster().start();
    api.get("/api/books").expect(200);
    api.get("/readyz").problem(503, "E_DB_UNAVAILABLE");
    api.await_log(&["read-only"]);
    db.sql().run("SELECT pg_promote()");
    eventually("it is ready", || api.get("/readyz").status == 200);
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_knows_the_rows_of_a_copy_at_once() {
    let from = TestDatabase::sqlite();
    let to = TestDatabase::postgres();
    from.import("title\nKim\nEmma\n", &[]).ok();
    from.run(&["copy", &to.url()]).ok();
    let rows = "SELECT reltuples::bigint FROM pg_class WHERE relname = 'books'";
    assert_eq!(to.sql().ints(rows), [2]);
    assert!(to.sql().count("pg_stats WHERE tablename = 'books'") > 0);
}

#[test]
fn the_sqlite_log_stays_small_although_someone_is_always_reading() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    api.add_book(1);
    // Each new member then adds a megabyte to the log.
    db.sql().run(
        "CREATE TABLE ballast (data); INSERT INTO ballast VALUES (NULL);
         CREATE TRIGGER heavy AFTER INSERT ON members BEGIN UPDATE ballast SET data = randomblob(1000000); END",
    );
    let done = AtomicBool::new(false);
    let largest = thread::scope(|scope| {
        scope.spawn(|| {
            // Each snapshot is opened before the last is closed, and lasts a little while.
            let readers = [db.sql(), db.sql()];
            readers[1].run("BEGIN");
            for turn in (0..2).cycle().take_while(|_| !done.load(Relaxed)) {
                readers[turn].run("BEGIN; SELECT 1 WHERE (SELECT count(*) FROM members) < 0");
                readers[1 - turn].run("COMMIT");
                thread::sleep(std::time::Duration::from_millis(20));
            }
        });
        let sizes = (0..80).map(|_| {
            let added = api
                .enrol("A")
                .try_send()
                .is_some_and(|reply| reply.status == 201);
            added.then(|| fs::metadata(db.url() + "-wal").map_or(0, |log| log.len()))
        });
        let sizes: Option<Vec<_>> = sizes.collect();
        done.store(true, Relaxed);
        sizes.unwrap().into_iter().max().unwrap()
    });
    assert!(largest < 24 << 20, "{largest} bytes");
    assert_eq!(api.get("/api/members").expect(200)["total"], json!(80));
}
