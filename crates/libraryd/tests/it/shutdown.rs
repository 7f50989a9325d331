//! SIGTERM, Ctrl-C and a closed terminal.

use std::net::TcpStream;

use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::support::{Reply, Server, TestDatabase, eventually, libraryd, on_both_stores};

on_both_stores!(
    accepted_work_is_drained,
    what_outlasts_the_drain_is_stopped_and_logged,
    a_second_signal_skips_the_drain,
);

/// Returns once a worker has the request.
fn add_member(api: &Server, name: &str) -> TcpStream {
    let pending = api.enrol(name).id(name).begin();
    api.await_log(&[&format!("request_id={name}"), "started"]);
    pending
}

fn accepted_work_is_drained(db: &TestDatabase) {
    let mut api = Server::start(db, &[("DRAIN", "1h")]);
    let gate = db.hold_writes();
    let pending = add_member(&api, "held");
    api.signal(Signal::SIGINT);
    eventually("the port closes", || api.write("").is_none());
    drop(gate);
    Reply::read(pending).unwrap().id();
    assert!(api.exit().success());
    assert_eq!(db.sql().count("members"), 1);
    assert_eq!(api.logged(&["WARN"]), 0);
}

fn assert_cut_short(db: &TestDatabase, mut api: Server, pending: TcpStream) {
    Reply::read(pending)
        .unwrap()
        .problem(503, "E_DB_UNAVAILABLE");
    assert!(api.exit().success());
    assert_eq!(api.logged(&["WARN", "libraryd-writer", "add_member"]), 1);
    assert_eq!(db.sql().count("members"), 0);
}

fn what_outlasts_the_drain_is_stopped_and_logged(db: &TestDatabase) {
    let api = Server::start(db, &[("DRAIN", "100ms"), ("GRACE", "1h")]);
    db.slow_down_one_member();
    let pending = add_member(&api, "slow");
    api.signal(Signal::SIGTERM);
    assert_cut_short(db, api, pending);
}

fn a_second_signal_skips_the_drain(db: &TestDatabase) {
    let api = Server::start(db, &[("DRAIN", "1h"), ("GRACE", "1h")]);
    db.slow_down_one_member();
    let pending = add_member(&api, "slow");
    api.signal(Signal::SIGTERM);
    api.await_log(&["draining"]);
    api.signal(Signal::SIGTERM);
    assert_cut_short(db, api, pending);
}

/// A child inherits an ignored signal, as when the tests run under `nohup`, but not a handled one.
fn give_children_the_default_hangup() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    // The handler stays for the life of the process.
    drop(signal(SignalKind::hangup()).unwrap());
}

#[test]
fn a_closed_terminal_drains_and_leaves_one_whole_file_without_erased_names() {
    give_children_the_default_hangup();
    let db = TestDatabase::sqlite();
    let mut api = Server::start(&db, &[("DRAIN", "1h")]);
    let erased = format!("/api/members/{}", api.enrol("Ada Erased").send().id());
    assert_eq!(api.request("DELETE", &erased).send().status, 204);
    let gate = db.hold_writes();
    let pending = add_member(&api, "held");
    // One from the shell, and one from the system when the shell has gone.
    api.signal(Signal::SIGHUP);
    api.await_log(&["draining"]);
    api.signal(Signal::SIGHUP);
    drop(gate);
    Reply::read(pending).unwrap().id();
    assert!(api.exit().success());

    let copy = TestDatabase::sqlite();
    std::fs::copy(db.url(), copy.url()).unwrap();
    assert_eq!(copy.sql().count("members WHERE name = 'held'"), 1);
    assert!(!db.holds("Ada Erased"));
}

#[test]
fn under_nohup_a_closed_terminal_changes_nothing() {
    let db = TestDatabase::sqlite();
    let mut api = Server::started_by(&["nohup"], &libraryd(&db.url(), &[]));
    api.signal(Signal::SIGHUP);
    for _ in 0..20 {
        api.get("/readyz").expect(200);
    }
    api.signal(Signal::SIGTERM);
    assert!(api.exit().success());
}

#[test]
fn half_sent_requests_cannot_hold_the_exit() {
    let db = TestDatabase::sqlite();
    let mut api = Server::start(&db, &[("DRAIN", "100ms"), ("GRACE", "100ms")]);
    let text = api.borrow(1, 1).text();
    let _held = [&text[..20], &text[..text.len() - 1]].map(|part| api.write(part).unwrap());
    api.get("/healthz").expect(200);
    api.signal(Signal::SIGTERM);
    assert!(api.exit().success());
}

#[test]
fn idle_connections_do_not_delay_the_exit() {
    let db = TestDatabase::sqlite();
    let mut api = Server::start(&db, &[("DRAIN", "1h")]);
    let _silent = api.write("").unwrap();
    let _kept_alive = api.request("GET", "/healthz").without("connection").begin();
    api.await_log(&["answered"]);
    api.signal(Signal::SIGTERM);
    assert!(api.exit().success());
}
