//! What a reader searches for.

use std::cmp::Reverse;

use super::book::MAX_TITLE_CHARS;
use super::{Invalid, Isbn, Words, field, words};

/// A search of the catalogue. It finds the book with this ISBN, if it is one, and every book in
/// whose [`search_text`](super::search_text) each of its terms occurs.
///
/// ```
/// use libraryd::domain::Query;
///
/// let query = Query::parse("Les Misérables, HUGO")?;
/// assert_eq!(query.terms(), ["miserables", "hugo", "les"]);
/// assert_eq!(query.title(), (Some("les"), "miserables hugo"));
/// # Ok::<(), libraryd::domain::Invalid>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Query {
    words: Words,
    terms: Vec<String>,
}

impl Query {
    /// How many matches a search counts, and how deep it pages.
    pub const CAP: i64 = 10_000;

    /// Accepts any text that could be a title.
    pub fn parse(q: &str) -> Result<Self, Invalid> {
        let text = field::optional_text("q", q, MAX_TITLE_CHARS)?.unwrap_or_default();
        let words = Words::of(&text);
        let mut terms = match words.joined.parse::<Isbn>() {
            // Its groups of digits would each match all sorts of titles.
            Ok(_) => words.joined.split(' ').map(String::from).collect(),
            Err(_) => words::terms(&text),
        };
        terms.sort_unstable();
        terms.dedup();
        terms.sort_by_key(|term| Reverse(term.len()));
        Ok(Self { words, terms })
    }

    /// The query read as a title: its leading article, and the rest. Titles that equal or start with
    /// the rest rank high.
    pub fn title(&self) -> (Option<&str>, &str) {
        self.words.split_article()
    }

    /// Whether this lists every book.
    pub(crate) fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// The distinct folded terms. The longest come first, since they tend to be the rarest.
    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    /// The ISBN that the whole query spells.
    pub(crate) fn isbn(&self) -> Option<Isbn> {
        let text = &self.words.joined;
        text.strip_prefix("isbn").unwrap_or(text).parse().ok()
    }
}
