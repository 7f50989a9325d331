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
    /// No line names a title column.
    #[error(
        "no header: one of the first {MAX_HEADER_LINE} lines must name a column \"title\", with \
         commas, semicolons, tabs or bars between the names (if one does, check --encoding)"
    )]
    NoHeader,
    /// Two lists with different columns follow each other. These are the lines of their headers.
    #[error("lines {0} and {1} are different headers: save each list in a file of its own")]
    TwoHeaders(usize, usize),
    /// The header, or a cell that is used, does not decode.
    #[error(
        "line {line} is not {} text: name the file's encoding, as in --encoding gbk or \
         --encoding windows-1252, or save it from a spreadsheet as \"CSV UTF-8\"",
        encoding.name()
    )]
    Encoding {
        /// The line on which the row starts.
        line: u64,
        /// The encoding that was tried.
        encoding: &'static Encoding,
    },
    /// A row is past the limit.
    #[error("the row on line {line} is longer than {MAX_ROW_BYTES} bytes")]
    RowTooLong {
        /// The line on which the row starts.
        line: u64,
    },
}
