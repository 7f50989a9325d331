//! The catalogue of `serve --sample`.

use super::{Options, Reader};
use crate::domain::NewBook;

/// A few dozen classics in several languages.
///
/// ```
/// assert!(libraryd::import::sample().iter().any(|book| book.title == "三体"));
/// ```
pub fn sample() -> Vec<NewBook> {
    let list = include_bytes!("sample.csv").as_slice();
    let entries = Reader::new(list, &Options::default()).expect("the sample has a header");
    entries.filter_map(|entry| entry.ok()?.book.ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_and_value_of_the_sample_is_read() {
        let list = include_str!("sample.csv");
        assert_eq!(sample().len(), list.lines().count() - 1);
        for entry in Reader::new(list.as_bytes(), &Options::default()).unwrap() {
            assert_eq!(entry.unwrap().dropped, []);
        }
    }
}
