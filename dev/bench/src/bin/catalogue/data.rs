//! A generated catalogue, and what readers search it for.

use std::path::Path;

use fastrand::Rng;
use libraryd::domain::{Isbn, NewBook};

use crate::words::Vocabulary;

/// `*` stands for a word.
const ENGLISH: &str = "*|* *|* *|* * *|The *|The * *|The * *|The * of *|The * of the *|A * of * *|\
    * and *|* in the * *|*: A * of * and *|* *: The * * of * *|* * (* *, #2)|* to * *|\
    The * * * for * *|*'s *|* * and the * of *: * * in * *";
const ROMANCE: &str = "* *|La * de *|Le * *|* et *|Die * der * *|El * de la *";
const CHINESE: &str = "*|**|**|***|*的*|**：***";

pub(crate) struct Catalogue {
    english: Vocabulary,
    accented: Vocabulary,
    chinese: Vocabulary,
    given: Vocabulary,
    family: Vocabulary,
    len: u64,
}

pub(crate) struct Search {
    pub(crate) kind: &'static str,
    pub(crate) q: String,
}

impl Catalogue {
    pub(crate) fn new(len: u64) -> Self {
        Self {
            english: Vocabulary::english(),
            accented: Vocabulary::accented(),
            chinese: Vocabulary::chinese(),
            given: Vocabulary::given_names(),
            family: Vocabulary::family_names(),
            len,
        }
    }

    /// Book number `n`: 80% English, 10% accented and 10% Chinese; 60% have an ISBN.
    pub(crate) fn book(&self, n: u64) -> NewBook {
        let rng = &mut Rng::with_seed(n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let name = |rng: &mut Rng| format!("{} {}", self.given.pick(rng), self.family.pick(rng));
        let (title, author) = match rng.u8(..10) {
            0 => (
                fill(CHINESE, &self.chinese, rng),
                fill("*|**", &self.chinese, rng),
            ),
            1 => (fill(ROMANCE, &self.accented, rng), name(rng)),
            2 => (
                fill(ENGLISH, &self.english, rng),
                [name(rng), name(rng)].join(", "),
            ),
            _ => (fill(ENGLISH, &self.english, rng), name(rng)),
        };
        // Distinct, and in no order: the multiplier has no factor in common with the modulus.
        let body = (n + 1) * 387_420_489 % 1_000_000_000;
        let isbn = (0..10).find_map(|check| format!("978{body:09}{check}").parse::<Isbn>().ok());
        NewBook {
            title,
            author: (rng.u8(..50) > 0).then_some(author),
            isbn: isbn.filter(|_| rng.u8(..10) < 6),
            year: Some(rng.i32(1900..2026)),
            copies: rng.u32(1..4),
        }
    }

    /// One row in a hundred repeats an earlier one.
    pub(crate) fn write_csv(&self, path: &Path) -> anyhow::Result<()> {
        let mut rng = Rng::with_seed(0);
        let mut writer = csv::Writer::from_path(path)?;
        for row in 0..self.len {
            let n = if rng.u8(..100) == 0 {
                rng.u64(..=row)
            } else {
                row
            };
            writer.serialize(self.book(n))?;
        }
        Ok(writer.flush()?)
    }

    /// Equally many of each kind. They are taken from random books, so a word is searched for as
    /// often as it occurs.
    pub(crate) fn searches(&self, count: usize, seed: u64) -> Vec<Search> {
        let mut rng = Rng::with_seed(seed);
        let mut searches = Vec::new();
        while searches.len() < count {
            let book = self.book(rng.u64(..self.len));
            let chinese = book.title.starts_with(|c| c >= '\u{4e00}');
            let words: Vec<_> = book.title.split(' ').collect();
            let word = words[rng.usize(..words.len())];
            let start = |len| book.title.chars().take(len).collect::<String>();
            let (kind, q) = match (searches.len() % 8, book.author) {
                (0, _) => ("one word", word.into()),
                (1, _) if words.len() > 1 => (
                    "two words",
                    words[rng.usize(..words.len() - 1)..][..2].join(" "),
                ),
                (2, _) => ("whole title", book.title.clone()),
                (3, Some(author)) => ("author", author),
                (4, Some(author)) => {
                    let family = author.rsplit(' ').next().unwrap_or_default();
                    ("word and name", format!("{word} {family}"))
                }
                (5, _) => ("first 1-8 letters", start(rng.usize(1..=8))),
                (6, _) if chinese => ("1-3 Han characters", start(rng.usize(1..=3))),
                (7, _) if word.len() > 4 && word.is_ascii() => {
                    let (head, tail) = word.split_at(rng.usize(1..word.len() - 1));
                    ("misspelt word", format!("{head}{}", &tail[1..]))
                }
                _ => continue,
            };
            searches.push(Search { kind, q });
        }
        searches
    }
}

fn fill(templates: &str, words: &Vocabulary, rng: &mut Rng) -> String {
    let templates: Vec<_> = templates.split('|').collect();
    let mut parts = templates[rng.usize(..templates.len())].split('*');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + words.pick(rng) + part)
}
