//! A book as the file lists it, in one row or in several.

use std::cmp::{Reverse, max_by_key};

use serde::{Deserialize, Serialize};

use super::Error;
use super::entry::Details;
use super::report::Report;
use crate::domain::book::MAX_COPIES;
use crate::domain::{Book, NameHash, NewBook, fold};

#[derive(Serialize, Deserialize)]
pub(super) struct Listed {
    /// The first line that has it.
    pub(super) line: u64,
    pub(super) book: NewBook,
    pub(super) name: NameHash,
    pub(super) details: Details,
}

impl Listed {
    /// Equal for two rows exactly when they are the same book, once ISBNs have been dealt with.
    pub(super) fn identity(&self) -> [u64; 5] {
        let NewBook {
            title,
            author,
            isbn,
            year,
            ..
        } = &self.book;
        // The catalogue that was exported had these as books of their own.
        let spelling = self
            .details
            .verbatim
            .then(|| super::entry::hash(&(title, author)));
        let [high, low] = self.name.halves();
        [
            high,
            low,
            isbn.map_or(0, |isbn| isbn.number() as u64),
            year.map_or(0, |year| u64::from(year as u32) + 1),
            spelling.unwrap_or(0),
        ]
    }

    /// Adds a row of the same book. The result does not depend on which of the two came first.
    pub(super) fn merge(&mut self, other: Self, report: &mut Report) -> Result<(), Error> {
        let (first, later) = (self.line.min(other.line), self.line.max(other.line));
        let (book, more) = (&mut self.book, other.book);
        let authors = book.author.as_deref().zip(more.author.as_deref());
        let doubt = if authors.is_some_and(|(a, b)| a != b && fold(a) != fold(b)) {
            Some(
                "has the same ISBN and title but another author; one author and the earliest year are kept",
            )
        } else if book.year.zip(more.year).is_some_and(|(a, b)| a != b) {
            Some("has the same ISBN and title but another year; the earliest is kept")
        } else if book.isbn.is_none() && self.details.ignored != other.details.ignored {
            Some(
                "differs only in an ignored column; if that tells books apart, map it with --column",
            )
        } else {
            None
        };
        if let Some(doubt) = doubt {
            report.remark(
                later,
                format!("counted with the book on line {first}, which {doubt}"),
            )?;
        }
        if let excess @ 1.. = (book.copies + more.copies).saturating_sub(MAX_COPIES) {
            report.counts.dropped += 1;
            let limit = format!("a book has at most {MAX_COPIES}");
            report.remark(later, format!("dropped {excess} copies: {limit}"))?;
        }

        book.copies = MAX_COPIES.min(book.copies + more.copies);
        book.year = book.year.into_iter().chain(more.year).min();
        if book.title != more.title {
            book.title = max_by_key(std::mem::take(&mut book.title), more.title, |t| care(t));
        }
        if book.author != more.author {
            book.author = max_by_key(book.author.take(), more.author, |a| a.as_deref().map(care));
            self.name = NameHash::of(&book.title, book.author.as_deref());
        }
        self.line = first;
        self.details.counted = true;
        report.counts.merged += 1;
        Ok(())
    }

    /// The catalogue's book with its blanks filled in from this one, or with `update` changed to
    /// agree with it. Also the ways in which the two still differ. A blank here never clears a value.
    pub(super) fn applied_to(&self, old: &Book, update: bool) -> (Book, Vec<String>) {
        let (row, mut new) = (&self.book, old.clone());
        new.isbn = old.isbn.or(row.isbn);
        if update {
            new.title.clone_from(&row.title);
            new.author = row.author.clone().or(new.author);
            new.year = row.year.or(old.year);
            if self.details.counted {
                new.copies = row.copies.max(old.on_loan());
                new.available = new.copies - old.on_loan();
            }
        } else {
            new.author = new.author.or_else(|| row.author.clone());
            new.year = old.year.or(row.year);
        }

        let mut differences = Vec::new();
        let mut compare = |field, here: Option<&str>, there: Option<&str>| {
            if let Some((here, there)) = here
                .zip(there)
                .filter(|(a, b)| a != b && fold(a) != fold(b))
            {
                differences.push(format!("{field} {there:?}, not {here:?}"));
            }
        };
        compare("the title", Some(&row.title), Some(&new.title));
        compare("the author", row.author.as_deref(), new.author.as_deref());
        if let Some((here, there)) = row.year.zip(new.year).filter(|(a, b)| a != b) {
            differences.push(format!("the year {there}, not {here}"));
        }
        if self.details.counted && row.copies != new.copies {
            let noun = if new.copies == 1 { "copy" } else { "copies" };
            differences.push(format!("{} {noun}, not {}", new.copies, row.copies));
        }
        (new, differences)
    }
}

/// Orders the spellings of one text: `Émile` above `Emile`, and that above `EMILE` and `emile`.
fn care(text: &str) -> (bool, usize, Reverse<String>) {
    let mixed = text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
    (mixed, text.len(), Reverse(text.into()))
}
