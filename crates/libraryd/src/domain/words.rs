//! Text as a search sees it: folded, and cut into words without their punctuation.
//!
//! What this file computes is stored in the search index and with each member, so a change here
//! needs a migration that computes it again.

use icu_properties::props::{
    Dash, DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup, Script,
};
use icu_properties::{CodePointMapData, CodePointSetData};
use unicode_normalization::char::decompose_canonical;

use super::fold;

/// Ends the title in a [`search_text`]. Folded text has no white space but single spaces.
pub(crate) const TITLE_END: char = '\n';

pub(super) const ARTICLES: [&str; 13] = [
    "the", "a", "an", "le", "la", "les", "el", "los", "las", "il", "der", "die", "das",
];

/// The words of a text.
///
/// ```
/// use libraryd::domain::Words;
///
/// let words = Words::of("Spider-Man, by J. K. O’Brien");
/// assert_eq!(words.joined, "spiderman by jk obrien");
/// assert_eq!(words.parts, " - , spider man . . j k ' o brien");
/// ```
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Words {
    /// The words, with single spaces between them. Punctuation is left out, unless that is all
    /// there is. So are spaces between initials, and between Chinese, Japanese or Korean letters.
    pub joined: String,
    /// What else can be searched for, each after a space: the parts of the words that were joined,
    /// and the punctuation.
    pub parts: String,
}

impl Words {
    /// Folds `text` and cuts it up.
    pub fn of(text: &str) -> Self {
        let text = plain(text);
        let mut words = Self::default();
        let mut word: Vec<&str> = Vec::new();
        let mut parts = parts(&text).peekable();
        while let Some((gap, part)) = parts.next() {
            for punctuation in gap.split_whitespace() {
                push_word(&mut words.parts, punctuation);
            }
            if part.is_empty() {
                break;
            }
            // The O of O'Brien is no initial.
            let initial = is_initial(part) && parts.peek().is_none_or(|(gap, _)| *gap != "'");
            if word
                .last()
                .is_some_and(|last| !joins(last, gap, part, initial))
            {
                words.end_word(&mut word);
                words.joined.push(' ');
            }
            words.joined.push_str(part);
            word.push(part);
        }
        words.end_word(&mut word);
        if words.joined.is_empty() {
            words.joined = words.parts.trim_start().into();
        }
        words
    }

    fn end_word(&mut self, word: &mut Vec<&str>) {
        if word.len() > 1 {
            word.iter()
                .for_each(|part| push_word(&mut self.parts, part));
        }
        word.clear();
    }

    /// A leading article, if more follows it, and the rest.
    pub fn split_article(&self) -> (Option<&str>, &str) {
        match self.joined.split_once(' ') {
            Some((first, rest)) if ARTICLES.contains(&first) => (Some(first), rest),
            _ => (None, &self.joined),
        }
    }
}

/// All that a book is found by: its title without a leading article, a line end, and then every
/// other word. Each word has a space before it, and a space or the line end after it.
///
/// ```
/// use libraryd::domain::search_text;
///
/// assert_eq!(search_text("The Road", Some("C. Mc-Carthy")), " road\n the c mccarthy . - mc carthy ");
/// ```
pub fn search_text(title: &str, author: Option<&str>) -> String {
    let title = Words::of(title);
    let author = Words::of(author.unwrap_or_default());
    let (article, rest) = title.split_article();
    let mut text = format!(" {rest}{TITLE_END}");
    push_word(&mut text, article.unwrap_or_default());
    push_word(&mut text, &author.joined);
    text + &title.parts + &author.parts + " "
}

/// What must occur in a text for the query `q` to find it. Punctuation separates terms, so that
/// `spider-man` finds `Spider Man` too, except in `o'brien` and `j.k.`.
pub(super) fn terms(q: &str) -> Vec<String> {
    let text = plain(q);
    let mut terms: Vec<String> = Vec::new();
    for (gap, part) in parts(&text).filter(|(_, part)| !part.is_empty()) {
        match terms.last_mut() {
            Some(term) if gap == "'" || gap == "." && is_initial(part) => term.push_str(part),
            _ => terms.push(part.into()),
        }
    }
    if terms.is_empty() {
        terms.extend(text.split_whitespace().map(String::from));
    }
    terms
}

/// Whether a character is not shown, as with a soft hyphen or a direction mark.
pub(crate) fn is_invisible(c: char) -> bool {
    !c.is_ascii() && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

fn push_word(text: &mut String, word: &str) {
    if !word.is_empty() {
        text.push(' ');
        text.push_str(word);
    }
}

/// Folds, and then replaces each character that people do not type by what they type for it.
fn plain(text: &str) -> String {
    if text.is_ascii() && !text.contains('`') {
        return fold(text);
    }
    let mut plain = String::with_capacity(text.len());
    // Folding would make a space and an accent of ´.
    for c in fold(&text.replace('´', "'")).chars() {
        match c {
            '`' | '‘' | '’' | '‛' | '′' | 'ʹ' | 'ʻ' | 'ʼ' | 'ʾ' | 'ʿ' | '׳' => {
                plain.push('\'')
            }
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            // Letters in their own right, although Unicode writes them with an accent.
            'й' | 'ї' | 'ў' => plain.push(c),
            _ if c.is_ascii() => plain.push(c),
            _ if is_invisible(c) || is_optional_mark(c) => {}
            _ => plain.push(without_optional_marks(c)),
        }
    }
    plain
}

/// Accents, the vowel marks of Hebrew and Arabic, and the stroke that stretches an Arabic word.
/// In other scripts a mark makes another letter: が is not か.
fn is_optional_mark(c: char) -> bool {
    match c {
        '\u{300}'..='\u{36f}' | '\u{640}' => true,
        '\u{590}'..='\u{8ff}' => category(c) == GeneralCategory::NonspacingMark,
        _ => false,
    }
}

fn without_optional_marks(c: char) -> char {
    let mut base = None;
    let mut optional = c.is_alphabetic();
    decompose_canonical(c, |part| match base {
        None => base = Some(part),
        Some(_) => optional &= is_optional_mark(part),
    });
    base.filter(|_| optional).unwrap_or(c)
}

/// Each run of letters, digits and symbols, after the spaces and punctuation that precede it. The
/// last run may be empty.
fn parts(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (gap, rest) = text.split_at(text.find(|c| !separates(c)).unwrap_or(text.len()));
        let part;
        (part, text) = rest.split_at(rest.find(separates).unwrap_or(rest.len()));
        (!gap.is_empty() || !part.is_empty()).then_some((gap, part))
    })
}

fn separates(c: char) -> bool {
    match c {
        // Unicode calls these signs punctuation, but `C#` is not `C`, nor `100%` `100`.
        'a'..='z' | '0'..='9' | '#' | '%' | '&' | '*' | '@' | '\\' | '_' => false,
        ' ' => true,
        _ => {
            GeneralCategoryGroup::Punctuation.contains(category(c))
                || CodePointSetData::new::<Dash>().contains(c)
        }
    }
}

fn joins(before: &str, gap: &str, after: &str, after_is_initial: bool) -> bool {
    !gap.contains(' ')
        || gap == ". " && is_initial(before) && after_is_initial
        || before.ends_with(needs_no_spaces) && after.starts_with(needs_no_spaces)
}

fn is_initial(part: &str) -> bool {
    part.starts_with(char::is_alphabetic) && part.chars().nth(1).is_none()
}

fn needs_no_spaces(c: char) -> bool {
    let scripts = [
        Script::Han,
        Script::Hiragana,
        Script::Katakana,
        Script::Hangul,
    ];
    // The sign for a long vowel belongs to no one script.
    c == 'ー' || !c.is_ascii() && scripts.contains(&CodePointMapData::<Script>::new().get(c))
}

fn category(c: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(c)
}
