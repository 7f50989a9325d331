//! What is stored beside a book so that it can be found.
//!
//! The index holds every short run of characters, a *gram*, of each folded word. A term can occur
//! in a book only if all of the term's grams do. The reverse does not hold, so the index only
//! proposes books, and each is then checked for the term itself.

use ring::digest::{SHA256, digest};

use crate::domain::fold;

/// How much of a title the `books_name` index holds, in characters.
pub(in crate::store) const HEAD_CHARS: usize = 32;
/// The indexed expression, which a query must repeat exactly.
pub(in crate::store) const HEAD: &str = "substr(title_key, 1, 32)";
/// More grams than this narrow a search by less than they cost.
const MAX_QUERY_GRAMS: usize = 16;

/// A book's folded title and author.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(in crate::store) struct Keys {
    pub(in crate::store) title: String,
    pub(in crate::store) author: String,
}

impl Keys {
    pub(in crate::store) fn new(title: &str, author: Option<&str>) -> Self {
        Self {
            title: fold(title),
            author: fold(author.unwrap_or_default()),
        }
    }

    /// Tells apart, inside the index, the many books whose titles start alike.
    pub(in crate::store) fn hash(&self) -> i64 {
        let digest = digest(
            &SHA256,
            format!("{}\n{}", self.title, self.author).as_bytes(),
        );
        i64::from_be_bytes(*digest.as_ref().first_chunk().expect("a digest is 32 bytes"))
    }

    /// The distinct grams, separated by spaces.
    pub(in crate::store) fn grams(&self) -> String {
        let words: Vec<_> = self
            .title
            .split(' ')
            .chain(self.author.split(' '))
            .map(letters)
            .collect();
        let grams = words
            .iter()
            .flat_map(|word| (1..=3).flat_map(|len| word.windows(len)));
        join(grams.filter(|gram| is_indexed(gram)), usize::MAX)
    }
}

/// Grams, separated by spaces, that every book with all of `terms` has. There may be none.
pub(super) fn query_grams(terms: &[&str]) -> String {
    let terms: Vec<_> = terms.iter().copied().map(letters).collect();
    let grams = terms.iter().flat_map(|term| {
        let dense_pairs = term
            .windows(2)
            .filter(|pair| pair.iter().copied().any(is_dense));
        term.windows(term.len().min(3)).chain(dense_pairs)
    });
    join(grams.filter(|gram| is_indexed(gram)), MAX_QUERY_GRAMS)
}

fn is_indexed(gram: &[char]) -> bool {
    match gram {
        // Most books have any given Latin letter, so a scan finds a page of them at once.
        [letter] => !letter.is_ascii_lowercase(),
        [_, _] => true,
        _ => !gram.iter().copied().any(is_dense),
    }
}

/// Whether `c` is of a script with thousands of characters, where two are as rare as a word.
fn is_dense(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{d7ff}' | '\u{20000}'..)
}

/// ASCII punctuation would split a gram in SQLite. Its wide forms do not, and folding frees them.
fn letters(word: &str) -> Vec<char> {
    let widen = |c: char| char::from_u32(u32::from(c) + 0xfee0).unwrap_or(c);
    word.chars()
        .map(|c| {
            if c.is_ascii_punctuation() {
                widen(c)
            } else {
                c
            }
        })
        .collect()
}

fn join<'a>(grams: impl Iterator<Item = &'a [char]>, limit: usize) -> String {
    let mut grams: Vec<_> = grams.collect();
    grams.sort_unstable();
    grams.dedup();
    let mut joined = String::new();
    for gram in grams.into_iter().take(limit) {
        joined.extend(gram);
        joined.push(' ');
    }
    joined.pop();
    joined
}
