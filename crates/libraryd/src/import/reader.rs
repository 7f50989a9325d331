//! Turns a file's bytes into books and remarks.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::columns::{Header, Mapping};
use super::entry::{Entry, Skipped, Values, hash};
use super::names::Field;
use super::rows::Rows;
use super::survey::Survey;
use super::totals::Totals;
use super::{Error, cells};

/// How to read a list.
#[derive(Debug, Default, clap::Args)]
pub struct Options {
    /// Read a field from the column with this header, or with no header from none. Repeatable.
    /// Fields: title, subtitle, volume, author, author-first-name, author-last-name, isbn, year, copies
    #[arg(long = "column", value_name = "FIELD=HEADER")]
    pub(super) columns: Vec<Mapping>,
    /// The file's encoding, such as gbk or windows-1252, if it is not UTF-8 and has no byte-order mark
    #[arg(long, value_parser = encoding)]
    pub(super) encoding: Option<&'static Encoding>,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or(
        "unknown encoding; some names are utf-8, windows-1252, gbk, big5, shift_jis and euc-kr",
    )
}

/// Reads a book list row by row, in constant memory.
///
/// ```
/// use libraryd::import::{Options, Reader};
///
/// let list = "Title;ISBN\nDune;0-441-01359-7\n";
/// let entry = Reader::new(list.as_bytes(), &Options::default())?.next().unwrap()?;
/// assert_eq!(entry.line, 2);
/// assert_eq!(entry.book.unwrap().isbn.unwrap().to_string(), "9780441013593");
/// # Ok::<(), libraryd::import::Error>(())
/// ```
pub struct Reader<R> {
    rows: Rows<DecodeReaderBytes<BufReader<R>, Vec<u8>>>,
    header: Header,
    encoding: &'static Encoding,
    totals: Totals,
}

impl<R: Read> Reader<R> {
    /// Finds the header. The text is in the encoding that a byte-order mark names, or else in
    /// that of `options`, or else in UTF-8.
    pub fn new(input: R, options: &Options) -> Result<Self, Error> {
        Self::with(input, options.encoding, &options.columns)
    }

    /// For the text of a workbook's sheet, where a cell to the right of the header is only a note.
    pub(super) fn of_sheet(input: R, options: &Options) -> Result<Self, Error> {
        let mut reader = Self::with(input, None, &options.columns)?;
        reader.header.shape.columns = usize::MAX;
        Ok(reader)
    }

    fn with(
        input: R,
        encoding: Option<&'static Encoding>,
        mappings: &[Mapping],
    ) -> Result<Self, Error> {
        let mut input = BufReader::new(input);
        let marked = Encoding::for_bom(input.fill_buf()?).map(|(marked, _)| marked);
        let encoding = marked.or(encoding).unwrap_or(UTF_8);
        // UTF-8 is passed through unchecked, so that only the cells in use need be valid.
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding((encoding != UTF_8).then_some(encoding))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input);
        let mut rows = Rows::new(decoder);
        let text = rows.peek()?;
        let mut header = match Header::find(text, mappings) {
            Ok(Some(header)) => header,
            Ok(None) => return Err(why_no_header(text, encoding, mappings)),
            // A name that does not decode is not recognised either.
            Err(error @ (Error::NoTitleColumn { .. } | Error::NoSuchColumn { .. })) => {
                return Err(undecodable(text, encoding).unwrap_or(error));
            }
            Err(error) => return Err(error),
        };
        let survey = Survey::of(&text[header.end..], &header);
        header.heed(&survey, mappings);
        rows.skip(header.end);
        Ok(Self {
            rows,
            header,
            encoding,
            totals: Totals::default(),
        })
    }

    /// Where the header is, and which columns are used, in lines for the user.
    pub(super) fn describe(&self) -> Vec<String> {
        self.header.describe()
    }

    /// What to tell the user if no row gives a number of copies.
    pub(super) fn without_copies(&self) -> String {
        let remark = "no column gave copies, so each row is one copy";
        match &self.header.counts[..] {
            [] => format!("{remark}; if one has them, add --column copies=HEADER"),
            names => format!(
                "{remark}; {names:?} may have them, as small whole numbers: if so, add --column copies=HEADER"
            ),
        }
    }

    pub(super) fn into_header(self) -> Header {
        self.header
    }

    /// The next row that is not empty, a rule or the header over again.
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        let Header {
            shape,
            columns,
            names,
            ..
        } = &self.header;
        while let Some((line, row)) = self.rows.next(*shape)? {
            let filled = |cell: &[u8]| !cells::unwrap(&String::from_utf8_lossy(cell)).is_empty();
            let Some(last) = row.cells.iter().rposition(|cell| filled(cell)) else {
                continue;
            };
            let repeats = |(cell, name): (&Cow<'_, [u8]>, &String)| {
                name.eq_ignore_ascii_case(cells::unwrap(&String::from_utf8_lossy(cell)))
            };
            let is_repeat = row.cells.iter().zip(names).all(repeats)
                && last < names.len()
                && row.cells[..last].iter().any(|cell| filled(cell));
            if is_repeat || is_rule(&row.cells[..=last]) {
                continue;
            }
            let mut used = Vec::with_capacity(columns.len());
            let mut title = None;
            for column in columns {
                let bytes = row.cells.get(column.index).map_or(&[][..], |cell| cell);
                let text = decoded(bytes, self.encoding).ok_or(Error::Encoding {
                    line,
                    encoding: self.encoding,
                })?;
                let cell = cells::unwrap(text);
                if column.field == Field::Title && !cell.is_empty() {
                    title.get_or_insert(text);
                }
                used.push((column, cell));
            }
            let others = row.cells[..=last].iter().enumerate();
            let others = others
                .filter(|(index, cell)| !cell.is_empty() && self.header.field_at(*index).is_none());
            let fault = if row.unclosed_quote {
                Some(Skipped::UnclosedQuote)
            } else if last >= shape.columns {
                Some(Skipped::TooWide)
            } else {
                let converted = title.filter(|title| title.starts_with(cells::CONVERTED));
                converted.map(|_| Skipped::Converted)
            };
            let values = Values {
                line,
                cells: used,
                ignored: others.fold(0, |before, cell| hash(&(before, cell))),
                fault,
            };
            let mut entry = values.entry();
            if !entry.has_a_number() && self.header.is_reworded_by(&row, line as usize)? {
                continue;
            }
            self.totals.check(&mut entry, columns.len() > 1);
            return Ok(Some(entry));
        }
        Ok(None)
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_entry().transpose()
    }
}

/// Whether a row is the line that Markdown or a terminal draws under a header.
fn is_rule(cells: &[Cow<'_, [u8]>]) -> bool {
    let mut bytes = cells.iter().flat_map(|cell| cell.iter());
    bytes.clone().all(|byte| b"-+: ".contains(byte)) && bytes.nth(2).is_some()
}

/// The cell as text, unless its bytes were not valid in the file's encoding.
fn decoded<'a>(bytes: &'a [u8], encoding: &Encoding) -> Option<&'a str> {
    let text = str::from_utf8(bytes).ok()?;
    (encoding == UTF_8 || !text.contains(char::REPLACEMENT_CHARACTER)).then_some(text)
}

fn why_no_header(text: &[u8], encoding: &'static Encoding, mappings: &[Mapping]) -> Error {
    if text.trim_ascii().is_empty() {
        return Error::Empty;
    }
    let missing = mappings.iter().find_map(Mapping::header);
    let missing = missing.map(|wanted| Error::NoSuchColumn {
        wanted: wanted.into(),
        names: Vec::new(),
    });
    undecodable(text, encoding)
        .or(missing)
        .unwrap_or(Error::NoHeader)
}

/// The error for one of the first lines, if it is not text.
fn undecodable(text: &[u8], encoding: &'static Encoding) -> Option<Error> {
    let mut lines = text.split(|&byte| byte == b'\n').zip(1..).take(10);
    let (_, line) =
        lines.find(|(line, _)| decoded(line, encoding).is_none_or(|line| line.contains('\0')))?;
    Some(Error::Encoding { line, encoding })
}
