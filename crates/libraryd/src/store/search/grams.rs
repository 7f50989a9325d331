//! How text is cut up for the index, and how a search looks it up again.
//!
//! A book's text is its folded title between two marks, then its folded author. At each position of
//! it starts one *gram*: up to three characters and six bytes, which end early after a space. A
//! *phrase* occurs in the text exactly when grams that cover it occur at the right distances from
//! each other, so the index answers alone, with no look at the books. With the marks, "the title
//! starts with" and "the title is" are phrases too.
//!
//! Grams are stored, so a change here needs a migration that builds the index again.

use std::ops::RangeInclusive;

use ring::digest::{SHA256, digest};

use crate::domain::{Query, fold};

// Folded text has no white space but single spaces, so it never holds these marks.
const TITLE_START: char = '\t';
const TITLE_END: char = '\n';

const GRAM_CHARS: usize = 3;
const GRAM_BYTES: usize = 6;
pub(super) const GRAM_BITS: u32 = 8 * GRAM_BYTES as u32;

/// A gram's UTF-8, padded with zeros, so that all grams with one prefix form a range.
pub(super) type Gram = u64;

/// The text under which a book is indexed. Books with equal texts have the same title and author.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(in crate::store) struct Text(String);

impl Text {
    pub(in crate::store) fn new(title: &str, author: Option<&str>) -> Self {
        let (title, author) = (fold(title), fold(author.unwrap_or_default()));
        Self(format!("{TITLE_START}{title}{TITLE_END}{author} "))
    }

    pub(in crate::store) fn len(&self) -> usize {
        self.0.len()
    }

    /// A hash that stays the same in every release.
    pub(in crate::store) fn digest(&self) -> i64 {
        let digest = digest(&SHA256, self.0.as_bytes());
        i64::from_be_bytes(*digest.as_ref().first_chunk().expect("a digest is 32 bytes"))
    }

    /// Calls `visit` with each gram and its position. Short terms come at position 0, and may repeat.
    pub(super) fn for_each_gram(&self, mut visit: impl FnMut(Gram, usize)) {
        for (at, _) in self.0.char_indices().filter(|&(_, c)| !ends_gram(c)) {
            let gram = gram_at(&self.0, at);
            let bits = *starting_with(gram).start();
            visit(bits, at);
            let mut len = 0;
            for c in gram.chars().take(2).take_while(|&c| in_alphabet(c)) {
                len += c.len_utf8();
                visit(short(bits & !spare(len)), 0);
            }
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

/// Each of the terms occurs in the title or author.
pub(super) fn containing(query: &Query) -> Vec<Probe> {
    let mut terms = query.terms();
    // Long terms are the rare ones, and leave less work for the others.
    terms.sort_by_key(|term| std::cmp::Reverse(term.len()));
    let lead = |term| Some(TITLE_START.len_utf8() + query.text().find(term)?);
    terms
        .into_iter()
        .flat_map(|term| phrase(term, lead(term)))
        .collect()
}

pub(super) fn title_starts_with(folded: &str) -> Vec<Probe> {
    opening(&format!("{TITLE_START}{folded}"))
}

pub(super) fn title_is(folded: &str) -> Vec<Probe> {
    opening(&format!("{TITLE_START}{folded}{TITLE_END}"))
}

fn opening(text: &str) -> Vec<Probe> {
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
fn phrase(text: &str, lead: Option<usize>) -> Vec<Probe> {
    let mut start = Start::Anywhere;
    if let Some(term) = short_term(text) {
        let grams = term..=term;
        return vec![Probe {
            grams,
            offset: 0,
            start,
            lead: None,
        }];
    }
    let mut probes = Vec::new();
    let (mut offset, mut covered) = (0, 0);
    while covered < text.len() {
        let starts = text[offset..]
            .char_indices()
            .filter(|&(_, c)| !ends_gram(c));
        offset = starts
            .map(|(at, _)| offset + at)
            .take_while(|&at| at <= covered)
            .min_by_key(|&at| std::cmp::Reverse(at + gram_at(text, at).len()))
            .expect("a phrase starts with a gram");
        let gram = gram_at(text, offset);
        covered = offset + gram.len();
        let grams = starting_with(gram);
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

fn ends_gram(c: char) -> bool {
    c == ' ' || c == TITLE_END
}

fn gram_at(text: &str, at: usize) -> &str {
    let mut len = 0;
    for c in text[at..].chars().take(GRAM_CHARS) {
        if len + c.len_utf8() > GRAM_BYTES {
            break;
        }
        len += c.len_utf8();
        if ends_gram(c) {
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

/// Dozens or hundreds of common grams start with one or two letters of an alphabet, too many to read
/// for a term. So such a term has a gram of its own, behind a byte that UTF-8 does not use.
fn short_term(term: &str) -> Option<Gram> {
    let is_short = term.chars().nth(2).is_none() && term.chars().all(in_alphabet);
    is_short.then(|| short(*starting_with(term).start()))
}

fn short(letters: Gram) -> Gram {
    0xff << (GRAM_BITS - 8) | letters >> 8
}

fn in_alphabet(c: char) -> bool {
    c.len_utf8() <= 2 && !ends_gram(c) && c != TITLE_START
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_is_stored_does_not_change() {
        let text = Text::new("Été 三体", Some("X"));
        let mut grams = Vec::new();
        text.for_each_gram(|gram, at| grams.push(format!("{gram:012x}@{at}")));
        assert_eq!(
            grams.join(" "),
            "096574000000@0 657465000000@1 ff6500000000@0 ff6574000000@0 746520000000@2 \
             ff7400000000@0 ff7465000000@0 652000000000@3 ff6500000000@0 e4b889e4bd93@5 \
             e4bd930a0000@8 782000000000@12 ff7800000000@0"
        );
        assert_eq!(text.digest(), -8_607_251_092_450_347_509);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_query_is_refused_or_finds_itself_as_a_title(q in r"([a-c é三%\t]|\PC|.){0,12}") {
            let Some(query) = Query::parse(&q).ok().filter(|query| !query.is_empty()) else {
                return Ok(());
            };
            let mut grams = Vec::new();
            Text::new(&q, None).for_each_gram(|gram, at| grams.push((gram, at)));
            let text = query.text();
            for probe in [containing(&query), title_starts_with(text), title_is(text)].concat() {
                let position = probe.lead.unwrap_or(0) + probe.offset;
                let found = grams.iter().any(|(gram, at)| *at == position && probe.grams.contains(gram));
                prop_assert!(found, "{probe:?}");
            }
        }
    }

    #[test]
    fn a_phrase_ends_on_a_whole_gram() {
        let offsets = |text| Vec::from_iter(phrase(text, None).iter().map(|probe| probe.offset));
        assert_eq!(offsets("history"), [0, 3, 4]);
        assert_eq!(offsets("红楼梦"), [0, 3]);
        assert_eq!(offsets("\tthe sea\n"), [0, 2, 5, 6]);
    }
}
