//! Makes a book of one row's cells.

use std::fmt;

use super::cells::{self, Reading};
use super::columns::{Column, Field};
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
    pub(super) too_wide: bool,
    pub(super) unclosed_quote: bool,
}

impl Values<'_> {
    pub(super) fn entry(&self) -> Entry {
        let mut dropped = Vec::new();
        let book = self.book(&mut dropped);
        if book.is_err() {
            dropped.clear();
        }
        Entry {
            line: self.line,
            book,
            dropped,
        }
    }

    fn book(&self, dropped: &mut Vec<Dropped>) -> Result<NewBook, Skipped> {
        if self.unclosed_quote {
            return Err(Skipped::UnclosedQuote);
        }
        if self.too_wide {
            return Err(Skipped::TooWide);
        }
        let title = self.text(Field::Title).ok_or(Skipped::NoTitle)?;
        let title = book::title(&cells::text(title)).map_err(|e| Skipped::BadTitle(e.reason))?;
        let author = self.author(dropped);
        let isbn = self.isbn(dropped);
        let year = self.first(Field::Year, year::read, dropped);
        let copies = self.first(Field::Copies, cells::copies, dropped);
        if author.is_none() && isbn.is_none() && is_footer(&title) {
            return Err(Skipped::Footer(title));
        }
        Ok(NewBook {
            title,
            author,
            isbn,
            year,
            copies: copies.unwrap_or(1),
        })
    }

    fn author(&self, dropped: &mut Vec<Dropped>) -> Option<String> {
        let read = |cell: &str| book::author(&cells::text(cell)).map_err(|e| e.reason);
        self.first(Field::Author, read, dropped).or_else(|| {
            let given = self.text(Field::GivenName);
            let after_given = |family: &str| read(&format!("{} {family}", given.unwrap_or("")));
            self.first(Field::FamilyName, after_given, dropped)
                .or_else(|| self.first(Field::GivenName, read, dropped))
        })
    }

    fn isbn(&self, dropped: &mut Vec<Dropped>) -> Option<Isbn> {
        let isbn = self
            .first(Field::Isbn13, |cell| cells::isbn(cell, false), dropped)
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

/// Whether a title is what stands below a table: a total, or the end of a Markdown code block.
fn is_footer(title: &str) -> bool {
    let labels = "total|totals|grand total|subtotal|sum|summe|gesamt|合计|总计|合計|```";
    let title = fold(title);
    let title = title.trim_end_matches(':');
    labels.split('|').any(|label| label == title)
}
