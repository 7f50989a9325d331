//! One line of a table: who is measured, how, and what sluicegate should reach.

use std::rc::Rc;
use std::time::Duration;

use crate::contestants::jdk::Jvm;
use crate::contestants::{
    Channel, Contestant, Qubit, Rayon, RustyPool, Size, Sluicegate, Threadpool, Tokio,
};
use crate::target::Target;
use crate::workloads::Workload;

/// A contestant in a row.
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    /// Takes one sample of about the given length.
    pub(crate) sample: Box<dyn Fn(Duration) -> f64>,
}

pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) size: Size,
    pub(crate) unit: &'static str,
    /// A limit for rows whose samples take long.
    pub(crate) max_rounds: usize,
    pub(crate) entries: Vec<Entry>,
    pub(crate) targets: Vec<Target>,
}

impl Row {
    pub(crate) fn new(name: impl Into<String>, size: Size) -> Self {
        Self {
            name: name.into(),
            size,
            unit: "ns",
            max_rounds: usize::MAX,
            entries: Vec::new(),
            targets: Vec::new(),
        }
    }

    pub(crate) fn unit(self, unit: &'static str) -> Self {
        Self { unit, ..self }
    }

    pub(crate) fn max_rounds(self, max_rounds: usize) -> Self {
        Self { max_rounds, ..self }
    }

    pub(crate) fn target(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    pub(crate) fn entry(
        mut self,
        name: &'static str,
        sample: impl Fn(Size, Duration) -> f64 + 'static,
    ) -> Self {
        let size = self.size;
        let sample = Box::new(move |window| sample(size, window));
        self.entries.push(Entry { name, sample });
        self
    }

    pub(crate) fn pool<P: Contestant>(self, workload: impl Workload) -> Self {
        self.entry(P::NAME, move |size, window| {
            workload.sample::<P>(size, window)
        })
    }

    /// Enters sluicegate and the peers that are fastest with empty tasks.
    pub(crate) fn fastest_pools(self, workload: impl Workload) -> Self {
        self.pool::<Sluicegate>(workload)
            .pool::<Channel>(workload)
            .pool::<RustyPool>(workload)
            .pool::<Rayon>(workload)
    }

    /// Enters sluicegate and every Rust peer.
    pub(crate) fn all_pools(self, workload: impl Workload) -> Self {
        self.fastest_pools(workload)
            .pool::<Threadpool>(workload)
            .pool::<Qubit>(workload)
            .pool::<Tokio>(workload)
    }

    pub(crate) fn jvms(self, jvms: &[Rc<Jvm>], workload: &'static str, producers: usize) -> Self {
        jvms.iter().cloned().fold(self, |row, jvm| {
            row.entry(jvm.name, move |size, window| {
                jvm.sample(workload, size, producers, window)
            })
        })
    }
}
