//! Finds the books that pass a series of probes.

use super::grams::{Probe, Start};
use super::list::{Posting, decode};
use super::postings::{self, Key};
use crate::store::blocks::{self, BLOCK_LEN};
use crate::store::{Error, Transaction};

/// Blocks are read in waves. What the first finds says how long the next must be, so that a common
/// term stops early and a rare one takes few statements.
const FIRST_WAVE: usize = 4;
const MAX_WAVE: usize = 256;
/// Probes share a statement up to this many look-ups, which cost about as much as its round trip.
const LOOKUPS_PER_STATEMENT: usize = 48;

impl Transaction {
    /// The lowest ids in `blocks` that pass all `probes`: `limit` of them, or all that there are.
    /// Also the blocks that may still hold a title that starts with the query.
    pub(super) fn sieve(
        &mut self,
        probes: &[Probe],
        blocks: &[i64],
        limit: usize,
    ) -> Result<(Vec<i64>, Vec<i64>), Error> {
        let (mut ids, mut leading) = (Vec::new(), Vec::new());
        let (mut read, mut wave_len) = (0, FIRST_WAVE);
        while ids.len() < limit && read < blocks.len() {
            let wave = &blocks[read..blocks.len().min(read + wave_len)];
            let passed = self.sieve_wave(probes, wave)?;
            let wanted = limit - ids.len();
            ids.extend(passed.iter().flat_map(Candidates::ids).take(wanted));
            leading.extend(passed.iter().filter(|c| c.may_lead()).map(|c| c.block));
            read += wave.len();
            let expected = (limit - ids.len()) * read / ids.len().max(1);
            wave_len = MAX_WAVE.min(expected + read.div_ceil(4));
        }
        leading.extend(&blocks[read..]);
        Ok((ids, leading))
    }

    fn sieve_wave(
        &mut self,
        mut probes: &[Probe],
        blocks: &[i64],
    ) -> Result<Vec<Candidates>, Error> {
        let mut live: Vec<_> = blocks.iter().copied().map(Candidates::all).collect();
        let mut spare = Vec::new();
        while !probes.is_empty() && !live.is_empty() {
            let now;
            (now, probes) =
                probes.split_at((LOOKUPS_PER_STATEMENT / live.len()).clamp(1, probes.len()));
            let ranges = live
                .iter()
                .flat_map(|block| now.iter().map(|probe| block.keys(probe)));
            let lists = self.lists(ranges)?;
            live.retain_mut(|block| {
                now.iter()
                    .all(|probe| block.narrow(probe, &lists, &mut spare))
            });
        }
        Ok(live)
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
}

impl Candidates {
    fn all(block: i64) -> Self {
        Self {
            block,
            slots: [u64::MAX; _],
            leaders: [u64::MAX; _],
            starts: Vec::new(),
        }
    }

    fn keys(&self, probe: &Probe) -> std::ops::RangeInclusive<Key> {
        let key = |&gram| postings::key(self.block, gram);
        key(probe.grams.start())..=key(probe.grams.end())
    }

    /// Applies a probe, whose lists are among `lists`. Returns whether any book is left. `found`
    /// is only room to work in.
    fn narrow(
        &mut self,
        probe: &Probe,
        lists: &[(Key, Vec<u8>)],
        found: &mut Vec<Posting>,
    ) -> bool {
        let keys = self.keys(probe);
        let lists = &lists[lists.partition_point(|(key, _)| key < keys.start())..];
        let last = match (probe.start, self.starts.last()) {
            (Start::AtZero, _) => Posting::new(probe.offset, BLOCK_LEN - 1),
            (Start::AsBefore, Some(last)) => last.after(probe.offset),
            _ => Posting::MAX,
        };
        found.clear();
        for (_, list) in lists.iter().take_while(|(key, _)| keys.contains(key)) {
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
