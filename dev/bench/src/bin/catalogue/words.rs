//! Words and names, with the long tail that real ones have.

use fastrand::Rng;

const NOUNS: &str = "history life world love story book guide war man art night house time new \
    american introduction death stories poems secret last great little dark girl king city day \
    woman children family god heart home dead black science english modern complete lost blood \
    power theory journey years light letters first land murder shadow nature music fire water \
    game school tales moon sea management practice law society culture politics mind garden \
    summer river road white star magic queen dream education language century empire lady \
    stone wild island winter christmas handbook essays analysis development revolution mystery \
    adventures philosophy selected social economic public ancient golden return truth wind";
const GIVEN: &str = "john david robert james michael william richard mary paul peter thomas \
    charles susan george elizabeth mark stephen anne jane margaret barbara daniel sarah edward \
    andrew alan maria karen laura christopher helen joseph patricia jean linda frank anna";
const FAMILY: &str = "smith johnson williams brown jones miller davis wilson anderson taylor \
    thomas moore martin white lee clark king roberts lewis harris walker young scott green hall";
const ONSETS: &str = "s t r m c l d p b n h g f w v st k ch br tr pr sh gr th j cr cl fr sp z qu y";
const VOWELS: &str = "e a i o e a i o u ea ou ie ai ee oo y";
const ACCENTED: &str = "e a i o é u è ü á ö í ó ã å";
const CODAS: &str = "   n r s l  t  m nd ng ck st rt ll x";
const ENDINGS: &str = "    s  er ing on ed y tion al es ic ment son ly ness ity";

/// A rank below `n`, whose chance falls off as 1 / (rank + `flatness`).
fn zipf(rng: &mut Rng, n: usize, flatness: f64) -> usize {
    ((flatness * (n as f64 / flatness + 1.0).powf(rng.f64()) - flatness) as usize).min(n - 1)
}

/// Words in order of frequency.
pub(crate) struct Vocabulary(Vec<String>);

impl Vocabulary {
    pub(crate) fn english() -> Self {
        Self::new(1, NOUNS, VOWELS, 200_000)
    }

    pub(crate) fn accented() -> Self {
        Self::new(2, "", ACCENTED, 50_000)
    }

    pub(crate) fn given_names() -> Self {
        Self::new(3, GIVEN, VOWELS, 5_000)
    }

    pub(crate) fn family_names() -> Self {
        Self::new(4, FAMILY, VOWELS, 200_000)
    }

    /// Words of one to three of 4,000 Han characters.
    pub(crate) fn chinese() -> Self {
        let mut rng = Rng::with_seed(5);
        let han = |rng: &mut Rng| char::from_u32(0x4e00 + 5 * zipf(rng, 4_000, 10.0) as u32);
        let word = |_| {
            (0..rng.usize(1..=3))
                .filter_map(|_| han(&mut rng))
                .collect()
        };
        Self((0..30_000).map(word).collect())
    }

    /// Real words first, then ones made of syllables.
    fn new(seed: u64, real: &str, vowels: &str, len: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let parts = [ONSETS, vowels, CODAS, ENDINGS].map(|list| Vec::from_iter(list.split(' ')));
        let mut words: Vec<_> = real.split_whitespace().map(String::from).collect();
        while words.len() < len {
            let syllables = parts[..3].iter().cycle().take(3 * rng.usize(1..=2));
            let lists = syllables.chain(&parts[3..]);
            words.push(
                lists
                    .map(|list| list[zipf(&mut rng, list.len(), 6.0)])
                    .collect(),
            );
        }
        for word in &mut words {
            word[..1].make_ascii_uppercase();
        }
        Self(words)
    }

    pub(crate) fn pick(&self, rng: &mut Rng) -> &str {
        &self.0[zipf(rng, self.0.len(), 8.0)]
    }
}
