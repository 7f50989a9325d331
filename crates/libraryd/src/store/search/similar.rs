//! Finds the books that look most like a query that matches none.
//!
//! A slip spoils only the grams that cover it. So a book scores a point for each gram of a term that
//! it has at about the right distance from the others, and the books with most points are read.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use super::grams::{self, Gram};
use super::list::{Posting, decode};
use super::matching::MAX_PROBE_BYTES;
use super::postings::{self, Stored};
use crate::domain::{Mistyped, Query};
use crate::store::blocks::{self, BLOCK_LEN};
use crate::store::{Error, Store, Transaction};

/// How many books are read, to mend the query with their words.
const CANDIDATES: usize = 100;
/// The rarest grams are used, until their lists in all blocks together would pass this size.
const MAX_LIST_BYTES: usize = 400_000;
/// The most grams that are looked up, summed over all blocks.
const MAX_LOOKUPS: usize = 2_500;
/// So many grams are used however large the catalogue is.
const MIN_GRAMS: usize = 6;
/// In a term of up to this many letters, one swap can spoil every gram.
const SHORT_TERM: usize = 6;
/// How many bytes a slip or two can move the rest of a word.
const MAX_SHIFT: usize = 2;
/// Blocks whose lists are read with one statement.
const BLOCKS_AT_ONCE: usize = 16;

/// A gram of a term.
#[derive(PartialEq)]
struct Piece {
    /// Which of the query's terms.
    term: usize,
    offset: usize,
    grams: RangeInclusive<Gram>,
}

impl Piece {
    fn keys(&self, block: i64) -> RangeInclusive<postings::Key> {
        postings::keys(block, &self.grams)
    }

    /// This piece's lists in a block, of those that were read. One that is too long is `None`.
    fn lists<'a>(&self, block: i64, read: &'a [Stored]) -> impl Iterator<Item = Option<&'a [u8]>> {
        let lists = postings::within(read, self.keys(block));
        lists.iter().map(|(_, list)| list.as_deref())
    }
}

impl Store {
    /// For a query that finds nothing: a nearby one that finds something.
    pub fn suggest(&mut self, query: &Query) -> Result<Option<String>, Error> {
        self.read(|tx| tx.suggest(query))
    }
}

impl Transaction {
    pub(crate) fn suggest(&mut self, query: &Query) -> Result<Option<String>, Error> {
        let Some(mistyped) = Mistyped::of(query) else {
            return Ok(None);
        };
        let blocks = self.blocks()?;
        let pieces = self.rarest(pieces(mistyped.terms()), &blocks)?;
        let mut best = Vec::new();
        for batch in blocks.chunks(BLOCKS_AT_ONCE) {
            let keys = |&(block, _): &(i64, i64)| pieces.iter().map(move |piece| piece.keys(block));
            let lists = self.lists(batch.iter().flat_map(keys), MAX_PROBE_BYTES)?;
            for &(block, _) in batch {
                let to_beat = best
                    .get(CANDIDATES - 1)
                    .map_or(0, |&(Reverse(points), _)| points);
                let scored = points(&pieces, block, &lists).into_iter().enumerate();
                let better = scored.filter(|&(_, points)| points > to_beat);
                best.extend(
                    better.map(|(slot, points)| (Reverse(points), blocks::id(block, slot))),
                );
                best.sort_unstable();
                best.truncate(CANDIDATES);
            }
        }
        let books = self.books(best.into_iter().map(|(_, id)| id))?;
        Ok(mistyped.suggestion(&books))
    }

    /// The pieces that are worth their time, to judge by the fullest block, in order of term.
    fn rarest(
        &mut self,
        mut pieces: Vec<Piece>,
        blocks: &[(i64, i64)],
    ) -> Result<Vec<Piece>, Error> {
        let Some(&(sample, _)) = blocks.iter().max_by_key(|(_, books)| books) else {
            return Ok(Vec::new());
        };
        let lists = self.lists(
            pieces.iter().map(|piece| piece.keys(sample)),
            MAX_PROBE_BYTES,
        )?;
        let size = |piece: &Piece| -> usize {
            let lists = piece.lists(sample, &lists);
            lists
                .map(|list| list.map_or(MAX_PROBE_BYTES, <[u8]>::len))
                .sum()
        };
        // A gram that the sample lacks is more likely a slip than a rare word, so it comes last.
        pieces.sort_by_cached_key(|piece| (size(piece) == 0, size(piece)));
        let mut kept = 0;
        let mut bytes = 0;
        pieces.retain(|piece| {
            let more = size(piece) * blocks.len();
            let fits = bytes + more <= MAX_LIST_BYTES && (kept + 1) * blocks.len() <= MAX_LOOKUPS;
            let keep = fits || kept < MIN_GRAMS;
            if keep {
                kept += 1;
                bytes += more;
            }
            keep
        });
        pieces.sort_by_key(|piece| piece.term);
        Ok(pieces)
    }
}

/// The grams of each term. A lone short term also gives those that it has with two letters swapped.
fn pieces(terms: &[String]) -> Vec<Piece> {
    let mut spellings = Vec::from_iter(terms.iter().cloned().enumerate());
    if let [term] = terms
        && let letters = Vec::from_iter(term.chars())
        && letters.len() <= SHORT_TERM
    {
        spellings.extend((1..letters.len()).map(|at| {
            let mut swapped = letters.clone();
            swapped.swap(at - 1, at);
            (0, String::from_iter(swapped))
        }));
    }
    let mut pieces = Vec::new();
    for (term, spelling) in spellings {
        for (offset, grams) in grams::of_word(&spelling) {
            let piece = Piece {
                term,
                offset,
                grams,
            };
            if !pieces.contains(&piece) {
                pieces.push(piece);
            }
        }
    }
    pieces
}

/// The points of the book in each slot of a block.
fn points(pieces: &[Piece], block: i64, lists: &[Stored]) -> Vec<u32> {
    let mut points = vec![0; BLOCK_LEN];
    let mut found = Vec::new();
    let mut hits = Vec::new();
    for term in pieces.chunk_by(|a, b| a.term == b.term) {
        // Each hit says where the term would start in a book, and which offset says so.
        hits.clear();
        for piece in term {
            found.clear();
            for list in piece.lists(block, lists).flatten() {
                decode(list, Posting::MAX, &mut found);
            }
            let offset_bit = 1_u32 << (piece.offset % 32);
            hits.extend(found.iter().map(|posting| {
                let start = posting.position().saturating_sub(piece.offset);
                (posting.slot() as u16, start as u16, offset_bit)
            }));
        }
        hits.sort_unstable_by_key(|&(slot, start, _)| u32::from(slot) << 16 | u32::from(start));
        for book in hits.chunk_by(|a, b| a.0 == b.0) {
            let places = book.chunk_by(|a, b| usize::from(b.1 - a.1) <= MAX_SHIFT);
            let offsets = places.map(|place| place.iter().fold(0, |bits, hit| bits | hit.2));
            points[usize::from(book[0].0)] += offsets.map(u32::count_ones).max().unwrap_or(0);
        }
    }
    points
}
