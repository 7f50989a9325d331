//! What is done with each book of the file, once its rows are merged and its match is known.

use super::Error;
use super::listed::Listed;
use super::report::Report;
use super::sorted::Sorted;
use crate::domain::{Book, NewBook};

/// New books get their ids in the order of the file up to this line, and after it in order of ISBN.
/// In any other order, each commit would rewrite pages all over an ever larger index of ISBNs.
const LINES_IN_ORDER: u64 = 100_000;

/// What an import will do.
pub(super) struct Plan {
    update: bool,
    dry_run: bool,
    /// New books, each with its line. In a dry run, every book of the file.
    pub(super) books: Sorted<(u64, NewBook)>,
    /// A line, and a book as it is and as it is to be, in order of id.
    pub(super) edits: Sorted<(u64, Book, Book)>,
    pub(super) report: Report,
    /// Books such as one with three rows that each say 3, and their matches. That is 3 copies in a
    /// list with a row for each copy, and 9 in any other, so they wait for the rest of the file.
    undecided: Sorted<(Listed, Option<Book>)>,
    /// The repeated rows of those books, less one for each other book with a number above 1.
    signs_of_totals: i64,
}

impl Plan {
    pub(super) fn new(update: bool, dry_run: bool, report: Report) -> Self {
        Self {
            update,
            dry_run,
            books: Sorted::new(),
            edits: Sorted::new(),
            report,
            undecided: Sorted::new(),
            signs_of_totals: 0,
        }
    }

    pub(super) fn add(&mut self, listed: Listed, stored: Option<Book>) -> Result<(), Error> {
        if let Some((least, most @ 2..)) = listed.details.numbers {
            let is_row_count = least == most && u64::from(most) == listed.rows;
            if is_row_count && !listed.details.verbatim && !self.spans_sheets(&listed) {
                self.signs_of_totals += i64::from(most) - 1;
                return self.undecided.push(&[listed.line], &(listed, stored));
            }
            self.signs_of_totals -= 1;
        }
        self.add_up(listed, stored)
    }

    /// Settles the books that have waited for the whole file.
    pub(super) fn finish(mut self) -> Result<Self, Error> {
        // One book with two rows of 2 may well be on two shelves.
        let are_totals = self.signs_of_totals > 1;
        for book in std::mem::replace(&mut self.undecided, Sorted::new()).finish()? {
            let (_, (mut listed, stored)) = book?;
            if are_totals {
                listed.book.copies = listed.rows as u32;
                let kind = "took a number that each copy's row repeats for the total";
                self.remark_on_copies(&listed, kind)?;
                self.decide(listed, stored)?;
            } else {
                self.add_up(listed, stored)?;
            }
        }
        Ok(self)
    }

    fn spans_sheets(&self, listed: &Listed) -> bool {
        let sheet = |line| self.report.lines.sheet(line);
        let last = listed.later_lines.last();
        last.is_some_and(|&last| sheet(last) != sheet(listed.line))
    }

    /// A row for each copy is plain. Any other sum may count copies twice.
    fn add_up(&mut self, listed: Listed, stored: Option<Book>) -> Result<(), Error> {
        let is_sum = listed.rows > 1 && u64::from(listed.book.copies) != listed.rows;
        if is_sum || self.spans_sheets(&listed) {
            self.remark_on_copies(&listed, "added up the copies of several rows")?;
        }
        self.decide(listed, stored)
    }

    fn remark_on_copies(&mut self, listed: &Listed, kind: &str) -> Result<(), Error> {
        let lines = [&[listed.line], &listed.later_lines[..]].concat();
        let lines = self.report.lines.list(&lines, listed.rows);
        let NewBook { title, copies, .. } = &listed.book;
        let text = format!("{kind}: {title:?} has {copies}, from {lines}");
        self.report.remark(listed.line, kind, text)
    }

    fn decide(&mut self, listed: Listed, stored: Option<Book>) -> Result<(), Error> {
        let line = listed.line;
        let is_new = stored.is_none();
        let counts = &mut self.report.counts;
        counts.copies += u64::from(listed.book.copies);
        match stored {
            Some(old) => self.edit(&listed, old)?,
            None => counts.added += 1,
        }
        let isbn = listed.book.isbn.map_or(0, |isbn| isbn.number() as u64);
        let order = match (self.dry_run, is_new) {
            (true, _) => [line, 0, 0],
            (false, true) => [line.min(LINES_IN_ORDER), isbn, line],
            (false, false) => return Ok(()),
        };
        self.books.push(&order, &(line, listed.book))
    }

    fn edit(&mut self, listed: &Listed, old: Book) -> Result<(), Error> {
        let line = listed.line;
        let id = old.id;
        let report = &mut self.report;
        report.counts.known += 1;
        let new = listed.applied_to(&old, self.update);
        let differences = listed.differences(&new).join(", and ");
        if !differences.is_empty() {
            report.counts.differing += 1;
            if self.update {
                let text = format!("book {id} keeps {differences}, because so many are on loan");
                report.always(line, text)?;
            } else {
                let text = format!(
                    "book {id} in the catalogue has {differences}; --update would change that"
                );
                report.remark(line, "the catalogue has other values", text)?;
            }
        }
        if new == old {
            return Ok(());
        }
        report.counts.updated += 1;
        let text = format!(
            "book {id}, {:?}, changes {}",
            old.title,
            changes(&old, &new)
        );
        if self.update {
            report.always(line, text)?;
        } else {
            report.remark(line, "filled in a book's blanks", text)?;
        }
        self.edits.push(&[id as u64], &(line, old, new))
    }
}

/// Such as `its year from none to 1815, its copies from 2 to 3`.
fn changes(old: &Book, new: &Book) -> String {
    let fields = |book: &Book| {
        [
            ("title", Some(format!("{:?}", book.title))),
            ("author", book.author.as_ref().map(|a| format!("{a:?}"))),
            ("ISBN", book.isbn.map(|isbn| isbn.to_string())),
            ("year", book.year.map(|year| year.to_string())),
            ("copies", Some(book.copies.to_string())),
        ]
        .map(|(field, value)| (field, value.unwrap_or("none".into())))
    };
    let changed = fields(old).into_iter().zip(fields(new));
    let changed = changed.filter(|(old, new)| old != new);
    let changed =
        changed.map(|((field, old), (_, new))| format!("its {field} from {old} to {new}"));
    Vec::from_iter(changed).join(", ")
}
