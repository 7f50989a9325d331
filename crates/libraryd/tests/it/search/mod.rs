//! Search against a brute-force scan, on seeded random catalogues.

mod slips;

use std::collections::BTreeSet;

use fastrand::Rng;
use libraryd::domain::{Book, NewBook, Paging, Query, Words, fold, search_text};
use libraryd::store::Store;
use serde_json::json;

use crate::support::{Server, TestDatabase, book, on_both_stores};

on_both_stores!(
    search_agrees_with_a_scan,
    search_follows_edits_from_many_clients,
    the_cap_never_changes_the_ranking,
    what_counts_as_the_same_text,
    what_people_type_finds_what_is_stored,
    any_part_of_a_word_finds_it_whatever_its_punctuation,
    whole_words_rank_first_and_an_article_does_not_count,
    very_repetitive_books_are_searched_in_little_memory,
    any_query_is_answered_or_refused,
);

/// Few enough that terms often nearly match: one to four bytes a character, accents composed and
/// not, wide forms, and all that SQL or a query language could take for syntax.
const PIECES: &str = "a|a|b|ab|aba|A|é|e\u{301}|E|ß|ss|Ａ|ø|三|体|三体|の|が|か|ｶﾞ|한|글|\u{1112}\u{1161}|\
    й|и|Я|σ|Σ|क|ि|𠮷|😀|%|_|*|'|\"|\\|-|1|$1|.|. |,|’|\u{ad}|the |a |ё|œ| | | |\u{3000}|\t|\n";

fn text(rng: &mut Rng, most_pieces: usize) -> String {
    let pieces: Vec<_> = PIECES.split('|').collect();
    let len = rng.usize(1..=most_pieces);
    (0..len)
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

fn book_by(title: String, author: Option<String>) -> NewBook {
    NewBook {
        author,
        ..book(title)
    }
}

/// Every book, with its search text.
struct Scan(Vec<(Book, String)>);

/// Lower is better.
fn rank(query: &Query, book: &Book, text: &str) -> u8 {
    let is_word = |term: &str| text.split_whitespace().any(|word| word == term);
    let (article, typed) = query.title();
    let title = Words::of(&book.title);
    let rest = title.split_article().1.strip_prefix(typed);
    match rest.filter(|_| article.is_none_or(is_word)) {
        Some("") => 0,
        Some(rest) if rest.starts_with(' ') => 1,
        _ if query.terms().iter().all(|term| is_word(term)) => 2,
        Some(_) => 3,
        None => 4,
    }
}

impl Scan {
    fn new(db: &TestDatabase) -> Self {
        let with_text = |book: Book| {
            let text = search_text(&book.title, book.author.as_deref());
            (book, text)
        };
        Self(db.books().into_iter().map(with_text).collect())
    }

    /// Checks one page, and returns the number of matches.
    #[track_caller]
    fn check(&self, store: &mut Store, q: &str, paging: Paging) -> usize {
        let query = Query::parse(q).unwrap();
        let is_match = |(_, text): &&(Book, String)| query.terms().iter().all(|t| text.contains(t));
        let mut matches = Vec::from_iter(self.0.iter().filter(is_match));
        if !query.terms().is_empty() {
            matches.sort_by_cached_key(|(book, text)| (rank(&query, book, text), book.id));
        }
        let len = if paging.offset() < 10_000 {
            paging.size()
        } else {
            0
        };
        let page = matches
            .iter()
            .skip(paging.offset() as usize)
            .take(len as usize);
        let expected: Vec<_> = page.map(|(book, ..)| book.clone()).collect();

        let found = store.search(&Query::parse(q).unwrap(), paging).unwrap();
        assert_eq!(found.items, expected, "{q:?} {paging:?}");
        assert_eq!(found.total, matches.len().min(10_000) as i64, "{q:?}");
        assert_eq!(found.total_capped, matches.len() > 10_000, "{q:?}");
        matches.len()
    }

    /// Checks random text, whole titles, their starts, and slices of titles and authors.
    fn check_random(&self, store: &mut Store, rng: &mut Rng, count: usize) {
        let mut with_matches = 0;
        for _ in 0..count {
            let (book, ..) = &self.0[rng.usize(..self.0.len())];
            let both = format!("{} {}", book.title, book.author.as_deref().unwrap_or(""));
            let q = match rng.u8(..4) {
                0 => text(rng, 4),
                1 => book.title.clone(),
                2 => book.title.chars().take(rng.usize(1..6)).collect(),
                _ => both
                    .chars()
                    .skip(rng.usize(..8))
                    .take(rng.usize(1..9))
                    .collect(),
            };
            let paging = paging(rng.i64(0..5) / 3, rng.i64(1..=3).pow(3));
            with_matches += usize::from(self.check(store, &q, paging) > 0);
        }
        assert!((count / 2..count).contains(&with_matches), "{with_matches}");
    }
}

fn paging(page: i64, size: i64) -> Paging {
    Paging::new(Some(page), Some(size)).unwrap()
}

/// Adds books in batches whose ids straddle the index's blocks of 8,192, with empty blocks between.
fn add_scattered(db: &TestDatabase, rng: &mut Rng, batches: u32) {
    let mut store = db.open();
    for batch in 1..=batches {
        let mut random = |_| {
            book_by(
                format!("{}a", text(rng, 7)),
                rng.bool().then(|| text(rng, 4)),
            )
        };
        store
            .add_books(&Vec::from_iter((0..60).map(&mut random)))
            .unwrap();
        db.skip_book_ids(batch * 3 * 8_192 - 30);
    }
}

fn search_agrees_with_a_scan(db: &TestDatabase) {
    let mut store = db.open();
    let mut rng = Rng::with_seed(1);
    add_scattered(db, &mut rng, 10);
    Scan::new(db).check_random(&mut store, &mut rng, 600);
}

fn search_follows_edits_from_many_clients(db: &TestDatabase) {
    let mut store = db.open();
    let mut rng = Rng::with_seed(3);
    add_scattered(db, &mut rng, 2);
    let before = Scan::new(db);
    let servers = Server::replicas(db, &[]);
    std::thread::scope(|scope| {
        for (books, server) in before.0.chunks(30).zip(servers.iter().cycle()) {
            let client = **server;
            let mut rng = rng.fork();
            scope.spawn(move || {
                for (book, ..) in books {
                    let path = format!("/api/books/{}", book.id);
                    let new = format!("a{}", text(&mut rng, 7));
                    let reply = match rng.u8(..4) {
                        0 => client.request("DELETE", &path).send(),
                        1 => client.patch(&path, json!({"title": new})),
                        2 => client.patch(&path, json!({"author": new})),
                        _ => client.post("/api/books", json!({"title": new})),
                    };
                    assert!(reply.status < 300, "{reply:?}");
                }
            });
        }
    });
    let after = Scan::new(db);
    after.check_random(&mut store, &mut rng, 200);
    for (_, old_text) in &before.0 {
        after.check(&mut store, old_text, Paging::default());
    }
}

fn the_cap_never_changes_the_ranking(db: &TestDatabase) {
    let mut store = db.open();
    // 10,000 books have "x", 10,001 have "y", and the best for "sea" come last.
    let author = |n| match n {
        ..10_000 => Some("x y".into()),
        10_000 => Some("y".into()),
        _ => None,
    };
    let mut books = Vec::from_iter((0..10_200).map(|n| book_by(format!("{n} sea"), author(n))));
    books.extend(["Seal", "Sea", "S"].map(book));
    store.add_books(&books).unwrap();
    let scan = Scan::new(db);
    for (q, matches) in [
        ("x", 10_000),
        ("y", 10_001),
        ("sea", 10_202),
        ("s", 10_203),
        ("10199 SEA", 1),
    ] {
        for (page, size) in [(0, 1), (0, 20), (99, 100), (100, 100), (103, 97)] {
            assert_eq!(scan.check(&mut store, q, paging(page, size)), matches);
        }
    }
}

/// The scan shares `fold` with the index, so it cannot vouch for these.
fn what_counts_as_the_same_text(db: &TestDatabase) {
    let mut store = db.open();
    let titles = [
        "Les Misérables",
        "ながい",
        "なかい",
        "토지",
        "100% Ｗool",
        "9780441013593",
        "Dune",
    ];
    let mut books = titles.map(book);
    books[6].isbn = "0441013597".parse().ok();
    store.add_books(&books).unwrap();
    for (q, expected) in [
        ("SERAB", &[1][..]),
        ("が", &[2]),
        ("か", &[3]),
        ("지", &[4]),
        ("도", &[]),
        ("% wool", &[5]),
        ("_", &[]),
        ("0-441-01359-7", &[7]),
        ("9780441013593", &[7, 6]),
    ] {
        let page = store
            .search(&Query::parse(q).unwrap(), Paging::default())
            .unwrap();
        let ids: Vec<_> = page.items.iter().map(|book| book.id).collect();
        assert_eq!(
            (&ids[..], page.total),
            (expected, expected.len() as i64),
            "{q}"
        );
    }
}

fn what_people_type_finds_what_is_stored(db: &TestDatabase) {
    let spellings = [
        &[
            "Gulliver's Travels",
            "gulliver’s travels",
            "gullivers travels",
        ][..],
        &["O'Casey", "ocasey", "O´Casey"],
        &["H.G. Wells", "hg wells", "Wells, H.G.", "H. G. Wells"],
        &["The Trial", "\"the trial\"", "“the trial”", "«The Trial»"],
        &["Œuvres", "oeuvres"],
        &["Οδύσσεια", "οδυσσεια"],
        &["Мёртвые", "мертвые"],
        &["夏目 漱石", "夏目漱石"],
        &["Moby-Dick", "moby–dick", "moby\u{ad}dick", "mobydick"],
        &["كَلِيلَة", "كليلة"],
        &["שָׁלוֹם", "שלום"],
    ];
    let others = ["C++", "C#", "C", "50%", "500", "?", "мой", "мои"];
    let titles = [&spellings.concat()[..], &others].concat();
    db.open()
        .add_books(&Vec::from_iter(titles.into_iter().map(book)))
        .unwrap();
    let found = |q| BTreeSet::from_iter(db.titles(q));
    for group in spellings {
        for typed in group {
            assert_eq!(
                found(typed),
                group.iter().map(|title| title.to_string()).collect(),
                "{typed}"
            );
        }
    }
    for q in ["C++", "C#", "50%", "?", "мой", "мои"] {
        assert_eq!(db.titles(q), [q]);
    }
    assert_eq!(found("H.G.Wells").len(), 4);

    let api = Server::start(db, &[]);
    let pasted = "\u{202a}978-0441013593\u{202c}";
    api.post("/api/books", json!({"title": "Dune", "isbn": pasted}))
        .id();
    assert_eq!(db.titles(pasted), ["Dune"]);
}

/// Ignoring punctuation and marks must never lose a match that keeping them would give.
fn any_part_of_a_word_finds_it_whatever_its_punctuation(db: &TestDatabase) {
    let mut store = db.open();
    let mut rng = Rng::with_seed(4);
    let titles = Vec::from_iter((0..100).map(|_| format!("{}a", text(&mut rng, 8))));
    store
        .add_books(&Vec::from_iter(titles.iter().map(book)))
        .unwrap();
    for (id, title) in (1..).zip(titles).cycle().take(500) {
        let folded = Vec::from_iter(fold(&title).chars());
        let q = String::from_iter(
            folded
                .iter()
                .skip(rng.usize(..folded.len()))
                .take(rng.usize(1..7)),
        );
        let page = store
            .search(&Query::parse(&q).unwrap(), paging(0, 100))
            .unwrap();
        assert!(
            page.items.iter().any(|book| book.id == id),
            "{q:?} in {title:?}"
        );
    }
}

fn whole_words_rank_first_and_an_article_does_not_count(db: &TestDatabase) {
    let ranked = [
        "The Sea",
        "A Sea: Poems",
        "Deep-Sea Fish",
        "Seasons",
        "Research",
    ];
    db.open()
        .add_books(&Vec::from_iter(ranked.into_iter().rev().map(book)))
        .unwrap();
    assert_eq!(db.titles("sea"), ranked);
}

fn very_repetitive_books_are_searched_in_little_memory(db: &TestDatabase) {
    let mut books = vec![book_by("a".repeat(1_000), Some("a".repeat(2_000))); 1_500];
    books.extend(["b aaa", "aaa", "aaa b", "aa"].map(book));
    let mut store = db.open();
    store.add_books(&books).unwrap();
    let scan = Scan::new(db);
    for (q, matches) in [("aaa", 1_503), ("aaa b", 2), (&"a".repeat(1_000), 1_500)] {
        assert_eq!(scan.check(&mut store, q, Paging::default()), matches);
    }
    #[cfg(target_os = "linux")]
    {
        let api = Server::start(db, &[]);
        api.get("/api/books?q=b").expect(200);
        let before = api.peak_megabytes();
        api.get(&format!("/api/books?q={}", "a".repeat(1_000)))
            .expect(200);
        // Their list of `aaa` alone would take 36 MB when decoded.
        assert!(api.peak_megabytes() < before + 20);
    }
}

fn any_query_is_answered_or_refused(db: &TestDatabase) {
    let mut store = db.open();
    let mut rng = Rng::with_seed(2);
    let any_char = |rng: &mut Rng| {
        let limit = ['\u{ff}', '\u{33ff}', '\u{ffff}', char::MAX][rng.usize(..4)];
        rng.char(..=limit)
    };
    let texts = (0..300).map(|n| (0..=n % 9).map(|_| any_char(&mut rng)).collect::<String>());
    let mut texts: Vec<_> = texts.filter(|text| Query::parse(text).is_ok()).collect();
    // The longest query, of the character that folding expands the most.
    texts.push("\u{fdfa}".repeat(1_000));
    store
        .add_books(&Vec::from_iter(texts.iter().map(book)))
        .unwrap();
    let scan = Scan::new(db);
    for text in &texts {
        assert!(
            scan.check(&mut store, text, Paging::default()) > 0,
            "{text:?}"
        );
    }
}
