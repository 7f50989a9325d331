//! Cuts delimited text into rows and cells.
//!
//! An RFC 4180 reader takes every leading quote at its word, so that one stray quote swallows the
//! rows after it. This one looks ahead, and reads a quote as text unless it is properly closed.

use std::borrow::Cow;
use std::io::Read;

use memchr::{memchr, memchr2, memchr2_iter, memchr3};

use super::Error;

/// The longest row, in bytes. It is also how far ahead a closing quote is looked for.
pub(super) const MAX_ROW_BYTES: usize = 1 << 20;

/// How a file's rows are laid out, as its header shows.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) separator: u8,
    pub(super) columns: usize,
}

/// One row, whose cells are not yet known to be text.
pub(super) struct Row<'a> {
    pub(super) cells: Vec<Cow<'a, [u8]>>,
    /// A cell opens a quote that nothing closes.
    pub(super) unclosed_quote: bool,
    /// The bytes that the row takes up, with its line end.
    pub(super) len: usize,
    /// Tabs between quotes: in a tab-separated file, the sign that the quotes are stray ones.
    quoted_tabs: usize,
    multiline: bool,
}

/// A window on a stream of rows.
pub(super) struct Rows<R> {
    input: R,
    buffer: Vec<u8>,
    start: usize,
    ended: bool,
    line: u64,
}

impl<R: Read> Rows<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            start: 0,
            ended: false,
            line: 1,
        }
    }

    /// The unread text: all of it, or more than the longest row.
    pub(super) fn peek(&mut self) -> Result<&[u8], Error> {
        if !self.ended && self.buffer.len() - self.start <= MAX_ROW_BYTES + 1 {
            self.buffer.drain(..self.start);
            self.start = 0;
            let wanted = 2 * MAX_ROW_BYTES;
            let mut input = self.input.by_ref().take(wanted as u64);
            self.ended = input.read_to_end(&mut self.buffer)? < wanted;
        }
        Ok(&self.buffer[self.start..])
    }

    /// Passes over `len` bytes of what [`Self::peek`] showed.
    pub(super) fn skip(&mut self, len: usize) {
        self.line += line_ends(&self.buffer[self.start..][..len]);
        self.start += len;
    }

    /// The next row, and the line on which it starts.
    pub(super) fn next(&mut self, shape: Shape) -> Result<Option<(u64, Row<'_>)>, Error> {
        if self.peek()?.is_empty() {
            return Ok(None);
        }
        let line = self.line;
        let text = &self.buffer[self.start..];
        let row = split(text, shape);
        if row.len > MAX_ROW_BYTES {
            return Err(Error::RowTooLong { line });
        }
        self.line += if row.multiline {
            line_ends(&text[..row.len])
        } else {
            1
        };
        self.start += row.len;
        Ok(Some((line, row)))
    }
}

/// Counts LF, CR and CRLF once each.
fn line_ends(text: &[u8]) -> u64 {
    let ends = memchr2_iter(b'\n', b'\r', text);
    ends.filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

/// Splits the row at the start of `text`.
pub(super) fn split(text: &[u8], shape: Shape) -> Row<'_> {
    let quoted = split_with(text, shape, Quotes::Protect);
    if shape.separator != b'\t' || (quoted.quoted_tabs == 0 && !quoted.multiline) {
        return quoted;
    }
    // Tab-separated exports need not quote, so two stray quotes can pass for a pair. What they
    // enclose then holds a whole row's tabs, or the cells do not add up.
    let bare = split_with(text, shape, Quotes::WithinCell);
    let stray = if !quoted.multiline {
        bare.cells.len() == shape.columns
    } else if quoted.quoted_tabs == 0 {
        quoted.cells.len() > shape.columns || shape.columns == 1
    } else {
        quoted.cells.len() != shape.columns || quoted.quoted_tabs + 1 >= shape.columns
    };
    if stray { bare } else { quoted }
}

#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    /// Separators and line ends between quotes are text.
    Protect,
    /// Every separator and line end counts.
    WithinCell,
}

fn split_with(text: &[u8], shape: Shape, quotes: Quotes) -> Row<'_> {
    let separator = shape.separator;
    let mut row = Row {
        cells: Vec::with_capacity(shape.columns.min(64)),
        unclosed_quote: false,
        len: 0,
        quoted_tabs: 0,
        multiline: false,
    };
    loop {
        let rest = &text[row.len..];
        let bare = &rest[..memchr3(separator, b'\n', b'\r', rest).unwrap_or(rest.len())];
        // A row that is already too wide gets no further lines, which keeps the time linear.
        let overflowing = row.multiline && row.cells.len() > shape.columns;
        let protect = quotes == Quotes::Protect && !overflowing;
        if let Some((inside, len)) = quoted_cell(if protect { rest } else { bare }, separator) {
            row.quoted_tabs += inside.iter().filter(|&&byte| byte == b'\t').count();
            row.multiline |= memchr2(b'\n', b'\r', inside).is_some();
            row.cells.push(undouble_quotes(inside));
            row.len += len;
        } else {
            row.unclosed_quote |= separator != b'\t'
                && matches!(skip_spaces(bare), [b'"', after @ ..] if !after.contains(&b'"'));
            row.cells.push(Cow::Borrowed(bare));
            row.len += bare.len();
        }
        match &text[row.len..] {
            [] => return row,
            [b'\r', b'\n', ..] => row.len += 2,
            [byte, ..] if *byte == separator => {
                row.len += 1;
                continue;
            }
            _ => row.len += 1,
        }
        return row;
    }
}

/// If `text` starts with a properly quoted cell: what is between the quotes, and the cell's length.
fn quoted_cell(text: &[u8], separator: u8) -> Option<(&[u8], usize)> {
    let inside = skip_spaces(text).strip_prefix(b"\"")?;
    let mut end = 0;
    loop {
        end += memchr(b'"', &inside[end..])?;
        if inside.get(end + 1) != Some(&b'"') {
            break;
        }
        end += 2;
    }
    let after = skip_spaces(&inside[end + 1..]);
    let ends_cell = |byte: &u8| [separator, b'\n', b'\r'].contains(byte);
    let closed = after.first().is_none_or(ends_cell);
    closed.then(|| (&inside[..end], text.len() - after.len()))
}

fn skip_spaces(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| byte == b' ').count()..]
}

fn undouble_quotes(inside: &[u8]) -> Cow<'_, [u8]> {
    if !inside.contains(&b'"') {
        return Cow::Borrowed(inside);
    }
    let mut first_of_pair = false;
    let kept = inside.iter().copied().filter(|&byte| {
        first_of_pair = byte == b'"' && !first_of_pair;
        !first_of_pair
    });
    Cow::Owned(kept.collect())
}
