//! Finds the header, and which of its columns hold what.

use memchr::memchr2;

use super::Error;
use super::rows::{self, Shape};
use crate::domain::fold;

/// How many lines down the header may be.
pub(super) const MAX_HEADER_LINE: usize = 100;

/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;

/// Every row pays for each column in use, however short it is.
const MAX_COLUMNS_A_FIELD: usize = 8;

/// The tab is first so that it wins for a lone title column, whose commas are then text.
const SEPARATORS: [u8; 4] = [b'\t', b',', b';', b'|'];

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field {
    Title,
    Author,
    GivenName,
    FamilyName,
    Isbn13,
    Isbn,
    /// Calibre's list of `scheme:value` pairs.
    Identifiers,
    Year,
    Copies,
}

/// Column names as [`key`] spells them. Of two columns for one field, the one named first is
/// preferred, and the other fills its gaps.
const NAMES: [(Field, &str); 9] = [
    (
        Field::Title,
        "title booktitle bookname titleofbook titel titre titulo titolo tytul название \
         书名 書名 题名 題名 正题名 图书名称 书籍名称 标题 標題 タイトル 제목 도서명 \
         originaltitle 原作名 book name 名称",
    ),
    (
        Field::Author,
        "author authors authorname authornames bookauthor primaryauthor authorfirstlast \
         writer writers creator creators autor autoren autores autore auteur auteurs автор \
         作者 著者 著者名 责任者 저자 authorlf authorlastfirst authorsort",
    ),
    (Field::GivenName, "authorfirstname authorfirst"),
    (Field::FamilyName, "authorlastname authorlast authorsurname"),
    (Field::Isbn13, "isbn13 eanisbn13 ean ean13"),
    (
        Field::Isbn,
        "isbn isbn10 isbns isbnuid upcisbn10 isbnnumber isbnno isbncode isbn号 书号 書號 标准书号",
    ),
    (Field::Identifiers, "identifiers"),
    (
        Field::Year,
        "originalpublicationyear originalpublicationdate originalyear firstpublished \
         firstpublishyear firstpublishdate year yearpublished publicationyear yearofpublication \
         publishedyear publishyear pubyear published publicationdate dateofpublication \
         datepublished publisheddate publishdate pubdate releaseyear releasedate \
         jahr erscheinungsjahr annee ano anno jaar rok год \
         出版年 出版年份 出版年月 出版日期 出版时间 出版時間 出版日 年份 発行年 출판년도 발행년도 date",
    ),
    (
        Field::Copies,
        "copies numberofcopies noofcopies numcopies totalcopies copycount quantity qty stock \
         exemplare anzahl exemplaires ejemplares 册数 冊数 冊數 数量 數量 复本数 副本数 馆藏数量 库存",
    ),
];

/// Names that may mean something else, and so count only where the field has no other column.
const VAGUE: [&str; 4] = ["book", "name", "名称", "date"];

/// A column that is used.
pub(super) struct Column {
    pub(super) field: Field,
    pub(super) index: usize,
    /// As the file spells it.
    pub(super) name: String,
}

/// What the header says about the rows below it.
pub(super) struct Header {
    pub(super) shape: Shape,
    /// In order of preference.
    pub(super) columns: Vec<Column>,
    /// Counted from 1.
    pub(super) line: usize,
    /// How many of the columns have a name that can mean nothing else.
    certain: usize,
    /// Where the header ends in the text that it was found in.
    pub(super) end: usize,
}

impl Header {
    /// Picks the line that names a title and the most other fields. The first line to say "Title"
    /// will not do: it may be the caption of the list.
    pub(super) fn find(text: &[u8]) -> Result<Option<Self>, Error> {
        let mut best: Option<Self> = None;
        let mut start = 0;
        for line in 1..=MAX_HEADER_LINE {
            for separator in SEPARATORS {
                if let Some(header) = Self::read(text, line, start, separator)
                    && best.as_ref().is_none_or(|best| header.beats(best))
                {
                    if let Some(first) = best.filter(|best| best.has_rows_before(start, text)) {
                        return Err(Error::TwoHeaders(first.line, line));
                    }
                    best = Some(header);
                }
            }
            let Some(len) = memchr2(b'\n', b'\r', &text[start..]) else {
                break;
            };
            start += len + 1 + usize::from(text[start + len..].starts_with(b"\r\n"));
        }
        Ok(best)
    }

    fn read(text: &[u8], line: usize, start: usize, separator: u8) -> Option<Self> {
        let columns = usize::MAX;
        let row = rows::split(&text[start..], Shape { separator, columns });
        let mut found = Vec::new();
        for (index, cell) in row.cells.iter().enumerate().take(MAX_COLUMNS) {
            let name = String::from_utf8_lossy(cell);
            if let Some(known) = look_up(&name) {
                found.push((known, index, name.trim().to_owned()));
            }
        }
        found.sort_by_key(|(known, ..)| known.rank);
        // On its own among other cells, "Book" is more likely a value than a column's name.
        if matches!(&found[..], [(known, ..)] if known.vague) && row.cells.len() > 1 {
            return None;
        }
        let certain = found.iter().filter(|(known, ..)| !known.vague).count();
        let mut columns: Vec<Column> = Vec::new();
        for (Known { field, vague, .. }, index, name) in found {
            let better = columns
                .iter()
                .filter(|column| column.field == field)
                .count();
            if better < if vague { 1 } else { MAX_COLUMNS_A_FIELD } {
                columns.push(Column { field, index, name });
            }
        }
        (columns.first()?.field == Field::Title).then(|| Self {
            shape: Shape {
                separator,
                columns: row.cells.len(),
            },
            columns,
            line,
            certain,
            end: start + row.len,
        })
    }

    /// Whether this is more than a caption, and its books would be lost to a header at `start`.
    fn has_rows_before(&self, start: usize, text: &[u8]) -> bool {
        let is_text = |byte: &u8| !byte.is_ascii_whitespace() && !SEPARATORS.contains(byte);
        let between = text.get(self.end..start).unwrap_or_default();
        self.certain > 1 && between.iter().any(is_text)
    }

    fn beats(&self, other: &Self) -> bool {
        self.columns.len() > other.columns.len()
    }
}

struct Known {
    field: Field,
    rank: usize,
    vague: bool,
}

/// Looks for the whole name, and then for the name without a remark in brackets.
fn look_up(name: &str) -> Option<Known> {
    let name = fold(name);
    let without_remark = name.split(['(', '[']).next().unwrap_or_default();
    [key(&name), key(without_remark)].iter().find_map(|key| {
        let all = NAMES
            .iter()
            .flat_map(|(field, names)| names.split(' ').map(|name| (*field, name)));
        let (rank, (field, name)) = all.enumerate().find(|(_, (_, name))| name == key)?;
        let vague = VAGUE.contains(&name);
        Some(Known { field, rank, vague })
    })
}

/// Makes `Book Title`, `book_title` and `bookTitle` one name. NULs stay, so that UTF-16 without a
/// byte-order mark does not pass for a header.
fn key(folded: &str) -> String {
    let kept = |&c: &char| c.is_alphanumeric() || c == '\0';
    folded.chars().filter(kept).collect()
}
