//! `libraryd export` and `libraryd copy`.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use serde_json::{Value, json};

use crate::support::{Server, TestDatabase, eventually, on_both_stores};

on_both_stores!(
    an_export_imports_back_and_runs_no_formula,
    a_copy_has_everything_and_overwrites_nothing,
    a_copy_under_writes_is_consistent,
);

const TITLES: &str = "=1+1|+x|-x|@x|＝x|'=x|''x|'Salem|=\"x\"|\u{feff}=x|Total|TOTAL|title|---|n/a|\
    a;=b|a,\"b\"|\"a|two\nlines|two  spaces|a\tb|e\u{301}|é|e|三体|0012|1e5";

fn an_export_imports_back_and_runs_no_formula(db: &TestDatabase) {
    db.run(&["export"]).fails_with("there is no library");
    let api = Server::start(db, &[]);
    let years = [-9999, -720, 0, 8, 3000, 9999].into_iter().cycle();
    for (title, year) in TITLES.split('|').zip(years) {
        api.post("/api/books", json!({"title": title})).id();
        let book = json!({"title": title, "author": title, "year": year, "copies": 0});
        api.post("/api/books", book).id();
    }
    let book = json!({"title": "Total", "isbn": "9780200000000", "copies": 1_000_000});
    api.post("/api/books", book).id();

    let export = db.run(&["export"]).ok().out;
    for row in csv::Reader::from_reader(export.as_bytes()).records() {
        for cell in &row.unwrap() {
            assert!(
                !cell.starts_with(['=', '+', '-', '@', '＝', '\t', '\r']),
                "{cell}"
            );
        }
    }
    let other = TestDatabase::sqlite();
    other.import(&export, &[]).ok();
    assert_eq!(other.books(), db.books());
    let again = db.import(&export, &["--update"]).out;
    assert!(
        again.starts_with("added 0") && again.contains("values dropped 0"),
        "{again}"
    );
    assert!(
        !again.contains("updated") && !again.contains("left different"),
        "{again}"
    );
    assert_eq!(other.books(), db.books());

    api.post("/api/books", json!({"title": "Total", "copies": 4}))
        .id();
    let other = TestDatabase::sqlite();
    other.import(db.run(&["export"]).out, &[]).ok();
    assert!(other.shelf().contains(&"Total||||5".into()));
}

/// An empty database of the other kind, as far as the test has one to hand.
fn destination(db: &TestDatabase) -> Vec<TestDatabase> {
    let mut route = Vec::new();
    route.extend(db.either(None, Some(())).map(|()| TestDatabase::sqlite()));
    route.push(db
        .either::<fn() -> _>(TestDatabase::sqlite, TestDatabase::postgres)(
    ));
    route
}

fn lists(api: &Server) -> [Value; 6] {
    let lists = [
        "books?",
        "books?q=kim&",
        "members?",
        "members?q=ada&",
        "loans?",
        "audit?",
    ];
    lists.map(|list| api.get(&format!("/api/{list}size=100")).expect(200))
}

/// From PostgreSQL, it goes to SQLite and from there back to PostgreSQL.
fn a_copy_has_everything_and_overwrites_nothing(db: &TestDatabase) {
    let titles = String::from_iter((0..2_500).map(|n| format!("Kim {n}\n")));
    db.import(format!("title\n{titles}"), &[]).ok();
    let api = Server::start(db, &[]);
    let ada = api.enrol("Ada").key("ada").send().id();
    let erased = api.add_member();
    api.patch("/api/members/1", json!({"group": "4A", "maxLoans": 30}))
        .expect(200);
    api.borrow(1, ada).send().id();
    api.act("lost", api.borrow(2, erased).send().id())
        .send()
        .expect(200);
    for path in ["/api/books/2500", "/api/members/2"] {
        assert_eq!(api.request("DELETE", path).send().status, 204);
    }

    let route = destination(db);
    for (from, to) in [db].into_iter().chain(&route).zip(&route) {
        assert!(
            from.run(&["copy", &to.url()])
                .ok()
                .out
                .contains("members 1,")
        );
        assert_eq!(lists(&Server::start(to, &[])), lists(&api));
        assert_eq!(to.books(), db.books());
    }
    let last = route.last().unwrap();
    let copy = Server::start(last, &[]);
    assert!(copy.enrol("Ada").key("ada").send().replayed());
    assert_eq!((copy.add_book(1), copy.add_member()), (2_501, 3));
    assert_eq!(copy.borrow(3, ada).send().id(), 3);

    db.run(&["copy", &last.url()])
        .fails_with(last.either("exists already", "is not empty"));
    db.run(&["copy", &db.url()])
        .fails_with(db.either("exists already", "is not empty"));
    assert_eq!(last.sql().count("loans"), 3);
}

fn a_copy_under_writes_is_consistent(db: &TestDatabase) {
    let route = destination(db);
    for (from, to) in [db].into_iter().chain(&route).zip(&route) {
        let api = Server::start(from, &[]);
        let done = AtomicBool::new(false);
        let sql = from.sql();
        let member = api.add_member();
        let before = sql.count("loans");
        let run = thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    let book = api.add_book(1);
                    let loan = api.borrow(book, member).key(&book.to_string()).send().id();
                    api.act("return", loan).send().expect(200);
                }
            });
            eventually("writes go on", || sql.count("loans") > before + 5);
            let run = from.run(&["copy", &to.url()]);
            done.store(true, Relaxed);
            run
        });
        run.ok();
        let sql = to.sql();
        let (loans, returned) = (sql.count("loans"), sql.count("loans WHERE returned_at > 0"));
        assert!(loans > before + 5);
        assert_eq!(
            (sql.count("audit"), sql.count("idempotency_keys")),
            (loans + returned, loans)
        );
        let found = Server::start(to, &[]).get("/api/books?q=book").expect(200);
        assert_eq!(found["total"], sql.count("books"));
    }
}

#[test]
fn a_copy_that_fails_leaves_no_file() {
    let db = TestDatabase::sqlite();
    let to = TestDatabase::sqlite();
    db.run(&["copy", &to.url()])
        .fails_with("there is no library");
    db.open();
    db.sql()
        .run("DROP TABLE idempotency_keys; CREATE TABLE idempotency_keys (other)");
    db.sql().run("INSERT INTO idempotency_keys VALUES (1)");
    db.run(&["copy", &to.url()]).fails_with("cannot copy");
    let folder = std::path::PathBuf::from(to.url());
    assert_eq!(fs::read_dir(folder.parent().unwrap()).unwrap().count(), 0);
}
