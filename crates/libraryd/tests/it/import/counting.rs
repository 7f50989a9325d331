//! How many copies a book has, and what the user is told of that.

use crate::support::{TestDatabase, on_both_stores};

on_both_stores!(
    a_total_that_each_copys_row_repeats_is_not_added_up,
    the_numbers_of_shelves_add_up_and_the_sum_is_named,
    copies_under_an_unknown_name_are_pointed_out,
    school_years_do_not_split_a_book,
    copies_past_the_limit_are_reported,
);

fn a_total_that_each_copys_row_repeats_is_not_added_up(db: &TestDatabase) {
    let list = "Tag,Title,Qty\na,Kim,4\nb,Odes,2\nc,Kim,4\nd,Kim,\ne,Odes,2\nf,Kim,4\ng,Emma,1\n";
    let run = db.import(list, &[]);
    let run = run.says("for the total: \"Kim\" has 4, from line 2, line 4, line 5, line 7\n");
    assert!(run.out.ends_with(", copies 7\n"), "{run:?}");
    assert_eq!(db.shelf(), ["Emma||||1", "Kim||||4", "Odes||||2"]);
}

fn the_numbers_of_shelves_add_up_and_the_sum_is_named(db: &TestDatabase) {
    let list = "Shelf,Title,Qty\nA,Kim,3\nB,Kim,25\nA,Odes,2\nB,Odes,2\n";
    db.import(list, &[])
        .says("\"Kim\" has 28, from line 2, line 3")
        .says("\"Odes\" has 4, from line 4, line 5");
    assert_eq!(db.shelf(), ["Kim||||28", "Odes||||4"]);
}

fn copies_under_an_unknown_name_are_pointed_out(db: &TestDatabase) {
    let rows = "Kim,90211,3,4.99\nOdes,90212,n/a,12\nEmma,90213,12,7.50\n";
    let list = |name| format!("Title,Code,{name},Price\n{rows}");
    db.import(list("Darab"), &["--dry-run"])
        .says("no column gave copies, so each row is one copy; [\"Darab\"] may have them")
        .says("--column copies=")
        .says("copies 3 (one a row: no column gave copies)");
    let run = db.import(list("Quantità"), &[]);
    assert!(
        run.out.ends_with(", copies 16\n") && !run.err.contains("no column"),
        "{run:?}"
    );
    assert_eq!(db.shelf(), ["Emma||||12", "Kim||||3", "Odes||||1"]);
}

fn school_years_do_not_split_a_book(db: &TestDatabase) {
    let list = "Title,Year,Copies\nKim,5,20\nKim,6,11\nOdes,,1\n";
    db.import(list, &[])
        .says("every value in \"Year\" is under 100");
    assert_eq!(db.shelf(), ["Kim||||31", "Odes||||1"]);
    db.import("Title,Year\nFasti,8\nEmma,1815\n", &[]).ok();
    db.import("Title,Year\nTristia,12\n", &["--column", "year=Year"])
        .ok();
    let years = Vec::from_iter(db.books().iter().filter_map(|book| book.year));
    assert_eq!(years, [8, 1815, 12]);
}

fn copies_past_the_limit_are_reported(db: &TestDatabase) {
    db.import("title,copies\nKim,999999\nKim,8\n", &[])
        .says("line 3: dropped 7 copies");
    assert_eq!(db.shelf(), ["Kim||||1000000"]);
}
