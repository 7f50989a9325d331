//! Which rows are one book, and which book of the catalogue a row is.

use serde_json::json;

use crate::support::{Server, TestDatabase, on_both_stores};

on_both_stores!(
    rows_of_one_book_add_up_and_all_others_stay_apart,
    an_isbn_that_several_titles_share_identifies_none,
    a_row_fills_in_the_blanks_of_its_book,
    a_row_that_disagrees_is_reported_and_applied_only_on_request,
    rows_that_differ_in_an_ignored_column_are_not_merged_in_silence,
    a_set_stored_under_its_isbn_and_bare_title_is_not_duplicated,
    spellings_that_a_search_finds_alike_are_one_book,
    a_row_that_only_adds_or_lacks_an_author_is_the_known_book,
    an_update_prints_each_change_and_never_makes_another_book_of_one,
    the_volumes_of_a_library_systems_export_are_books,
);

fn rows_of_one_book_add_up_and_all_others_stay_apart(db: &TestDatabase) {
    let list = "title,author,isbn,year,copies,volume\n\
        EMMA,,0141439580,,,\n\
        Emma,Jane Austen,9780141439587,1815,2,\n\
        Emma,Jane Austen,,1815,4,\n\
        emma,jane austen,,1815,,\n\
        Emma,Jane Austen,,,6,\n\
        Emma,Kaoru Mori,9.78140E+12,,,1\n\
        Emma,Kaoru Mori,,,,2\n\
        ,Anonymous,,,,\n";
    let shelf = [
        "Emma, vol. 1|Kaoru Mori|||1",
        "Emma, vol. 2|Kaoru Mori|||1",
        "Emma|Jane Austen|9780141439587|1815|3",
        "Emma|Jane Austen||1815|5",
        "Emma|Jane Austen|||6",
    ];
    let counts = "rows skipped 1, values dropped 1, rows merged 2, copies 16\n";
    for known in ["added 5, already known 0", "added 0, already known 5"] {
        let run = db.import(list, &[]).ok();
        assert_eq!(run.out, format!("{known}, {counts}"));
        run.says("line 7: dropped \"9.78140E+12\"")
            .says("line 9: skipped");
        assert_eq!(db.shelf(), shelf);
    }
    let copies = Vec::from_iter(db.books().iter().map(|book| book.copies));
    assert_eq!(copies, [3, 5, 6, 1, 1], "ids are in the order of the file");
}

fn an_isbn_that_several_titles_share_identifies_none(db: &TestDatabase) {
    let list =
        "title,isbn,copies\nAtlas A,0141439580,9\nAtlas B,0141439580,8\nAtlas A,0141439580,3";
    for _ in 0..2 {
        db.import(list, &[])
            .says("line 3: dropped the ISBN 9780141439587");
        assert_eq!(db.shelf(), ["Atlas A||||12", "Atlas B||||8"]);
    }
}

fn a_row_fills_in_the_blanks_of_its_book(db: &TestDatabase) {
    let rounded = "title,author,isbn\nEmma,Austen,9.78014E+12\nDune,,0441013597\n";
    db.import(rounded, &[]).ok();
    let mended = "title,author,isbn,year\nEmma,Austen,0141439580,1815\nDune,Herbert,0441013597,\n";
    assert!(db.import(mended, &[]).out.contains("updated 2,"));
    db.import(rounded, &["--update"]).ok();
    let shelf = [
        "Dune|Herbert|9780441013593||1",
        "Emma|Austen|9780141439587|1815|1",
    ];
    assert_eq!(db.shelf(), shelf);
    assert_eq!(db.titles("herbert"), ["Dune"]);
}

fn a_row_that_disagrees_is_reported_and_applied_only_on_request(db: &TestDatabase) {
    db.import(
        "title,isbn,year,copies\nDnue,0441013597,1956,5\nKim,,,4\n",
        &[],
    )
    .ok();
    let api = Server::start(db, &[]);
    for _ in 0..3 {
        api.borrow(1, api.add_member()).send().id();
    }
    let before = db.shelf();
    let list = "title,isbn,year,copies\nDune,0441013597,1965,2\nKim,,,\n";
    let remark = "line 2: book 1 in the catalogue has the title \"Dnue\", not \"Dune\", and the year \
        1956, not 1965, and 5 copies, not 2; --update";
    db.import(list, &["--dry-run"]).ok().says(remark);
    db.import(list, &["--dry-run", "--update"]).ok();
    assert!(
        db.import(list, &[])
            .says(remark)
            .out
            .contains("left different 1,")
    );
    assert_eq!(db.shelf(), before);

    db.import(list, &["--update"])
        .says("line 2: book 1 keeps 3 copies, not 2");
    // One row without a count says nothing of how many copies there are.
    assert_eq!(db.shelf(), ["Dune||9780441013593|1965|3", "Kim||||4"]);
    assert_eq!(api.column("/api/books?q=dune", "available"), json!([0]));
    assert!(db.titles("dnue").is_empty());
}

fn rows_that_differ_in_an_ignored_column_are_not_merged_in_silence(db: &TestDatabase) {
    let list = "Title,Szerző\nVersek,Egy\nVersek,Kettő\n";
    db.import(list, &["--dry-run"])
        .says("ignored columns: [\"Szerző\"]")
        .says("line 3: counted with the book on line 2");
    db.import(list, &["--column", "author=Szerző"]).ok();
    assert_eq!(db.shelf(), ["Versek|Egy|||1", "Versek|Kettő|||1"]);
}

/// Release 0.1.0 kept the first row of each ISBN, and knew no volumes.
fn a_set_stored_under_its_isbn_and_bare_title_is_not_duplicated(db: &TestDatabase) {
    db.import(
        "title,isbn,year\nAnnals,0141439580,1902\nAtlas B,0441013597,\n",
        &[],
    )
    .ok();
    let list = "title,isbn,year,vol\nAnnals,0141439580,1902,2\nAnnals,0141439580,1901,1\n\
        Atlas B,0441013597,,\nAtlas A,0441013597,,\n";
    for _ in 0..2 {
        db.import(list, &[])
            .says("line 2: book 1 in the catalogue has the title");
        assert_eq!(db.books().len(), 4);
    }
    db.import(list, &["--update"]).ok();
    let shelf = [
        "Annals, vol. 1|||1901|1",
        "Annals, vol. 2||9780141439587|1902|1",
        "Atlas A||||1",
        "Atlas B||9780441013593||1",
    ];
    assert_eq!(db.shelf(), shelf);
}

fn spellings_that_a_search_finds_alike_are_one_book(db: &TestDatabase) {
    let list = "title,author,isbn\nJos Boys,,0141439580\nJo’s Boys,,0141439580\n\
        \"Iliad, The\",Homer,0441013597\nThe Iliad,Homer,0441013597\n\
        Moby-Dick,Herman Melville,\nMoby Dick,\"Melville, Herman\",\n\
        Sums 1/2,,\nSums 12,,\n";
    db.import(list, &[]).ok();
    let shelf = [
        "Jo’s Boys||9780141439587||2",
        "Moby Dick|Melville, Herman|||2",
        "Sums 1/2||||1",
        "Sums 12||||1",
        "The Iliad|Homer|9780441013593||2",
    ];
    assert_eq!(db.shelf(), shelf);
    let again = db.import("title,author\nILIAD,homer\nMobydick,Herman Melville\n", &[]);
    assert!(
        again.out.starts_with("added 0, already known 2"),
        "{again:?}"
    );
    assert_eq!(db.shelf(), shelf);
}

fn a_row_that_only_adds_or_lacks_an_author_is_the_known_book(db: &TestDatabase) {
    db.import("title,author\nKim,\nOdes,\nEmma,Austen\n", &[])
        .ok();
    let list = "title,author\nKim,Kipling\nOdes,Keats\nOdes,Horace\nEmma,\n";
    db.import(list, &[])
        .says("line 2: book 1, \"Kim\", changes its author from none to \"Kipling\"")
        .says("line 3: taken for a new book, but it may be book 2")
        .says("line 4: taken for a new book, but it may be book 2");
    let shelf = [
        "Emma|Austen|||1",
        "Kim|Kipling|||1",
        "Odes|Horace|||1",
        "Odes|Keats|||1",
        "Odes||||1",
    ];
    assert_eq!(db.shelf(), shelf);
    db.import(list, &[]).ok();
    assert_eq!(db.shelf(), shelf);
}

#[test]
fn an_author_whose_book_is_known_by_its_isbn_still_makes_a_bare_title_unclear() {
    let db = TestDatabase::sqlite();
    let list = "title,author,isbn\nOdes,Horace,0141439580\n";
    db.import(format!("{list}Odes,Keats,\n"), &[]).ok();
    db.import(format!("{list}Odes,,\n"), &[])
        .says("line 3: taken for a new book, but it may be book 2");
}

fn an_update_prints_each_change_and_never_makes_another_book_of_one(db: &TestDatabase) {
    let list = |first_rows: &str, copies: u32| {
        let readers = String::from_iter((1..=8).map(|n| format!("Reader {n},,,,{copies}\n")));
        format!("title,author,isbn,year,copies\n{first_rows}\n{readers}")
    };
    let before = list("Emma,Austen,0141439580,,4\nDnue,Herbert,0441013597,,1", 1);
    db.import(before, &[]).ok();
    let after = list(
        "Atlas,Mercator,0141439580,1595,9\nDune,Herbert,0441013597,1965,1",
        2,
    );
    let refusal =
        "line 2: skipped the row: its ISBN is that of book 1, which has the title \"Emma\"";
    db.import(&after, &["--dry-run"]).says(refusal);
    for options in [&["--update", "--dry-run"][..], &["--update"]] {
        let run = db.import(&after, options).ok().says(refusal).says(
            "line 3: book 2, \"Dnue\", changes its title from \"Dnue\" to \"Dune\", its year from none to 1965\n",
        );
        assert_eq!(run.err.matches("its copies from 1 to 2").count(), 8);
    }
    let shelf = [
        "Dune|Herbert|9780441013593|1965|1",
        "Emma|Austen|9780141439587||4",
        "Reader 1||||2",
    ];
    assert_eq!(db.shelf()[..3], shelf);
}

fn the_volumes_of_a_library_systems_export_are_books(db: &TestDatabase) {
    let rows =
        "Annals :,a chronicle /,0141439580,1902,v.1\nAnnals:,a chronicle,0141439580,1902,v.2\n";
    let list = |volume| format!("title,subtitle,isbn,copyrightdate,{volume}\n{rows}");
    db.import(list("kötet"), &["--dry-run"])
        .says("line 3: counted with the book on line 2, which differs only in an ignored column");
    db.import(list("enumchron"), &[]).ok();
    let shelf = [
        "Annals: a chronicle, v.1|||1902|1",
        "Annals: a chronicle, v.2|||1902|1",
    ];
    assert_eq!(db.shelf(), shelf);
}
