//! Mistyped searches: how often they lead to the book that was meant, and how long that takes.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{bail, ensure};
use fastrand::Rng;
use libraryd::domain::{Book, Paging, Query};
use libraryd::store::{Database, Store};

use crate::setup::Setup;
use crate::times::Times;
use Kind::*;

#[derive(Debug, Clone, Copy)]
enum Kind {
    SlipInTitle,
    TwoSlipsInOneWord,
    SlipInAuthor,
    SlipInFamilyName,
    AmpersandForAnd,
    StrayWord,
    JoinedWords,
    SplitWord,
}

const KINDS: [Kind; 8] = [
    SlipInTitle,
    TwoSlipsInOneWord,
    SlipInAuthor,
    SlipInFamilyName,
    AmpersandForAnd,
    StrayWord,
    JoinedWords,
    SplitWord,
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many searches to mistype
    #[arg(long, default_value_t = 500)]
    searches: usize,
    /// Picks the books and the slips
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Use this libraryd database in place of the generated catalogue
    #[arg(long)]
    database: Option<String>,
    /// Print each search that misses its book
    #[arg(long)]
    misses: bool,
}

#[derive(Default)]
struct Tally {
    searches: usize,
    found: usize,
    /// Of the searches that match nothing, each with its suggestion.
    times: Times,
}

pub(crate) fn run(setup: &Setup, args: &Args) -> anyhow::Result<()> {
    let database = match &args.database {
        Some(database) => database.clone(),
        None => setup.warm().map(|()| setup.database("libraryd"))?,
    };
    let database: Database = database.parse().map_err(anyhow::Error::msg)?;
    let mut store = database.open()?;
    let mut rng = Rng::with_seed(args.seed);
    let mut kinds = BTreeMap::<_, Tally>::new();
    let mut all = Tally::default();
    let first_five = Paging::new(None, Some(5))?;
    while all.searches < args.searches {
        let kind = KINDS[all.searches % KINDS.len()];
        let book = any_book(&mut store, setup.books, &mut rng)?;
        let Some((right, typed)) = mistype(kind, &book, &mut rng) else {
            continue;
        };
        let query = Query::parse(&typed)?;
        let began = Instant::now();
        let mut page = store.search(&query, first_five)?;
        let suggestion = (page.total == 0)
            .then(|| store.suggest(&query))
            .transpose()?;
        let time = suggestion.is_some().then(|| began.elapsed());
        if let Some(Some(q)) = &suggestion {
            page = store.search(&Query::parse(q)?, first_five)?;
            ensure!(page.total > 0, "{q:?}, for {typed:?}, finds nothing");
        }
        // An author's name means any of the author's books.
        let is_author = matches!(kind, SlipInAuthor | SlipInFamilyName);
        let by_author = |other: &Book| other.author.as_ref().is_some_and(|by| by.contains(&right));
        let is_meant = |other: &Book| other.id == book.id || is_author && by_author(other);
        let is_found = page.items.iter().any(is_meant);
        if args.misses && !is_found {
            println!("{typed:?} for {right:?} gave {suggestion:?}");
        }
        for tally in [kinds.entry(format!("{kind:?}")).or_default(), &mut all] {
            tally.searches += 1;
            tally.found += usize::from(is_found);
            if let Some(time) = time {
                tally.times.push(time);
            }
        }
    }

    println!("| Search | Searches | Among the first five | Matched nothing | p50 ms | p95 ms |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (
        kind,
        Tally {
            searches,
            found,
            mut times,
        },
    ) in kinds.into_iter().chain([("All".into(), all)])
    {
        let empty = times.len();
        let p50 = times.ms(50);
        let p95 = times.ms(95);
        println!("| {kind} | {searches} | {found} | {empty} | {p50:.1} | {p95:.1} |");
    }
    Ok(())
}

/// One of the first `books` books.
fn any_book(store: &mut Store, books: u64, rng: &mut Rng) -> anyhow::Result<Book> {
    // Some rows of a list repeat a book, so the last pages may be empty.
    for _ in 0..100 {
        let paging = Paging::new(Some(rng.i64(0..books as i64)), Some(1))?;
        if let Some(book) = store.search(&Query::parse("")?, paging)?.items.pop() {
            return Ok(book);
        }
    }
    bail!("the catalogue has far fewer books than --books says")
}

/// The right text and the mistyped one, if the book allows this kind of slip.
fn mistype(kind: Kind, book: &Book, rng: &mut Rng) -> Option<(String, String)> {
    let title = book.title.split([':', '(']).next()?.trim();
    let author = book.author.as_deref()?.split(',').next()?;
    let right = match kind {
        SlipInAuthor => author,
        SlipInFamilyName => author.rsplit(' ').next()?,
        _ => title,
    };
    let mut words = Vec::from_iter(right.split(' ').map(String::from));
    let at = rng.usize(..words.len());
    let is_word = words[at].bytes().all(|byte| byte.is_ascii_alphabetic());
    let len = if is_word { words[at].len() } else { 0 };
    match kind {
        SlipInTitle | SlipInAuthor | SlipInFamilyName if len >= 4 => slip(&mut words[at], rng),
        TwoSlipsInOneWord if len >= 7 => (0..2).for_each(|_| slip(&mut words[at], rng)),
        AmpersandForAnd if words[at] == "and" => words[at] = "&".into(),
        StrayWord if rng.bool() => words.push(format!("by {author}")),
        StrayWord if words[0] != "The" => words.insert(0, "the".into()),
        JoinedWords if at > 0 => {
            let word = words.remove(at);
            words[at - 1] += &word;
        }
        SplitWord if len >= 6 => words[at].insert(rng.usize(2..len - 1), ' '),
        _ => return None,
    }
    let typed = words.join(" ");
    (!typed.eq_ignore_ascii_case(right)).then(|| (right.into(), typed))
}

/// Drops, adds, replaces or swaps a letter.
fn slip(word: &mut String, rng: &mut Rng) {
    let at = rng.usize(..word.len() - 1);
    let letter = word.remove(at);
    match rng.u8(..4) {
        0 => {}
        1 => word.insert_str(at, &format!("{letter}{}", rng.lowercase())),
        2 => word.insert(at, rng.lowercase()),
        _ => word.insert(at + 1, letter),
    }
}
