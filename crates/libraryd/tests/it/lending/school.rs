//! Groups, class sets, and loans that last to the end of a day.

use jiff::ToSpan;
use jiff::tz::TimeZone;
use serde_json::json;

use super::time;
use crate::support::{Server, TestDatabase, complaint, libraryd, on_both_stores};

on_both_stores!(
    a_group_is_searched_and_shown_with_loans,
    a_member_with_a_limit_of_their_own_holds_a_class_set,
    a_loan_of_whole_days_ends_with_the_local_day,
);

fn a_group_is_searched_and_shown_with_loans(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    for group in [" 4A ", "Année 5", ""] {
        api.post("/api/members", json!({"name": "Ada Lind", "group": group}))
            .id();
    }
    assert_eq!(
        api.column("/api/members", "group"),
        json!(["4A", "Année 5", null])
    );
    let found = |q| api.column(&format!("/api/members?q={q}"), "id");
    assert_eq!([found("ada+4a"), found("annee")], [json!([1]), json!([2])]);
    assert_eq!(
        api.borrow(api.add_book(1), 1).send().expect(201)["memberGroup"],
        "4A"
    );

    api.patch("/api/members/1", json!({"group": "5A"}))
        .expect(200);
    api.patch("/api/members/2", json!({"group": null}))
        .expect(200);
    assert_eq!([found("4a"), found("5")], [json!([]), json!([1])]);
    assert_eq!(api.column("/api/loans", "memberGroup"), json!(["5A"]));
    api.patch("/api/members/1", json!({"group": "x".repeat(201)}))
        .invalid("group");
}

fn a_member_with_a_limit_of_their_own_holds_a_class_set(db: &TestDatabase) {
    let api = Server::start(db, &[("MAX_LOANS", "2")]);
    let teacher = api
        .post("/api/members", json!({"name": "T", "maxLoans": 3}))
        .id();
    let borrow = api.borrow(api.add_book(30), teacher);
    assert_eq!([(); 3].map(|()| borrow.send().id()), [1, 2, 3]);
    borrow.send().problem(409, "E_LOAN_LIMIT_REACHED");
    for action in ["return", "reopen"] {
        api.act(action, 2).send().expect(200);
    }
    assert_eq!(api.available(1), 27);

    for bad in [json!(0), json!(10_001), json!("3")] {
        api.patch("/api/members/1", json!({"maxLoans": bad}))
            .invalid("maxLoans");
    }
    api.patch("/api/members/1", json!({"maxLoans": null}))
        .expect(200);
    borrow.send().problem(409, "E_ALREADY_BORROWED");
}

fn a_loan_of_whole_days_ends_with_the_local_day(db: &TestDatabase) {
    let zones = [
        ("Pacific/Auckland", None),
        ("America/New_York", Some("America/New_York")),
    ];
    for (zone, setting) in zones {
        let mut settings = vec![("LOAN_PERIOD", "7d")];
        settings.extend(setting.map(|zone| ("TIME_ZONE", zone)));
        let api = Server::spawn(libraryd(&db.url(), &settings).env("TZ", "Pacific/Auckland"));
        let local = |value| TimeZone::get(zone).unwrap().to_datetime(time(value));

        let loan = api
            .borrow(api.add_book(1), api.add_member())
            .send()
            .expect(201);
        let renewed = api
            .act("renew", loan["id"].as_i64().unwrap())
            .send()
            .expect(200);
        let today = local(&loan["borrowedAt"]).date();
        assert_eq!(local(&loan["dueAt"]), (today + 7.days()).at(23, 59, 59, 0));
        assert_eq!(
            local(&renewed["dueAt"]),
            (today + 14.days()).at(23, 59, 59, 0)
        );
    }
}

#[test]
fn an_unknown_time_zone_stops_the_start() {
    let db = TestDatabase::sqlite();
    let said = complaint(&mut libraryd(&db.url(), &[("TIME_ZONE", "Berlin")]));
    assert!(
        said.contains("LIBRARYD_TIME_ZONE") && said.contains("Europe/Berlin"),
        "{said}"
    );
}
