//! The rows and stored books that sorting has brought together, under one ISBN or under one title.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Error;
use super::editions::{self, Found};
use super::identity::{NO_AUTHOR, Name, title_hash};
use super::listed::Listed;
use super::plan::Plan;
use super::report::Report;
use super::sorted::Sorted;
use crate::domain::Book;

/// Under one ISBN or title, these sort in this order.
#[derive(Serialize, Deserialize)]
pub(super) enum Item {
    /// The hash of a row's title. These show whether an ISBN is shared before its first row comes.
    Title(u64),
    /// The author of a book that its ISBN has matched. It still counts among those of its title, or
    /// an interrupted import would go on in another way.
    Author(u64),
    /// A book of the catalogue, and the name under which it is looked for.
    Stored(Book, Name),
    Row(Listed),
}

pub(super) fn push_row(by_title: &mut Sorted<Item>, row: Listed) -> Result<(), Error> {
    let mut key = row.identity();
    // Stored books have 0 here, and so come first.
    key[1] |= 1;
    by_title.push(&key, &Item::Row(row))
}

pub(super) fn push_stored(
    by_title: &mut Sorted<Item>,
    book: Book,
    name: Name,
) -> Result<(), Error> {
    by_title.push(&[name.title, 0, book.id as u64], &Item::Stored(book, name))
}

/// All that has one ISBN.
#[derive(Default)]
pub(super) struct IsbnGroup {
    title: Option<u64>,
    /// The file gives the ISBN to several titles, so it identifies none.
    shared: bool,
    stored: Option<(Book, Name)>,
    /// Unless the ISBN is shared: the rows so far.
    merged: Option<Listed>,
    /// If it is: how unlike the stored book the likeliest row is, and that row's name.
    likeliest: Option<([bool; 3], Name)>,
}

impl IsbnGroup {
    pub(super) fn add(
        &mut self,
        item: Item,
        by_title: &mut Sorted<Item>,
        report: &mut Report,
    ) -> Result<(), Error> {
        match (item, &mut self.merged) {
            (Item::Title(title), _) => self.shared |= *self.title.get_or_insert(title) != title,
            (Item::Author(_), _) => {}
            (Item::Stored(book, name), _) => self.stored = Some((book, name)),
            (Item::Row(row), Some(merged)) => merged.merge(row, report)?,
            (Item::Row(row), None) if !self.shared => self.merged = Some(row),
            (Item::Row(mut row), None) => {
                if let Some(isbn) = row.book.isbn.take() {
                    report.counts.dropped += 1;
                    let why = "the file gives it to several titles";
                    let text = format!("dropped the ISBN {isbn}: {why}");
                    report.remark(row.line, &format!("dropped an ISBN: {why}"), text)?;
                }
                self.consider(&row);
                push_row(by_title, row)?;
            }
        }
        Ok(())
    }

    /// The catalogue may have one volume of a set under the set's ISBN and bare title.
    fn consider(&mut self, row: &Listed) {
        let Some((stored, name)) = &self.stored else {
            return;
        };
        let bare = row.details.bare_title.as_deref().map(title_hash);
        if row.name.title == name.title || bare == Some(name.title) {
            let unlike = [
                row.name != *name,
                row.name.title != name.title,
                row.book.year != stored.year,
            ];
            let candidate = Some((unlike, row.name));
            self.likeliest = self.likeliest.take().into_iter().chain(candidate).min();
        }
    }

    pub(super) fn end(self, by_title: &mut Sorted<Item>, plan: &mut Plan) -> Result<(), Error> {
        match (self.merged, self.stored) {
            // A mistyped ISBN must not turn one book, with its loans, into another.
            (Some(listed), Some((stored, name)))
                if listed.name.title != name.title && listed.name.has_other_author(name) =>
            {
                let id = stored.id;
                let differences = listed.differences(&stored).join(", and ");
                let why = format!("its ISBN is that of book {id}, which has {differences}");
                plan.report.skip(listed.line, why)?;
                push_stored(by_title, stored, name)
            }
            (Some(listed), Some((stored, name))) => {
                let author = match listed.name.author {
                    NO_AUTHOR => name.author,
                    author => author,
                };
                by_title.push(&[listed.name.title, 0, 0], &Item::Author(author))?;
                plan.add(listed, Some(stored))
            }
            (Some(listed), None) => push_row(by_title, listed),
            (None, Some((stored, own))) => push_stored(
                by_title,
                stored,
                self.likeliest.map_or(own, |(.., name)| name),
            ),
            (None, None) => Ok(()),
        }
    }
}

/// All that has one title, and is not yet matched.
#[derive(Default)]
pub(super) struct TitleGroup {
    other_authors: BTreeSet<u64>,
    stored: Vec<(Book, Name)>,
    listed: Vec<Listed>,
}

impl TitleGroup {
    pub(super) fn add(&mut self, item: Item, plan: &mut Plan) -> Result<(), Error> {
        match (item, self.listed.last_mut()) {
            (Item::Title(_), _) => {}
            (Item::Author(author), _) => _ = self.other_authors.insert(author),
            (Item::Stored(book, name), _) => self.stored.push((book, name)),
            (Item::Row(row), Some(last)) if last.identity() == row.identity() => {
                last.merge(row, &mut plan.report)?;
            }
            (Item::Row(row), _) => {
                // With nothing to pair them with, books need not be kept.
                if self.stored.is_empty()
                    && let Some(last) = self.listed.pop()
                {
                    plan.add(last, None)?;
                }
                self.listed.push(row);
            }
        }
        Ok(())
    }

    pub(super) fn end(self, plan: &mut Plan) -> Result<(), Error> {
        let pairs = editions::pair(&self.listed, self.stored, self.other_authors);
        for (listed, found) in self.listed.into_iter().zip(pairs) {
            match found {
                Found::Book(book) => plan.add(listed, Some(book))?,
                Found::Nothing => plan.add(listed, None)?,
                Found::Perhaps(id) => {
                    let why = "they have one title, but not the same author, year or ISBN";
                    let text = format!("taken for a new book, but it may be book {id}: {why}");
                    let kind = format!("taken for a new book, but it may be a known one: {why}");
                    plan.report.remark(listed.line, &kind, text)?;
                    plan.add(listed, None)?;
                }
            }
        }
        Ok(())
    }
}
