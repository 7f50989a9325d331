//! Finds the header, and which of its columns hold what.

use std::str::FromStr;

use clap::ValueEnum;
use memchr::memchr2;

use super::names::{Field, Known, heads_people, is_about_people};
use super::rows::{self, Row, Shape};
use super::survey::Survey;
use super::{Error, cells};
use crate::domain::fold;

/// How many lines down the header may be.
pub(super) const MAX_HEADER_LINE: usize = 100;

/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;

/// Every row pays for each column in use, however short it is.
const MAX_COLUMNS_A_FIELD: usize = 8;

/// The tab is first so that it wins for a lone title column, whose commas are then text.
const SEPARATORS: [u8; 4] = [b'\t', b',', b';', b'|'];

/// One `--column FIELD=HEADER`. With no header, the field is read from no column.
#[derive(Debug, Clone)]
pub(super) struct Mapping {
    field: Field,
    header: String,
}

/// A column that is used.
pub(super) struct Column {
    pub(super) field: Field,
    pub(super) index: usize,
    /// As the file spells it.
    pub(super) name: String,
}

/// What the header says about the rows below it.
pub(super) struct Header {
    pub(super) shape: Shape,
    /// Every column's name.
    pub(super) names: Vec<String>,
    /// In order of preference.
    pub(super) columns: Vec<Column>,
    /// Those that might hold a field, but are not used unless the user says so.
    doubtful: Vec<Column>,
    /// Those that are named as years, but are not used because their values are too small.
    small_years: Vec<Column>,
    /// The names of those that are not used, and hold small whole numbers.
    pub(super) counts: Vec<String>,
    /// Counted from 1.
    pub(super) line: usize,
    /// Where the header ends in the text that it was found in.
    pub(super) end: usize,
}

impl FromStr for Mapping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=');
        let parsed = parts.and_then(|(field, header)| {
            let field = Field::from_str(field.trim(), true).ok()?;
            let header = header.trim().into();
            Some(Self { field, header })
        });
        parsed.ok_or_else(|| {
            let fields = Vec::from_iter(Field::value_variants().iter().map(|field| label(*field)));
            format!(
                "must be FIELD=HEADER, where FIELD is one of {}",
                fields.join(", ")
            )
        })
    }
}

impl Header {
    /// Picks the line that names a title and the most other fields. The first line to say "Title"
    /// will not do: it may be the caption of the list.
    pub(super) fn find(text: &[u8], mappings: &[Mapping]) -> Result<Option<Self>, Error> {
        let mut best: Option<Self> = None;
        let mut start = 0;
        let mut people = None;
        for line in 1..=MAX_HEADER_LINE {
            for separator in SEPARATORS {
                let columns = usize::MAX;
                let row = rows::split(&text[start..], Shape { separator, columns });
                let header = Self::read(&row, line, start, separator, mappings);
                if heads_people(&header.names) {
                    people.get_or_insert_with(|| (line, shortened(&header.names)));
                }
                if best
                    .as_ref()
                    .map_or(header.merit().1 > 0, |best| header.beats(best))
                {
                    if let Some(first) = best.filter(|best| best.has_rows_before(start, text)) {
                        return Err(Error::TwoHeaders(first.line, line));
                    }
                    best = Some(header);
                }
            }
            let Some(len) = memchr2(b'\n', b'\r', &text[start..]) else {
                break;
            };
            start += len + 1 + usize::from(text[start + len..].starts_with(b"\r\n"));
        }
        // With no other field of a book, "Title" may be a caption, or Mr and Mrs.
        let is_weak = |best: &Self| best.merit() == (true, 1) && mappings.is_empty();
        if let Some((line, names)) = people.filter(|_| best.as_ref().is_some_and(is_weak)) {
            return Err(Error::NoTitleColumn { line, names });
        }
        let mut wanted = mappings.iter().filter(|mapping| !mapping.header.is_empty());
        let names = best.as_ref().map_or(&[][..], |best| &best.names);
        match wanted.find(|mapping| mapping.position(names).is_none()) {
            Some(missing) if best.is_some() => Err(Error::NoSuchColumn {
                wanted: missing.header.clone(),
                names: shortened(names),
            }),
            _ => best.map(Self::checked).transpose(),
        }
    }

    /// Whether a row below this header is one too. It is an error unless it only puts this one in
    /// other words, as the second line of a header in two languages does.
    pub(super) fn is_reworded_by(&self, row: &Row<'_>, line: usize) -> Result<bool, Error> {
        if row.cells.len() < 2 {
            return Ok(false);
        }
        let other = Self::read(row, line, 0, self.shape.separator, &[]);
        let heads_books = other.heads_books() && !other.is_a_row_of(self);
        if !heads_books && !heads_people(&other.names) {
            return Ok(false);
        }
        let mut places = 0..self.names.len().max(other.names.len());
        if places.all(|at| self.field_at(at) == other.field_at(at)) && !other.may_not_be_stock() {
            return Ok(true);
        }
        Err(Error::TwoHeaders(self.line, line))
    }

    fn read(row: &Row<'_>, line: usize, start: usize, separator: u8, mappings: &[Mapping]) -> Self {
        let name = |cell| cells::unwrap(&String::from_utf8_lossy(cell)).to_owned();
        let names = Vec::from_iter(row.cells.iter().take(MAX_COLUMNS).map(|cell| name(cell)));
        let column = |field, index: usize| {
            let name = names[index].clone();
            Column { field, index, name }
        };

        let mapped = |mapping: &Mapping| Some(column(mapping.field, mapping.position(&names)?));
        let mut columns = Vec::from_iter(mappings.iter().filter_map(mapped));
        let known = names.iter().map(|name| Known::look_up(name)).enumerate();
        let mut known = Vec::from_iter(known.filter_map(|(index, known)| Some((known?, index))));
        known.retain(|(known, index)| {
            columns.iter().all(|column| column.index != *index)
                && mappings
                    .iter()
                    .all(|mapping| mapping.field.kind() != known.field.kind())
        });
        known.sort_by_key(|(known, _)| known.rank);
        let mut fields = columns
            .iter()
            .map(|column| column.field)
            .chain(known.iter().map(|(known, _)| known.field));
        let has_author = fields.any(|field| field.kind() == Field::Author);

        let mut doubtful = Vec::new();
        for (known, index) in known {
            let better = columns.iter().filter(|column| column.field == known.field);
            match (known.vague, better.count()) {
                (false, ..MAX_COLUMNS_A_FIELD) => columns.push(column(known.field, index)),
                (true, 0) if doubtful.len() >= MAX_COLUMNS_A_FIELD => {}
                (true, 0) if known.is_settled_by(&names, has_author) => {
                    columns.push(column(known.field, index));
                }
                (true, 0) => doubtful.push(column(known.field, index)),
                _ => {}
            }
        }
        Self {
            shape: Shape {
                separator,
                columns: row.cells.len(),
            },
            names,
            columns,
            doubtful,
            small_years: Vec::new(),
            counts: Vec::new(),
            line,
            end: start + row.len,
        }
    }

    fn checked(self) -> Result<Self, Error> {
        if self.holding(Field::Title).next().is_none() {
            let line = self.line;
            let names = shortened(&self.names);
            return Err(Error::NoTitleColumn { line, names });
        }
        let titles = Vec::from_iter(self.holding(Field::Title).map(|column| fold(&column.name)));
        if let Some(pair) = titles.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Error::TwoTitles(pair[0].clone()));
        }
        if let [first, second, ..] = Vec::from_iter(self.holding(Field::Copies))[..] {
            return Err(Error::TwoCounts(first.name.clone(), second.name.clone()));
        }
        Ok(self)
    }

    /// Takes note of what the rows hold. A column that the user has chosen stays, as do an export's.
    pub(super) fn heed(&mut self, survey: &Survey, mappings: &[Mapping]) {
        let unused = self
            .unused()
            .filter(|(index, _)| survey.has_mostly_counts(*index));
        self.counts = shortened(&Vec::from_iter(unused.map(|(_, name)| name.clone())));
        let is_chosen = mappings.iter().any(|mapping| mapping.field == Field::Year);
        if !is_chosen && self.holding(Field::Verbatim).next().is_none() {
            let small = self
                .columns
                .extract_if(.., |column| survey.has_only_small_years(column));
            self.small_years = small.collect();
        }
    }

    /// Which columns are used and which are not, in lines for the user.
    pub(super) fn describe(&self) -> Vec<String> {
        let used = Vec::from_iter(self.columns.iter().map(|column| &column.name));
        let mut lines = vec![format!("line {} is the header; using {used:?}", self.line)];
        let ignored = Vec::from_iter(self.unused().map(|(_, name)| name));
        if !ignored.is_empty() {
            lines.push(format!("ignored columns: {ignored:?}"));
        }
        lines.extend(self.doubtful.iter().map(|Column { field, name, .. }| {
            let field = label(*field);
            format!(
                "{name:?} may or may not be the {field}; to use it, add --column {field}=HEADER"
            )
        }));
        lines.extend(self.small_years.iter().map(|Column { name, .. }| {
            format!(
                "every value in {name:?} is under 100, like a school year, so it is not taken for \
                 the year of publication; to use it, add --column year=HEADER"
            )
        }));
        lines
    }

    /// Whether it names people, as a list of loans does, or nothing of a book but its title.
    pub(super) fn may_not_be_stock(&self) -> bool {
        self.columns.len() == 1 || self.names.iter().any(|name| is_about_people(name))
    }

    pub(super) fn field_at(&self, index: usize) -> Option<Field> {
        let column = self.columns.iter().find(|column| column.index == index);
        column.map(|column| column.field)
    }

    /// The columns that have a name and no field.
    fn unused(&self) -> impl Iterator<Item = (usize, &String)> {
        let names = self.names.iter().enumerate();
        names.filter(|(index, name)| !name.is_empty() && self.field_at(*index).is_none())
    }

    fn holding(&self, field: Field) -> impl Iterator<Item = &Column> {
        self.columns
            .iter()
            .filter(move |column| column.field == field)
    }

    /// Whether it is more than a caption, or a book that is called `Title`.
    fn heads_books(&self) -> bool {
        matches!(self.merit(), (true, 2..))
    }

    /// Whether it only seems to name a title. Under a column of formats, `Book` is a value.
    fn is_a_row_of(&self, above: &Self) -> bool {
        let is_value = |title: &Column| {
            above.unused().any(|(index, _)| index == title.index)
                && Known::look_up(&title.name).is_some_and(|it| it.vague)
        };
        above.line < self.line
            && above.merit().0
            && self.merit().0
            && self.holding(Field::Title).all(is_value)
    }

    /// Whether its books would be lost to a header at `start`.
    fn has_rows_before(&self, start: usize, text: &[u8]) -> bool {
        let is_text = |byte: &u8| !byte.is_ascii_whitespace() && !SEPARATORS.contains(byte);
        let between = text.get(self.end..start).unwrap_or_default();
        self.heads_books() && between.iter().any(is_text)
    }

    /// Of two readings of one line, the one with more cells wins a tie. As a single cell,
    /// `Title (main),Shelf` would pass for a title with a remark.
    fn beats(&self, other: &Self) -> bool {
        let is_finer = self.line == other.line && self.shape.columns > other.shape.columns;
        self.merit() > other.merit() && !self.is_a_row_of(other)
            || self.merit() == other.merit() && is_finer
    }

    /// Whether it has a title, and how many columns it names. A line without a title is of use only
    /// for saying what is wrong.
    fn merit(&self) -> (bool, usize) {
        match self.holding(Field::Title).next() {
            Some(_) => (true, self.columns.len()),
            None => (false, self.columns.len() + self.doubtful.len()),
        }
    }
}

impl Mapping {
    pub(super) fn header(&self) -> Option<&str> {
        (!self.header.is_empty()).then_some(&self.header)
    }

    fn position(&self, names: &[String]) -> Option<usize> {
        let (header, folded) = (self.header()?, fold(&self.header));
        let exact = names.iter().position(|name| name == header);
        exact.or_else(|| names.iter().position(|name| fold(name) == folded))
    }
}

/// As `--column` names it.
fn label(field: Field) -> String {
    let value = field.to_possible_value();
    value.map_or_else(String::new, |value| value.get_name().into())
}

/// Enough of a header to show in an error.
fn shortened(names: &[String]) -> Vec<String> {
    let names = names.iter().filter(|name| !name.is_empty()).take(50);
    names.map(|name| name.chars().take(60).collect()).collect()
}
