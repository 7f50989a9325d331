//! Finds the books that pass a series of probes.

use super::grams::{Probe, Start};
use super::postings::{self, BLOCK_LEN, Key, Posting};
use crate::store::{Error, Transaction};

/// Blocks are read in waves. What the first finds says how long the next must be, so that a common
/// term stops early and a rare one takes few statements.
const FIRST_WAVE: usize = 4;
const MAX_WAVE: usize = 256;
/// Probes share a statement up to this many look-ups, which cost about as much as its round trip.
const LOOKUPS_PER_STATEMENT: usize = 48;

impl Transaction {
    /// The lowest ids in `blocks` that pass all `probes`: `limit` of them, or all that there are.
    pub(super) fn sieve(
        &mut self,
        probes: &[Probe],
        blocks: &[i64],
        limit: usize,
    ) -> Result<Vec<i64>, Error> {
        let mut ids = Vec::new();
        let (mut read, mut wave_len) = (0, FIRST_WAVE);
        while ids.len() < limit && read < blocks.len() {
            let wave = &blocks[read..blocks.len().min(read + wave_len)];
            let passed = self.sieve_wave(probes, wave)?;
            let wanted = limit - ids.len();
            ids.extend(passed.iter().flat_map(Candidates::ids).take(wanted));
            read += wave.len();
            let expected = (limit - ids.len()) * read / ids.len().max(1);
            wave_len = MAX_WAVE.min(expected + read.div_ceil(4));
        }
        Ok(ids)
    }

    fn sieve_wave(
        &mut self,
        mut probes: &[Probe],
        blocks: &[i64],
    ) -> Result<Vec<Candidates>, Error> {
        let mut live: Vec<_> = blocks.iter().copied().map(Candidates::all).collect();
        while !probes.is_empty() && !live.is_empty() {
            let now;
            (now, probes) =
                probes.split_at((LOOKUPS_PER_STATEMENT / live.len()).clamp(1, probes.len()));
            let ranges = live
                .iter()
                .flat_map(|block| now.iter().map(|probe| block.keys(probe)));
            let lists = self.lists(ranges)?;
            live.retain_mut(|block| now.iter().all(|probe| block.narrow(probe, &lists)));
        }
        Ok(live)
    }
}

/// The books of one block that have passed every probe so far.
struct Candidates {
    block: i64,
    /// A bit for each slot.
    slots: [u64; BLOCK_LEN / 64],
    /// Where the current phrase may start.
    starts: Vec<Posting>,
}

impl Candidates {
    fn all(block: i64) -> Self {
        Self {
            block,
            slots: [u64::MAX; _],
            starts: Vec::new(),
        }
    }

    fn keys(&self, probe: &Probe) -> std::ops::RangeInclusive<Key> {
        let key = |&gram| postings::key(self.block, gram);
        key(probe.grams.start())..=key(probe.grams.end())
    }

    /// Applies a probe, whose lists are among `lists`. Returns whether any book is left.
    fn narrow(&mut self, probe: &Probe, lists: &[(Key, Vec<u8>)]) -> bool {
        let keys = self.keys(probe);
        let lists = &lists[lists.partition_point(|(key, _)| key < keys.start())..];
        if probe.start == Start::AsBefore {
            self.starts.sort_unstable();
        }
        let last_position = match probe.start {
            Start::AtZero => probe.offset,
            _ => usize::MAX,
        };
        let (mut slots, mut starts) = ([0; _], Vec::new());
        for (_, list) in lists.iter().take_while(|(key, _)| keys.contains(key)) {
            for posting in postings::decode(list).take_while(|p| p.position() <= last_position) {
                let (word, bit) = (posting.slot() / 64, 1 << (posting.slot() % 64));
                if self.slots[word] & bit != 0
                    && let Some(start) = posting.before(probe.offset)
                    && (probe.start != Start::AsBefore || self.starts.binary_search(&start).is_ok())
                {
                    slots[word] |= bit;
                    starts.push(start);
                }
            }
        }
        (self.slots, self.starts) = (slots, starts);
        !self.starts.is_empty()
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
                    postings::id(self.block, 64 * word + bits.trailing_zeros() as usize)
                })
            })
    }
}
