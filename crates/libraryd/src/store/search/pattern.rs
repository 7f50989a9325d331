//! What a book's search text must hold, to match a query or to earn a rank.

use super::grams::{self, Probe};
use crate::domain::{Query, TITLE_END};

/// Phrases that must all occur. One that ends in a space may also end at the end of the title.
pub(super) struct Pattern {
    /// The phrase with which the text must start.
    opening: Option<String>,
    /// Each with the position that it would have in a title that starts with the whole query.
    anywhere: Vec<(String, Option<usize>)>,
}

impl Pattern {
    /// Each term occurs, if only inside a word.
    pub(super) fn containing(query: &Query) -> Self {
        let lead = |term| Some(1 + query.title().1.find(term)?);
        let terms = query.terms().iter();
        Self {
            opening: None,
            anywhere: terms.map(|term| (term.clone(), lead(term))).collect(),
        }
    }

    /// Each term is a whole word.
    pub(super) fn whole_words(query: &Query) -> Self {
        Self {
            opening: None,
            anywhere: query.terms().iter().map(|term| word(term)).collect(),
        }
    }

    /// The title starts with the query and then `end`. The book has the query's article too.
    pub(super) fn title(query: &Query, end: Option<char>) -> Self {
        let (article, rest) = query.title();
        let mut opening = format!(" {rest}");
        opening.extend(end);
        Self {
            opening: Some(opening),
            anywhere: article.map(word).into_iter().collect(),
        }
    }

    /// The look-ups in the index that decide this.
    pub(super) fn probes(&self) -> Vec<Probe> {
        let opening = self.opening.iter().flat_map(|text| grams::opening(text));
        let anywhere = self.anywhere.iter();
        opening
            .chain(anywhere.flat_map(|(text, lead)| grams::phrase(text, *lead)))
            .collect()
    }

    /// Decides without the index.
    pub(super) fn matches(&self, text: &str) -> bool {
        let spaced = text.replace(TITLE_END, " ");
        let opens = |opening: &String| {
            let at_title_end = opening.ends_with(' ') && spaced.starts_with(opening);
            at_title_end || text.starts_with(opening)
        };
        self.opening.iter().all(opens)
            && self
                .anywhere
                .iter()
                .all(|(phrase, _)| spaced.contains(phrase))
    }
}

fn word(term: &str) -> (String, Option<usize>) {
    (format!(" {term} "), None)
}
