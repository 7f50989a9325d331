//! Works out all that an import will do, before it does any of it.
//!
//! Rows are sorted twice, together with the catalogue's books that they may match. By ISBN, it shows
//! which ISBNs identify a book. What those leave unmatched is then sorted by title and author.

use std::io::Read;

use super::ahead::ahead;
use super::entry::hash;
use super::groups::{IsbnGroup, Item, NameGroup, push_row, push_stored};
use super::listed::Listed;
use super::report::{Progress, Report};
use super::sorted::Sorted;
use super::{Error, Reader};
use crate::domain::{Book, Isbn, NameHash, NewBook, fold};
use crate::store::Store;

/// New books get their ids in the order of the file up to this line, and after it in order of ISBN.
/// In any other order, each commit would rewrite pages all over an ever larger index of ISBNs.
const LINES_IN_ORDER: u64 = 100_000;

/// The rows of a file.
pub(super) struct Rows {
    by_isbn: Sorted<Item>,
    by_name: Sorted<Item>,
    seen: Seen,
    report: Report,
}

/// What an import will do.
pub(super) struct Plan {
    update: bool,
    dry_run: bool,
    /// New books, each with its line. In a dry run, every book of the file.
    pub(super) books: Sorted<(u64, NewBook)>,
    /// A line, and a book as it is and as it is to be, in order of id.
    pub(super) edits: Sorted<(u64, Book, Book)>,
    pub(super) report: Report,
}

impl Rows {
    pub(super) fn read(reader: Reader<impl Read + Send + 'static>) -> Result<Self, Error> {
        let mut rows = Self {
            by_isbn: Sorted::new(),
            by_name: Sorted::new(),
            seen: Seen(vec![0; 1 << 20]),
            report: Report::new(),
        };
        let mut progress = Progress::new();
        for entry in ahead(reader) {
            let (entry, report) = (entry?, &mut rows.report);
            let (line, details) = (entry.line, entry.details);
            progress.show(format_args!("reading line {line}"));
            for value in entry.dropped {
                report.counts.dropped += 1;
                report.remark(line, format!("dropped {value}"))?;
            }
            match entry.book {
                Ok(book) => {
                    let name = NameHash::of(&book.title, book.author.as_deref());
                    rows.push(Listed {
                        line,
                        book,
                        name,
                        details,
                    })?;
                }
                Err(why) => {
                    report.counts.skipped += 1;
                    report.remark(line, format!("skipped the row: {why}"))?;
                }
            }
        }
        Ok(rows)
    }

    fn push(&mut self, row: Listed) -> Result<(), Error> {
        self.seen.insert(row.name.short());
        let Some(isbn) = row.book.isbn.map(|isbn| isbn.number()) else {
            return push_row(&mut self.by_name, row);
        };
        self.seen.insert(isbn);
        // Word processors curl quotes and lengthen hyphens, which makes no other title.
        let title = fold(&row.book.title)
            .replace(['‘', '’'], "'")
            .replace(['“', '”'], "\"");
        let title = Item::Title(hash(&title.replace(['–', '—'], "-")));
        self.by_isbn.push(&[isbn as u64, 0], &title)?;
        self.by_isbn.push(&[isbn as u64, 2], &Item::Row(row))
    }

    /// Adds the books of the catalogue that share an ISBN, or a title and author, with some row.
    pub(super) fn add_catalogue(&mut self, store: &mut Store) -> anyhow::Result<()> {
        let Self {
            by_isbn,
            by_name,
            seen,
            ..
        } = self;
        let listed = |isbn: Option<_>| {
            let number = isbn.map(Isbn::number);
            number.filter(|&number| seen.may_have(number))
        };
        store.read(|tx| {
            tx.for_each_book(
                |keys| listed(keys.isbn).is_some() || seen.may_have(keys.name),
                |book| {
                    let name = NameHash::of(&book.title, book.author.as_deref());
                    match listed(book.isbn) {
                        Some(isbn) => by_isbn.push(&[isbn as u64, 1], &Item::Stored(book, name))?,
                        None => push_stored(by_name, book, name)?,
                    }
                    Ok(())
                },
            )
        })
    }

    pub(super) fn plan(mut self, update: bool, dry_run: bool) -> Result<Plan, Error> {
        let mut plan = Plan {
            update,
            dry_run,
            books: Sorted::new(),
            edits: Sorted::new(),
            report: self.report,
        };
        let (mut group, mut current) = (IsbnGroup::default(), 0);
        for item in self.by_isbn.finish()? {
            let (isbn, item) = item?;
            if std::mem::replace(&mut current, isbn) != isbn {
                std::mem::take(&mut group).end(&mut self.by_name, &mut plan)?;
            }
            group.add(item, &mut self.by_name, &mut plan.report)?;
        }
        group.end(&mut self.by_name, &mut plan)?;

        let (mut group, mut current) = (NameGroup::default(), None);
        for item in self.by_name.finish()? {
            let (_, item) = item?;
            let name = match &item {
                Item::Stored(_, name) | Item::Row(Listed { name, .. }) => Some(*name),
                Item::Title(_) => None,
            };
            if std::mem::replace(&mut current, name) != name {
                std::mem::take(&mut group).end(&mut plan)?;
            }
            group.add(item, &mut plan)?;
        }
        group.end(&mut plan)?;
        Ok(plan)
    }
}

impl Plan {
    /// Plans what to do with one book of the file, given its match in the catalogue.
    pub(super) fn decide(&mut self, listed: Listed, stored: Option<Book>) -> Result<(), Error> {
        let (line, report) = (listed.line, &mut self.report);
        let is_new = stored.is_none();
        if let Some(old) = stored {
            report.counts.known += 1;
            let (new, differences) = listed.applied_to(&old, self.update);
            if !differences.is_empty() {
                report.counts.differing += 1;
                let (id, differences) = (old.id, differences.join(", and "));
                report.remark(line, if self.update {
                    format!("book {id} keeps {differences}, because so many are on loan")
                } else {
                    format!("book {id} in the catalogue has {differences}; --update would change that")
                })?;
            }
            if new != old {
                report.counts.updated += 1;
                self.edits.push(&[old.id as u64], &(line, old, new))?;
            }
        }
        report.counts.added += u64::from(is_new);
        let isbn = listed.book.isbn.map_or(0, |isbn| isbn.number() as u64);
        let order = match (self.dry_run, is_new) {
            (true, _) => [line, 0, 0],
            (false, true) => [line.min(LINES_IN_ORDER), isbn, line],
            (false, false) => return Ok(()),
        };
        self.books.push(&order, &(line, listed.book))
    }
}

/// A set of a fixed size, which may wrongly say that it has a number (a Bloom filter).
struct Seen(Vec<u64>);

impl Seen {
    fn insert(&mut self, number: i64) {
        let (word, bit) = self.place(number);
        self.0[word] |= bit;
    }

    fn may_have(&self, number: i64) -> bool {
        let (word, bit) = self.place(number);
        self.0[word] & bit != 0
    }

    fn place(&self, number: i64) -> (usize, u64) {
        let hash = hash(&number);
        ((hash / 64) as usize % self.0.len(), 1 << (hash % 64))
    }
}
