//! Tells a list's totals and headings from its books.

use super::cells::says_none;
use super::entry::{Entry, Skipped};
use crate::domain::fold;

/// What a row of totals is called, and the end of a Markdown code block.
const LABELS: &str = "total totals subtotal summe gesamt gesamtsumme 合计 总计 小计 合計 ```";
/// Words that go with a label, as in `Total number of books`.
const FILLERS: &str = "grand sub sum number no of books copies titles items general";

/// The copies of the books so far, which a row of totals repeats.
#[derive(Default)]
pub(super) struct Totals {
    all: u64,
    since_last_total: u64,
    /// Those of the latest book. A number that only repeats them is no sign of a total.
    last: u64,
}

impl Totals {
    /// Skips `entry` if it is surely a total, and marks it if it may be a total or a heading.
    /// `has_details` is whether the list has more columns than a title.
    pub(super) fn check(&mut self, entry: &mut Entry, has_details: bool) {
        let (Ok(book), details) = (&entry.book, &mut entry.details) else {
            return;
        };
        let copies = u64::from(book.copies);
        // Beside a total, the author's column may hold a dash, or a count such as "12 titles".
        let is_nobody = |author: &str| author.starts_with(char::is_numeric) || says_none(author);
        if !details.verbatim && book.isbn.is_none() && book.author.as_deref().is_none_or(is_nobody)
        {
            let title = details.bare_title.as_ref().unwrap_or(&book.title);
            let folded = fold(title);
            let words = folded.split([' ', ':', '.', '-']);
            let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
            let is_label = |word: &&str| is_in(LABELS, word);
            let has_label = words == ["sum"] || words.iter().any(is_label);
            let is_only_label =
                has_label && words.iter().all(|it| is_label(it) || is_in(FILLERS, it));
            let is_sum = copies > 1 && [self.all, self.since_last_total].contains(&copies);
            let sums_several = is_sum && copies != self.last;
            let is_total = if words == ["sum"] {
                sums_several
            } else if is_only_label {
                is_sum || book.year.is_none() && details.numbers != Some((1, 1))
            } else {
                // `Total Recall` is a book, whatever its number.
                is_sum && has_label && (folded.ends_with(':') || words.last().is_some_and(is_label))
            };
            if is_total {
                self.since_last_total = 0;
                entry.book = Err(Skipped::Footer(title.clone()));
                entry.dropped.clear();
                return;
            }
            let has_more =
                book.author.is_some() || details.numbers.is_some() || details.ignored != 0;
            let is_heading = has_details && !has_more && entry.dropped.is_empty();
            // The labels of most languages are unknown, so the sum alone is worth a remark.
            details.may_be_no_book =
                is_only_label || book.year.is_none() && (has_label || sums_several || is_heading);
            if details.may_be_no_book && is_sum {
                self.since_last_total = 0;
                return;
            }
        }
        // A heading adds nothing to the total below it.
        if details.numbers.is_some() || !details.may_be_no_book {
            self.all += copies;
            self.since_last_total += copies;
            self.last = copies;
        }
    }
}

fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
