//! What the first rows show about columns whose names mislead.

use super::columns::{Column, Header};
use super::names::Field;
use super::{cells, rows, year};

const ROWS: usize = 5_000;
/// A library seldom has more copies of a book, and a year or an id is usually larger.
const SMALL_COUNT: u32 = 999;
/// Years from 1 to this are a school's, or have lost their century.
const SMALL_YEAR: i32 = 99;

/// How many of a column's values are small numbers, and how many are not.
#[derive(Clone, Copy, Default)]
struct Tally {
    small: usize,
    other: usize,
}

pub(super) struct Survey(Vec<Tally>);

impl Survey {
    /// `text` starts at the first row below the header.
    pub(super) fn of(mut text: &[u8], header: &Header) -> Self {
        let mut tallies = vec![Tally::default(); header.names.len()];
        for _ in 0..ROWS {
            let row = rows::split(text, header.shape);
            text = &text[row.len..];
            let cells = row.cells.iter().zip(&mut tallies).enumerate();
            for (index, (cell, tally)) in cells {
                let cell = String::from_utf8_lossy(cell);
                match is_small(cells::unwrap(&cell), header.field_at(index)) {
                    Some(true) => tally.small += 1,
                    Some(false) => tally.other += 1,
                    None => {}
                }
            }
        }
        Self(tallies)
    }

    pub(super) fn has_only_small_years(&self, column: &Column) -> bool {
        let Tally { small, other } = self.0[column.index];
        column.field == Field::Year && small > 0 && other == 0
    }

    /// Whether a column that is not used might be the number of copies.
    pub(super) fn has_mostly_counts(&self, index: usize) -> bool {
        self.0[index].small > self.0[index].other
    }
}

/// `None` for a cell that shows nothing either way.
fn is_small(cell: &str, field: Option<Field>) -> Option<bool> {
    match field {
        Some(Field::Year) => Some((1..=SMALL_YEAR).contains(&year::read(cell).ok()??)),
        Some(_) => None,
        None => {
            let count = cells::copies(cell).transpose()?;
            Some(count.is_ok_and(|count| count <= SMALL_COUNT))
        }
    }
}
