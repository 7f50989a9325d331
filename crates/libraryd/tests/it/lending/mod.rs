//! Members, loans and the audit trail, one request at a time.

mod corrections;
mod school;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::{Server, TestDatabase, eventually, on_both_stores};

on_both_stores!(
    a_loan_names_its_book_and_member_and_can_have_its_own_due_date,
    a_lost_book_closes_its_loan_and_takes_a_copy,
    members_are_found_by_name_or_address,
    a_list_pages_alike_from_either_end,
    a_member_is_added_and_edited,
    a_loan_is_borrowed_renewed_and_returned,
    each_rule_has_its_code,
    no_edit_strands_a_loan,
    loans_are_filtered,
    an_overdue_loan_is_audited_once_by_all_replicas,
    a_late_return_that_no_job_has_seen_is_audited_as_overdue,
    a_return_or_renewal_ignores_no_field,
);

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

fn a_member_is_added_and_edited(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let added = api.post(
        "/api/members",
        json!({"name": "甲", "email": "a@example.org"}),
    );
    assert_eq!(
        added.expect(201),
        json!({"id": 1, "name": "甲", "email": "a@example.org", "active": true, "group": null, "maxLoans": null})
    );
    let edited = json!({"id": 1, "name": "甲", "email": null, "active": false, "group": null, "maxLoans": null});
    assert_eq!(
        api.patch("/api/members/1", json!({"email": null, "active": false}))
            .expect(200),
        edited
    );
    assert_eq!(api.get("/api/members/1").expect(200), edited);
    api.get("/api/members/2").problem(404, "E_MEMBER_NOT_FOUND");
    api.patch("/api/members/2", json!({}))
        .problem(404, "E_MEMBER_NOT_FOUND");

    api.add_member();
    api.add_member();
    assert_eq!(api.column("/api/members?size=2&page=1", "id"), json!([3]));
    assert_eq!(
        api.get("/api/members?size=2&page=9").expect(200)["total"],
        3
    );
}

fn a_loan_is_borrowed_renewed_and_returned(db: &TestDatabase) {
    let api = Server::start(db, &[("LOAN_PERIOD", "36h")]);
    let period = SignedDuration::from_hours(36);
    api.add_book(1);
    let book = api.add_book(2);
    let member = api.add_member();

    let loan = api.borrow(book, member).id("first").send().expect(201);
    let borrowed = &loan["borrowedAt"];
    let due = &loan["dueAt"];
    assert_eq!(
        loan,
        json!({"id": 1, "bookId": 2, "memberId": 1, "borrowedAt": borrowed, "dueAt": due, "returnedAt": null, "renewals": 0,
            "bookTitle": "A Book", "memberName": "A Member", "memberGroup": null, "lost": false}),
    );
    assert_eq!(time(due), time(borrowed) + period);
    assert_eq!(api.available(book), 1);

    for renewals in 1..=2 {
        let renewed = api.act("renew", 1).id("again").send().expect(200);
        assert_eq!(renewed["renewals"], renewals);
        assert_eq!(time(&renewed["dueAt"]), time(due) + period * renewals);
    }
    api.act("renew", 1)
        .send()
        .problem(409, "E_RENEWAL_LIMIT_REACHED");

    let returned = api.act("return", 1).id("last").send().expect(200);
    assert!(time(&returned["returnedAt"]) >= time(borrowed));
    assert_eq!(api.get("/api/loans/1").expect(200), returned);
    assert_eq!(api.available(book), 2);

    api.borrow(book, member).send().id();
    let trail = "/api/audit?loanId=1";
    assert_eq!(
        api.column(trail, "action"),
        json!(["borrow", "renew", "renew", "return"])
    );
    assert_eq!(
        api.column(trail, "requestId"),
        json!(["first", "again", "again", "last"])
    );
    assert_eq!(&api.column(trail, "at")[0], borrowed);
    assert_eq!(api.column("/api/audit", "loanId"), json!([1, 1, 1, 1, 2]));
    assert_eq!(
        api.logged(&["libraryd-writer-", "request_id=first", "committed"]),
        1
    );
}

fn each_rule_has_its_code(db: &TestDatabase) {
    let api = Server::start(db, &[("MAX_LOANS", "1")]);
    let book = api.add_book(1);
    let spare = api.add_book(1);
    let member = api.add_member();
    let other = api.add_member();
    let loan = api.borrow(book, member).send().id();

    api.borrow(99, member)
        .send()
        .problem(404, "E_BOOK_NOT_FOUND");
    api.borrow(book, 99)
        .send()
        .problem(404, "E_MEMBER_NOT_FOUND");
    api.get("/api/loans/99").problem(404, "E_LOAN_NOT_FOUND");
    api.borrow(book, member)
        .send()
        .problem(409, "E_ALREADY_BORROWED");
    api.borrow(spare, member)
        .send()
        .problem(409, "E_LOAN_LIMIT_REACHED");
    api.borrow(book, other)
        .send()
        .problem(409, "E_NO_COPY_AVAILABLE");

    api.patch(&format!("/api/members/{member}"), json!({"active": false}))
        .expect(200);
    api.act("renew", loan)
        .send()
        .problem(409, "E_MEMBER_INACTIVE");
    api.act("return", loan).send().expect(200);
    api.borrow(book, member)
        .send()
        .problem(409, "E_MEMBER_INACTIVE");
    for action in ["return", "renew"] {
        api.act(action, loan)
            .send()
            .problem(409, "E_ALREADY_RETURNED");
        api.act(action, 99).send().problem(404, "E_LOAN_NOT_FOUND");
    }
    assert_eq!(
        api.column("/api/audit", "action"),
        json!(["borrow", "return"])
    );
}

fn no_edit_strands_a_loan(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let loan = api.borrow(api.add_book(3), api.add_member()).send().id();
    api.patch("/api/books/1", json!({"copies": 0}))
        .problem(409, "E_COPIES_ON_LOAN");
    assert_eq!(
        api.patch("/api/books/1", json!({"copies": 1})).expect(200)["available"],
        0
    );
    api.act("return", loan).send().expect(200);
    api.request("DELETE", "/api/books/1")
        .send()
        .problem(409, "E_BOOK_HAS_LOANS");
    assert_eq!(
        api.patch("/api/books/1", json!({"copies": 0})).expect(200)["available"],
        0
    );
}

fn loans_are_filtered(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let books = [api.add_book(2), api.add_book(2)];
    let members = [api.add_member(), api.add_member()];
    for book in books {
        for member in members {
            api.borrow(book, member).send().id();
        }
    }
    api.act("return", 1).send().expect(200);
    db.sql().run("UPDATE loans SET due_at = 0 WHERE id <= 2");
    api.act("renew", 2).send().problem(409, "E_LOAN_OVERDUE");

    for (query, ids) in [
        ("", json!([1, 2, 3, 4])),
        ("memberId=2", json!([2, 4])),
        ("bookId=2", json!([3, 4])),
        ("status=open", json!([2, 3, 4])),
        ("status=overdue", json!([2])),
        ("status=returned", json!([1])),
        ("status=open&bookId=1&memberId=2", json!([2])),
        ("memberId=9", json!([])),
    ] {
        assert_eq!(
            api.column(&format!("/api/loans?{query}"), "id"),
            ids,
            "{query}"
        );
    }
}

fn an_overdue_loan_is_audited_once_by_all_replicas(db: &TestDatabase) {
    let replicas = [(); 2].map(|()| Server::start(db, &[("JOB_INTERVAL", "10ms")]));
    let api = &replicas[0];
    let sql = db.sql();
    let book = api.add_book(30);
    for _ in 0..30 {
        api.borrow(book, api.add_member()).send().id();
    }
    api.act("return", 1).send().expect(200);

    // The second batch shows that the job has looked at the first again.
    for last in [15, 29] {
        sql.run(&format!("UPDATE loans SET due_at = 0 WHERE id <= {last}"));
        eventually("the loans are audited", || {
            sql.count("audit WHERE action = 'overdue'") >= last - 1
        });
    }
    let audited = sql.ints("SELECT loan_id FROM audit WHERE action = 'overdue' ORDER BY loan_id");
    assert_eq!(audited, Vec::from_iter(2..=29));
    api.act("return", 2).send().expect(200);
    assert_eq!(
        api.column("/api/audit?loanId=2", "action"),
        json!(["borrow", "overdue", "return"])
    );
}

fn a_late_return_that_no_job_has_seen_is_audited_as_overdue(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let loan = api.borrow(api.add_book(1), api.add_member()).send().id();
    db.sql().run("UPDATE loans SET due_at = 0");
    api.act("return", loan).send().expect(200);
    assert_eq!(
        api.column("/api/audit", "action"),
        json!(["borrow", "overdue", "return"])
    );
}

fn a_return_or_renewal_ignores_no_field(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let loan = api.borrow(api.add_book(1), api.add_member()).send().id();
    for (action, nothing) in [("renew", "null"), ("return", "{}")] {
        let request = api.act(action, loan);
        request
            .clone()
            .json(json!({"days": 3}))
            .send()
            .invalid("days");
        request.clone().json("days=3").send().invalid("body");
        request.json(nothing).send().expect(200);
    }
    assert_eq!(
        api.column("/api/audit", "action"),
        json!(["borrow", "renew", "return"])
    );
}

fn a_list_pages_alike_from_either_end(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let book = api.add_book(11);
    for _ in 0..11 {
        api.borrow(book, api.add_member()).send().id();
    }
    for loan in [2, 7, 11] {
        api.act("return", loan).send().expect(200);
    }
    for (list, ids) in [
        ("members?", Vec::from_iter(1..=11)),
        ("loans?status=open&", vec![1, 3, 4, 5, 6, 8, 9, 10]),
    ] {
        for size in [1, 3, 20] {
            for (page, expected) in ids.chunks(size).chain([&[][..]]).enumerate() {
                let target = format!("/api/{list}page={page}&size={size}");
                assert_eq!(api.column(&target, "id"), json!(expected), "{target}");
                assert_eq!(api.get(&target).expect(200)["total"], ids.len());
            }
        }
    }
}

fn a_loan_names_its_book_and_member_and_can_have_its_own_due_date(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let book = api.add_book(1);
    let member = api.add_member();
    let due = |at| {
        api.post(
            "/api/loans",
            json!({"bookId": book, "memberId": member, "dueAt": at}),
        )
    };
    for at in [
        "2001-01-01T00:00:00Z",
        "9999-01-01T00:00:00Z",
        "2090-01-01",
        "soon",
    ] {
        due(at).invalid("dueAt");
    }
    assert_eq!(
        due("2090-07-01T18:00:00+02:00").expect(201)["dueAt"],
        "2090-07-01T16:00:00Z"
    );
    api.patch("/api/members/1", json!({"name": "Ada"}))
        .expect(200);
    assert_eq!(api.column("/api/loans", "bookTitle"), json!(["A Book"]));
    assert_eq!(api.column("/api/loans", "memberName"), json!(["Ada"]));
}

fn a_lost_book_closes_its_loan_and_takes_a_copy(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let loan = api.borrow(api.add_book(3), api.add_member()).send().id();
    let outcomes = crate::support::race(4, |_| api.act("lost", loan).send().status);
    assert_eq!(outcomes.iter().filter(|&&status| status == 200).count(), 1);
    for action in ["lost", "return", "renew"] {
        api.act(action, loan)
            .send()
            .problem(409, "E_ALREADY_RETURNED");
    }
    api.act("lost", 9).send().problem(404, "E_LOAN_NOT_FOUND");
    let book = api.get("/api/books/1").expect(200);
    assert_eq!(
        (&book["copies"], &book["available"]),
        (&json!(2), &json!(2))
    );
    assert_eq!(api.column("/api/loans?status=open", "id"), json!([]));
    assert_eq!(api.column("/api/loans", "lost"), json!([true]));
    assert_eq!(
        api.column("/api/audit", "action"),
        json!(["borrow", "lost"])
    );
}

fn members_are_found_by_name_or_address(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    for (name, email) in [
        ("Joanna O’Neil", "joann@example.org"),
        ("Annie Müller-Lind", ""),
        ("Ann Lind", "Ann@Example.org"),
    ] {
        api.post("/api/members", json!({"name": name, "email": email}))
            .id();
    }
    let found = |q: &str| api.column(&format!("/api/members?q={q}"), "id");
    for (q, ids) in [
        ("ann", json!([3, 2, 1])),
        ("ann&size=1&page=1", json!([2])),
        ("lind,+ANN", json!([3, 2])),
        ("oneil", json!([1])),
        ("muller", json!([2])),
        ("ann@example.org", json!([3])),
        ("@example.org", json!([1, 3])),
        ("%25", json!([])),
        ("", json!([1, 2, 3])),
    ] {
        assert_eq!(found(q), ids, "{q}");
    }
    api.patch("/api/members/2", json!({"name": "Annie Berg"}))
        .expect(200);
    assert_eq!((found("muller"), found("berg")), (json!([]), json!([2])));
}
