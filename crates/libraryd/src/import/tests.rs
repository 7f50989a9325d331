//! Whole files, as people and programs write them.

use encoding_rs::{Encoding, GBK, WINDOWS_1252};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Entry, Error, Options, Reader, Skipped};
use crate::domain::Isbn;

const DUNE: &str = "Dune|Frank Herbert|9780441013593|1965|1";

fn entries(
    file: impl AsRef<[u8]>,
    encoding: Option<&'static Encoding>,
) -> Result<Vec<Entry>, Error> {
    let columns = Vec::new();
    Reader::new(file.as_ref(), &Options { columns, encoding })?.collect()
}

/// Each row as `title|author|isbn|year|copies`, followed by the values dropped from it.
fn summary(entries: Vec<Entry>) -> Vec<String> {
    fn shown(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let summarise = |entry: Entry| match entry.book {
        Err(why) => format!("{}: {why:?}", entry.line),
        Ok(b) => {
            let author = shown(b.author);
            let isbn = shown(b.isbn);
            let year = shown(b.year);
            let book = format!("{}|{author}|{isbn}|{year}|{}", b.title, b.copies);
            let dropped = entry.dropped.iter();
            dropped.fold(book, |text, d| {
                format!("{text} {}: {}", entry.line, d.value)
            })
        }
    };
    entries.into_iter().map(summarise).collect()
}

fn read(file: impl AsRef<[u8]>) -> Vec<String> {
    summary(entries(file, None).unwrap())
}

#[test]
fn goodreads_prefers_the_original_year_and_has_no_stock() {
    let file = "Title,Author,Author l-f,ISBN,ISBN13,Year Published,Original Publication Year,\
        Date Read,My Review,Owned Copies\n\
        Dune,Frank Herbert,\"Herbert, Frank\",=\"0441013597\",=\"\",2005,1965,2020/01/02,\"A,\nB\",0\n\
        Kim,Rudyard Kipling,,\"=\"\"\"\"\",\"=\"\"\"\"\",1987,,,,4\n";
    assert_eq!(read(file), [DUNE, "Kim|Rudyard Kipling||1987|1"]);
}

#[test]
fn librarything_has_bracketed_isbns_bare_quotes_and_bad_bytes_in_unused_columns() {
    let file = b"Book Id\tTitle\tPrimary Author\tDate\tISBN\tISBNs\tSubjects\tCopies\tEntry Date\n\
        1\tDune\tFrank Herbert\t1965\t[0441013597]\t0441013597, 9780441013593\tcaf\xe9\t1\t[2006-08-09]\n\
        2\t\"Kim\": a novel\t\t?\t[]\t\t\t2\t[2006-08-09]\n";
    assert_eq!(read(file), [DUNE, "\"Kim\": a novel||||2"]);
}

#[test]
fn calibre_has_identifiers_and_a_date_for_no_date() {
    let file = "\u{feff}author_sort,authors,identifiers,isbn,pubdate,timestamp,title_sort,title\n\
        \"Herbert, Frank\",Frank Herbert,\"google:x,isbn:0441013597\",,1965-08-01T00:00:00+01:00,2021,D,Dune\n\
        ,,amazon:0441013597,,0101-01-01T00:00:00+00:00,2021,K,Kim\n";
    assert_eq!(read(file), [DUNE, "Kim||||1"]);
}

#[test]
fn douban_has_chinese_names_and_dates() {
    let file = "标题,个人评分,打分日期,我的短评,出版日期,作者,条目链接\n\
        活着,5,2019/03/04,好,2012-8-1,余华,x\n";
    assert_eq!(read(file), ["活着|余华||2012|1"]);
}

#[test]
fn layout_does_not_change_the_result() {
    for file in [
        "title,author,isbn,year\rDune,Frank Herbert,441013597,1965",
        "sep=;\r\nBOOK TITLE ;Author(s);ISBN-10;Year (first)\r\n;;;\r\nDune;Frank Herbert;441013597;1965;;\r\n",
        "Title,My shelf\n\nyear, isbn, \"author\", title\n1965, 441013597, \"Frank\u{a0} Herbert\" , Dune\n \n",
        "original_title|title|isbn13|isbn|authors|year\nX|Dune|9.78044e+12|441013597|Frank Herbert|1965.0\n",
        "Name\tAuthor Last Name\tAuthor First Name\tEAN\tPublished\n\"Dune\"\tHerbert\tFrank\t9780441013593\t1/8/1965\n",
        "Title,Author,ISBN,Year\nTitre,Auteur,ISBN,Année\nDune,Frank Herbert,441013597,1965",
        "title,author,isbn,year\ntitle,author,isbn,year\nDune,\"Frank\nHerbert\0\",441013597,1965\n",
    ] {
        assert_eq!(read(file), [DUNE], "{file}");
    }
    for file in [
        "Title (main),Shelf\nKim,4",
        "Title;\nKim;",
        "Title,Shelf\nKim,4\nTitle,Shelf",
        "Book,Title\n7,Kim",
    ] {
        assert_eq!(read(file), ["Kim||||1"], "{file}");
    }
    assert_eq!(read("|Title|Author|\n|Title||"), ["Title||||1"]);
    assert_eq!(read("Title\nI, Robot\n"), ["I, Robot||||1"]);
    assert_eq!(
        read("title,name,year,date\n,Ann,,2020\nKim,Ann,,2020"),
        ["2: NoTitle", "Kim||||1"]
    );
}

fn mapped(file: &str, mappings: &[&str]) -> Result<Vec<String>, String> {
    let columns = mappings.iter().map(|text| text.parse().unwrap()).collect();
    let options = Options {
        columns,
        encoding: None,
    };
    let entries = Reader::new(file.as_bytes(), &options).and_then(Iterator::collect);
    entries.map(summary).map_err(|error| error.to_string())
}

#[test]
fn a_header_that_may_mean_something_else_is_used_only_if_the_rest_settles_it() {
    for (file, book) in [
        ("Name,Author\nKim,Kipling", "Kim|Kipling|||1"),
        ("Name,Book,Author\nAda,Kim,Kipling", "Kim|Kipling|||1"),
        ("Title,Date\nKim,2024-05-01", "Kim||||1"),
        ("Stock #,Title\n731,Kim", "Kim||||1"),
        ("Stock No.,Title,# of copies\n731,Kim,4", "Kim||||4"),
        ("Title,Band\nKim,Purple", "Kim||||1"),
        (
            "Titel,Band,Verfasserin,Bestand\nKim,2,Kipling,3",
            "Kim, vol. 2|Kipling|||3",
        ),
        ("Title,ISBN/ISSN\nKim,0141439580", "Kim||9780141439587||1"),
        ("Title,ISBN/ISSN\nKim,12345679", "Kim||||1 2: 12345679"),
    ] {
        assert_eq!(read(file), [book], "{file}");
    }
    for (header, advice) in [
        ("Name", "--column title=HEADER"),
        ("Name,Form,Date", "--column title=HEADER"),
        ("Name,ISBN,Date", "--column title=HEADER"),
        ("Name,Author,Due date", "--column title=HEADER"),
        ("Title,First Name,Surname", "--column title=HEADER"),
        ("Title,Class 4B\nName,Email", "--column title=HEADER"),
        ("Title,Author,Title,Author", "side by side"),
        ("Title,Copies,Qty", "--column copies=HEADER"),
    ] {
        let said = mapped(&format!("{header}\nAda\n"), &[]).unwrap_err();
        assert!(said.contains(advice), "{header}: {said}");
    }
}

#[test]
fn a_mapped_column_replaces_the_usual_ones() {
    let file = "Our shelf\nWerk;Title;Von;Year;Copies;Qty\nKim;Mr;Kipling;7;2;3\n";
    let mappings = ["title=werk", "Author=Von", "copies=Qty", "year="];
    assert_eq!(mapped(file, &mappings).unwrap(), ["Kim|Kipling|||3"]);
    for mappings in [&["title=Opus"][..], &["title=Werk", "isbn=Opus"]] {
        for file in [file, "Werk\nKim\n"] {
            let said = mapped(file, mappings).unwrap_err();
            assert!(said.contains("no column is called \"Opus\""), "{said}");
        }
    }
}

#[test]
fn a_subtitle_and_a_volume_become_part_of_the_title() {
    let file = "Title,Subtitle,Vol.\nA,B,2.0\nA,,IV\nA,,Part One\nA: B,b,n/a\n";
    assert_eq!(read("Title,Vol.\nTotal,3"), ["2: Footer(\"Total\")"]);
    let titles = ["A: B, vol. 2", "A, vol. IV", "A, Part One", "A: B"];
    assert_eq!(read(file), titles.map(|title| format!("{title}||||1")));
}

#[test]
fn a_later_header_never_hides_the_books_above_it() {
    let two_lists = "Title,Author\nKim,Kipling\n\nTitle,Author,Year\nEmma,Austen,1815";
    assert!(matches!(
        entries(two_lists, None),
        Err(Error::TwoHeaders(1, 4))
    ));
    for above in ["书名,作者\n,,\n", "Title,Shelf,Date,May\nOwner,Ann\n"] {
        let file = format!("{above}Title,Author,Year\nEmma,Austen,1815");
        assert_eq!(read(file), ["Emma|Austen||1815|1"]);
    }
}

#[test]
fn the_rule_under_a_header_is_not_a_book() {
    for rule in ["|---|:-:|", "------+-------"] {
        let file = format!("| Title | Author |\n{rule}\n| Kim | Kipling |");
        assert_eq!(read(file), ["Kim|Kipling|||1"]);
    }
}

#[test]
fn what_is_skipped_or_dropped_is_named_by_line() {
    let file = "Shelf\n\ntitle,isbn,copies,note\nKim,9.78014E+12,2,\"a\nb\"\n\n,,1\n\
        I, Robot,,1,x\n\"Ivanhoe,,1\nEmma,0141439580,some\nTotal,,5\n";
    for line_end in ["\n", "\r\n", "\r"] {
        assert_eq!(
            read(file.replace('\n', line_end)),
            [
                "Kim||||2 4: 9.78014E+12",
                "7: NoTitle",
                "8: TooWide",
                "9: UnclosedQuote",
                "Emma||9780141439587||1 10: some",
                "11: Footer(\"Total\")",
            ]
        );
    }
}

#[test]
fn stray_quotes_in_tab_separated_text_swallow_nothing() {
    for (rows, expected) in [
        (
            "\"A\tx\nB\ty\nC 12\"\tz\n",
            &["\"A|x", "B|y", "C 12\"|z"][..],
        ),
        ("A\t\"x\nB 12\"\ty\n", &["A|\"x", "B 12\"|y"]),
        ("A\t\"x\nB\ty\"\n", &["A|\"x", "B|y\""]),
        ("\"A\tx\"\n", &["\"A|x\""]),
        (
            "\"A \"\"1\"\"\"\t\"x\ny\"\n\"B\tb\"\tz\n",
            &["A \"1\"|x y", "B b|z"],
        ),
    ] {
        let expected: Vec<_> = expected.iter().map(|book| format!("{book}|||1")).collect();
        assert_eq!(read(format!("title\tauthor\n{rows}")), expected);
    }
}

#[test]
fn the_encoding_is_told_and_never_guessed() {
    let (gbk, ..) = GBK.encode("书名,作者\n边城,沈从文\n");
    assert_eq!(
        summary(entries(&gbk, Some(GBK)).unwrap()),
        ["边城|沈从文|||1"]
    );
    assert!(matches!(
        entries(&gbk, None),
        Err(Error::Encoding { line: 1, .. })
    ));

    let latin = b"title\nKim\nGerminal \xe9d.\n";
    assert_eq!(
        summary(entries(latin, Some(WINDOWS_1252)).unwrap())[1],
        "Germinal éd.||||1"
    );
    assert!(matches!(
        entries(latin, None),
        Err(Error::Encoding { line: 3, .. })
    ));
    assert!(matches!(
        entries(b"title\n\xff\n", Some(GBK)),
        Err(Error::Encoding { line: 2, .. })
    ));

    let utf16 = "\u{feff}title\t作者\r\n边城\t沈从文\r\n".encode_utf16();
    let utf16: Vec<_> = utf16.flat_map(u16::to_le_bytes).collect();
    assert_eq!(
        summary(entries(&utf16, Some(GBK)).unwrap()),
        ["边城|沈从文|||1"]
    );
    assert!(matches!(
        entries(&utf16[2..], None),
        Err(Error::Encoding { line: 1, .. })
    ));
}

#[test]
fn a_file_that_is_no_book_list_is_refused() {
    assert!(matches!(entries(" \n", None), Err(Error::Empty)));
    assert!(matches!(
        entries("Kim,Book\nEmma,Book\n", None),
        Err(Error::NoTitleColumn { .. })
    ));
    assert!(matches!(entries("Kim\nEmma\n", None), Err(Error::NoHeader)));
    let endless = std::io::Read::chain(&b"title\n"[..], std::io::repeat(b'a'));
    let first = Reader::new(endless, &Options::default()).unwrap().next();
    assert!(matches!(first, Some(Err(Error::RowTooLong { line: 2 }))));
}

#[test]
fn rows_survive_the_edges_of_the_window() {
    let note = "x".repeat(99_991);
    let rows = (0..50).map(|n| format!("{n},\"{note}\r\n\"\r\n"));
    let file = format!("title,note\r\n{},x\r\n", rows.collect::<String>());
    let read = entries(file, None).unwrap();
    assert_eq!((read.len(), read[50].line), (51, 102));
    assert_eq!(read[50].book, Err(Skipped::NoTitle));
}

/// Pieces that mean something to one of the parsers, mixed with any text.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = "[\",;\t\r\n .=+eEX-]|[0-9]{1,13}|978|000|isbn:|bc|年|〇|\u{2212}|\\PC|.";
    prop::collection::vec(pieces, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_give_rows_in_order_or_an_error(
        separator in "[,;\t]",
        cells in prop::collection::vec(awkward_text(), 0..20),
        tail in any::<Vec<u8>>(),
    ) {
        let header = ["title", "isbn", "year", "copies", "identifiers\n"].join(&separator);
        let file = [header.as_bytes(), cells.join(&separator).as_bytes(), b"\n", &tail].concat();
        if let Ok(reader) = Reader::new(&file[..], &Options::default()) {
            let lines: Vec<_> = reader.map_while(Result::ok).map(|entry| entry.line).collect();
            prop_assert!(lines.is_sorted_by(|a, b| a < b));
        }
    }

    #[test]
    fn any_cell_gives_a_valid_value_or_a_reason(text in awkward_text()) {
        let isbns = [text.parse().ok(), super::cells::isbn(&text, true).ok().flatten()];
        for isbn in isbns.into_iter().flatten() {
            prop_assert_eq!(isbn.to_string().parse::<Isbn>(), Ok(isbn));
        }
        prop_assert!(super::year::read(&text) != Ok(Some(0)));
        prop_assert!(super::cells::copies(&text) != Err(String::new()));
    }

    #[test]
    fn what_a_csv_writer_writes_is_read_back(
        separator in prop::sample::select(&b",;\t"[..]),
        rows in prop::collection::vec(("[a-c\",;]{1,6}", "[a-c\",;\n]{0,6}"), 0..6),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["note", "title"]).unwrap();
        for (title, note) in &rows {
            writer.write_record([note, title]).unwrap();
        }
        let expected: Vec<_> = rows.iter().map(|(title, _)| format!("{title}||||1")).collect();
        prop_assert_eq!(read(writer.into_inner().unwrap()), expected);
    }
}
