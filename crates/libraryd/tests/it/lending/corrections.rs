//! Undoing a return or a loss, and moving a due date.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::time;
use crate::support::{Server, TestDatabase, eventually, on_both_stores};

on_both_stores!(
    a_return_or_a_loss_is_undone_once_and_leaves_the_same_loan,
    an_undo_needs_a_copy_and_a_member_but_no_room_under_the_limit,
    a_due_date_is_moved_without_a_renewal,
    an_overdue_loan_is_renewed_from_now_on_request,
    each_due_date_that_passes_is_audited_once,
);

const LATER: &str = "2090-07-01T16:00:00Z";

fn make_overdue(db: &TestDatabase) {
    db.sql().run("UPDATE loans SET due_at = 1000");
}

fn a_return_or_a_loss_is_undone_once_and_leaves_the_same_loan(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let loan = api.borrow(api.add_book(1), api.add_member()).send().id();
    let open = api.act("renew", loan).send().expect(200);
    for mistake in ["return", "lost"] {
        api.act(mistake, loan).send().expect(200);
        let undo = api.act("reopen", loan).key(mistake);
        assert_eq!(undo.send().expect(200), open);
        assert!(undo.send().replayed());
        api.act("reopen", loan).send().problem(409, "E_LOAN_OPEN");
        let book = api.get("/api/books/1").expect(200);
        assert_eq!([&book["copies"], &book["available"]], [1, 0]);
    }
    assert_eq!(
        api.column("/api/audit", "action"),
        json!(["borrow", "renew", "return", "reopen", "lost", "reopen"])
    );
    api.act("reopen", 9).send().problem(404, "E_LOAN_NOT_FOUND");
}

fn an_undo_needs_a_copy_and_a_member_but_no_room_under_the_limit(db: &TestDatabase) {
    let api = Server::start(db, &[("MAX_LOANS", "1")]);
    let book = api.add_book(1);
    let ada = api.add_member();
    let bo = api.add_member();
    let closed = |action, member| {
        let loan = api.borrow(book, member).send().id();
        api.act(action, loan).send().expect(200);
        api.act("reopen", loan)
    };
    let undo_for_ada = closed("return", ada);
    let undo_for_bo = closed("return", bo);
    api.borrow(book, ada).send().id();
    undo_for_bo.send().problem(409, "E_NO_COPY_AVAILABLE");
    api.patch("/api/books/1", json!({"copies": 2})).expect(200);
    undo_for_ada.send().problem(409, "E_ALREADY_BORROWED");

    // Ada loses that copy, gets another, leaves, and then finds the first.
    api.act("lost", 3).send().expect(200);
    assert_eq!(api.column("/api/loans?lost=true", "id"), json!([3]));
    api.borrow(book, ada).send().id();
    api.patch("/api/members/1", json!({"active": false}))
        .expect(200);
    api.act("reopen", 3).send().expect(200);

    api.act("return", 3).send().expect(200);
    assert_eq!(api.request("DELETE", "/api/members/2").send().status, 204);
    undo_for_bo.send().problem(404, "E_MEMBER_NOT_FOUND");
    assert_eq!(api.column("/api/loans?status=open", "id"), json!([4]));
}

fn a_due_date_is_moved_without_a_renewal(db: &TestDatabase) {
    let api = Server::start(db, &[("MAX_RENEWALS", "0")]);
    let mut loan = api
        .borrow(api.add_book(1), api.add_member())
        .send()
        .expect(201);
    make_overdue(db);
    for bad in [
        json!(null),
        json!("2020-01-01T00:00:00Z"),
        json!("2090-07-01"),
    ] {
        api.patch("/api/loans/1", json!({"dueAt": bad}))
            .invalid("dueAt");
    }
    api.patch("/api/loans/1", json!({"dueAt": LATER, "renewals": 0}))
        .invalid("renewals");

    let change = api
        .request("PATCH", "/api/loans/1")
        .json(json!({"dueAt": LATER}));
    loan["dueAt"] = LATER.into();
    assert_eq!(change.clone().key("once").send().expect(200), loan);
    assert!(change.clone().key("once").send().replayed());
    api.act("return", 1).send().expect(200);
    change.send().problem(409, "E_ALREADY_RETURNED");
    assert_eq!(
        api.column("/api/audit", "action"),
        json!(["borrow", "overdue", "reschedule", "return"])
    );
}

fn an_overdue_loan_is_renewed_from_now_on_request(db: &TestDatabase) {
    let api = Server::start(db, &[("LOAN_PERIOD", "5h"), ("MAX_RENEWALS", "1")]);
    api.borrow(api.add_book(1), api.add_member()).send().id();
    make_overdue(db);
    api.act("renew", 1).send().problem(409, "E_LOAN_OVERDUE");
    let renew = api.act("renew", 1).json(json!({"evenIfOverdue": true}));
    let loan = renew.send().expect(200);
    let renewed: Timestamp = time(&api.column("/api/audit", "at")[2]);
    assert_eq!(
        time(&loan["dueAt"]),
        renewed + SignedDuration::from_hours(5)
    );
    renew.send().problem(409, "E_RENEWAL_LIMIT_REACHED");
}

fn each_due_date_that_passes_is_audited_once(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    api.borrow(api.add_book(1), api.add_member()).send().id();
    make_overdue(db);
    for action in ["return", "reopen", "return", "reopen"] {
        api.act(action, 1).send().expect(200);
    }
    api.patch("/api/loans/1", json!({"dueAt": LATER}))
        .expect(200);
    make_overdue(db);
    let _jobs = Server::start(db, &[("JOB_INTERVAL", "5ms")]);
    eventually("the job has seen it", || db.sql().count("audit") >= 8);
    assert_eq!(
        api.column("/api/audit", "action"),
        json!([
            "borrow",
            "overdue",
            "return",
            "reopen",
            "return",
            "reopen",
            "reschedule",
            "overdue"
        ])
    );
}
