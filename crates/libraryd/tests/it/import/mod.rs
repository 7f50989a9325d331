//! `libraryd import`, as a command.

mod counting;
mod merging;
mod random;
mod workbooks;

use serde_json::json;

use crate::support::{Run, Server, TestDatabase, eventually, on_both_stores};

on_both_stores!(
    a_list_of_people_imports_nothing,
    a_late_encoding_error_imports_nothing,
    two_imports_at_once_add_each_book_once,
    a_killed_import_can_be_repeated,
    a_stalled_import_blocks_nobody_and_leaves_what_changed_meanwhile,
    an_import_that_fails_midway_says_what_it_added_and_can_be_repeated,
    an_import_beside_live_changes_keeps_the_counts_and_the_index,
    the_sample_can_be_searched,
);

const IMPORT: [&str; 2] = ["import", "/dev/stdin"];

fn a_list_of_people_imports_nothing(db: &TestDatabase) {
    let run = db.import("Name;Form;Date\nAda Byron;4A;2017-12-10\n", &[]);
    assert!(!run.fails_with("--column title=HEADER").err.contains("Ada"));
    assert!(db.books().is_empty());
}

fn numbered(count: usize) -> String {
    (0..count).fold("title\n".into(), |list, n| list + &format!("{n}\n"))
}

fn a_late_encoding_error_imports_nothing(db: &TestDatabase) {
    let list = [numbered(9_000).as_bytes(), b"Th\xe9r\xe8se\n"].concat();
    let run = db.import(&list, &[]);
    assert!(!run.succeeded);
    assert!(run.err.contains("line 9002 is not UTF-8") && run.err.contains("--encoding"));
    assert_eq!(db.titles(""), [""; 0]);
    assert!(db.import(&list, &["--encoding", "latin1"]).succeeded);
    assert_eq!(db.titles("therese"), ["Thérèse"]);
}

fn two_imports_at_once_add_each_book_once(db: &TestDatabase) {
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert!(db.import(numbered(9_000), &[]).succeeded));
        }
    });
    assert_eq!(db.sql().count("books"), 9_000);
    assert_eq!(db.titles("8999"), ["8999"]);
}

/// Checks that there are so many books, and that each block's count is true.
#[track_caller]
fn assert_books(db: &TestDatabase, books: i64) {
    let sql = db.sql();
    assert_eq!(sql.count("books"), books);
    assert_eq!(
        sql.ints("SELECT books FROM blocks WHERE books > 0 ORDER BY block"),
        sql.ints("SELECT count(*) FROM books GROUP BY (id - 1) / 8192 ORDER BY min(id)")
    );
}

fn a_killed_import_can_be_repeated(db: &TestDatabase) {
    db.open();
    // Each book twice, and enough of them for several commits.
    let sql = db.sql();
    let list = numbered(40_000) + &numbered(40_000)["title\n".len()..];
    let mut killed = db.start(&IMPORT, &list);
    eventually("the import commits", || sql.count("books") > 0);
    killed.kill().unwrap();
    killed.wait().unwrap();
    db.import(&list, &[]).ok();
    assert_books(db, 40_000);
    assert_eq!(sql.count("books WHERE copies = 2"), 40_000);
}

fn a_stalled_import_blocks_nobody_and_leaves_what_changed_meanwhile(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    api.post("/api/books", json!({"title": "Kim"})).id();
    // More remarks than a pipe holds, as under `| less`. They come after the plan, and before any write.
    let untitled = ",,1900\n".repeat(20_000);
    let list = format!("title,isbn,year\nDune,0441013597,\nKim,,1901\nEmma,,\n{untitled}");
    let mut stalled = db.start(&IMPORT, &list);
    let mut start = [0; 1_000];
    std::io::Read::read_exact(stalled.stderr.as_mut().unwrap(), &mut start).unwrap();

    api.post("/api/books", json!({"title": "Mine", "isbn": "0441013597"}))
        .id();
    api.patch("/api/books/1", json!({"year": 1950})).expect(200);
    Run::of(stalled)
        .ok()
        .says("line 2: not applied")
        .says("line 3: not applied");
    assert_eq!(
        db.shelf(),
        ["Emma||||1", "Kim|||1950|1", "Mine||9780441013593||1"]
    );
}

fn an_import_that_fails_midway_says_what_it_added_and_can_be_repeated(db: &TestDatabase) {
    db.open();
    let sql = db.sql();
    sql.run("CREATE UNIQUE INDEX trap ON books (copies) WHERE title IN ('0', '9000')");
    let list = numbered(30_000);
    let run = db.import(&list, &[]);
    let added = sql.count("books");
    let said = format!("stopped after adding {added} books");
    assert!(!run.succeeded && run.err.contains(&said), "{}", run.err);
    assert_books(db, added);

    sql.run("DROP INDEX trap");
    assert!(db.import(&list, &[]).succeeded);
    assert_books(db, 30_000);
    assert_eq!(db.titles("9000"), ["9000", "19000", "29000"]);
}

fn an_import_beside_live_changes_keeps_the_counts_and_the_index(db: &TestDatabase) {
    let apis = Server::replicas(db, &[]);
    let mut importer = db.start(&IMPORT, numbered(20_000));
    let mut kept = 0;
    for api in apis.iter().cycle() {
        let add = |title| api.post("/api/books", json!({"title": title})).id();
        let [edited, deleted] =
            ["old 1", "old 2"].map(|title| format!("/api/books/{}", add(title)));
        api.patch(&edited, json!({"title": "new 1"})).expect(200);
        assert_eq!(api.request("DELETE", &deleted).send().status, 204);
        kept += 1;
        if importer.try_wait().unwrap().is_some() {
            break;
        }
    }
    assert!(importer.wait().unwrap().success());
    assert_books(db, 20_000 + kept);
    for (q, total) in [("old", 0), ("new", kept), ("1999", 12)] {
        let page = apis[0].get(&format!("/api/books?q={q}")).expect(200);
        assert_eq!(page["total"], total, "{q}");
    }
}

fn the_sample_can_be_searched(db: &TestDatabase) {
    let sample = libraryd::import::sample();
    assert_eq!(db.open().add_books(&sample).unwrap(), sample.len());
    assert_eq!(db.titles("三体"), ["三体"]);
    assert_eq!(db.titles("miserables"), ["Les Misérables"]);
}

#[test]
fn a_dry_run_prints_the_books_and_writes_nothing() {
    let db = TestDatabase::sqlite();
    let run = db.import("Title;ISBN\nEmma;141439580\n", &["--dry-run"]);
    let emma = r#"{"title":"Emma","author":null,"isbn":"9780141439587","year":null,"copies":1}"#;
    assert_eq!(run.out, format!("{emma}\n"));
    assert!(!std::fs::exists(db.url()).unwrap());
}

#[test]
fn remarks_of_one_kind_are_summed_up_but_every_skipped_row_is_named() {
    let db = TestDatabase::sqlite();
    let rows = (0..40).map(|n| format!("Book {n},9.78014E+12\n,{n}\n"));
    let list = format!("title,isbn\n{}Kim,0141439581\n", String::from_iter(rows));
    let run = db
        .import(&list, &[])
        .says("line 10: dropped \"9.78014E+12\"")
        .says("40 lines in all, which --all-remarks lists: dropped a value in \"isbn\": a spreadsheet")
        .says("line 82: dropped \"0141439581\"");
    assert_eq!(run.err.matches("9.78014E+12").count(), 5);
    assert_eq!(run.err.matches("skipped the row").count(), 40);
    let run = db.import(&list, &["--all-remarks"]);
    assert_eq!(run.err.matches("9.78014E+12").count(), 40);
}

#[test]
fn the_report_names_the_database() {
    let db = TestDatabase::sqlite();
    db.import("Title\nEmma\n", &[])
        .says(&format!("writing to {}", db.url()));
}

#[test]
fn one_damaged_byte_in_a_utf_8_file_is_not_blamed_on_the_encoding() {
    let db = TestDatabase::sqlite();
    let list = [b"Title\nTh\xe9se\n", "Zoë\nŒuvres\n".as_bytes()].concat();
    let run = db.import(list, &[]).fails_with("line 2 is not UTF-8");
    assert!(!run.err.contains("--encoding"), "{run:?}");
}
