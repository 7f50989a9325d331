//! Books, and what each of their fields may hold.

use std::ops::RangeInclusive;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Denied, Invalid, Isbn, field};

/// The longest title, in characters.
pub(super) const MAX_TITLE_CHARS: usize = 1_000;
/// The longest list of authors, in characters. Anthologies name dozens.
const MAX_AUTHOR_CHARS: usize = 2_000;
/// Years of publication; those before the common era are negative.
const YEARS: RangeInclusive<i32> = -9_999..=9_999;
/// Copies of one book. Zero keeps a withdrawn book's history.
const COPIES: RangeInclusive<u32> = 0..=1_000_000;

/// A book in the catalogue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Book {
    /// Never reused, even after the book is deleted.
    pub id: i64,
    /// The title.
    pub title: String,
    /// The author, or several as one text.
    pub author: Option<String>,
    /// The ISBN, as 13 digits.
    #[schema(value_type = Option<String>)]
    pub isbn: Option<Isbn>,
    /// The year of first publication.
    pub year: Option<i32>,
    /// How many copies the library owns.
    pub copies: u32,
    /// How many of them are not on loan.
    pub available: u32,
}

/// A book that has no id yet.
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

/// An edit of a book. `None` leaves a field as it is, and `Some(None)` clears it.
#[derive(Debug)]
pub(crate) struct BookChanges {
    pub(crate) title: Option<String>,
    pub(crate) author: Option<Option<String>>,
    pub(crate) isbn: Option<Option<Isbn>>,
    pub(crate) year: Option<Option<i32>>,
    pub(crate) copies: Option<u32>,
}

impl Book {
    pub(crate) fn edited(self, changes: BookChanges) -> Result<Self, Denied> {
        let on_loan = self.copies - self.available;
        let copies = changes.copies.unwrap_or(self.copies);
        Ok(Self {
            id: self.id,
            title: changes.title.unwrap_or(self.title),
            author: changes.author.unwrap_or(self.author),
            isbn: changes.isbn.unwrap_or(self.isbn),
            year: changes.year.unwrap_or(self.year),
            copies,
            available: copies
                .checked_sub(on_loan)
                .ok_or(Denied::CopiesOnLoan(on_loan))?,
        })
    }
}

/// Trims and checks a title.
pub(crate) fn title(text: &str) -> Result<String, Invalid> {
    field::required_text("title", text, MAX_TITLE_CHARS)
}

/// Trims and checks an author. A blank one is none.
pub(crate) fn author(text: &str) -> Result<Option<String>, Invalid> {
    field::optional_text("author", text, MAX_AUTHOR_CHARS)
}

/// Reads an ISBN of either length.
pub(crate) fn isbn(text: &str) -> Result<Isbn, Invalid> {
    text.parse().map_err(|reason| Invalid::new("isbn", reason))
}

/// Checks a year against [`YEARS`].
pub(crate) fn year(value: i64) -> Result<i32, Invalid> {
    field::within("year", value, YEARS)
}

/// Checks a number of copies against [`COPIES`].
pub(crate) fn copies(value: i64) -> Result<u32, Invalid> {
    field::within("copies", value, COPIES)
}
