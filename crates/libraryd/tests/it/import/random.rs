//! Seeded random lists, from so few values that rows often nearly match.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use crate::support::{Run, TestDatabase, on_both_stores};

on_both_stores!(no_copy_is_lost_whatever_the_order_and_however_often);

const ISBNS: [&str; 3] = ["9780141439587", "9780441013593", "9780804429573"];

#[derive(Clone)]
struct Row {
    title: &'static str,
    volume: &'static str,
    author: &'static str,
    isbn: &'static str,
    year: &'static str,
    copies: Option<u32>,
}

fn random_rows(rng: &mut Rng) -> Vec<Row> {
    let pick = |rng: &mut Rng, values: &[&'static str]| values[rng.usize(..values.len())];
    let len = rng.usize(1..25);
    let row = |_| {
        let which = rng.usize(..3);
        let title = pick(
            rng,
            [&["Ode", "Ode", "ODE", ""][..], &["Saga"], &["Été", "Ete"]][which],
        );
        // Mostly the title's own, and now and then another's.
        let isbn = ISBNS[if rng.u8(..12) == 0 { 0 } else { which }];
        Row {
            title,
            volume: if which == 1 {
                pick(rng, &["", "", "", "2"])
            } else {
                ""
            },
            author: pick(rng, &["", "Ann", "Ann", "Bo"]),
            isbn: pick(rng, &["", "", isbn]),
            year: pick(rng, &["", "1950", "2001"]),
            copies: rng.bool().then(|| rng.u32(0..5)),
        }
    };
    let mut rows = Vec::from_iter((0..len).map(row));
    if rng.u8(..4) == 0 {
        // A row for each copy, most of them with their book's total.
        let total = |row: &Row| row.copies.unwrap_or(1) as usize;
        let copies = rows.iter().take(4).map(|row| vec![row.clone(); total(row)]);
        rows = copies.flatten().collect();
    }
    rows
}

fn text(rows: &[Row]) -> String {
    let lines = rows.iter().map(|row| {
        let Row {
            title,
            volume,
            author,
            isbn,
            year,
            copies,
        } = row;
        let copies = copies.map(|n| n.to_string()).unwrap_or_default();
        format!("{title},{volume},{author},{isbn},{year},{copies},x\n")
    });
    "title,volume,author,isbn,year,copies,shelf\n".to_owned() + &String::from_iter(lines)
}

/// Each book's copies by the documented rules, sorted.
fn expected_copies(rows: &[Row]) -> Vec<u32> {
    let rows = Vec::from_iter(rows.iter().filter(|row| !row.title.is_empty()));
    let title = |row: &Row| (libraryd::domain::fold(row.title), row.volume);
    let mut books = BTreeMap::new();
    for row in &rows {
        let mut same_isbn = rows.iter().filter(|other| other.isbn == row.isbn);
        let key = if !row.isbn.is_empty() && same_isbn.all(|other| title(other) == title(row)) {
            (title(row), row.isbn, "", "")
        } else {
            (title(row), "", row.author, row.year)
        };
        books.entry(key).or_insert_with(Vec::new).push(row.copies);
    }
    let counted = |rows: &[Option<u32>]| rows.iter().flatten().any(|&copies| copies > 1);
    let repeats_total = |rows: &[Option<u32>]| {
        counted(rows) && rows.iter().flatten().all(|&n| n as usize == rows.len())
    };
    let sign = |rows: &Vec<_>| {
        if repeats_total(rows) {
            rows.len() as i32 - 1
        } else {
            -i32::from(counted(rows))
        }
    };
    let are_totals = books.values().map(sign).sum::<i32>() > 1;
    let mut copies = Vec::from_iter(books.values().map(|rows| {
        if are_totals && repeats_total(rows) {
            rows.len() as u32
        } else {
            rows.iter().map(|copies| copies.unwrap_or(1)).sum()
        }
    }));
    copies.sort();
    copies
}

fn printed_copies(run: &Run) -> u32 {
    let (_, total) = run.out.split_once(", copies ").unwrap();
    total.split_whitespace().next().unwrap().parse().unwrap()
}

/// The remarks on single lines.
fn remarks(run: &Run) -> Vec<&str> {
    let is_remark = |line: &&str| line.starts_with("line ") && !line.contains("is the header");
    run.err.lines().filter(is_remark).collect()
}

fn no_copy_is_lost_whatever_the_order_and_however_often(db: &TestDatabase) {
    db.open();
    let sql = db.sql();
    let empty = || sql.run("DELETE FROM books; DELETE FROM postings; DELETE FROM blocks");
    for seed in 0..db.either(40, 8) {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let first = random_rows(rng);
        let mut second = random_rows(rng);

        empty();
        let dry = db.import(text(&first), &["--dry-run"]).ok();
        let real = db.import(text(&first), &[]).ok();
        assert_eq!(remarks(&dry), remarks(&real));
        let stored = db.books();
        let printed = dry
            .out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap());
        let without_ids = stored.iter().map(|book| {
            let mut book = serde_json::to_value(book).unwrap();
            book.as_object_mut()
                .unwrap()
                .retain(|key, _| key != "id" && key != "available");
            book
        });
        assert_eq!(
            Vec::<Value>::from_iter(printed),
            Vec::from_iter(without_ids)
        );

        let mut copies = Vec::from_iter(stored.iter().map(|book| book.copies));
        copies.sort();
        assert_eq!(copies, expected_copies(&first));
        assert_eq!(printed_copies(&real), copies.iter().sum::<u32>());
        for (line, row) in (2..).zip(&first) {
            let is_reported = real.err.contains(&format!("line {line}: skipped"));
            assert_eq!(is_reported, row.title.is_empty());
        }
        db.import(text(&first), &["--update"]).ok();
        assert_eq!(db.books(), stored);

        // A second list meets the books of the first.
        let options = if rng.bool() { &["--update"][..] } else { &[] };
        let dry = db
            .import(text(&second), &[options, &["--dry-run"]].concat())
            .ok();
        let real = db.import(text(&second), options).ok();
        assert_eq!(remarks(&dry), remarks(&real));
        dry.says(real.out.trim());
        if !real.err.contains("its ISBN is that of") {
            assert_eq!(
                printed_copies(&real),
                expected_copies(&second).iter().sum::<u32>()
            );
        }
        let books = db.books();
        let shelf = db.shelf();
        db.import(text(&second), options).ok();
        assert_eq!(db.books(), books);

        // A kill leaves the new books up to some commit.
        if let Some(last) = rng.choice(&books[stored.len()..]) {
            sql.run(&format!("DELETE FROM books WHERE id >= {}", last.id));
            db.import(text(&second), options).ok();
            assert_eq!(db.shelf(), shelf);
        }

        empty();
        let mut first = first;
        for (rows, options) in [(&mut first, &[][..]), (&mut second, options)] {
            rng.shuffle(rows);
            db.import(text(rows), options).ok();
        }
        assert_eq!(db.shelf(), shelf);
    }
}
