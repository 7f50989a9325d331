//! What a reader searches for.

use std::cmp::Reverse;

use super::book::MAX_TITLE_CHARS;
use super::{Invalid, Isbn, Words, field, fold, words};

/// A search of the catalogue. It finds the book with this ISBN or `#id`, if it is one, and every
/// book in whose [`search_text`](super::search_text) each of its terms occurs.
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
    /// The terms in the order in which they were typed.
    typed: Vec<String>,
    terms: Vec<String>,
    id: Option<i64>,
}

impl Query {
    /// How many matches a search counts, and how deep it pages.
    pub const CAP: i64 = 10_000;

    /// Accepts any text that could be a title.
    pub fn parse(q: &str) -> Result<Self, Invalid> {
        let text = field::optional_text("q", q, MAX_TITLE_CHARS)?.unwrap_or_default();
        let words = Words::of(&text);
        let typed: Vec<_> = match words.joined.parse::<Isbn>() {
            // Its groups of digits would each match all sorts of titles.
            Ok(_) => words.joined.split(' ').map(String::from).collect(),
            Err(_) => words::terms(&text),
        };
        let mut terms = typed.clone();
        terms.sort_unstable();
        terms.dedup();
        terms.sort_by_key(|term| Reverse(term.len()));
        let id = fold(&text)
            .strip_prefix('#')
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
            .and_then(|digits| digits.parse().ok());
        Ok(Self {
            words,
            typed,
            terms,
            id,
        })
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

    pub(super) fn typed(&self) -> &[String] {
        &self.typed
    }

    /// The book's id, if the whole query is a label such as `#123`.
    pub(crate) fn id(&self) -> Option<i64> {
        self.id
    }

    /// The ISBN that the whole query spells.
    pub(crate) fn isbn(&self) -> Option<Isbn> {
        let text = &self.words.joined;
        text.strip_prefix("isbn").unwrap_or(text).parse().ok()
    }
}
