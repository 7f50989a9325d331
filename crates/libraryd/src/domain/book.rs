//! Books, and what each of their fields may hold.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{Invalid, Isbn, field};

/// The longest title, in characters.
pub const MAX_TITLE_CHARS: usize = 1_000;
/// The longest list of authors, in characters. Anthologies name dozens.
pub const MAX_AUTHOR_CHARS: usize = 2_000;
/// Years of publication; those before the common era are negative.
pub const YEARS: RangeInclusive<i32> = -9_999..=9_999;
/// Copies of one book. Zero keeps a withdrawn book's history.
pub const COPIES: RangeInclusive<u32> = 0..=1_000_000;

/// A book that has no id yet. Each field comes from this module's function of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct NewBook {
    /// The title.
    pub title: String,
    /// The author, or several as one text.
    pub author: Option<String>,
    /// The ISBN.
    pub isbn: Option<Isbn>,
    /// The year of first publication.
    pub year: Option<i32>,
    /// How many copies the library owns.
    pub copies: u32,
}

/// Trims and checks a title.
pub fn title(text: &str) -> Result<String, Invalid> {
    field::required_text("title", text, MAX_TITLE_CHARS)
}

/// Trims and checks an author. A blank one is none.
pub fn author(text: &str) -> Result<Option<String>, Invalid> {
    field::optional_text("author", text, MAX_AUTHOR_CHARS)
}

/// Checks a year against [`YEARS`].
pub fn year(value: i64) -> Result<i32, Invalid> {
    field::within("year", value, YEARS)
}

/// Checks a number of copies against [`COPIES`].
pub fn copies(value: i64) -> Result<u32, Invalid> {
    field::within("copies", value, COPIES)
}
