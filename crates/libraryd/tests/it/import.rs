//! `libraryd import`, as a command.

use std::io::Write;
use std::process::{Command, Stdio};

use libraryd::domain::{Paging, Query};

use crate::support::{TestDatabase, on_both_stores};

on_both_stores!(
    known_books_are_left_alone,
    a_late_encoding_error_imports_nothing,
    two_imports_at_once_add_each_book_once,
    the_sample_can_be_searched,
);

struct Run {
    succeeded: bool,
    out: String,
    err: String,
}

fn import(db: &TestDatabase, list: impl AsRef<[u8]>, options: &[&str]) -> Run {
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
    let output = child.wait_with_output().unwrap();
    Run {
        succeeded: output.status.success(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn titles(db: &TestDatabase, q: &str) -> Vec<String> {
    let page = db
        .open()
        .search(&Query::parse(q).unwrap(), Paging::default());
    page.unwrap()
        .items
        .into_iter()
        .map(|book| book.title)
        .collect()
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
    assert_eq!(titles(db, ""), [""; 0]);
    assert!(import(db, &list, &["--encoding", "latin1"]).succeeded);
    assert_eq!(titles(db, "therese"), ["Thérèse"]);
}

fn two_imports_at_once_add_each_book_once(db: &TestDatabase) {
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert!(import(db, numbered(9_000), &[]).succeeded));
        }
    });
    assert_eq!(db.sql().count("books"), 9_000);
    assert_eq!(titles(db, "8999"), ["8999"]);
}

fn the_sample_can_be_searched(db: &TestDatabase) {
    let sample = libraryd::import::sample();
    assert_eq!(db.open().add_books(&sample).unwrap(), sample.len());
    assert_eq!(titles(db, "三体"), ["三体"]);
    assert_eq!(titles(db, "miserables"), ["Les Misérables"]);
}

#[test]
fn a_dry_run_prints_the_books_and_writes_nothing() {
    let db = TestDatabase::sqlite();
    let run = import(&db, "Title;ISBN\nEmma;141439580\n", &["--dry-run"]);
    let emma = r#"{"title":"Emma","author":null,"isbn":"9780141439587","year":null,"copies":1}"#;
    assert_eq!(run.out, format!("{emma}\n"));
    assert!(!std::fs::exists(db.url()).unwrap());
}
