//! Takes the year from a date in any spelling. The order of day and month never matters for that.

use super::cells::{Reading, says_none, whole_number};
use crate::domain::{book, fold};

pub(super) fn read(cell: &str) -> Reading<i32> {
    if let Ok(year @ 1..=2999) = cell.parse() {
        return Ok(Some(year));
    }
    let cell: String = fold(cell).chars().map(arabic_digit).collect();
    // Calibre writes "no date" as the first day of the year 101, in the local time zone.
    if says_none(&cell) || cell.starts_with("0101-01-01") || cell.starts_with("0100-12-31") {
        return Ok(None);
    }
    let year = match whole_number(&cell) {
        Some(number) => in_number(number).ok_or("it is not a year, nor a date that shows one")?,
        None => in_text(&cell).ok_or("it has no four-digit year before 3000")?,
    };
    // No calendar in use has a year 0, so it stands for "unknown".
    let year = book::year(year).map_err(|invalid| invalid.reason)?;
    Ok((year != 0).then_some(year))
}

/// A year, or a date written as `200801` or `20080131`.
fn in_number(number: i64) -> Option<i64> {
    let (year, month, day) = match number {
        // Above this it is a spreadsheet's day number, such as 9232 for a day of 1925.
        ..=2999 => return Some(number),
        100_000..=299_999 => (number / 100, number % 100, 1),
        10_000_000..=29_999_999 => (number / 10_000, number / 100 % 100, number % 100),
        _ => return None,
    };
    (month <= 12 && day <= 31).then_some(year)
}

fn in_text(text: &str) -> Option<i64> {
    let numbers = text.split(|c: char| !c.is_ascii_digit());
    let numbers: Vec<_> = numbers.filter(|digits| !digits.is_empty()).collect();
    let words: String = text.chars().filter(|c| c.is_alphabetic()).collect();
    let era = words.trim_start_matches("ca").trim_end_matches('年');
    let sign = match era {
        "bc" | "bce" | "cbc" | "cbce" | "vchr" | "avjc" | "公元前" | "紀元前" | "前" => -1,
        "ad" | "ce" | "公元" => 1,
        _ if words.ends_with("bc") || words.ends_with("bce") || words.contains('前') => {
            return None;
        }
        _ => {
            let year = numbers
                .iter()
                .find(|digits| matches!(digits.len(), 4 | 8))?;
            return in_number(year.parse().ok()?);
        }
    };
    Some(sign * numbers.first()?.parse::<i64>().ok()?)
}

/// Chinese and Japanese write a year digit by digit: 二〇〇八年.
fn arabic_digit(c: char) -> char {
    let mut digits = "〇一二三四五六七八九".chars().zip('0'..='9');
    digits.find(|&(han, _)| han == c).map_or(c, |(_, d)| d)
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn every_spelling_of_a_date_gives_its_year() {
        let spellings = "2008|2008.0|2,008|2.008|2\u{a0}008|2.008E+03|２００８|2008-1|2008.10|\
            1/31/2008|31.01.2008|5.2008|Jan 31, 2008|31 janvier 2008|2008年12月|二〇〇八年一月|\
            200801|20080131|20080131T120000|2008-01-31T23:00:00+0100|c2008|[2008?]|2008-2011";
        for cell in spellings.split('|') {
            assert_eq!(read(cell), Ok(Some(2008)), "{cell}");
        }
        for cell in ["-720.0", "−720", "720 BC", "c. 720 B.C.E.", "公元前720年"] {
            assert_eq!(read(cell), Ok(Some(-720)), "{cell}");
        }
        assert_eq!(read("AD 8"), Ok(Some(8)));
    }

    #[test]
    fn placeholders_are_no_year() {
        for cell in ["?", "n.d.", "0", "0000-00-00", "0101-01-01T00:00:00+00:00"] {
            assert_eq!(read(cell), Ok(None), "{cell}");
        }
    }

    #[test]
    fn a_century_is_never_guessed() {
        for cell in [
            "1/2/08",
            "Jan-08",
            "39448",
            "9232",
            "民国78年",
            "8th century BC",
        ] {
            assert!(read(cell).is_err(), "{cell}");
        }
    }
}
