//! `--sweep`: one dimension at a time, far from the sizes that the targets name.

use sluicegate_bench::figure;

use crate::contestants::{Channel, Contestant, Size, Sluicegate, Tokio};
use crate::row::Row;
use crate::target::Rival::{Best, Named};
use crate::target::Target::Times;
use crate::workloads::throughput::{Backlog, Burst, Callers, Execute, RoundTrip};

pub(crate) const NOTES: &str = "\
Unless a row says otherwise, there is one producer, tasks capture 8 bytes, and sluicegate and \
crossbeam queue 1,024 tasks and then wait. The other pools' queues have no bound, so they sit out \
the rows that vary it. Each target is that of the nearest row of the default table.";

const ONE_PRODUCER: Execute = Execute { producers: 1 };

pub(crate) fn rows(workers: &[usize]) -> Vec<Row> {
    let mut rows = Vec::new();
    for &workers in workers {
        let size = Size::of(workers);
        rows.extend(
            [
                captures::<0>(size),
                captures::<2>(size),
                captures::<4>(size),
                captures::<8>(size),
                captures::<32>(size),
                captures::<128>(size),
            ]
            .into_iter()
            .flatten(),
        );
        rows.extend([1, 2, 4, 8, 16].map(|producers| {
            Row::new(format!("producers {producers}: execute"), size)
                .fastest_pools(Execute::<1> { producers })
                .target(Times(2.0, Best))
        }));
        rows.extend(
            [0, 1, 16, 200, 10_000, 1_000_000].map(|capacity| queue(Size { workers, capacity })),
        );
        let deep = Size {
            workers,
            capacity: 1_000_000,
        };
        rows.push(
            Row::new("queue 1,000,000: fill, then drain", deep)
                .max_rounds(3)
                .fastest_pools(Backlog)
                .target(Times(2.0, Best)),
        );
    }
    rows.extend(
        [1, 4, 16, 64, 256]
            .map(Size::of)
            .into_iter()
            .flat_map(submit_forms),
    );
    rows
}

fn captures<const WORDS: usize>(size: Size) -> [Row; 2] {
    let row = |form| Row::new(format!("capture {} B: {form}", WORDS * 8), size);
    [
        row("execute")
            .fastest_pools(Execute::<WORDS> { producers: 1 })
            .target(Times(2.0, Best)),
        row("spawn 500")
            .fastest_pools(Burst::<WORDS>)
            .target(Times(1.5, Best)),
    ]
}

fn queue(size: Size) -> Row {
    let capacity = figure(size.capacity as f64);
    Row::new(
        format!("queue {}: execute", capacity.trim_end_matches(".0")),
        size,
    )
    .pool::<Sluicegate>(ONE_PRODUCER)
    .pool::<Channel>(ONE_PRODUCER)
    .target(Times(2.0, Best))
}

fn submit_forms(size: Size) -> [Row; 4] {
    let row = |form| Row::new(format!("workers {}: {form}", size.workers), size);
    let callers = Callers {
        count: 64,
        deadlines: false,
    };
    [
        row("execute")
            .fastest_pools(ONE_PRODUCER)
            .target(Times(2.0, Best)),
        row("spawn + join")
            .fastest_pools(RoundTrip)
            .target(Times(1.5, Best)),
        row("spawn 500")
            .fastest_pools(Burst::<1>)
            .target(Times(1.5, Best)),
        row("64 async callers")
            .fastest_pools(callers)
            .pool::<Tokio>(callers)
            .target(Times(2.0, Named(Tokio::NAME)))
            .target(Times(super::WITHIN_A_TENTH, Best)),
    ]
}
