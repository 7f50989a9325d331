//! A book as the file lists it, in one row or in several.

use std::cmp::{Reverse, max_by_key};

use serde::{Deserialize, Serialize};

use super::Error;
use super::entry::{Details, hash};
use super::identity::{Name, with_article_first};
use super::report::{LINES_NAMED, Report};
use crate::domain::book::MAX_COPIES;
use crate::domain::{Book, NewBook};

#[derive(Serialize, Deserialize)]
pub(super) struct Listed {
    /// The first line that has it.
    pub(super) line: u64,
    /// The next few.
    pub(super) later_lines: Vec<u64>,
    pub(super) rows: u64,
    pub(super) book: NewBook,
    pub(super) name: Name,
    pub(super) details: Details,
}

impl Listed {
    pub(super) fn new(line: u64, book: NewBook, details: Details) -> Self {
        Self {
            line,
            later_lines: Vec::new(),
            rows: 1,
            name: Name::of(&book.title, book.author.as_deref()),
            book,
            details,
        }
    }

    /// Equal for two rows exactly when they are the same book, once ISBNs have been dealt with.
    pub(super) fn identity(&self) -> [u64; 5] {
        let book = &self.book;
        // The catalogue that was exported had these as books of their own.
        let spelling = || hash(&(&book.title, &book.author));
        [
            self.name.title,
            self.name.author,
            book.isbn.map_or(0, |isbn| isbn.number() as u64),
            book.year.map_or(0, |year| u64::from(year as u32) + 1),
            self.details.verbatim.then(spelling).unwrap_or(0),
        ]
    }

    /// Adds a row of the same book. The result does not depend on which of the two came first.
    pub(super) fn merge(&mut self, other: Self, report: &mut Report) -> Result<(), Error> {
        let first = self.line.min(other.line);
        let later = self.line.max(other.line);
        let (book, more) = (&mut self.book, other.book);
        let doubt = if self.name.has_other_author(other.name) {
            Some(
                "has the same ISBN and title but another author; one author and the earliest year are kept",
            )
        } else if book.year.zip(more.year).is_some_and(|(a, b)| a != b) {
            Some("has the same ISBN and title but another year; the earliest is kept")
        } else if self.details.ignored != other.details.ignored {
            Some(
                "differs only in an ignored column; if that tells books apart, map it with --column",
            )
        } else {
            None
        };
        if let Some(doubt) = doubt {
            let place = report.lines.name(first);
            let text = format!("counted with the book on {place}, which {doubt}");
            report.remark(later, &format!("counted with a book that {doubt}"), text)?;
        }
        if let excess @ 1.. = (book.copies + more.copies).saturating_sub(MAX_COPIES) {
            report.counts.dropped += 1;
            let text = format!("dropped {excess} copies: a book has at most {MAX_COPIES}");
            report.remark(later, "dropped copies past the limit", text)?;
        }

        book.copies = MAX_COPIES.min(book.copies + more.copies);
        book.year = book.year.into_iter().chain(more.year).min();
        if book.title != more.title {
            book.title = max_by_key(std::mem::take(&mut book.title), more.title, |t| care(t));
        }
        if book.author != more.author {
            book.author = max_by_key(book.author.take(), more.author, |a| a.as_deref().map(care));
            self.name = Name::of(&book.title, book.author.as_deref());
        }
        self.details.numbers = match (self.details.numbers, other.details.numbers) {
            (Some(a), Some(b)) => Some((a.0.min(b.0), a.1.max(b.1))),
            (a, b) => a.or(b),
        };
        self.line = first;
        self.rows += other.rows;
        self.later_lines.push(later);
        self.later_lines.extend(other.later_lines);
        self.later_lines.sort_unstable();
        self.later_lines.truncate(LINES_NAMED - 1);
        report.counts.merged += 1;
        Ok(())
    }

    /// Whether the file says how many copies there are: by a number, or by repeating the row.
    fn is_counted(&self) -> bool {
        self.details.numbers.is_some() || self.rows > 1
    }

    /// The catalogue's book with its blanks filled in from this one, or with `update` changed to
    /// agree with it. A blank here never clears a value.
    pub(super) fn applied_to(&self, old: &Book, update: bool) -> Book {
        let row = &self.book;
        let mut new = old.clone();
        new.isbn = old.isbn.or(row.isbn);
        if update {
            new.title.clone_from(&row.title);
            new.author = row.author.clone().or(new.author);
            new.year = row.year.or(old.year);
            if self.is_counted() {
                new.copies = row.copies.max(old.on_loan());
                new.available = new.copies - old.on_loan();
            }
        } else {
            new.author = new.author.or_else(|| row.author.clone());
            new.year = old.year.or(row.year);
        }
        new
    }

    /// What the catalogue's book has instead of this one's values. Spelling does not count.
    pub(super) fn differences(&self, stored: &Book) -> Vec<String> {
        let row = &self.book;
        let mut differences = Vec::new();
        if (&row.title, &row.author) != (&stored.title, &stored.author) {
            let name = Name::of(&stored.title, stored.author.as_deref());
            if name.title != self.name.title {
                differences.push(format!("the title {:?}, not {:?}", stored.title, row.title));
            }
            if let (Some(there), Some(here)) = (&stored.author, &row.author)
                && name.author != self.name.author
            {
                differences.push(format!("the author {there:?}, not {here:?}"));
            }
        }
        if let Some((here, there)) = row.year.zip(stored.year).filter(|(a, b)| a != b) {
            differences.push(format!("the year {there}, not {here}"));
        }
        if self.is_counted() && row.copies != stored.copies {
            let noun = if stored.copies == 1 { "copy" } else { "copies" };
            differences.push(format!("{} {noun}, not {}", stored.copies, row.copies));
        }
        differences
    }
}

/// Orders the spellings of one text: `Émile` above `Emile`, and that above `EMILE` and `emile`.
/// `The Iliad` is above `Iliad, The`.
fn care(text: &str) -> (bool, bool, usize, Reverse<String>) {
    let mixed = text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
    let in_order = with_article_first(text).is_none();
    (mixed, in_order, text.len(), Reverse(text.into()))
}
