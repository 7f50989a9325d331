//! What a reader searches for.

use super::book::MAX_TITLE_CHARS;
use super::{Invalid, Isbn, field, fold};

/// A search of the catalogue. It finds the book with this ISBN, if it is one, and every book in
/// whose title or author each of its terms occurs.
///
/// ```
/// use libraryd::domain::Query;
///
/// let query = Query::parse("Misérables  HUGO")?;
/// assert_eq!(query.terms(), ["hugo", "miserables"]);
/// # Ok::<(), libraryd::domain::Invalid>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Query {
    text: String,
}

impl Query {
    /// How many matches a search counts, and how deep it pages.
    pub const CAP: i64 = 10_000;

    /// Accepts any text that could be a title.
    pub fn parse(q: &str) -> Result<Self, Invalid> {
        let text = field::optional_text("q", q, MAX_TITLE_CHARS)?.unwrap_or_default();
        Ok(Self { text: fold(&text) })
    }

    /// The whole query, folded. Titles that equal it rank first, then those that start with it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether this lists every book.
    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The distinct folded terms, sorted.
    pub fn terms(&self) -> Vec<&str> {
        let mut terms: Vec<_> = self.text.split_whitespace().collect();
        terms.sort_unstable();
        terms.dedup();
        terms
    }

    /// The ISBN that the whole query spells.
    pub(crate) fn isbn(&self) -> Option<Isbn> {
        self.text.parse().ok()
    }
}
