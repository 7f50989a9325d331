//! Mending a query that finds nothing, with the words of books that look like it.

use std::cmp::Reverse;

use serde::Serialize;
use utoipa::ToSchema;

use super::words::ARTICLES;
use super::{Book, Page, Query, Words};

/// A longer query gets no suggestion, which bounds the work.
const MAX_QUERY_CHARS: usize = 250;
/// A word of this many letters may have two slips, and a shorter one has at most one.
const LONG_WORD: usize = 5;
/// Words that people add to a title and an author, besides the articles.
const STRAY_WORDS: [&str; 3] = ["by", "and", "&"];

/// How far a suggestion is from what was typed.
type Cost = usize;
/// For a term that is only a part of a word.
const PART: Cost = 1;
/// For a wrong, missing, extra or swapped letter, for wrong spacing, and for a stray word.
const SLIP: Cost = 2;
const MAX_COST: Cost = 5 * SLIP;

/// The answer to a search.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Matches {
    #[serde(flatten)]
    pub(crate) page: Page<Book>,
    /// Only when nothing matches: a nearby query that finds something.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub(crate) suggestion: Option<String>,
}

/// The terms of a query that may have been mistyped.
pub(crate) struct Mistyped<'a>(&'a [String]);

/// What could stand for some of the typed terms.
#[derive(Clone, Default)]
struct Mended {
    cost: Cost,
    words: Vec<String>,
}

impl<'a> Mistyped<'a> {
    /// `None` for an ISBN or any other number: one that is nearly the same is another book's.
    pub(crate) fn of(query: &'a Query) -> Option<Self> {
        let chars = || query.typed().iter().flat_map(|term| term.chars());
        let has_words = query.isbn().is_none() && chars().any(char::is_alphabetic);
        (has_words && chars().count() <= MAX_QUERY_CHARS).then(|| Self(query.typed()))
    }

    pub(crate) fn terms(&self) -> &[String] {
        self.0
    }

    /// The nearest query that finds one of `books`. Among equally near ones, a whole title wins, and
    /// then the query that most of the books lead to.
    pub(crate) fn suggestion(&self, books: &[Book]) -> Option<String> {
        let found = Vec::from_iter(books.iter().filter_map(|book| {
            let Mended { cost, words } = self.mend(book)?;
            let q = words.join(" ");
            let text = book.search_text();
            let query = Query::parse(&q).ok()?;
            let finds = !query.is_empty() && query.terms().iter().all(|term| text.contains(term));
            finds.then(|| (cost, is_title(&query, book), q))
        }));
        let support = |q: &str| found.iter().filter(|(.., other)| other == q).count();
        let best = found
            .iter()
            .min_by_key(|(cost, is_title, q)| (cost, Reverse((is_title, support(q)))));
        best.map(|(.., q)| q.clone())
    }

    /// The cheapest way to turn every term into words of `book`.
    fn mend(&self, book: &Book) -> Option<Mended> {
        let title = Words::of(&book.title);
        let author = Words::of(book.author.as_deref().unwrap_or_default());
        let texts = [&title.joined, &author.joined, &title.parts, &author.parts];
        let words = Vec::from_iter(texts.iter().flat_map(|text| text.split_whitespace()));

        // At `n` is the cheapest way for the first `n` terms.
        let mut best = vec![Some(Mended::default())];
        for (at, term) in self.0.iter().enumerate() {
            let alone = best[at]
                .as_ref()
                .and_then(|before| before.then(&mend_term(term, &words)?, 0));
            let with_previous = at.checked_sub(1).and_then(|previous| {
                let before = best[previous].as_ref()?;
                if words.contains(&&**term) && words.contains(&&*self.0[previous]) {
                    return None;
                }
                let whole = nearest(&format!("{}{term}", self.0[previous]), &words);
                before.then(&whole.filter(|whole| whole.words.len() == 1)?, SLIP)
            });
            best.push(cheapest([alone, with_previous]));
        }
        best.pop()?
    }
}

impl Mended {
    fn new(cost: Cost, words: &[&str]) -> Self {
        let words = words.iter().map(|&word| word.into()).collect();
        Self { cost, words }
    }

    fn then(&self, next: &Self, extra: Cost) -> Option<Self> {
        let cost = self.cost + next.cost + extra;
        let words = [&self.words[..], &next.words].concat();
        (cost <= MAX_COST).then_some(Self { cost, words })
    }
}

fn cheapest(ways: impl IntoIterator<Item = Option<Mended>>) -> Option<Mended> {
    ways.into_iter().flatten().min_by_key(|way| way.cost)
}

fn mend_term(term: &str, words: &[&str]) -> Option<Mended> {
    if words.contains(&term) {
        return Some(Mended::new(0, &[term]));
    }
    let synonym = match term {
        "&" => Some("and"),
        "and" => Some("&"),
        _ => None,
    };
    let synonym = synonym.filter(|word| words.contains(word));
    let is_stray = STRAY_WORDS.contains(&term) || ARTICLES.contains(&term);
    let is_part = !is_stray && words.iter().any(|word| word.contains(term));
    cheapest([
        synonym.map(|word| Mended::new(PART, &[word])),
        is_stray.then(|| Mended::new(SLIP, &[])),
        nearest(term, words),
        is_part.then(|| Mended::new(PART, &[term])),
    ])
}

/// The word, or the run of words without their spaces, that is fewest slips from `term`.
fn nearest(term: &str, words: &[&str]) -> Option<Mended> {
    let len = term.chars().count();
    let allowed = if len >= LONG_WORD { 2 } else { 1 };
    let letters = letters_of(term);
    let mut ways = Vec::new();
    for first in 0..words.len() {
        let mut joined = String::new();
        for last in first..words.len() {
            joined.push_str(words[last]);
            let joined_len = joined.chars().count();
            if joined_len > len + allowed {
                break;
            }
            // Each letter that only the term has is a slip, and much quicker to count.
            let lacking = (letters & !letters_of(&joined)).count_ones() as usize;
            if joined_len + allowed < len || lacking > allowed {
                continue;
            }
            let slips = strsim::osa_distance(term, &joined);
            // With as many slips as letters, nothing of the term would be left.
            if slips <= allowed && slips < len {
                let is_unfinished = slips == 1 && joined.contains(term);
                let spelling = if is_unfinished { PART } else { slips * SLIP };
                let spacing = if last > first { SLIP } else { 0 };
                ways.push(Some(Mended::new(spelling + spacing, &words[first..=last])));
            }
        }
    }
    cheapest(ways)
}

/// A bit for each letter. Some letters share one.
fn letters_of(text: &str) -> u64 {
    text.chars()
        .fold(0, |bits, c| bits | 1 << (c as u32 % u64::BITS))
}

/// Whether the query is the book's title, up to a subtitle or the name of a series.
fn is_title(query: &Query, book: &Book) -> bool {
    let main = book.title.split([':', '(']).next().unwrap_or_default();
    Words::of(main).split_article().1 == query.title().1
}
