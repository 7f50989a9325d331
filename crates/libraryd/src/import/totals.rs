//! Tells a list's totals and headings from its books.

use super::entry::{Entry, Skipped};
use crate::domain::fold;

/// What a row of totals is called, and the end of a Markdown code block.
const LABELS: &str = "total|totals|grand total|subtotal|sum|summe|gesamt|合计|总计|合計|```";

/// The copies of the books so far, which a row of totals repeats.
#[derive(Default)]
pub(super) struct Totals {
    all: u64,
    since_last_total: u64,
}

impl Totals {
    /// Skips `entry` if it is surely a total, and marks it if it may be a total or a heading.
    /// `has_details` is whether the list has more columns than a title.
    pub(super) fn check(&mut self, entry: &mut Entry, has_details: bool) {
        let (Ok(book), details) = (&entry.book, &mut entry.details) else {
            return;
        };
        let copies = u64::from(book.copies);
        // Beside a total, the author's column may hold a count such as "12 titles".
        let is_count = |author: &str| author.starts_with(|c: char| c.is_ascii_digit());
        if !details.verbatim && book.isbn.is_none() && book.author.as_deref().is_none_or(is_count) {
            let title = details.bare_title.as_ref().unwrap_or(&book.title);
            let folded = fold(title);
            let has_label = folded.split([' ', ':']).any(is_label);
            let is_sum = copies > 1 && [self.all, self.since_last_total].contains(&copies);
            if is_label(folded.trim_end_matches(':')) && book.author.is_none()
                || has_label && is_sum
            {
                self.since_last_total = 0;
                entry.book = Err(Skipped::Footer(title.clone()));
                entry.dropped.clear();
                return;
            }
            let is_bare = book.author.is_none() && book.year.is_none() && details.numbers.is_none();
            details.may_be_no_book = has_label || is_bare && has_details;
        }
        // A heading adds nothing to the total below it.
        if details.numbers.is_some() || !details.may_be_no_book {
            self.all += copies;
            self.since_last_total += copies;
        }
    }
}

fn is_label(text: &str) -> bool {
    LABELS.split('|').any(|label| label == text)
}
