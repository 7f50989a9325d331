//! Finds the books that match a pattern, by narrowing down each block with one probe after another.

use super::grams::{Probe, Start};
use super::list::{Posting, decode};
use super::pattern::Pattern;
use super::postings::{self, Key, Stored};
use crate::store::blocks::{self, BLOCK_LEN};
use crate::store::{Error, Transaction};

/// Blocks are read in batches. What the first finds says how long the next must be, so that a common
/// term stops early and a rare one takes few statements.
const FIRST_BATCH: usize = 4;
const MAX_BATCH: usize = 64;
/// Probes share a statement up to this many look-ups, which cost about as much as its round trip.
const LOOKUPS_PER_STATEMENT: usize = 48;
/// A probe with more than this in one block occurs many times in every book, as in `aaaaaa…`. It
/// then takes less time and memory to read the block's books.
pub(super) const MAX_PROBE_BYTES: usize = 96 << 10;

/// What a search of some blocks found.
#[derive(Default)]
pub(super) struct Found {
    /// The lowest ids that match: as many as were wanted, or all that there are.
    pub(super) ids: Vec<i64>,
    /// The blocks that have a match, or were not reached.
    pub(super) blocks: Vec<i64>,
    /// Those of them that may hold a title that starts with the query.
    pub(super) leading: Vec<i64>,
}

impl Transaction {
    pub(super) fn matching(
        &mut self,
        pattern: &Pattern,
        blocks: &[i64],
        limit: usize,
    ) -> Result<Found, Error> {
        let probes = pattern.probes();
        let mut found = Found::default();
        let mut read = 0;
        let mut batch_len = FIRST_BATCH;
        while found.ids.len() < limit && read < blocks.len() {
            let batch = &blocks[read..blocks.len().min(read + batch_len)];
            for candidates in self.candidates(&probes, batch)? {
                let wanted = limit - found.ids.len();
                if candidates.undecided {
                    self.scan(pattern, candidates.block, limit, &mut found.ids)?;
                } else {
                    found.ids.extend(candidates.ids().take(wanted));
                }
                found.blocks.push(candidates.block);
                found
                    .leading
                    .extend(candidates.may_lead().then_some(candidates.block));
            }
            read += batch.len();
            let expected = (limit - found.ids.len()) * read / found.ids.len().max(1);
            batch_len = MAX_BATCH.min(expected + read.div_ceil(4));
        }
        found.blocks.extend(&blocks[read..]);
        found.leading.extend(&blocks[read..]);
        Ok(found)
    }

    /// The blocks in which some book passes all `probes`, or that the index cannot decide.
    fn candidates(
        &mut self,
        mut probes: &[Probe],
        blocks: &[i64],
    ) -> Result<Vec<Candidates>, Error> {
        let mut live: Vec<_> = blocks.iter().copied().map(Candidates::all).collect();
        let mut spare = Vec::new();
        while let open @ 1.. = live.iter().filter(|block| !block.undecided).count()
            && !probes.is_empty()
        {
            let now;
            (now, probes) = probes.split_at((LOOKUPS_PER_STATEMENT / open).clamp(1, probes.len()));
            let open = live.iter().filter(|block| !block.undecided);
            let ranges = open.flat_map(|block| now.iter().map(|probe| block.keys(probe)));
            let lists = self.lists(ranges, MAX_PROBE_BYTES)?;
            live.retain_mut(|block| {
                now.iter()
                    .all(|probe| block.undecided || block.narrow(probe, &lists, &mut spare))
            });
        }
        Ok(live)
    }

    /// Reads a block's books, and adds those that match to `ids` until that has `limit`.
    fn scan(
        &mut self,
        pattern: &Pattern,
        block: i64,
        limit: usize,
        ids: &mut Vec<i64>,
    ) -> Result<(), Error> {
        self.read_block(block, |_, books| {
            let matches = books.iter().filter(|(_, text)| pattern.matches(text));
            ids.extend(matches.map(|(id, _)| id).take(limit - ids.len()));
            Ok(ids.len() < limit)
        })
    }
}

/// A bit for each slot of a block.
type Slots = [u64; BLOCK_LEN / 64];

/// The books of one block that have passed every probe so far.
struct Candidates {
    block: i64,
    slots: Slots,
    /// The books in which each phrase so far stands where it would lead the title.
    leaders: Slots,
    /// Where the current phrase may start, in order.
    starts: Vec<Posting>,
    /// A probe was past [`MAX_PROBE_BYTES`], so neither it nor any later one was applied.
    undecided: bool,
}

impl Candidates {
    fn all(block: i64) -> Self {
        Self {
            block,
            slots: [u64::MAX; _],
            leaders: [u64::MAX; _],
            starts: Vec::new(),
            undecided: false,
        }
    }

    fn keys(&self, probe: &Probe) -> std::ops::RangeInclusive<Key> {
        postings::keys(self.block, &probe.grams)
    }

    /// Applies a probe, whose lists are among `lists`. Returns whether any book is left. `found`
    /// is only room to work in.
    fn narrow(&mut self, probe: &Probe, lists: &[Stored], found: &mut Vec<Posting>) -> bool {
        let last = match (probe.start, self.starts.last()) {
            (Start::AtZero, _) => Posting::new(probe.offset, BLOCK_LEN - 1),
            (Start::AsBefore, Some(last)) => last.after(probe.offset),
            _ => Posting::MAX,
        };
        found.clear();
        let mut bytes = 0;
        for (_, list) in postings::within(lists, self.keys(probe)) {
            let Some(list) = list
                .as_ref()
                .filter(|list| bytes + list.len() <= MAX_PROBE_BYTES)
            else {
                self.undecided = true;
                return true;
            };
            bytes += list.len();
            decode(list, last, found);
        }

        let earlier = std::mem::take(&mut self.starts);
        let in_slots =
            |found: &&Posting| self.slots[found.slot() / 64] >> (found.slot() % 64) & 1 != 0;
        let starts = found.iter().filter(in_slots);
        self.starts
            .extend(starts.filter_map(|found| found.before(probe.offset)));
        self.starts.sort_unstable();
        if probe.start == Start::AsBefore {
            let mut earlier = earlier.iter().peekable();
            self.starts.retain(|start| {
                while earlier.next_if(|&other| other < start).is_some() {}
                earlier.peek() == Some(&start)
            });
        }

        self.slots = slots(&self.starts);
        if let Some(lead) = probe.lead {
            let from = |position| {
                self.starts
                    .partition_point(|start| start.position() < position)
            };
            let leaders = slots(&self.starts[from(lead)..from(lead + 1)]);
            self.leaders
                .iter_mut()
                .zip(leaders)
                .for_each(|(bits, now)| *bits &= now);
        }
        !self.starts.is_empty()
    }

    fn may_lead(&self) -> bool {
        self.slots
            .iter()
            .zip(self.leaders)
            .any(|(bits, leaders)| bits & leaders != 0)
    }

    fn ids(&self) -> impl Iterator<Item = i64> {
        self.slots
            .iter()
            .enumerate()
            .flat_map(move |(word, &bits)| {
                let without_lowest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
                let rest =
                    std::iter::successors(Some(bits), without_lowest).take_while(|&bits| bits != 0);
                rest.map(move |bits| {
                    blocks::id(self.block, 64 * word + bits.trailing_zeros() as usize)
                })
            })
    }
}

fn slots(postings: &[Posting]) -> Slots {
    let mut slots = [0; _];
    for posting in postings {
        slots[posting.slot() / 64] |= 1 << (posting.slot() % 64);
    }
    slots
}
