//! What an import tells its user.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::Error;
use super::sorted::Sorted;

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// How many remarks of one kind are printed, and how many lines one remark names.
pub(super) const LINES_NAMED: usize = 5;

/// Remarks on single lines, kept until the whole file is known to be readable, and the counts.
pub(super) struct Report {
    /// Each with its kind, if those of that kind are summed up.
    remarks: Sorted<(Option<String>, String)>,
    sums_up: bool,
    pub(super) lines: Lines,
    pub(super) counts: Counts,
}

/// Numbers the lines of all sheets in one run, and names them again for the user.
#[derive(Default)]
pub(super) struct Lines {
    /// Each sheet's name, after the number of lines that come before it.
    sheets: Vec<(u64, String)>,
    last: u64,
}

/// Each row is `skipped`, `merged` into another, or the first of a book that is `added` or `known`.
#[derive(Default)]
pub(super) struct Counts {
    pub(super) added: u64,
    pub(super) known: u64,
    pub(super) skipped: u64,
    pub(super) dropped: u64,
    pub(super) merged: u64,
    /// Known books that were changed.
    pub(super) updated: u64,
    /// Known books that still differ from their rows.
    pub(super) differing: u64,
    /// Of the added and known books together, as the file has them.
    pub(super) copies: u64,
    /// Whether any row gave a number of copies.
    pub(super) has_numbers: bool,
}

impl Report {
    pub(super) fn new(sums_up: bool) -> Self {
        Self {
            remarks: Sorted::new(),
            sums_up,
            lines: Lines::default(),
            counts: Counts::default(),
        }
    }

    /// After the first few of one `kind`, remarks are only counted.
    pub(super) fn remark(&mut self, line: u64, kind: &str, text: String) -> Result<(), Error> {
        let kind = self.sums_up.then(|| kind.into());
        self.remarks.push(&[line], &(kind, text))
    }

    /// A remark that is printed however many there are.
    pub(super) fn always(&mut self, line: u64, text: String) -> Result<(), Error> {
        self.remarks.push(&[line], &(None, text))
    }

    pub(super) fn skip(&mut self, line: u64, why: impl fmt::Display) -> Result<(), Error> {
        self.counts.skipped += 1;
        self.always(line, format!("skipped the row: {why}"))
    }

    /// Prints the remarks in order of line.
    pub(super) fn print(self) -> Result<(Lines, Counts), Error> {
        let mut kinds = BTreeMap::<String, usize>::new();
        for remark in self.remarks.finish()? {
            let (line, (kind, text)) = remark?;
            if let Some(kind) = kind {
                let count = kinds.entry(kind).or_default();
                *count += 1;
                if *count > LINES_NAMED {
                    continue;
                }
            }
            say(format!("{}: {text}", self.lines.name(line)));
        }
        for (kind, count) in kinds.iter().filter(|(_, count)| **count > LINES_NAMED) {
            say(format!(
                "{count} lines in all, which --all-remarks lists: {kind}"
            ));
        }
        Ok((self.lines, self.counts))
    }
}

impl Lines {
    pub(super) fn begin(&mut self, sheet: Option<&str>) {
        let name = sheet.unwrap_or_default().into();
        self.sheets.push((self.last, name));
    }

    /// The number for a line of the sheet that was begun last.
    pub(super) fn number(&mut self, line: u64) -> u64 {
        self.last = line + self.sheets.last().map_or(0, |(before, _)| *before);
        self.last
    }

    pub(super) fn sheet(&self, number: u64) -> usize {
        self.sheets.partition_point(|(before, _)| *before < number) - 1
    }

    pub(super) fn name(&self, number: u64) -> String {
        match &self.sheets[self.sheet(number)] {
            _ if self.sheets.len() == 1 => format!("line {number}"),
            (before, sheet) => format!("line {} of {sheet:?}", number - before),
        }
    }

    /// Names the first few of `count` lines.
    pub(super) fn list(&self, numbers: &[u64], count: u64) -> String {
        let list = Vec::from_iter(numbers.iter().map(|&number| self.name(number))).join(", ");
        match count - numbers.len() as u64 {
            0 => list,
            more => format!("{list} and {more} more"),
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            added,
            known,
            skipped,
            dropped,
            merged,
            updated,
            differing,
            copies,
            has_numbers,
        } = self;
        write!(
            f,
            "added {added}, already known {known}, rows skipped {skipped}, values dropped {dropped}"
        )?;
        let others = [
            ("rows merged", merged),
            ("updated", updated),
            ("left different", differing),
        ];
        let mut others = others.into_iter().filter(|(_, count)| **count > 0);
        others.try_for_each(|(what, count)| write!(f, ", {what} {count}"))?;
        write!(f, ", copies {copies}")?;
        if !has_numbers {
            write!(f, " (one a row: no column gave copies)")?;
        }
        Ok(())
    }
}

/// Shows that a long import is alive.
pub(super) struct Progress(Instant);

impl Progress {
    pub(super) fn new() -> Self {
        Self(Instant::now())
    }

    pub(super) fn show(&mut self, text: fmt::Arguments<'_>) {
        if self.0.elapsed() >= PROGRESS_EVERY {
            say(text.to_string());
            self.0 = Instant::now();
        }
    }
}

/// One write a line. A closed standard error, as after `2>&1 | head`, does not stop the import.
pub(super) fn say(line: String) {
    _ = io::stderr().write_all((line + "\n").as_bytes());
}
