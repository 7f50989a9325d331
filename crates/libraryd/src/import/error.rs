//! What stops a file from being read.

use encoding_rs::Encoding;

use super::columns::MAX_HEADER_LINE;
use super::rows::MAX_ROW_BYTES;

/// A fault of the whole file. A fault of one row is [`Skipped`](super::Skipped).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file holds nothing.
    #[error("the file is empty")]
    Empty,
    /// A temporary file cannot be written or read.
    #[error("cannot use a temporary file; make room in TMPDIR, or set it to another folder")]
    Temporary(#[source] std::io::Error),
    /// No line looks like a header.
    #[error(
        "no header: one of the first {MAX_HEADER_LINE} lines must name a column \"title\", with \
         commas, semicolons, tabs or bars between the names; if the titles are under another \
         name, add --column title=HEADER"
    )]
    NoHeader,
    /// The header has no column that surely holds titles.
    #[error(
        "the header on line {line} has no column that is surely the title; if this is a list of \
         books, add --column title=HEADER, where HEADER is one of {names:?}"
    )]
    NoTitleColumn {
        /// The header's line.
        line: usize,
        /// Its columns.
        names: Vec<String>,
    },
    /// `--column` names a column that is not there.
    #[error("no column is called {wanted:?}{}", among(names))]
    NoSuchColumn {
        /// The name that was given.
        wanted: String,
        /// The header's columns, if a header was found.
        names: Vec<String>,
    },
    /// Two columns each look like the number of copies.
    #[error(
        "both {0:?} and {1:?} may be the number of copies; choose one with --column copies=HEADER"
    )]
    TwoCounts(String, String),
    /// Two columns have the same name for the title, as when two lists stand side by side.
    #[error(
        "two columns are called {0:?}: put lists that are side by side one below the other, or rename a column"
    )]
    TwoTitles(String),
    /// A workbook cannot be read, or it is not clear which sheet is meant.
    #[error("{0}")]
    Workbook(String),
    /// Two lists with different columns follow each other. These are the lines of their headers.
    #[error(
        "lines {0} and {1} are different headers: save each list in a file of its own, or if line \
         {1} is a book, give it a year, an ISBN or a number of copies"
    )]
    TwoHeaders(usize, usize),
    /// The header, or a cell that is used, does not decode.
    #[error(
        "line {line} is not {} text, so the file has another encoding: import the workbook itself, \
         or save it as \"CSV UTF-8\", or name the encoding with --encoding if you know it",
        encoding.name()
    )]
    Encoding {
        /// The line on which the row starts.
        line: u64,
        /// The encoding that was tried.
        encoding: &'static Encoding,
    },
    /// The file is UTF-8 but for a few bytes.
    #[error(
        "line {line} is not UTF-8 text, although the rest of the file is: type that line again"
    )]
    Damaged {
        /// The line on which the row starts.
        line: u64,
    },
    /// A row is past the limit.
    #[error("the row on line {line} is longer than {MAX_ROW_BYTES} bytes")]
    RowTooLong {
        /// The line on which the row starts.
        line: u64,
    },
}

fn among(names: &[String]) -> String {
    match names {
        [] => format!(" in the first {MAX_HEADER_LINE} lines"),
        _ => format!("; the header has {names:?}"),
    }
}
