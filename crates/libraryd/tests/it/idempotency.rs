//! `Idempotency-Key`.

use serde_json::json;

use crate::support::{Server, TestDatabase, eventually, on_both_stores};

on_both_stores!(
    every_post_replays,
    a_repeated_edit_or_deletion_changes_nothing,
    a_key_serves_one_request,
    an_error_leaves_the_key_free,
    a_key_expires_after_a_day,
);

fn every_post_replays(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let requests = [
        (
            201,
            api.request("POST", "/api/books")
                .json(json!({"title": "Emma"})),
        ),
        (201, api.enrol("A")),
        (201, api.borrow(1, 1)),
        (200, api.act("renew", 1)),
        (200, api.act("return", 1)),
    ];
    let mut firsts = Vec::new();
    for (key, (status, request)) in requests.iter().enumerate() {
        let first = request.clone().key(&key.to_string()).send();
        assert_eq!((first.status, first.replayed()), (*status, false));
        firsts.push(first);
    }
    // Each answer is the first one, though the loan has moved on.
    for (key, ((_, request), first)) in requests.into_iter().zip(firsts).enumerate() {
        let again = request.key(&format!("\"{key}\"")).send();
        assert_eq!(
            (again.status, &again.body, again.replayed()),
            (first.status, &first.body, true)
        );
    }
    let sql = db.sql();
    assert_eq!(
        ["books", "members", "loans", "audit"].map(|table| sql.count(table)),
        [1, 1, 1, 3]
    );
}

fn a_repeated_edit_or_deletion_changes_nothing(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    api.add_book(1);
    api.add_member();
    for (path, field) in [("/api/books/1", "title"), ("/api/members/1", "name")] {
        let edit = api
            .request("PATCH", path)
            .json(json!({field: "Mine"}))
            .key(path);
        let first = edit.send().expect(200);
        api.patch(path, json!({field: "Theirs"})).expect(200);
        let again = edit.send();
        assert_eq!((again.expect(200), again.replayed()), (first, true));
        assert_eq!(api.get(path).expect(200)[field], "Theirs");

        let delete = api.request("DELETE", path);
        delete
            .clone()
            .key(path)
            .send()
            .problem(422, "E_IDEMPOTENCY_KEY_REUSED");
        for replayed in [false, true] {
            let reply = delete.clone().key(field).send();
            assert_eq!(
                (reply.status, reply.replayed(), &*reply.body),
                (204, replayed, "")
            );
        }
    }
}

fn a_key_serves_one_request(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let book = api.add_book(2);
    let member = api.add_member();
    let loan = api.borrow(book, member).key("body").send().id();
    api.borrow(book, api.add_member())
        .key("body")
        .send()
        .problem(422, "E_IDEMPOTENCY_KEY_REUSED");
    api.act("renew", loan).key("path").send().expect(200);
    api.act("return", loan)
        .key("path")
        .send()
        .problem(422, "E_IDEMPOTENCY_KEY_REUSED");
    assert_eq!(api.available(book), 1);
}

fn an_error_leaves_the_key_free(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let borrow = api.borrow(api.add_book(0), api.add_member()).key("key");
    borrow.send().problem(409, "E_NO_COPY_AVAILABLE");
    api.patch("/api/books/1", json!({"copies": 1})).expect(200);
    let reply = borrow.send();
    assert_eq!((reply.status, reply.replayed()), (201, false));
}

fn a_key_expires_after_a_day(db: &TestDatabase) {
    let api = Server::start(db, &[("JOB_INTERVAL", "10ms")]);
    let add = |key| api.enrol("A").key(key).send();
    add("old").id();
    add("young").id();
    let sql = db.sql();
    sql.run("UPDATE idempotency_keys SET created_at = created_at - 3600000 * CASE key WHEN 'old' THEN 24 ELSE 23 END");
    eventually("a key expires", || sql.count("idempotency_keys") < 2);
    assert_eq!(
        (add("old").replayed(), add("young").replayed()),
        (false, true)
    );
}
