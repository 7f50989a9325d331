//! When two titles, or two authors, are the same: when a search could not tell them apart.

use serde::{Deserialize, Serialize};

use super::entry::hash;
use crate::domain::Words;

/// The [`Name::author`] of a book that has none.
pub(super) const NO_AUTHOR: u64 = 0;

/// Hashes of a book's title and author, which are equal for all spellings of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Name {
    pub(super) title: u64,
    pub(super) author: u64,
}

impl Name {
    pub(super) fn of(title: &str, author: Option<&str>) -> Self {
        Self {
            title: title_hash(title),
            author: author.map_or(NO_AUTHOR, author_hash),
        }
    }

    pub(super) fn has_other_author(self, other: Self) -> bool {
        self.author != other.author && self.author != NO_AUTHOR && other.author != NO_AUTHOR
    }
}

/// Leaves out case, accents, punctuation, spaces and the article.
pub(super) fn title_hash(title: &str) -> u64 {
    let words = with_article_first(title).unwrap_or_else(|| words(title));
    let article = words.split_article().0.map_or(0, str::len);
    let mut letters = words.joined.into_bytes();
    letters.drain(..article);
    letters.retain(|&byte| byte != b' ');
    // `Year 1/2` is not `Year 12`, although `20,000` is `20000`.
    let numbers = title.split(|c: char| !c.is_numeric() && c != ',');
    let lengths = numbers.map(|number| number.chars().filter(|c| c.is_numeric()).count());
    let lengths = lengths.filter(|&length| length > 0);
    lengths.fold(hash(&letters), |before, length| hash(&(before, length)))
}

/// The words in any order, so that `Dahl, Roald` is `Roald Dahl`.
fn author_hash(author: &str) -> u64 {
    let words = words(author).joined;
    let hashes = words.split(' ').map(|word| hash(&word));
    hashes.fold(NO_AUTHOR, u64::wrapping_add)
}

/// What [`Words::of`] joins. Most text needs none of its rules, and is read several times faster here.
fn words(text: &str) -> Words {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric();
    if !text.bytes().any(is_word) || !text.bytes().all(|b| is_word(b) || b" ,:'-()".contains(&b)) {
        return Words::of(text);
    }
    let mut words = Words::default();
    words.joined.reserve(text.len());
    for byte in text.bytes() {
        if is_word(byte) || byte == b' ' && words.joined.ends_with(|c| c != ' ') {
            words.joined.push(byte.to_ascii_lowercase().into());
        }
    }
    words.joined.truncate(words.joined.trim_end().len());
    words
}

/// The words of `The Hobbit`, if the title is `Hobbit, The`. A subtitle or a volume may follow.
pub(super) fn with_article_first(title: &str) -> Option<Words> {
    let (head, tail) = title.split_once(',')?;
    let tail = tail.strip_prefix(' ')?;
    let (word, rest) = tail.split_at(tail.find([',', ':', '(']).unwrap_or(tail.len()));
    if word.trim_end().contains(' ') {
        return None;
    }
    let words = Words::of(&format!("{word} {head} {rest}"));
    words.split_article().0.is_some().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_title_are_equal_and_other_titles_are_not() {
        for (a, b) in [
            ("Gulliver’s Travels", "GULLIVERS TRAVELS"),
            ("Moby-Dick", "Moby Dick"),
            ("Iliad, The", "The Iliad"),
            ("Iliad, The: a poem, vol. 2", "Iliad: A Poem, vol 2"),
            ("20,000 Leagues", "20000 leagues"),
            ("Catch-22", "Catch 22"),
        ] {
            assert_eq!(title_hash(a), title_hash(b), "{a}");
        }
        for (a, b) in [
            ("Sums 1/2", "Sums 12"),
            ("C++", "C"),
            ("Reader A", "Reader"),
            ("Reader, A", "Reader, B"),
            ("Kim, the spy", "Kim spy"),
            ("?", "!"),
        ] {
            assert_ne!(title_hash(a), title_hash(b), "{a}");
        }
    }

    #[test]
    fn the_quick_way_gives_the_words_of_a_search() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let signs = b"aB1  ,:'-().";
        for len in (0..12).cycle().take(20_000) {
            let text =
                String::from_iter((0..len).map(|_| char::from(signs[rng.usize(..signs.len())])));
            assert_eq!(words(&text).joined, Words::of(&text).joined, "{text:?}");
        }
    }

    #[test]
    fn an_author_may_be_turned_around() {
        assert_eq!(author_hash("Wells, H.G."), author_hash("H. G. Wells"));
        assert_ne!(author_hash("Anne Brontë"), author_hash("Emily Brontë"));
    }
}
