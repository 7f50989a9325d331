//! Opening a database, and filling it.

use std::thread;

use libraryd::domain::{NewBook, Paging, Query};
use libraryd::store::{Database, Error};

use crate::support::{Server, TestDatabase, book, on_both_stores};

on_both_stores!(
    books_survive_reopening,
    many_can_migrate_at_once,
    an_older_schema_is_brought_up_to_date,
    every_page_is_right_across_gaps_and_the_migration_that_counts_books,
    a_newer_schema_is_refused,
);

const BACK_TO_THE_FIRST_SCHEMA: &str = "
    DROP TABLE idempotency_keys; DROP TABLE audit; DROP TABLE loans; DROP TABLE members;
    DROP TABLE blocks; CREATE INDEX books_name ON books (name_hash);
    DELETE FROM schema_migrations WHERE version > 1";

fn books_survive_reopening(db: &TestDatabase) {
    let books = [
        book("Dune Messiah"),
        NewBook {
            isbn: Some("0441013597".parse().unwrap()),
            ..book("Dune")
        },
        book("三体"),
    ];
    assert_eq!(db.open().add_books(&books).unwrap(), 3);
    assert_eq!(db.open().add_books(&books[1..2]).unwrap(), 0);
    assert_eq!(db.titles(""), ["Dune Messiah", "Dune", "三体"]);
    assert_eq!(db.titles("DUNE"), ["Dune", "Dune Messiah"]);
    assert_eq!(db.titles("0-441-01359-7"), ["Dune"]);
    assert_eq!(db.titles("体"), ["三体"]);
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
        [1, 2, 3, 4, 5, 6]
    );
}

fn an_older_schema_is_brought_up_to_date(db: &TestDatabase) {
    db.open().add_books(&[book("Emma")]).unwrap();
    db.sql().run(BACK_TO_THE_FIRST_SCHEMA);
    assert_eq!(db.titles("emma"), ["Emma"]);
    assert_eq!(db.sql().count("loans"), 0);
}

fn every_page_is_right_across_gaps_and_the_migration_that_counts_books(db: &TestDatabase) {
    for (batch, last_id) in [0, 8_189, 3 * 8_192 - 1, 9 * 8_192].into_iter().enumerate() {
        if last_id > 0 {
            db.skip_book_ids(last_id);
        }
        let books = Vec::from_iter((0..7).map(|n| book(format!("{batch} {n}"))));
        db.open().add_books(&books).unwrap();
    }
    let check = |total| {
        let mut store = db.open();
        let all = Query::parse("").unwrap();
        let ids = db.sql().ints("SELECT id FROM books ORDER BY id");
        for size in [1, 4, 100] {
            for (page, expected) in (0..).zip(ids.chunks(size).chain([&[][..]])) {
                let paging = Paging::new(Some(page), Some(size as i64)).unwrap();
                let page = store.search(&all, paging).unwrap();
                let found = Vec::from_iter(page.items.iter().map(|book| book.id));
                assert_eq!((&found[..], page.total), (expected, total), "{paging:?}");
            }
        }
    };
    check(28);

    let api = Server::start(db, &[]);
    // The second is all that its block has.
    for id in [8_193, 3 * 8_192, 1] {
        let deleted = api.request("DELETE", &format!("/api/books/{id}")).send();
        assert_eq!(deleted.status, 204);
    }
    drop(api);
    check(25);

    db.sql().run(BACK_TO_THE_FIRST_SCHEMA);
    check(25);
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
