//! One line of the table: who is measured, and how.

use std::time::Duration;

use crate::contestants::{
    Channel, Contestant, Keyed, Qubit, Rayon, RustyPool, Size, Sluicegate, Threadpool, Tokio,
};
use crate::workloads::Workload;

/// A contestant in a row.
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    /// Takes one sample of about the given length.
    pub(crate) sample: Box<dyn Fn(Size, Duration) -> f64>,
}

pub(crate) struct Row {
    pub(crate) name: String,
    /// A limit for rows whose samples take long.
    pub(crate) max_rounds: usize,
    pub(crate) entries: Vec<Entry>,
}

impl Row {
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            max_rounds: usize::MAX,
            entries: Vec::new(),
        }
    }

    pub(crate) fn max_rounds(self, max_rounds: usize) -> Self {
        Self { max_rounds, ..self }
    }

    pub(crate) fn entry(
        mut self,
        name: &'static str,
        sample: impl Fn(Size, Duration) -> f64 + 'static,
    ) -> Self {
        let sample = Box::new(sample);
        self.entries.push(Entry { name, sample });
        self
    }

    fn pool<P: Contestant>(self, workload: impl Workload) -> Self {
        self.entry(P::NAME, move |size, window| {
            workload.sample::<P>(size, window)
        })
    }

    /// Enters sluicegate and `spawn_blocking`.
    pub(crate) fn beside_tokio(self, workload: impl Workload) -> Self {
        self.pool::<Sluicegate>(workload).pool::<Tokio>(workload)
    }

    /// Enters sluicegate and every peer.
    pub(crate) fn all_pools(self, workload: impl Workload) -> Self {
        self.pool::<Sluicegate>(workload).peers(workload)
    }

    /// Enters sluicegate with tasks of so many keys, and every peer with none.
    pub(crate) fn keyed<const KEYS: u64>(self, workload: impl Workload) -> Self {
        self.pool::<Keyed<KEYS>>(workload).peers(workload)
    }

    fn peers(self, workload: impl Workload) -> Self {
        self.pool::<Tokio>(workload)
            .pool::<Channel>(workload)
            .pool::<RustyPool>(workload)
            .pool::<Rayon>(workload)
            .pool::<Threadpool>(workload)
            .pool::<Qubit>(workload)
    }
}
