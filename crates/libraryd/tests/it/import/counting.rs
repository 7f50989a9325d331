//! How many copies a book has, and what the user is told of that.

use crate::support::{TestDatabase, on_both_stores};

on_both_stores!(
    a_total_that_each_copys_row_repeats_is_not_added_up,
    the_numbers_of_shelves_add_up_and_the_sum_is_named,
    copies_under_an_unknown_name_are_pointed_out,
    school_years_do_not_split_a_book,
    copies_past_the_limit_are_reported,
    a_row_that_sums_those_above_it_is_no_book,
    a_book_with_the_word_or_number_of_a_total_is_kept,
    a_total_under_an_unknown_name_is_reported,
    a_row_that_may_be_a_heading_or_has_no_count_is_reported,
    a_second_list_with_other_columns_imports_nothing,
    values_that_could_name_columns_are_no_header,
    a_new_book_with_the_title_of_an_unlisted_one_is_reported,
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

fn a_row_that_sums_those_above_it_is_no_book(db: &TestDatabase) {
    let list = "Title,Author,Qty\nKim,Kipling,3\nTotal Recall,Dick,3\nNovels total,,6\n\
        Odes,Keats,2\nTotal,1 title,2\nTotal number of books:,,8\nSub-total.,-,7\nSum,,8\n";
    let run = db.import(list, &[]).ok();
    assert!(run.out.contains("rows skipped 5,"), "{run:?}");
    assert_eq!(
        db.shelf(),
        ["Kim|Kipling|||3", "Odes|Keats|||2", "Total Recall|Dick|||3"]
    );
}

fn a_book_with_the_word_or_number_of_a_total_is_kept(db: &TestDatabase) {
    let list = "Title,Year,Qty\nKim,,20\nSum,,20\nTotal Physics,,40\nZero Sum,,3\n\
        Total,2022,2\nTotals,,1\n";
    let run = db.import(list, &[]).ok();
    assert!(run.out.starts_with("added 6,"), "{run:?}");
    let run = db.import("Title,Author,Shelf\nBeowulf,,A1\nEdda,,A2\n", &[]);
    assert!(!run.ok().err.contains("may be a heading"));
}

fn a_total_under_an_unknown_name_is_reported(db: &TestDatabase) {
    let list = "Title,Qty\nKim,2\nOdes,2\nYhteensä,4\nEmma,1\nEdda,2\nYhteensä,3\nKaikki,7\n";
    let run = db.import(list, &[]).ok();
    for line in 2..=8 {
        let is_named =
            |it: &str| it.starts_with(&format!("line {line}: ")) && it.ends_with("a total");
        assert_eq!(
            run.err.lines().any(is_named),
            [4, 7, 8].contains(&line),
            "{run:?}"
        );
    }
}

fn a_row_that_may_be_a_heading_or_has_no_count_is_reported(db: &TestDatabase) {
    let list = "Title,Author,Qty\nPOETRY,,\nOdes,Keats,none\nTotal so far,,40\n";
    db.import(list, &[])
        .says("line 2: \"POETRY\" is taken for a book, but it may be a heading")
        .says("line 3: dropped \"none\" in \"Qty\": it is not a number, so the row counts as one")
        .says("line 4: \"Total so far\" is taken for a book, but");
}

fn a_second_list_with_other_columns_imports_nothing(db: &TestDatabase) {
    let first = "Title,Author,Qty\nKim,Kipling,3\n";
    for second in [
        "Author,Title,Qty\nKeats,Odes,1",
        "Author,Book,Qty\nKeats,Odes,1",
        "Name,Class,Out\nAda,4A,1",
        "First name,Surname\nAda,Byron",
        "Title,Author,Qty,Borrower\nKim,Kipling,1,Ada",
    ] {
        db.import(format!("{first}{second}"), &[])
            .fails_with("lines 1 and 3 are different headers");
    }
    db.import(format!("{first}TITLE,AUTHOR,QTY\n"), &[]).ok();
    assert_eq!(db.shelf(), ["Kim|Kipling|||3"]);
}

fn a_new_book_with_the_title_of_an_unlisted_one_is_reported(db: &TestDatabase) {
    db.import("Title,Author\nOdes,Keats\n", &[]).ok();
    db.import("Title,Author\nOdes,John Keats\n", &["--update"])
        .says("line 2: taken for a new book, but it may be book 1");
}

fn values_that_could_name_columns_are_no_header(db: &TestDatabase) {
    db.import("Title,Type,Status,Role\nKim,Book,In stock,Author\n", &[])
        .ok();
    assert_eq!(db.shelf(), ["Kim||||1"]);
}
