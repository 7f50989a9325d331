//! The rows and stored books that sorting has brought together, under one ISBN or under one name.

use serde::{Deserialize, Serialize};

use super::listed::Listed;
use super::plan::Plan;
use super::report::Report;
use super::sorted::Sorted;
use super::{Error, editions};
use crate::domain::{Book, NameHash, fold};

/// Under one ISBN or name, these sort in this order.
#[derive(Serialize, Deserialize)]
pub(super) enum Item {
    /// The hash of a row's title. These show whether an ISBN is shared before its first row comes.
    Title(u64),
    /// A book of the catalogue, and the name under which it is looked for.
    Stored(Book, NameHash),
    Row(Listed),
}

pub(super) fn push_row(by_name: &mut Sorted<Item>, row: Listed) -> Result<(), Error> {
    let [high, low, isbn, year, spelling] = row.identity();
    // An ISBN has 13 digits, which leaves room for a mark that puts rows after stored books.
    by_name.push(
        &[high, low, 1 << 63 | isbn, year, spelling],
        &Item::Row(row),
    )
}

pub(super) fn push_stored(
    by_name: &mut Sorted<Item>,
    book: Book,
    name: NameHash,
) -> Result<(), Error> {
    let [high, low] = name.halves();
    by_name.push(&[high, low, book.id as u64], &Item::Stored(book, name))
}

/// All that has one ISBN.
#[derive(Default)]
pub(super) struct IsbnGroup {
    title: Option<u64>,
    /// The file gives the ISBN to several titles, so it identifies none.
    shared: bool,
    stored: Option<(Book, NameHash)>,
    /// Unless the ISBN is shared: the rows so far.
    merged: Option<Listed>,
    /// If it is: how unlike the stored book the likeliest row is, and that row's title and name.
    likeliest: Option<([bool; 3], String, NameHash)>,
}

impl IsbnGroup {
    pub(super) fn add(
        &mut self,
        item: Item,
        by_name: &mut Sorted<Item>,
        report: &mut Report,
    ) -> Result<(), Error> {
        match (item, &mut self.merged) {
            (Item::Title(title), _) => self.shared |= *self.title.get_or_insert(title) != title,
            (Item::Stored(book, name), _) => self.stored = Some((book, name)),
            (Item::Row(row), Some(merged)) => merged.merge(row, report)?,
            (Item::Row(row), None) if !self.shared => self.merged = Some(row),
            (Item::Row(mut row), None) => {
                if let Some(isbn) = row.book.isbn.take() {
                    report.counts.dropped += 1;
                    let why = "the file gives it to several titles";
                    report.remark(row.line, format!("dropped the ISBN {isbn}: {why}"))?;
                }
                self.consider(&row);
                push_row(by_name, row)?;
            }
        }
        Ok(())
    }

    /// The catalogue may have one volume of a set under the set's ISBN and bare title.
    fn consider(&mut self, row: &Listed) {
        let Some((stored, name)) = &self.stored else {
            return;
        };
        let (title, stored_title) = (fold(&row.book.title), fold(&stored.title));
        let bare = row.details.bare_title.as_deref().map(fold);
        if title == stored_title || bare == Some(stored_title.clone()) {
            let unlike = [
                row.name != *name,
                title != stored_title,
                row.book.year != stored.year,
            ];
            let candidate = Some((unlike, title, row.name));
            self.likeliest = self.likeliest.take().into_iter().chain(candidate).min();
        }
    }

    pub(super) fn end(self, by_name: &mut Sorted<Item>, plan: &mut Plan) -> Result<(), Error> {
        match (self.merged, self.stored) {
            (Some(listed), Some((stored, _))) => plan.decide(listed, Some(stored)),
            (Some(listed), None) => push_row(by_name, listed),
            (None, Some((stored, own))) => push_stored(
                by_name,
                stored,
                self.likeliest.map_or(own, |(.., name)| name),
            ),
            (None, None) => Ok(()),
        }
    }
}

/// All that has one title and author, and is not yet matched.
#[derive(Default)]
pub(super) struct NameGroup {
    stored: Vec<Book>,
    listed: Vec<Listed>,
}

impl NameGroup {
    pub(super) fn add(&mut self, item: Item, plan: &mut Plan) -> Result<(), Error> {
        match (item, self.listed.last_mut()) {
            (Item::Title(_), _) => {}
            (Item::Stored(book, _), _) => self.stored.push(book),
            (Item::Row(row), Some(last)) if last.identity() == row.identity() => {
                last.merge(row, &mut plan.report)?;
            }
            (Item::Row(row), _) => {
                // With nothing to pair them with, books need not be kept.
                if self.stored.is_empty()
                    && let Some(last) = self.listed.pop()
                {
                    plan.decide(last, None)?;
                }
                self.listed.push(row);
            }
        }
        Ok(())
    }

    pub(super) fn end(self, plan: &mut Plan) -> Result<(), Error> {
        let mut pairs = editions::pair(&self.listed, self.stored).into_iter();
        let mut listed = self.listed.into_iter();
        listed.try_for_each(|listed| plan.decide(listed, pairs.next().flatten()))
    }
}
