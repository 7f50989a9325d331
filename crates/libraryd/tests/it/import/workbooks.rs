//! `.xlsx` and `.ods` files.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::{TestDatabase, on_both_stores};

on_both_stores!(
    the_lists_of_all_sheets_add_up,
    a_title_that_became_a_value_is_no_book,
);

fn archive(parts: &[(String, String)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each sheet is a name, and its cells by their addresses. A value that starts with `@` is a day
/// number that is shown as a date, and one that starts with `%` is shown as a percentage. A sheet
/// whose name starts with a dot is hidden.
fn xlsx(sheets: &[(&str, &[(&str, &str)])]) -> Vec<u8> {
    let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut parts = Vec::new();
    let mut names = String::new();
    let mut links = String::new();
    for (n, (name, cells)) in sheets.iter().enumerate() {
        let cells = String::from_iter(cells.iter().map(
            |(at, value)| match value.strip_prefix('@') {
                Some(day) => format!("<c r='{at}' s='1'><v>{day}</v></c>"),
                None if value.starts_with('%') => {
                    format!("<c r='{at}' s='2'><v>{}</v></c>", &value[1..])
                }
                None if value.parse::<f64>().is_ok() => format!("<c r='{at}'><v>{value}</v></c>"),
                None => format!("<c r='{at}' t='inlineStr'><is><t>{value}</t></is></c>"),
            },
        ));
        let sheet = format!("<worksheet><sheetData><row>{cells}</row></sheetData></worksheet>");
        parts.push((format!("xl/worksheets/{n}.xml"), sheet));
        let state = if name.starts_with('.') {
            "hidden"
        } else {
            "visible"
        };
        names += &format!("<sheet name='{name}' state='{state}' r:id='s{n}'/>");
        links += &format!(
            "<Relationship Id='s{n}' Type='{kinds}/worksheet' Target='worksheets/{n}.xml'/>"
        );
    }
    let main =
        format!("<Relationship Id='w' Type='{kinds}/officeDocument' Target='xl/workbook.xml'/>");
    let styles = "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='14'/><xf numFmtId='9'/></cellXfs></styleSheet>";
    let others = [
        (
            "_rels/.rels",
            format!("<Relationships>{main}</Relationships>"),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            format!("<Relationships>{links}</Relationships>"),
        ),
        (
            "xl/workbook.xml",
            format!("<workbook xmlns:r='{kinds}'><sheets>{names}</sheets></workbook>"),
        ),
        ("xl/styles.xml", styles.into()),
    ];
    parts.extend(others.map(|(name, text)| (name.into(), text)));
    archive(&parts)
}

/// One sheet, of rows of one text each, which is repeated so many times down and across.
fn ods(rows: &[(&str, u32, u32)]) -> Vec<u8> {
    let rows = String::from_iter(rows.iter().map(|(text, down, across)| {
        format!(
            "<table:table-row table:number-rows-repeated='{down}'>\
             <table:table-cell office:value-type='string' table:number-columns-repeated='{across}'>\
             <text:p>{text}</text:p></table:table-cell></table:table-row>"
        )
    }));
    let content = format!(
        "<office:document-content><table:table table:name='A'>{rows}</table:table></office:document-content>"
    );
    let parts = [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &content),
    ];
    archive(&parts.map(|(name, text)| (name.into(), text.into())))
}

const SHELF: &[(&str, &str)] = &[
    ("A1", "Our shelf"),
    ("B3", "Title"),
    ("C3", "ISBN"),
    ("D3", "Published"),
    ("B4", "\"Émile\",\nor Education"),
    ("C4", "9780141439587"),
    ("D4", "@39448"),
    ("G4", "a note"),
    ("B7", "1984"),
    ("C7", "12"),
];

#[test]
fn a_workbook_is_read_like_a_text_file_and_its_rows_are_lines() {
    let db = TestDatabase::sqlite();
    let pupils: &[_] = &[("A1", "Name"), ("A2", "Ada")];
    db.import(
        xlsx(&[("Pupils", pupils), ("Shelf", SHELF), ("Blank", &[])]),
        &[],
    )
    .says("ignored sheets: [\"Pupils\"]")
    .says("line 7: dropped \"12\"");
    db.import(ods(&[("Title", 1, 1), ("Kim", 3, 1)]), &[]).ok();
    let shelf = [
        "\"Émile\", or Education||9780141439587|2008|1",
        "1984||||1",
        "Kim||||3",
    ];
    assert_eq!(db.shelf(), shelf);
}

const KIM: &[(&str, &str)] = &[("A1", "Title"), ("B1", "Author"), ("A2", "Kim")];

fn the_lists_of_all_sheets_add_up(db: &TestDatabase) {
    let hall: &[_] = &[
        ("A2", "Copies"),
        ("B2", "Title"),
        ("A3", "2"),
        ("B3", "Kim"),
        ("A4", "5"),
        ("B5", "Odes"),
    ];
    db.import(xlsx(&[("Attic", KIM), (".Old", KIM), ("Hall", hall)]), &[])
        .says("ignored sheets: [\".Old\"]")
        .says("\"Kim\" has 3, from line 2 of \"Attic\", line 3 of \"Hall\"")
        .says("line 4 of \"Hall\": skipped the row");
    assert_eq!(db.shelf(), ["Kim||||3", "Odes||||1"]);
}

#[test]
fn a_sheet_that_lacks_a_chosen_column_is_not_passed_over() {
    let hall: &[_] = &[("A1", "Title"), ("B1", "Held"), ("A2", "Kim"), ("B2", "2")];
    let file = xlsx(&[("Hall", hall), ("Attic", KIM)]);
    TestDatabase::sqlite()
        .import(file, &["--column", "copies=Held"])
        .fails_with(
            "\"Attic\"\nerror: nothing was imported from /dev/stdin: no column is called \"Held\"",
        );
}

#[test]
fn beside_loans_or_notes_the_sheets_must_be_chosen() {
    let db = TestDatabase::sqlite();
    let loans: &[_] = &[("A1", "Title"), ("B1", "Borrower"), ("A2", "Kim")];
    let file = xlsx(&[("Attic", KIM), ("Out", loans), ("Hall", KIM)]);
    db.import(&file, &[])
        .fails_with("one may list loans, notes or books that are not held; name each list");
    for name in ["Withdrawn 2020", "On order", "To buy"] {
        db.import(xlsx(&[("Attic", KIM), (name, KIM)]), &[])
            .fails_with("--sheet");
    }
    let notes: &[_] = &[("A1", "Title"), ("B1", "As on the spine"), ("A2", "Author")];
    db.import(xlsx(&[("Attic", KIM), ("Help", notes)]), &[])
        .fails_with("--sheet");
    db.import(&file, &["--sheet", "Cellar"])
        .fails_with("no sheet is called \"Cellar\"");
    db.import(&file, &["--sheet", "attic", "--sheet", "Hall"])
        .ok();
    assert_eq!(db.shelf(), ["Kim||||2"]);
}

fn a_title_that_became_a_value_is_no_book(db: &TestDatabase) {
    let titles = [
        ("A1", "Title"),
        ("A2", "@37145"),
        ("A3", "@0.75"),
        ("A4", "%2"),
        ("A5", "2666"),
    ];
    let run = db.import(xlsx(&[("Shelf", &titles)]), &[]);
    for line in 2..=5 {
        let remark = format!("line {line}: skipped the row: its title is a date, a time or a");
        assert_eq!(run.err.contains(&remark), line < 5, "{run:?}");
    }
    assert_eq!(db.shelf(), ["2666||||1"]);
}

#[test]
fn a_damaged_workbook_is_refused() {
    let db = TestDatabase::sqlite();
    let whole = xlsx(&[("Shelf", SHELF)]);
    let other = archive(&[("letter.xml".into(), "<letter/>".into())]);
    for file in [&whole[..whole.len() / 2], &other] {
        db.import(file, &[])
            .fails_with("cannot read it as an .xlsx or .ods workbook");
    }
    assert!(!std::fs::exists(db.url()).unwrap());
}

#[test]
#[cfg(target_os = "linux")]
fn a_small_workbook_that_unpacks_to_terabytes_is_refused() {
    let db = TestDatabase::sqlite();
    let file = ods(&[("Title", 1, 1), (&"x".repeat(30_000), 1_000_000, 90)]);
    assert!(file.len() < 1_000);
    db.import(file, &[]).fails_with("the workbook is too large");
}
