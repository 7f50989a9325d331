//! How text is cut up for the index, and how a search looks it up again.
//!
//! At each position of a book's search text starts one *gram*: up to three characters and six bytes,
//! which end early at the end of a word. A *phrase* occurs in the text exactly when grams that cover
//! it occur at the right distances from each other, so the index answers alone, with no look at the
//! books. Words have a space on each side, so "is a whole word" is a phrase too.
//!
//! Grams are stored, so a change here needs a migration that builds the index again.

use std::ops::RangeInclusive;

use crate::domain::TITLE_END;

const GRAM_CHARS: usize = 3;
const GRAM_BYTES: usize = 6;
const SHORT_WORD_BYTES: usize = 4;
pub(super) const GRAM_BITS: u32 = 8 * GRAM_BYTES as u32;

/// A gram's UTF-8, padded with zeros, so that all grams with one prefix form a range.
pub(super) type Gram = u64;

/// Some phrases are made of such common grams that reading those would be slow. Each of these has a
/// gram of its own, which starts with a byte that UTF-8 does not use and is always at position 0.
#[derive(Clone, Copy)]
enum Shortcut {
    /// One or two letters of an alphabet, with which dozens or hundreds of grams start.
    Letters = 0xff,
    /// A whole word of up to [`SHORT_WORD_BYTES`].
    Word = 0xfe,
    /// Such a word at the start of the text.
    FirstWord = 0xfd,
}

impl Shortcut {
    fn gram(self, text: &str) -> Gram {
        (self as Gram) << (GRAM_BITS - 8) | starting_with(text).start() >> 8
    }

    fn probes(self, text: &str) -> Vec<Probe> {
        vec![Probe {
            grams: self.gram(text)..=self.gram(text),
            offset: 0,
            start: Start::Anywhere,
            lead: None,
        }]
    }
}

/// Calls `visit` with each gram and its position. A [`Shortcut`] may repeat.
pub(super) fn for_each_gram(text: &str, mut visit: impl FnMut(Gram, usize)) {
    for (index, word) in text.split_ascii_whitespace().enumerate() {
        if word.len() <= SHORT_WORD_BYTES {
            visit(Shortcut::Word.gram(word), 0);
            if index == 0 {
                visit(Shortcut::FirstWord.gram(word), 0);
            }
        }
    }
    for (at, _) in text
        .trim_end()
        .char_indices()
        .filter(|&(_, c)| c != TITLE_END)
    {
        let gram = gram_at(text, at);
        visit(*starting_with(gram).start(), at);
        let mut len = 0;
        for c in gram.chars().take(2).take_while(|&c| in_alphabet(c)) {
            len += c.len_utf8();
            visit(Shortcut::Letters.gram(&gram[..len]), 0);
        }
    }
}

/// One condition on a book: one of `grams` occurs `offset` bytes after the start of a phrase.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Probe {
    pub(super) grams: RangeInclusive<Gram>,
    pub(super) offset: usize,
    pub(super) start: Start,
    /// Where the phrase would start if the title started with the whole query, if the index can tell.
    pub(super) lead: Option<usize>,
}

/// Where a probe's phrase may start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Start {
    Anywhere,
    /// Wherever the probe before it found that it may.
    AsBefore,
    /// At the start of the text.
    AtZero,
}

/// The probes for a phrase at the start of the text.
pub(super) fn opening(text: &str) -> Vec<Probe> {
    if let Some(word) = short_word(text) {
        return Shortcut::FirstWord.probes(word);
    }
    let mut probes = phrase(text, None);
    // Many titles start alike, so the end goes first, unless it is a letter or two: a wide range.
    probes.reverse();
    probes.sort_by_key(|probe| probe.grams.end() - probe.grams.start() >= u32::MAX.into());
    for probe in &mut probes {
        probe.start = Start::AtZero;
    }
    probes
}

/// Covers `text` with as few and as long grams as possible.
pub(super) fn phrase(text: &str, lead: Option<usize>) -> Vec<Probe> {
    if let Some(word) = short_word(text) {
        return Shortcut::Word.probes(word);
    }
    if text.chars().nth(2).is_none() && text.chars().all(in_alphabet) {
        return Shortcut::Letters.probes(text);
    }
    let mut start = Start::Anywhere;
    let mut probes = Vec::new();
    let mut offset = 0;
    let mut covered = 0;
    while covered < text.len() {
        let starts = text[offset..].char_indices();
        offset = starts
            .map(|(at, _)| offset + at)
            .take_while(|&at| at <= covered)
            .min_by_key(|&at| std::cmp::Reverse(at + gram_at(text, at).len()))
            .expect("a phrase starts with a gram");
        let gram = gram_at(text, offset);
        covered = offset + gram.len();
        let grams = if covered == text.len() {
            ending(gram)
        } else {
            starting_with(gram)
        };
        probes.push(Probe {
            grams,
            offset,
            start,
            lead,
        });
        start = Start::AsBefore;
    }
    probes
}

/// Every gram of a whole word, with its offset from the space before the word.
pub(super) fn of_word(word: &str) -> Vec<(usize, RangeInclusive<Gram>)> {
    let text = format!(" {word} ");
    let starts = text.trim_end().char_indices();
    starts
        .map(|(at, _)| (at, ending(gram_at(&text, at))))
        .collect()
}

/// The grams that can stand for the last gram of a phrase.
fn ending(gram: &str) -> RangeInclusive<Gram> {
    let grams = starting_with(gram);
    match gram.strip_suffix(' ') {
        // The word may end the title. No text has a character between that mark and a space.
        Some(letters) => *starting_with(&format!("{letters}{TITLE_END}")).start()..=*grams.end(),
        None => grams,
    }
}

fn ends_word(c: char) -> bool {
    c == ' ' || c == TITLE_END
}

fn gram_at(text: &str, at: usize) -> &str {
    let mut len = 0;
    for c in text[at..].chars().take(GRAM_CHARS) {
        if len + c.len_utf8() > GRAM_BYTES {
            break;
        }
        len += c.len_utf8();
        if ends_word(c) && len > 1 {
            break;
        }
    }
    &text[at..at + len]
}

fn starting_with(prefix: &str) -> RangeInclusive<Gram> {
    let bits = prefix.bytes().fold(0, |bits, b| bits << 8 | Gram::from(b));
    let first = bits << (8 * (GRAM_BYTES - prefix.len()));
    first..=first | spare(prefix.len())
}

/// The bits of a gram after its first `len` bytes.
fn spare(len: usize) -> Gram {
    (1 << (8 * (GRAM_BYTES - len))) - 1
}

/// The word, if the phrase is one short word between spaces.
fn short_word(phrase: &str) -> Option<&str> {
    let word = phrase.strip_prefix(' ')?.strip_suffix(' ')?;
    (word.len() <= SHORT_WORD_BYTES && !word.contains(' ')).then_some(word)
}

fn in_alphabet(c: char) -> bool {
    c.len_utf8() <= 2 && !ends_word(c)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::domain::{Query, search_text};
    use crate::store::search::pattern::Pattern;

    #[test]
    fn what_is_stored_does_not_change() {
        let mut grams = Vec::new();
        for_each_gram(&search_text("Été 三体", Some("X")), |gram, at| {
            grams.push(format!("{gram:012x}@{at}"))
        });
        assert_eq!(
            grams.join(" "),
            "fe6574650000@0 fd6574650000@0 fe7800000000@0 \
             206574000000@0 657465000000@1 ff6500000000@0 ff6574000000@0 746520000000@2 \
             ff7400000000@0 ff7465000000@0 652000000000@3 ff6500000000@0 20e4b8890000@4 \
             e4b889e4bd93@5 e4bd930a0000@8 207820000000@12 782000000000@13 ff7800000000@0"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_query_is_refused_or_finds_itself_as_a_title(q in r"([a-c é三%\t.'-]|\PC|.){0,12}") {
            let Some(query) = Query::parse(&q).ok().filter(|query| !query.is_empty()) else {
                return Ok(());
            };
            let (text, mut grams) = (search_text(&q, None), Vec::new());
            for_each_gram(&text, |gram, at| grams.push((gram, at)));
            let titles = [None, Some(' '), Some(TITLE_END)].map(|end| Pattern::title(&query, end));
            for pattern in titles.into_iter().chain([Pattern::containing(&query)]) {
                prop_assert!(pattern.matches(&text));
                for probe in pattern.probes() {
                    let start = probe.lead.or((probe.start == Start::AtZero).then_some(0));
                    let is_placed = |at| start.is_none_or(|start| at == start + probe.offset);
                    let found = grams.iter().any(|(gram, at)| is_placed(*at) && probe.grams.contains(gram));
                    prop_assert!(found, "{probe:?}");
                }
            }
        }
    }

    #[test]
    fn a_phrase_ends_on_a_whole_gram() {
        let offsets = |text| Vec::from_iter(phrase(text, None).iter().map(|probe| probe.offset));
        assert_eq!(offsets("history"), [0, 3, 4]);
        assert_eq!(offsets("红楼梦"), [0, 3]);
        assert_eq!(offsets(" old sea\n"), [0, 2, 5, 6]);
    }
}
