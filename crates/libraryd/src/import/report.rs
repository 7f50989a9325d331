//! What an import tells its user.

use std::fmt;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::Error;
use super::sorted::Sorted;

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// Remarks on single lines, kept until the whole file is known to be readable, and the counts.
pub(super) struct Report {
    remarks: Sorted<String>,
    pub(super) counts: Counts,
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
}

impl Report {
    pub(super) fn new() -> Self {
        Self {
            remarks: Sorted::new(),
            counts: Counts::default(),
        }
    }

    pub(super) fn remark(&mut self, line: u64, text: String) -> Result<(), Error> {
        self.remarks.push(&[line], &text)
    }

    /// Prints the remarks in order of line.
    pub(super) fn print(self) -> Result<Counts, Error> {
        for remark in self.remarks.finish()? {
            let (line, text) = remark?;
            say(format!("line {line}: {text}"));
        }
        Ok(self.counts)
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
        others.try_for_each(|(what, count)| write!(f, ", {what} {count}"))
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
