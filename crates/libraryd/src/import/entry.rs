//! Makes a book of one row's cells.

use std::borrow::Cow;
use std::fmt;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use super::cells::{self, Reading};
use super::columns::Column;
use super::names::Field;
use super::year;
use crate::domain::{Isbn, NewBook, book, fold};

/// What one row came to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// The line on which the row starts; the first is 1.
    pub line: u64,
    /// The book, or why the row is skipped.
    pub book: Result<NewBook, Skipped>,
    /// The values that the book goes without.
    pub dropped: Vec<Dropped>,
    pub(super) details: Details,
}

impl Entry {
    /// Whether it has an ISBN, a year or a number of copies, which no header has.
    pub(super) fn has_a_number(&self) -> bool {
        let has_one = |book: &NewBook| book.isbn.is_some() || book.year.is_some();
        self.details.numbers.is_some() || self.book.as_ref().is_ok_and(has_one)
    }
}

/// What merging and matching need to know of a row, besides its book.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Details {
    /// The least and the most copies that a row gives, if any gives a number.
    pub(super) numbers: Option<(u32, u32)>,
    /// Whether the row is from `libraryd export`.
    pub(super) verbatim: bool,
    /// The title before a subtitle or volume was added to it.
    pub(super) bare_title: Option<String>,
    /// A hash of the cells that are not used.
    pub(super) ignored: u64,
    /// Whether the row looks like a heading or a total.
    pub(super) may_be_no_book: bool,
}

/// The same in every run of one build.
pub(super) fn hash(value: &impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Why a row is not a book.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Skipped {
    /// Its title is empty.
    #[error("it has no title")]
    NoTitle,
    /// Its title breaks the catalogue's rules.
    #[error("its title {0}")]
    BadTitle(String),
    /// It has more cells than the header, so some are in the wrong column.
    #[error("it has more cells than the header; put quotes around text that holds the separator")]
    TooWide,
    /// It opens a quote that nothing closes, so its end is unknown.
    #[error("it opens a quote that is never closed")]
    UnclosedQuote,
    /// A spreadsheet took its title, such as `11/22/63`, for a value, and the text is lost.
    #[error(
        "its title is a date, a time or a percentage; format the column as text, and enter the title again"
    )]
    Converted,
    /// It is a totals row or the like.
    #[error("{0:?} with no author or ISBN is not a book")]
    Footer(String),
}

/// A value that could not be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dropped {
    /// The name of its column.
    pub column: String,
    /// The start of the value.
    pub value: String,
    /// What is wrong with it.
    pub reason: String,
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Debug quoting keeps a file's control characters away from the terminal.
        write!(f, "{:?} in {:?}: {}", self.value, self.column, self.reason)
    }
}

/// The cells of one row that are in use, in order of preference.
pub(super) struct Values<'a> {
    pub(super) line: u64,
    pub(super) cells: Vec<(&'a Column, &'a str)>,
    /// A hash of the other cells.
    pub(super) ignored: u64,
    /// Why the row is skipped whatever its cells hold.
    pub(super) fault: Option<Skipped>,
}

impl Values<'_> {
    pub(super) fn entry(&self) -> Entry {
        let mut dropped = Vec::new();
        let mut details = Details {
            verbatim: self.is_verbatim(),
            ignored: self.ignored,
            ..Details::default()
        };
        let book = self.book(&mut dropped, &mut details);
        if book.is_err() {
            dropped.clear();
        }
        Entry {
            line: self.line,
            book,
            dropped,
            details,
        }
    }

    fn book(&self, dropped: &mut Vec<Dropped>, details: &mut Details) -> Result<NewBook, Skipped> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let title = self.title(details)?;
        let author = self.author(dropped);
        let isbn = self.isbn(dropped);
        let year = match self.text(Field::Year).and_then(|cell| cell.parse().ok()) {
            // The catalogue takes years that in any other file would be mistakes.
            Some(year @ 0..=9_999) if details.verbatim => Some(year),
            _ => self.first(Field::Year, year::read, dropped),
        };
        // Unlike a missing year, a missing count changes the result: the row becomes one copy.
        let count = |cell: &str| {
            let none = || "it is not a number, so the row counts as one copy".into();
            cells::copies(cell)?.map(Some).ok_or_else(none)
        };
        let copies = self.first(Field::Copies, count, dropped);
        details.numbers = copies.map(|copies| (copies, copies));
        Ok(NewBook {
            title,
            author,
            isbn,
            year,
            copies: copies.unwrap_or(1),
        })
    }

    /// As in `Title: Subtitle, vol. 2`.
    fn title(&self, details: &mut Details) -> Result<String, Skipped> {
        let bare = self.tidy(self.text(Field::Title).ok_or(Skipped::NoTitle)?);
        let bare = if details.verbatim {
            &bare
        } else {
            cells::without_end_mark(&bare)
        };
        let mut title = bare.to_string();
        let subtitle = self.text(Field::Subtitle).map(cells::text);
        let subtitle = subtitle.as_deref().map(cells::without_end_mark);
        let subtitle = subtitle.filter(|subtitle| !matches!(&*fold(subtitle), "-" | "n/a"));
        let volume = self.text(Field::Volume).and_then(cells::volume);
        for (separator, part) in [(": ", subtitle), (", ", volume.as_deref())] {
            // Some lists have it in the title as well.
            let repeats = |part: &str| fold(&title).ends_with(&fold(&format!("{separator}{part}")));
            if let Some(part) = part.filter(|part| !repeats(part)) {
                title = format!("{}{separator}{part}", title.trim_end_matches(':'));
                details.bare_title = Some(bare.to_string());
            }
        }
        book::title(&title).map_err(|invalid| Skipped::BadTitle(invalid.reason))
    }

    fn is_verbatim(&self) -> bool {
        self.text(Field::Verbatim) == Some("yes")
    }

    fn tidy<'a>(&self, cell: &'a str) -> Cow<'a, str> {
        if self.is_verbatim() {
            cells::unescape(cell).into()
        } else {
            cells::text(cell)
        }
    }

    fn author(&self, dropped: &mut Vec<Dropped>) -> Option<String> {
        let read = |cell: &str| book::author(&self.tidy(cell)).map_err(|e| e.reason);
        self.first(Field::Author, read, dropped).or_else(|| {
            let given = self.text(Field::GivenName);
            let after_given = |family: &str| read(&format!("{} {family}", given.unwrap_or("")));
            self.first(Field::FamilyName, after_given, dropped)
                .or_else(|| self.first(Field::GivenName, read, dropped))
        })
    }

    fn isbn(&self, dropped: &mut Vec<Dropped>) -> Option<Isbn> {
        let isbn = self
            .first(Field::WholeIsbn, |cell| cells::isbn(cell, false), dropped)
            .or_else(|| self.first(Field::Isbn, |cell| cells::isbn(cell, true), dropped))
            .or_else(|| self.first(Field::Identifiers, cells::isbn_among_identifiers, dropped));
        if isbn.is_some() {
            // Rounding hits a whole column, and has cost nothing where another column is intact.
            dropped.retain(|value| value.reason != cells::ROUNDED);
        }
        isbn
    }

    fn filled(&self, field: Field) -> impl Iterator<Item = &(&Column, &str)> {
        let cells = self.cells.iter();
        cells.filter(move |(column, cell)| column.field == field && !cell.is_empty())
    }

    fn text(&self, field: Field) -> Option<&str> {
        self.filled(field).next().map(|(_, cell)| *cell)
    }

    /// The first value that one of the field's columns yields.
    fn first<T>(
        &self,
        field: Field,
        read: impl Fn(&str) -> Reading<T>,
        dropped: &mut Vec<Dropped>,
    ) -> Option<T> {
        self.filled(field).find_map(|(column, cell)| {
            read(cell).unwrap_or_else(|reason| {
                dropped.push(Dropped {
                    column: column.name.clone(),
                    value: cell.chars().take(60).collect(),
                    reason,
                });
                None
            })
        })
    }
}
