//! The rules under concurrency. On PostgreSQL, the clients are spread over two replicas.

use serde_json::json;

use crate::support::{Reply, Server, TestDatabase, on_both_stores, race};

on_both_stores!(
    two_hundred_clients_get_three_copies,
    one_member_gets_only_the_limit,
    one_key_makes_one_loan,
    one_loan_is_made_renewed_and_returned_within_the_rules,
    edits_racing_with_borrowers_strand_nothing,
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
    let (book, member) = (apis[0].add_book(50), apis[0].add_member());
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
    let (book, member) = (apis[0].add_book(20), apis[0].add_member());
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
