//! Turns a file's bytes into books and remarks.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::columns::Header;
use super::entry::{Entry, Values};
use super::rows::Rows;
use super::{Error, cells};

/// Reads a book list row by row, in constant memory.
///
/// ```
/// use libraryd::import::Reader;
///
/// let list = "Title;ISBN\nDune;0-441-01359-7\n";
/// let entry = Reader::new(list.as_bytes(), None)?.next().unwrap()?;
/// assert_eq!(entry.line, 2);
/// assert_eq!(entry.book.unwrap().isbn.unwrap().to_string(), "9780441013593");
/// # Ok::<(), libraryd::import::Error>(())
/// ```
pub struct Reader<R> {
    rows: Rows<DecodeReaderBytes<BufReader<R>, Vec<u8>>>,
    header: Header,
    encoding: &'static Encoding,
}

impl<R: Read> Reader<R> {
    /// Finds the header. The text is in the encoding that a byte-order mark names, or else in
    /// `encoding`, or else in UTF-8.
    pub fn new(input: R, encoding: Option<&'static Encoding>) -> Result<Self, Error> {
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
        let Some(header) = Header::find(text)? else {
            return Err(why_no_header(text, encoding));
        };
        rows.skip(header.end);
        Ok(Self {
            rows,
            header,
            encoding,
        })
    }

    /// The line of the header. Whatever stands above it is passed over.
    pub(super) fn header_line(&self) -> usize {
        self.header.line
    }

    /// The names of the columns in use, as the file spells them.
    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        self.header.columns.iter().map(|column| &*column.name)
    }

    /// Counts the remaining rows, and finds any error that reading them would end with.
    pub(super) fn check(mut self) -> Result<u64, Error> {
        let mut count = 0;
        while self.next_with(|_| ())?.is_some() {
            count += 1;
        }
        Ok(count)
    }

    /// Applies `read` to the next row that is not empty, a rule or the header over again.
    fn next_with<T>(&mut self, read: impl FnOnce(Values) -> T) -> Result<Option<T>, Error> {
        let Header { shape, columns, .. } = &self.header;
        while let Some((line, row)) = self.rows.next(*shape)? {
            let filled = |cell: &[u8]| !cells::unwrap(&String::from_utf8_lossy(cell)).is_empty();
            let Some(last) = row.cells.iter().rposition(|cell| filled(cell)) else {
                continue;
            };
            if is_rule(&row.cells[..=last]) {
                continue;
            }
            let mut used = Vec::with_capacity(columns.len());
            for column in columns {
                let bytes = row.cells.get(column.index).map_or(&[][..], |cell| cell);
                let text = decoded(bytes, self.encoding).ok_or(Error::Encoding {
                    line,
                    encoding: self.encoding,
                })?;
                used.push((column, cells::unwrap(text)));
            }
            if used.len() > 1 && used.iter().all(|(column, cell)| column.name == *cell) {
                continue;
            }
            return Ok(Some(read(Values {
                line,
                cells: used,
                too_wide: last >= shape.columns,
                unclosed_quote: row.unclosed_quote,
            })));
        }
        Ok(None)
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_with(|values| values.entry()).transpose()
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

fn why_no_header(text: &[u8], encoding: &'static Encoding) -> Error {
    if text.trim_ascii().is_empty() {
        return Error::Empty;
    }
    let mut lines = text.split(|&byte| byte == b'\n').zip(1..).take(10);
    match lines.find(|(line, _)| decoded(line, encoding).is_none_or(|line| line.contains('\0'))) {
        Some((_, line)) => Error::Encoding { line, encoding },
        None => Error::NoHeader,
    }
}
