//! Brings together the rows of each book, and the book of the catalogue that they match.
//!
//! Rows are sorted twice, together with the catalogue's books that they may match. By ISBN, it shows
//! which ISBNs identify a book. What those leave unmatched is then sorted by title.

use std::io::Read;

use super::ahead::ahead;
use super::entry::hash;
use super::groups::{IsbnGroup, Item, TitleGroup, push_row, push_stored};
use super::identity::{Name, title_hash};
use super::listed::Listed;
use super::plan::Plan;
use super::report::{Progress, Report, say};
use super::sorted::Sorted;
use super::{Entry, Error, Reader};
use crate::domain::Isbn;
use crate::store::Store;

/// The rows of a file.
pub(super) struct Listing {
    by_isbn: Sorted<Item>,
    by_title: Sorted<Item>,
    seen: Seen,
    report: Report,
}

impl Listing {
    pub(super) fn new(report: Report) -> Self {
        Self {
            by_isbn: Sorted::new(),
            by_title: Sorted::new(),
            seen: Seen(vec![0; 1 << 20]),
            report,
        }
    }

    /// Adds the rows of a text file, or of one sheet.
    pub(super) fn read(
        &mut self,
        sheet: Option<&str>,
        reader: Reader<impl Read + Send + 'static>,
    ) -> Result<(), Error> {
        reader.describe().into_iter().for_each(say);
        let mut without_copies = Some(reader.without_copies());
        let mut progress = Progress::new();
        self.report.lines.begin(sheet);
        // Hashing names is work for the reader's thread, since this one also sorts.
        let rows = reader.map(|entry| {
            let Entry {
                line,
                book,
                dropped,
                details,
            } = entry?;
            Ok((
                line,
                dropped,
                book.map(|book| Listed::new(line, book, details)),
            ))
        });
        for row in ahead(rows) {
            let (line, dropped, row) = row?;
            let report = &mut self.report;
            progress.show(format_args!("reading line {line}"));
            let line = report.lines.number(line);
            for value in dropped {
                report.counts.dropped += 1;
                let kind = format!("dropped a value in {:?}: {}", value.column, value.reason);
                report.remark(line, &kind, format!("dropped {value}"))?;
            }
            match row {
                Ok(row) => {
                    if row.details.numbers.is_some() {
                        report.counts.has_numbers = true;
                        without_copies = None;
                    }
                    if row.details.may_be_no_book {
                        let kind = "taken for a book, but it may be a heading or a total";
                        report.remark(line, kind, format!("{:?} is {kind}", row.book.title))?;
                    }
                    self.push(Listed { line, ..row })?;
                }
                Err(why) => report.skip(line, why)?,
            }
        }
        without_copies.into_iter().for_each(say);
        Ok(())
    }

    fn push(&mut self, row: Listed) -> Result<(), Error> {
        self.seen.insert(row.name.title);
        let Some(isbn) = row.book.isbn.map(|isbn| isbn.number() as u64) else {
            return push_row(&mut self.by_title, row);
        };
        self.seen.insert(isbn);
        self.by_isbn
            .push(&[isbn, 0], &Item::Title(row.name.title))?;
        self.by_isbn.push(&[isbn, 2], &Item::Row(row))
    }

    /// Adds the books of the catalogue that share an ISBN or a title with some row.
    pub(super) fn add_catalogue(&mut self, store: &mut Store) -> anyhow::Result<()> {
        let listed = |isbn: Option<Isbn>| {
            let number = isbn.map(|isbn| isbn.number() as u64);
            number.filter(|&number| self.seen.may_have(number))
        };
        store.read(|tx| {
            tx.for_each_book(
                |keys| listed(keys.isbn).is_some() || self.seen.may_have(title_hash(&keys.title)),
                |book| {
                    let name = Name::of(&book.title, book.author.as_deref());
                    match listed(book.isbn) {
                        Some(isbn) => self.by_isbn.push(&[isbn, 1], &Item::Stored(book, name))?,
                        None => push_stored(&mut self.by_title, book, name)?,
                    }
                    Ok(())
                },
            )
        })
    }

    pub(super) fn plan(mut self, update: bool, dry_run: bool) -> Result<Plan, Error> {
        let mut plan = Plan::new(update, dry_run, self.report);
        let mut group = IsbnGroup::default();
        let mut current = 0;
        for item in self.by_isbn.finish()? {
            let (isbn, item) = item?;
            if std::mem::replace(&mut current, isbn) != isbn {
                std::mem::take(&mut group).end(&mut self.by_title, &mut plan)?;
            }
            group.add(item, &mut self.by_title, &mut plan.report)?;
        }
        group.end(&mut self.by_title, &mut plan)?;

        let mut group = TitleGroup::default();
        for item in self.by_title.finish()? {
            let (title, item) = item?;
            if std::mem::replace(&mut current, title) != title {
                std::mem::take(&mut group).end(&mut plan)?;
            }
            group.add(item, &mut plan)?;
        }
        group.end(&mut plan)?;
        plan.finish()
    }
}

/// A set of a fixed size, which may wrongly say that it has a number (a Bloom filter).
struct Seen(Vec<u64>);

impl Seen {
    fn insert(&mut self, number: u64) {
        let (word, bit) = self.place(number);
        self.0[word] |= bit;
    }

    fn may_have(&self, number: u64) -> bool {
        let (word, bit) = self.place(number);
        self.0[word] & bit != 0
    }

    fn place(&self, number: u64) -> (usize, u64) {
        let hash = hash(&number);
        ((hash / 64) as usize % self.0.len(), 1 << (hash % 64))
    }
}
