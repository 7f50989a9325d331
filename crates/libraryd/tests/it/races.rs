//! The rules under concurrency. On PostgreSQL, the clients are spread over two replicas.

use serde_json::json;

use crate::support::{Reply, Server, TestDatabase, on_both_stores, race};

on_both_stores!(
    two_hundred_clients_get_three_copies,
    one_member_gets_only_the_limit,
    one_key_makes_one_loan,
    one_loan_is_made_renewed_and_returned_within_the_rules,
    edits_racing_with_borrowers_strand_nothing,
    an_undo_and_a_loan_never_both_get_the_last_copy,
    a_lost_copy_comes_back_once,
    a_class_set_stops_at_its_limit,
);

#[track_caller]
fn assert_outcomes(replies: &[Reply], expected: [(&str, usize); 2]) {
    let outcomes: Vec<_> = replies.iter().map(Reply::outcome).collect();
    let count = |wanted| outcomes.iter().filter(|outcome| *outcome == wanted).count();
    assert_eq!(
        expected.map(|(outcome, _)| (outcome, count(outcome))),
        expected,
        "{outcomes:?}"
    );
}

fn any(replicas: &[Server], client: usize) -> &Server {
    &replicas[client % replicas.len()]
}

fn two_hundred_clients_get_three_copies(db: &TestDatabase) {
    let apis = Server::replicas(db, &[]);
    let book = apis[0].add_book(3);
    let members: Vec<_> = (0..200).map(|n| any(&apis, n).add_member()).collect();
    let replies = race(200, |n| any(&apis, n).borrow(book, members[n]).send());
    assert_outcomes(&replies, [("201", 3), ("E_NO_COPY_AVAILABLE", 197)]);
    assert_eq!(apis[0].available(book), 0);
    assert_eq!((db.sql().count("loans"), db.sql().count("audit")), (3, 3));
}

fn one_member_gets_only_the_limit(db: &TestDatabase) {
    let apis = Server::replicas(db, &[]);
    let books: Vec<_> = (0..50).map(|n| any(&apis, n).add_book(1)).collect();
    // Only the first round has to wait for connections, which spreads its clients out.
    for round in 1..=3 {
        let member = apis[0].add_member();
        let replies = race(50, |n| any(&apis, n).borrow(books[n], member).send());
        assert_outcomes(&replies, [("201", 5), ("E_LOAN_LIMIT_REACHED", 45)]);
        assert_eq!(db.sql().count("loans"), 5 * round);
        db.sql().run("UPDATE loans SET returned_at = 0");
    }
}

fn one_key_makes_one_loan(db: &TestDatabase) {
    let apis = Server::replicas(db, &[]);
    let book = apis[0].add_book(50);
    let member = apis[0].add_member();
    let replies = race(50, |n| any(&apis, n).borrow(book, member).key("one").send());
    assert!(
        replies
            .iter()
            .all(|reply| reply.expect(201) == replies[0].expect(201))
    );
    assert_eq!(replies.iter().filter(|reply| reply.replayed()).count(), 49);
    assert_eq!((db.sql().count("loans"), db.sql().count("audit")), (1, 1));
}

fn one_loan_is_made_renewed_and_returned_within_the_rules(db: &TestDatabase) {
    let apis = Server::replicas(db, &[]);
    let book = apis[0].add_book(20);
    let member = apis[0].add_member();
    let borrows = race(20, |n| any(&apis, n).borrow(book, member).send());
    assert_outcomes(&borrows, [("201", 1), ("E_ALREADY_BORROWED", 19)]);
    let renewals = race(20, |n| any(&apis, n).act("renew", 1).send());
    assert_outcomes(&renewals, [("200", 2), ("E_RENEWAL_LIMIT_REACHED", 18)]);
    let returns = race(20, |n| any(&apis, n).act("return", 1).send());
    assert_outcomes(&returns, [("200", 1), ("E_ALREADY_RETURNED", 19)]);
    assert_eq!(
        apis[0].column("/api/audit", "action"),
        json!(["borrow", "renew", "renew", "return"])
    );
}

fn edits_racing_with_borrowers_strand_nothing(db: &TestDatabase) {
    let apis = Server::replicas(db, &[("MAX_LOANS", "100")]);
    let member = apis[0].add_member();
    for round in 0..40 {
        let book = apis[0].add_book(1);
        let path = format!("/api/books/{book}");
        let editor = any(&apis, 1);
        let (edit, outcomes) = if round % 2 == 0 {
            (
                editor.request("DELETE", &path),
                [["201", "E_BOOK_HAS_LOANS"], ["E_BOOK_NOT_FOUND", "204"]],
            )
        } else {
            let withdraw = editor.request("PATCH", &path).json(json!({"copies": 0}));
            (
                withdraw,
                [["201", "E_COPIES_ON_LOAN"], ["E_NO_COPY_AVAILABLE", "200"]],
            )
        };
        let requests = [apis[0].borrow(book, member), edit];
        let seen = race(2, |n| requests[n].send().outcome());
        assert!(outcomes.iter().any(|allowed| seen == allowed), "{seen:?}");
    }
}

fn an_undo_and_a_loan_never_both_get_the_last_copy(db: &TestDatabase) {
    let apis = [(); 2].map(|()| Server::start(db, &[("MAX_LOANS", "100")]));
    let ada = apis[0].add_member();
    let bo = apis[0].add_member();
    for _ in 0..40 {
        let book = apis[0].add_book(1);
        let loan = apis[0].borrow(book, ada).send().id();
        apis[0].act("return", loan).send().expect(200);
        let requests = [apis[0].act("reopen", loan), apis[1].borrow(book, bo)];
        let seen = race(2, |n| requests[n].send().outcome());
        let allowed = [
            ["200", "E_NO_COPY_AVAILABLE"],
            ["E_NO_COPY_AVAILABLE", "201"],
        ];
        assert!(allowed.iter().any(|pair| seen == pair), "{seen:?}");
        assert_eq!(apis[1].available(book), 0);
    }
}

fn a_lost_copy_comes_back_once(db: &TestDatabase) {
    let apis = [(); 2].map(|()| Server::start(db, &[]));
    let book = apis[0].add_book(1);
    let loan = apis[0].borrow(book, apis[0].add_member()).send().id();
    for _ in 0..3 {
        apis[0].act("lost", loan).send().expect(200);
        let replies = race(20, |n| any(&apis, n).act("reopen", loan).send());
        assert_outcomes(&replies, [("200", 1), ("E_LOAN_OPEN", 19)]);
        assert_eq!(apis[1].column("/api/books", "copies"), json!([1]));
    }
}

fn a_class_set_stops_at_its_limit(db: &TestDatabase) {
    let apis = [(); 2].map(|()| Server::start(db, &[]));
    let books = [apis[0].add_book(100), apis[0].add_book(100)];
    for round in 1..=3 {
        let teacher = json!({"name": "A Teacher", "maxLoans": 30});
        let teacher = apis[0].post("/api/members", teacher).id();
        let replies = race(50, |n| any(&apis, n).borrow(books[n % 2], teacher).send());
        assert_outcomes(&replies, [("201", 30), ("E_LOAN_LIMIT_REACHED", 20)]);
        assert_eq!(db.sql().count("loans"), 30 * round);
    }
}
