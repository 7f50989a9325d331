//! Sorting more records than memory holds.

use std::borrow::Cow;
use std::convert::Infallible;
use std::io;
use std::marker::PhantomData;

use grenad::{MergeFunction, SortAlgorithm, Sorter};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Error;
use super::ahead::ahead;

/// What one sort keeps in memory before it writes a temporary file.
const MEMORY: usize = 16 << 20;
/// Past this many files, they are merged into one.
pub(super) const MAX_FILES: usize = 1_000;

/// Records that come out in order of key, and under one key in the order in which they went in.
pub(super) struct Sorted<T> {
    sorter: Sorter<NeverEqual>,
    count: u64,
    buffer: Vec<u8>,
    records: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned + Send + 'static> Sorted<T> {
    pub(super) fn new() -> Self {
        let mut builder = Sorter::builder(NeverEqual);
        builder
            .dump_threshold(MEMORY)
            .max_nb_chunks(MAX_FILES)
            .block_size(32 << 10)
            .sort_algorithm(SortAlgorithm::Unstable);
        Self {
            sorter: builder.build(),
            count: 0,
            buffer: Vec::new(),
            records: PhantomData,
        }
    }

    /// The key's numbers are compared from left to right.
    pub(super) fn push(&mut self, key: &[u64], record: &T) -> Result<(), Error> {
        self.count += 1;
        self.buffer.clear();
        for number in key.iter().chain([&self.count]) {
            self.buffer.extend(number.to_be_bytes());
        }
        let key_len = self.buffer.len();
        postcard::to_io(record, &mut self.buffer).map_err(failed)?;
        let (key, value) = self.buffer.split_at(key_len);
        self.sorter.insert(key, value).map_err(failed)
    }

    pub(super) fn len(&self) -> u64 {
        self.count
    }

    /// Each record, with the first number of its key.
    pub(super) fn finish(self) -> Result<impl Iterator<Item = Result<(u64, T), Error>>, Error> {
        let mut merged = self.sorter.into_stream_merger_iter().map_err(failed)?;
        Ok(ahead(std::iter::from_fn(move || {
            let next = merged.next().map_err(failed).transpose()?;
            Some(next.and_then(|(key, value)| {
                let first = key.first_chunk().expect("a key ends in its count");
                let record = postcard::from_bytes(value).map_err(failed)?;
                Ok((u64::from_be_bytes(*first), record))
            }))
        })))
    }
}

fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Temporary(io::Error::other(error))
}

/// The sorter wants a rule for merging equal keys, but each of ours ends in a count of its own.
struct NeverEqual;

impl MergeFunction for NeverEqual {
    type Error = Infallible;

    fn merge<'a>(&self, _: &[u8], values: &[Cow<'a, [u8]>]) -> Result<Cow<'a, [u8]>, Infallible> {
        Ok(values[0].clone())
    }
}
