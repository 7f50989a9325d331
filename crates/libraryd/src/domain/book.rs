//! Books, and what each of their fields may hold.

use std::ops::RangeInclusive;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Denied, Invalid, Isbn, field, fold};

/// The longest title, in characters.
pub(super) const MAX_TITLE_CHARS: usize = 1_000;
/// The longest list of authors, in characters. Anthologies name dozens.
const MAX_AUTHOR_CHARS: usize = 2_000;
/// Years of publication; those before the common era are negative.
const YEARS: RangeInclusive<i32> = -9_999..=9_999;
/// Copies of one book. Zero keeps a withdrawn book's history.
const COPIES: RangeInclusive<u32> = 0..=MAX_COPIES;
pub(crate) const MAX_COPIES: u32 = 1_000_000;

/// A book in the catalogue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

/// Equal for two books if their folded titles and authors are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct NameHash([u8; 16]);

impl NameHash {
    pub(crate) fn of(title: &str, author: Option<&str>) -> Self {
        let name = format!("\t{}\n{} ", fold(title), fold(author.unwrap_or_default()));
        let digest = digest(&SHA256, name.as_bytes());
        Self(*digest.as_ref().first_chunk().expect("a digest is 32 bytes"))
    }

    /// The half that is stored with each book, and so must stay the same in every release.
    pub(crate) fn short(self) -> i64 {
        self.halves()[0] as i64
    }

    pub(crate) fn halves(self) -> [u64; 2] {
        let number = u128::from_be_bytes(self.0);
        [(number >> 64) as u64, number as u64]
    }
}

impl Book {
    pub(crate) fn on_loan(&self) -> u32 {
        self.copies - self.available
    }

    /// The fields that can be edited.
    pub(crate) fn record(&self) -> (&str, Option<&str>, Option<Isbn>, Option<i32>, u32) {
        (
            &self.title,
            self.author.as_deref(),
            self.isbn,
            self.year,
            self.copies,
        )
    }

    pub(crate) fn search_text(&self) -> String {
        super::search_text(&self.title, self.author.as_deref())
    }

    pub(crate) fn edited(self, changes: BookChanges) -> Result<Self, Denied> {
        let on_loan = self.on_loan();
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

#[cfg(test)]
mod tests {
    use super::NameHash;

    #[test]
    fn the_stored_hash_does_not_change() {
        let hash = NameHash::of("Été 三体", Some("X"));
        assert_eq!(hash.short(), -8_607_251_092_450_347_509);
    }
}
