//! Reads one cell as text, an ISBN or a count, undoing what spreadsheets do to them.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::domain::{Isbn, book, fold, is_invisible};

/// A value, nothing, or why the cell cannot be read.
pub(super) type Reading<T> = Result<Option<T>, String>;

/// Why an ISBN such as `9.78044E+12` is dropped.
pub(super) const ROUNDED: &str =
    "a spreadsheet has rounded it; format the column as text, and enter the ISBN again";

/// Starts a workbook's cell that holds a date, a time or a percentage. Unicode keeps this code point
/// for a program's own use.
pub(super) const CONVERTED: &str = "\u{fdd0}";

/// The cell without padding, and without the `="…"` that keeps a spreadsheet from converting it.
pub(super) fn unwrap(cell: &str) -> &str {
    let cell = cell.strip_prefix(CONVERTED).unwrap_or(cell);
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}'));
    let formula = cell.strip_prefix("=\"").and_then(|c| c.strip_suffix('"'));
    formula.map_or(cell, str::trim)
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula, or that [`unwrap`] or
/// [`unescape`] would change.
pub(crate) fn escape(text: &str) -> String {
    let mark = if text.starts_with(needs_escape) {
        "'"
    } else {
        ""
    };
    format!("{mark}{text}")
}

pub(super) fn unescape(cell: &str) -> &str {
    let escaped = cell.strip_prefix('\'');
    escaped
        .filter(|rest| rest.starts_with(needs_escape))
        .unwrap_or(cell)
}

fn needs_escape(first: char) -> bool {
    "=+-@＝＋－＠'".contains(first) || is_invisible(first)
}

/// The cell on one line, with single spaces and composed accents.
pub(super) fn text(cell: &str) -> Cow<'_, str> {
    if cell.bytes().all(|byte| matches!(byte, b' '..=b'~')) && !cell.contains("  ") {
        return cell.into();
    }
    let words: Vec<_> = cell.split_whitespace().collect();
    words.join(" ").nfc().collect()
}

/// A title without the mark by which library systems announce a subtitle or an author, as in
/// `Kim :` and `a novel /`.
pub(super) fn without_end_mark(title: &str) -> &str {
    let marks = [" :", " /", " ;", " ="];
    let bare = marks.iter().find_map(|mark| title.strip_suffix(mark));
    bare.unwrap_or(title)
}

/// Whether a folded cell that should hold a number says that there is none.
pub(super) fn says_none(folded: &str) -> bool {
    let word = folded.trim_matches(['[', ']', '-', '–', '—', '?', '.', '\'', ' ']);
    matches!(
        word,
        "" | "n/a" | "na" | "nan" | "n.d" | "none" | "null" | "unknown" | "无" | "未知" | "不详"
    )
}

/// Reads the first ISBN in a cell. With `short`, the column may hold the 10-digit form.
pub(super) fn isbn(cell: &str, short: bool) -> Reading<Isbn> {
    let mut cell = fold(cell);
    cell.retain(|c| !is_invisible(c));
    if says_none(&cell) {
        return Ok(None);
    }
    one_isbn(&cell, short).map(Some).or_else(|reason| {
        // A part of a cell has never been a number, so it has lost no zeros.
        let parts = cell.split([',', ';', '|', '/', '(', ' ']);
        let mut found = parts.filter_map(|part| one_isbn(part, false).ok());
        found.next().map(Some).ok_or(reason)
    })
}

/// Reads the ISBN among identifiers such as `goodreads:234225,isbn:9780441013593`.
pub(super) fn isbn_among_identifiers(cell: &str) -> Reading<Isbn> {
    let mut pairs = cell.split(',');
    let value = pairs.find_map(|pair| pair.trim().strip_prefix("isbn:"));
    value.map_or(Ok(None), |value| isbn(value, false))
}

fn one_isbn(folded: &str, restore_zeros: bool) -> Result<Isbn, String> {
    let labels = ["isbn-13", "isbn-10", "isbn13", "isbn10", "isbn"];
    let unlabelled = labels.iter().find_map(|label| folded.strip_prefix(label));
    let text = unlabelled.unwrap_or(folded);
    let text = text.trim_matches(['[', ']', '\'', '"', ':', ' ']);
    let digits: Cow<str> = match text.split_once('e') {
        Some((mantissa, exponent)) if text.replace(',', ".").parse::<f64>().is_ok() => {
            let digits = mantissa.replace(['.', ','], "");
            let complete = mantissa.find(['.', ',']) == Some(1)
                && exponent.parse::<usize>() == Ok(digits.len() - 1);
            complete.then_some(digits).ok_or(ROUNDED)?.into()
        }
        _ => without_zero_fraction(text).map_or(text.into(), Cow::Owned),
    };
    // 9.78044E+12, saved again as a plain number, passes the checksum one time in ten.
    if digits.len() == 13 && digits.starts_with("97") && digits.ends_with("000000") {
        return Err(ROUNDED.into());
    }
    // Few ISBNs start with more than three zeros, whereas one in eleven short numbers would pass.
    let bare = digits.bytes().all(|b| b.is_ascii_digit() || b == b'x');
    if restore_zeros && bare && (7..10).contains(&digits.len()) {
        let restored = format!("{digits:0>10}").parse();
        return restored.map_err(|_| "it is too short, and leading zeros do not mend it".into());
    }
    digits.parse::<Isbn>().map_err(|error| error.to_string())
}

/// A volume as it stands in a title: `vol. 2` for `2` or `II`, and any other text as it is.
pub(super) fn volume(cell: &str) -> Option<String> {
    let text = text(cell);
    let folded = fold(cell);
    match whole_number(&folded) {
        _ if says_none(&folded) => None,
        Some(number) => Some(format!("vol. {number}")),
        None if folded.starts_with(|c: char| c.is_ascii_digit()) && folded.is_ascii()
            || folded.chars().all(|c| "ivxl".contains(c)) =>
        {
            Some(format!("vol. {text}"))
        }
        None => Some(text.into()),
    }
}

/// Reads a number of copies.
pub(super) fn copies(cell: &str) -> Reading<u32> {
    if let Ok(copies @ ..=book::MAX_COPIES) = cell.parse() {
        return Ok(Some(copies));
    }
    let cell = fold(cell);
    if says_none(&cell) {
        return Ok(None);
    }
    let units = ["copies", "copy", "pcs", "册", "冊", "本"];
    let number = units.iter().find_map(|unit| cell.strip_suffix(unit));
    let number = number.unwrap_or(&cell).trim_end();
    if number.ends_with("000") && number.rfind(['.', ',']) == number.len().checked_sub(4) {
        return Err("its last three zeros may be thousands or decimals".into());
    }
    let number = whole_number(number).ok_or("it is not a whole number")?;
    book::copies(number).map(Some).map_err(|e| e.reason)
}

/// Reads a folded whole number such as `1965`, `1965.0`, `1,965`, `1 965` or `1.965e3`.
pub(super) fn whole_number(text: &str) -> Option<i64> {
    let text = text.replace('\u{2212}', "-");
    if text.contains('e') {
        let number: f64 = text.replace(',', ".").parse().ok()?;
        return (number.fract() == 0.0).then_some(number as i64);
    }
    without_zero_fraction(&text)?.parse().ok()
}

/// The sign and digits of a number, without marks between thousands and without a fraction of zeros.
fn without_zero_fraction(text: &str) -> Option<String> {
    let mut groups: Vec<_> = text.split([',', '.', ' ', '\'']).collect();
    let is_zero_fraction = |group: &&str| {
        let after_point = text[..text.len() - group.len()].ends_with(['.', ',']);
        after_point && group.len() != 3 && group.bytes().all(|b| b == b'0')
    };
    if groups.last().is_some_and(is_zero_fraction) {
        groups.pop();
    }
    let (first, thousands) = groups.split_first()?;
    let first = first.strip_prefix('-').unwrap_or(first);
    let digits = |group: &str| !group.is_empty() && group.bytes().all(|b| b.is_ascii_digit());
    let grouped = first.len() <= 3 && thousands.iter().all(|g| g.len() == 3 && digits(g));
    (digits(first) && (thousands.is_empty() || grouped)).then(|| groups.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intact_isbn_is_found_in_any_wrapping() {
        for cell in [
            "441013597",
            "441013597.0",
            "'0441013597",
            "[0441013597]",
            "0441013597, 9780441013593",
            "0441013597 (pbk.)",
            "ISBN-13: 978 0 441 01359 3",
            "９７８０４４１０１３５９３",
            "9780441013593.00",
            "9,780,441,013,593",
            "9.780441013593E+12",
        ] {
            let isbn = isbn(cell, true).unwrap().unwrap();
            assert_eq!(isbn.to_string(), "9780441013593", "{cell}");
        }
    }

    #[test]
    fn a_damaged_isbn_is_never_guessed() {
        // Filled up with zeros, each of these has a good checksum.
        for cell in ["9.78030640616e+12", "9,78045E+12", "9780200000000"] {
            assert_eq!(isbn(cell, true), Err(ROUNDED.into()), "{cell}");
        }
        for cell in ["441013598", "19", "B000R34YKC", "12, 441013597"] {
            assert!(isbn(cell, true).is_err(), "{cell}");
        }
        assert!(isbn("441013597", false).is_err());
    }

    #[test]
    fn copies_are_whole_and_unambiguous() {
        for (cell, expected) in [("0", 0), ("2.0", 2), ("３册", 3), ("1,200", 1200)] {
            assert_eq!(copies(cell), Ok(Some(expected)), "{cell}");
        }
        assert_eq!(copies("n/a"), Ok(None));
        for cell in ["-1", "2.5", "2.000", "two", "1e99", "inf"] {
            assert!(copies(cell).is_err(), "{cell}");
        }
    }
}
