//! Opening a database.

use std::thread;

use libraryd::domain::{NewBook, Paging, Query};
use libraryd::store::{Database, Error};

use crate::support::{TestDatabase, on_both_stores};

on_both_stores!(
    books_survive_reopening,
    many_can_migrate_at_once,
    an_older_schema_is_brought_up_to_date,
    a_newer_schema_is_refused,
);

fn book(title: &str, isbn: Option<&str>) -> NewBook {
    let isbn = isbn.map(|isbn| isbn.parse().unwrap());
    NewBook {
        title: title.into(),
        author: None,
        isbn,
        year: None,
        copies: 1,
    }
}

fn titles(db: &TestDatabase, q: &str) -> Vec<String> {
    let page = db
        .open()
        .search(&Query::parse(q).unwrap(), Paging::default())
        .unwrap();
    page.items.into_iter().map(|book| book.title).collect()
}

fn books_survive_reopening(db: &TestDatabase) {
    let books = [
        book("Dune Messiah", None),
        book("Dune", Some("0441013597")),
        book("三体", None),
    ];
    assert_eq!(db.open().add_books(&books).unwrap(), 3);
    assert_eq!(db.open().add_books(&books).unwrap(), 0);
    assert_eq!(titles(db, ""), ["Dune Messiah", "Dune", "三体"]);
    assert_eq!(titles(db, "DUNE"), ["Dune", "Dune Messiah"]);
    assert_eq!(titles(db, "0-441-01359-7"), ["Dune"]);
    assert_eq!(titles(db, "体"), ["三体"]);
}

fn many_can_migrate_at_once(db: &TestDatabase) {
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| db.open());
        }
    });
    assert_eq!(
        db.sql()
            .ints("SELECT version FROM schema_migrations ORDER BY version"),
        [1, 2]
    );
}

fn an_older_schema_is_brought_up_to_date(db: &TestDatabase) {
    db.open().add_books(&[book("Emma", None)]).unwrap();
    db.sql().run(
        "DROP TABLE idempotency_keys; DROP TABLE audit; DROP TABLE loans; DROP TABLE members;
         DELETE FROM schema_migrations WHERE version > 1",
    );
    assert_eq!(titles(db, "emma"), ["Emma"]);
    assert_eq!(db.sql().count("loans"), 0);
}

fn a_newer_schema_is_refused(db: &TestDatabase) {
    db.open();
    db.sql().run("INSERT INTO schema_migrations VALUES (99)");
    let error = db.url().parse::<Database>().unwrap().open().err();
    assert!(
        matches!(error, Some(Error::NewerSchema { found: 99, .. })),
        "{error:?}"
    );
}
