//! `libraryd import`, as a command.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::{Server, TestDatabase, eventually, on_both_stores};

on_both_stores!(
    known_books_are_left_alone,
    a_late_encoding_error_imports_nothing,
    two_imports_at_once_add_each_book_once,
    a_stalled_import_blocks_nobody_and_can_be_killed_and_repeated,
    an_import_that_fails_midway_says_what_it_added_and_can_be_repeated,
    an_import_beside_live_changes_keeps_the_counts_and_the_index,
    the_sample_can_be_searched,
);

struct Run {
    succeeded: bool,
    out: String,
    err: String,
}

/// Starts an import whose output nobody reads yet.
fn start(db: &TestDatabase, list: impl AsRef<[u8]>, options: &[&str]) -> Child {
    let mut child = Command::new(env!("CARGO_BIN_EXE_libraryd"))
        .args(["import", "/dev/stdin"])
        .args(options)
        .env("LIBRARYD_DATABASE", db.url())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(list.as_ref())
        .unwrap();
    child
}

fn import(db: &TestDatabase, list: impl AsRef<[u8]>, options: &[&str]) -> Run {
    let output = start(db, list, options).wait_with_output().unwrap();
    Run {
        succeeded: output.status.success(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn known_books_are_left_alone(db: &TestDatabase) {
    let list = "title,author,isbn,copies\n\
        Emma,Jane Austen,9780141439587,2\n\
        Emma (Classics),,0141439580,5\n\
        EMMA,Jane Austen,,5\n\
        Emma,Jane Austen,9780199535521,3\n\
        Emma,Kaoru Mori,9.78140E+12,4\n\
        ,Anonymous,,\n";
    let run = import(db, list, &[]);
    assert!(run.succeeded, "{}", run.err);
    assert_eq!(
        run.out,
        "added 3, already known 2, rows skipped 1, values dropped 1\n"
    );
    assert!(
        run.err.contains("line 6: dropped \"9.78140E+12\""),
        "{}",
        run.err
    );
    assert!(run.err.contains("line 7: skipped"), "{}", run.err);
    assert!(
        import(db, list, &[])
            .out
            .starts_with("added 0, already known 5,")
    );
    assert_eq!(
        db.sql().ints("SELECT copies FROM books ORDER BY id"),
        [2, 3, 4]
    );
}

fn numbered(count: usize) -> String {
    (0..count).fold("title\n".into(), |list, n| list + &format!("{n}\n"))
}

fn a_late_encoding_error_imports_nothing(db: &TestDatabase) {
    let list = [numbered(9_000).as_bytes(), b"Th\xe9r\xe8se\n"].concat();
    let run = import(db, &list, &[]);
    assert!(!run.succeeded);
    assert!(run.err.contains("line 9002 is not UTF-8") && run.err.contains("--encoding"));
    assert_eq!(db.titles(""), [""; 0]);
    assert!(import(db, &list, &["--encoding", "latin1"]).succeeded);
    assert_eq!(db.titles("therese"), ["Thérèse"]);
}

fn two_imports_at_once_add_each_book_once(db: &TestDatabase) {
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert!(import(db, numbered(9_000), &[]).succeeded));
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

fn a_stalled_import_blocks_nobody_and_can_be_killed_and_repeated(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    // Enough to begin a transaction, and then more remarks than a pipe holds, as under `| less`.
    let (books, untitled) = ("Emma,\n".repeat(10_000), ",Anonymous\n".repeat(50_000));
    let list = format!("title,author\n{books}{untitled}Kim,\n");
    let mut stalled = start(db, &list, &[]);
    let sql = db.sql();
    eventually("the import commits", || sql.count("books") == 1);
    api.post("/api/books", json!({"title": "Dune"})).expect(201);

    stalled.kill().unwrap();
    assert!(!stalled.wait().unwrap().success());
    assert!(import(db, &list, &[]).out.starts_with("added 1,"));
    assert_eq!(db.titles(""), ["Emma", "Dune", "Kim"]);
    assert_books(db, 3);
}

fn an_import_that_fails_midway_says_what_it_added_and_can_be_repeated(db: &TestDatabase) {
    db.open();
    let sql = db.sql();
    sql.run("CREATE UNIQUE INDEX trap ON books (copies) WHERE title IN ('0', '9000')");
    // Long enough that the reader is still waiting to hand books over.
    let list = numbered(30_000);
    let run = import(db, &list, &[]);
    let added = sql.count("books");
    let said = format!("stopped after adding {added} books");
    assert!(!run.succeeded && run.err.contains(&said), "{}", run.err);
    assert_books(db, added);

    sql.run("DROP INDEX trap");
    assert!(import(db, &list, &[]).succeeded);
    assert_books(db, 30_000);
    assert_eq!(db.titles("9000"), ["9000", "19000", "29000"]);
}

fn an_import_beside_live_changes_keeps_the_counts_and_the_index(db: &TestDatabase) {
    let apis = Server::replicas(db, &[]);
    let mut importer = start(db, numbered(20_000), &[]);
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
    let run = import(&db, "Title;ISBN\nEmma;141439580\n", &["--dry-run"]);
    let emma = r#"{"title":"Emma","author":null,"isbn":"9780141439587","year":null,"copies":1}"#;
    assert_eq!(run.out, format!("{emma}\n"));
    assert!(!std::fs::exists(db.url()).unwrap());
}
