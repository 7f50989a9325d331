//! What a release has stored, every later one must open.
//!
//! A release that changes what is stored adds a folder here: for each store, a dump (`sqlite3 .dump`
//! or `pg_dump --no-owner --rows-per-insert=1000`, less its comments and backslash commands) of a
//! database that its binary filled, and the lists that it then served. When a test here fails,
//! write a migration; the files stay as they are.

use serde_json::{Map, Value, json};

use crate::support::{Server, TestDatabase, on_both_stores};

on_both_stores!(release_0_1_0_opens_whole);

fn release_0_1_0_opens_whole(db: &TestDatabase) {
    let (dump, lists) = db.either(
        (
            include_str!("0.1.0/sqlite.sql"),
            include_str!("0.1.0/sqlite.json"),
        ),
        (
            include_str!("0.1.0/postgres.sql"),
            include_str!("0.1.0/postgres.json"),
        ),
    );
    db.sql().run(dump);
    let api = Server::start(db, &[]);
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

    let repeat = api.borrow(2, 1).key("kept").send();
    assert_eq!((repeat.id(), repeat.replayed()), (3, true));

    // The old rows take changes, and the deleted book's id is not used again.
    api.patch("/api/books/1", json!({"title": "Kim"}))
        .expect(200);
    assert_eq!(api.post("/api/books", json!({"title": "Dunes"})).id(), 6);
    assert_eq!(found("dune"), json!([2, 6]));
    assert_eq!(api.borrow(1, api.add_member()).send().id(), 4);
    api.act("return", 1).send().expect(200);
    assert_eq!(
        api.column("/api/audit?loanId=1", "action"),
        json!(["borrow", "overdue", "return"])
    );

    let known = libraryd::import::Reader::new(&b"title\nEMILE"[..], None).unwrap();
    let known = Vec::from_iter(known.map(|entry| entry.unwrap().book.unwrap()));
    assert_eq!((known.len(), db.open().add_books(&known).unwrap()), (1, 0));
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
