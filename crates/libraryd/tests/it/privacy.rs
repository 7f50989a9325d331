//! Erasing a member, and who can read the files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Server, TestDatabase, on_both_stores, race};

on_both_stores!(
    an_erased_member_is_gone_and_the_history_stays,
    no_byte_of_an_erased_member_remains,
    an_erasure_and_a_loan_never_both_succeed,
    the_examples_in_the_docs_overwrite_nothing,
);

fn an_erased_member_is_gone_and_the_history_stays(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let book = api.add_book(1);
    let other = api.add_member();
    let enrol = api.enrol("Ada").key("enrol");
    let member = enrol.send().id();
    let path = format!("/api/members/{member}");
    let borrow = api.borrow(book, member).key("borrow");
    let erase = api.request("DELETE", &path);
    assert_eq!(borrow.send().expect(201)["memberName"], "Ada");
    erase.send().problem(409, "E_MEMBER_HAS_LOANS");
    api.act("return", 1).send().expect(200);
    erase
        .clone()
        .without("authorization")
        .send()
        .problem(401, "E_UNAUTHORIZED");
    assert_eq!(erase.send().status, 204);

    for reply in [
        erase.send(),
        api.get(&path),
        api.patch(&path, json!({"name": "Ada"})),
        api.borrow(book, member).send(),
        enrol.send(),
    ] {
        reply.problem(404, "E_MEMBER_NOT_FOUND");
    }
    for loan in [
        api.get("/api/loans/1").expect(200),
        borrow.send().expect(201),
    ] {
        assert_eq!(
            (&loan["memberId"], &loan["memberName"]),
            (&json!(member), &Value::Null)
        );
    }
    api.act("renew", 1)
        .send()
        .problem(409, "E_ALREADY_RETURNED");
    assert_eq!(
        api.column("/api/audit?loanId=1", "action"),
        json!(["borrow", "return"])
    );
    assert_eq!(
        api.column("/api/audit", "memberId"),
        json!([member, member])
    );
    assert_eq!(api.column("/api/members", "id"), json!([other]));
    assert_eq!(api.get("/api/members").expect(200)["total"], 1);
    assert_eq!(api.column("/api/members?q=ada", "id"), json!([]));
    assert_eq!(api.add_member(), member + 1);
}

fn no_byte_of_an_erased_member_remains(db: &TestDatabase) {
    let mut api = Server::start(db, &[]);
    let book = api.add_book(1);
    let mut rng = fastrand::Rng::with_seed(1);
    // Names of all lengths, which then change, so that rows move between pages.
    let mut members = Vec::new();
    for n in 0..150 {
        let mark = if n % 3 == 0 { "stays" } else { "secret" };
        let mut person = || {
            let name = format!("{mark}{n}{}", "x".repeat(rng.usize(..180)));
            let email = format!("{mark}{n}@example.org");
            let group = format!("{mark} class");
            json!({"name": name, "email": email, "group": group})
        };
        let enrol = api.request("POST", "/api/members").json(person());
        members.push((enrol.key(&format!("add {n}")).send().id(), mark, person()));
    }
    rng.shuffle(&mut members);
    for (id, _, renamed) in &members {
        let rename = api
            .request("PATCH", &format!("/api/members/{id}"))
            .json(renamed);
        rename.key(&format!("edit {id}")).send().expect(200);
        let loan = api
            .borrow(book, *id)
            .key(&format!("borrow {id}"))
            .send()
            .id();
        api.act("return", loan)
            .key(&format!("return {id}"))
            .send()
            .expect(200);
    }
    assert!(db.holds("secret"));
    for (id, ..) in members.iter().filter(|(_, mark, _)| *mark == "secret") {
        assert_eq!(
            api.request("DELETE", &format!("/api/members/{id}"))
                .send()
                .status,
            204
        );
    }

    let backup = TestDatabase::sqlite();
    db.run(&["copy", &backup.url()]).ok();
    api.signal(Signal::SIGTERM);
    assert!(api.exit().success());
    for db in [db, &backup] {
        assert!(db.holds("stays") && !db.holds("secret"));
    }
    assert!(!api.log().contains("secret"));
}

#[test]
fn an_erasure_before_a_crash_reaches_free_pages_at_the_next_clean_stop() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    let member = api.enrol("secret").send().id();
    // As a release without `secure_delete` left them.
    db.sql().run(
        "PRAGMA secure_delete = OFF;
         CREATE TABLE old AS SELECT name, zeroblob(90000) FROM members; DROP TABLE old",
    );
    assert_eq!(
        api.request("DELETE", &format!("/api/members/{member}"))
            .send()
            .status,
        204
    );
    drop(api);
    for rewrites in [1, 0] {
        let mut api = Server::start(&db, &[]);
        api.signal(Signal::SIGTERM);
        assert!(api.exit().success());
        assert_eq!(api.logged(&["rewriting the file"]), rewrites);
        assert!(!db.holds("secret"));
    }
}

fn an_erasure_and_a_loan_never_both_succeed(db: &TestDatabase) {
    let apis = Server::replicas(db, &[]);
    let first = &apis[0];
    let last = apis.last().unwrap();
    let book = apis[0].add_book(100);
    for round in 0..40 {
        let member = first.add_member();
        let mut lend = last.borrow(book, member);
        let mut lent = "201";
        if round % 2 == 0 {
            let loan = lend.send().id();
            last.act("return", loan).send().expect(200);
            lend = last.act("reopen", loan);
            lent = "200";
        }
        let erase = first.request("DELETE", &format!("/api/members/{member}"));
        let requests = [erase, lend];
        let outcomes = race(2, |n| requests[n].send().outcome());
        let allowed = [["204", "E_MEMBER_NOT_FOUND"], ["E_MEMBER_HAS_LOANS", lent]];
        assert!(allowed.iter().any(|pair| outcomes == pair), "{outcomes:?}");
    }
}

fn the_examples_in_the_docs_overwrite_nothing(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    api.add_book(3);
    api.add_member();
    let document = api.get("/openapi.json").expect(200);
    for route in ["/api/books/{id}", "/api/members/{id}"] {
        let body = &document["paths"][route]["patch"]["requestBody"]["content"]["application/json"];
        let path = route.replace("{id}", "1");
        let before = api.get(&path).expect(200);
        assert_eq!(
            api.patch(&path, body["example"].clone()).expect(200),
            before
        );
    }
}

#[test]
fn sqlite_files_and_backups_are_for_their_owner_only() {
    let db = TestDatabase::sqlite();
    let backup = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    api.add_member();
    db.run(&["copy", &backup.url()]).ok();
    for path in [db.url(), db.url() + "-wal", db.url() + "-shm", backup.url()] {
        let mode = fs::metadata(&path).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{path}");
    }
}

#[test]
fn a_locked_file_does_not_hold_up_a_stop() {
    let db = TestDatabase::sqlite();
    let mut api = Server::start(&db, &[]);
    let _lock = db.hold_everything();
    api.signal(Signal::SIGTERM);
    assert!(api.exit().success());
    // The pool's time-out, and not the end of SQLite's own long wait.
    assert_eq!(api.logged(&["may still hold erased"]), 1);
    assert_eq!(api.logged(&["database is locked"]), 0);
}
