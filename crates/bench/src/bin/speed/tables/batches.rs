//! `--batches`: a function over many items, beside what the users of each peer would write.

use crate::contestants::{Channel, Contestant, Rayon, RustyPool, Size, Sluicegate, Tokio};
use crate::row::Row;
use crate::target::Rival::{Best, Named};
use crate::target::{BASELINE, Target};
use crate::workloads::batch::Batch;
use crate::workloads::work::Work;

pub(crate) const NOTES: &str = "\
Each peer runs a task for each item, and returns the results through a channel or, when async, \
through `buffered` or `buffer_unordered`. The baseline is rayon's `par_iter().map().collect()`, \
which runs whole ranges of items as one job and so has no outcome, signal or count for each.";

const LOADS: [(&str, usize, Option<Work>); 4] = [
    ("16 empty", 16, None),
    ("10,000 empty", 10_000, None),
    ("2,000 of 10 µs", 2_000, Some(Work::Compute)),
    ("64 sleeps of 1 ms", 64, Some(Work::Sleep)),
];

const FORMS: [(&str, bool, bool); 4] = [
    ("sync, in order", false, true),
    ("sync, unordered", false, false),
    ("async, in order", true, true),
    ("async, unordered", true, false),
];

pub(crate) fn rows(workers: &[usize]) -> Vec<Row> {
    let mut rows = Vec::new();
    for (load, items, work) in LOADS {
        for (form, is_async, in_order) in FORMS {
            let batch = Batch {
                items,
                work,
                in_order,
                is_async,
            };
            let sizes = workers.iter().copied().map(Size::of);
            rows.extend(sizes.map(|size| row(format!("{load}: {form}"), size, batch)));
        }
    }
    rows
}

fn row(name: String, size: Size, batch: Batch) -> Row {
    let row = Row::new(name, size)
        .entry(Sluicegate::NAME, move |size, window| {
            batch.sample_ours(size, window)
        })
        .pool::<Channel>(batch)
        .pool::<RustyPool>(batch)
        .pool::<Rayon>(batch)
        .pool::<Tokio>(batch)
        .target(Target::Beside(Best));
    if batch.is_async {
        return row.target(Target::Beside(Named(Tokio::NAME)));
    }
    row.entry(BASELINE, move |size, window| {
        batch.sample_par_iter(size, window)
    })
    .target(Target::Beside(Named(BASELINE)))
}
