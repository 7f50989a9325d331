//! What a release has stored, every later one must open.
//!
//! A release that changes what is stored adds a folder here: for each store, a dump (`sqlite3 .dump`
//! or `pg_dump --no-owner --rows-per-insert=1000`, less its comments and backslash commands) of a
//! database that its binary filled, and the lists that it then served. When a test here fails,
//! write a migration; the files stay as they are.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::{Map, Value, json};

use crate::support::{Server, TestDatabase, on_both_stores};

on_both_stores!(release_0_1_0_opens_whole, schema_5_opens_whole);

/// Fills the database from a folder's dump, and gives the lists that were served from it.
macro_rules! restore {
    ($db:ident, $folder:literal) => {{
        $db.sql().run($db.either(
            include_str!(concat!($folder, "/sqlite.sql")),
            include_str!(concat!($folder, "/postgres.sql")),
        ));
        $db.either(
            include_str!(concat!($folder, "/sqlite.json")),
            include_str!(concat!($folder, "/postgres.json")),
        )
    }};
}

fn release_0_1_0_opens_whole(db: &TestDatabase) {
    let lists = restore!(db, "0.1.0");
    // That release also stored the response to a new member, and let anyone read its file.
    db.sql().run(
        r#"INSERT INTO idempotency_keys VALUES ('member', 'f',
           '{"id":1,"name":"A. Reader","email":"reader@example.org","active":true}', 1798867698266)"#,
    );
    let file = db.either(Some(db.url()), None);
    if let Some(path) = &file {
        fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    }

    assert_opens_whole(db, 3, lists);
    if let Some(path) = file {
        assert_eq!(
            fs::metadata(path).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
}

fn schema_5_opens_whole(db: &TestDatabase) {
    let lists = restore!(db, "schema-5");
    assert_opens_whole(db, 5, lists);

    // Member 3 was erased, and the stored responses still say so.
    let api = Server::start(db, &[]);
    let enrol = api.enrol("Erased").key("erased").send();
    enrol.problem(404, "E_MEMBER_NOT_FOUND");
    let repeat = api.act("return", 5).key("returned").send();
    assert!(repeat.replayed() && repeat.expect(200)["memberName"].is_null());
}

/// Every dump starts with the same four books, two members and three loans.
fn assert_opens_whole(db: &TestDatabase, schema: i64, lists: &str) {
    // None of these upgrades it.
    let backup = TestDatabase::sqlite();
    db.run(&["copy", &backup.url()]).ok();
    assert!(db.run(&["export"]).ok().out.contains("Dune Messiah"));
    db.import("title\nEMILE", &["--dry-run"])
        .says("already known 1");
    for db in [db, &backup] {
        assert_eq!(db.sql().count("schema_migrations"), schema);
    }
    assert_still_serves(&Server::start(&backup, &[]), lists);

    let mut api = Server::start(db, &[]);
    assert_still_serves(&api, lists);

    let found = |q: &str| api.column(&format!("/api/books?q={q}"), "id");
    for (q, ids) in [
        ("DUNE", json!([2, 1])),
        ("erber+un", json!([2])),
        ("m", json!([1, 4])),
        ("emile", json!([4])),
        ("%E4%BD%93", json!([3])),
        ("0441013597", json!([2])),
        ("gone", json!([])),
    ] {
        assert_eq!(found(q), ids, "{q}");
    }

    assert_eq!(api.column("/api/members?q=READER", "id"), json!([1]));
    assert_eq!(api.column("/api/members?q=%E8%AF%BB", "id"), json!([2]));

    let repeat = api.borrow(2, 1).key("kept").send();
    assert_eq!((repeat.id(), repeat.replayed()), (3, true));

    // The old rows take changes, and the deleted book's id is not used again.
    api.patch("/api/books/1", json!({"title": "Kim"}))
        .expect(200);
    assert_eq!(api.post("/api/books", json!({"title": "Dunes"})).id(), 6);
    assert_eq!(found("dune"), json!([2, 6]));
    let loans = db.sql().count("loans");
    assert_eq!(api.borrow(1, api.add_member()).send().id(), loans + 1);
    api.act("reopen", 2).send().expect(200);
    api.patch(
        "/api/members/2",
        json!({"active": true, "group": "4A", "maxLoans": 2}),
    )
    .expect(200);
    assert_eq!(api.borrow(2, 2).send().expect(201)["memberGroup"], "4A");
    api.act("return", 1).send().expect(200);
    assert_eq!(
        api.column("/api/audit?loanId=1", "action"),
        json!(["borrow", "overdue", "return"])
    );

    assert!(
        db.import("title\nEMILE", &[])
            .out
            .starts_with("added 0, already known 1")
    );

    api.act("return", 3).send().expect(200);
    assert_eq!(api.request("DELETE", "/api/members/1").send().status, 204);
    api.signal(Signal::SIGTERM);
    assert!(api.exit().success());
    assert!(!db.holds("A. Reader") && !db.holds("reader@"));
}

/// Compares field by field, since a later release may add some.
fn assert_still_serves(api: &Server, lists: &str) {
    for (target, items) in serde_json::from_str::<Map<_, _>>(lists).unwrap() {
        let items = items.as_array().unwrap();
        for field in items[0].as_object().unwrap().keys() {
            let then: Value = items.iter().map(|item| item[field].clone()).collect();
            assert_eq!(api.column(&target, field), then, "{field} of {target}");
        }
    }
}
