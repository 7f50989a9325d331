//! The default table: every speed target.

use std::rc::Rc;

use sluicegate::WhenFull;
use sluicegate_bench::figure;

use super::WITHIN_A_TENTH;
use crate::contestants::jdk::Jvm;
use crate::contestants::{Channel, Contestant, Qubit, Size, Sluicegate, Tokio};
use crate::row::Row;
use crate::target::BASELINE;
use crate::target::Rival::{self, Best, Jdk, Named};
use crate::target::Target::{Times, Under};
use crate::workloads::full;
use crate::workloads::quiet::{Idle, Lone};
use crate::workloads::throughput::{Burst, BusyRoundTrip, Callers, Execute, RoundTrip};
use crate::workloads::work::Work;

pub(crate) const NOTES: &str = "\
Tasks capture 8 bytes. sluicegate and crossbeam queue 1,024 tasks and then wait; the other pools \
cannot wait, so their queues have no bound. The baseline is bare threads for tasks that take \
time, and a locked BTreeMap for cancelling.";

const TOKIO: Rival = Named(Tokio::NAME);

/// `jvms` has ThreadPoolExecutor first, if it has any.
pub(crate) fn rows(workers: &[usize], jvms: &[Rc<Jvm>]) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut each_size = |row: &dyn Fn(Size) -> Row| {
        rows.extend(workers.iter().map(|&workers| row(Size::of(workers))));
    };

    for (name, producers) in [("execute, 1 producer", 1), ("execute, 4 producers", 4)] {
        each_size(&|size| {
            Row::new(name, size)
                .all_pools(Execute::<1> { producers })
                .jvms(jvms, "execute", producers)
                .target(Times(2.0, Best))
                .target(Times(1.0, Jdk))
        });
    }
    each_size(&|size| {
        Row::new("spawn + join, one at a time", size)
            .all_pools(RoundTrip)
            .jvms(jvms, "call", 1)
            .target(Times(1.5, Best))
    });
    each_size(&|size| {
        Row::new("spawn 500, then join all", size)
            .all_pools(Burst::<1>)
            .jvms(jvms, "burst", 1)
            .target(Times(1.5, Best))
    });
    let callers = |count, deadlines| Callers { count, deadlines };
    each_size(&|size| {
        Row::new("1 async caller", size)
            .all_pools(callers(1, false))
            .target(Times(1.5, TOKIO))
    });
    each_size(&|size| {
        Row::new("64 async callers", size)
            .all_pools(callers(64, false))
            .target(Times(2.0, TOKIO))
            .target(Times(WITHIN_A_TENTH, Best))
    });
    each_size(&|size| {
        Row::new("64 async callers, deadlines", size)
            .all_pools(callers(64, true))
            .target(Times(2.0, TOKIO))
    });
    each_size(&|size| {
        Row::new("round trip, busy cores", size)
            .all_pools(BusyRoundTrip)
            .target(Times(1.0, TOKIO))
    });
    for (name, lone) in [
        ("lone task, start latency", Lone::Latency),
        ("lone task, CPU", Lone::Cpu),
    ] {
        each_size(&|size| {
            Row::new(name, size)
                .all_pools(lone)
                .target(Times(WITHIN_A_TENTH, TOKIO))
        });
    }
    each_size(&|size| {
        Row::new("idle CPU", size)
            .unit("µs/s")
            .max_rounds(1)
            .all_pools(Idle)
            .target(Under(10.0))
    });
    each_size(&|size| against_bare_threads("10 µs of CPU work", size, Work::Compute));
    each_size(&|size| {
        Row::new("refusal", size)
            .entry(Sluicegate::NAME, |size, window| {
                full::overflow(WhenFull::Refuse, size, window)
            })
            .entry(Channel::NAME, full::channel_refusal)
            .entry(Qubit::NAME, full::qubit_refusal)
            .jvms(jvms.get(..1).unwrap_or_default(), "refuse", 1)
            .target(Under(100.0))
    });

    rows.push(against_bare_threads(
        "1 ms sleeps",
        Size::of(64),
        Work::Sleep,
    ));
    // Staying within a constant factor of a B-tree at every depth is what logarithmic means.
    rows.extend([100, 10_000, 1_000_000].map(|capacity| {
        let name = format!("cancel + respawn, depth {}", figure(capacity as f64));
        Row::new(
            name,
            Size {
                workers: 2,
                capacity,
            },
        )
        .max_rounds(3)
        .entry(Sluicegate::NAME, full::cancel)
        .entry(BASELINE, full::b_tree_cancel)
        .target(Times(0.33, Named(BASELINE)))
    }));
    rows.push(
        Row::new("memory growth, 2,000,000 cancels", Size::of(2))
            .unit("KiB")
            .max_rounds(1)
            .entry(Sluicegate::NAME, |_, _| full::churn_apart())
            .target(Under(1024.0)),
    );
    rows
}

fn against_bare_threads(name: &str, size: Size, work: Work) -> Row {
    Row::new(name, size)
        .all_pools(work)
        .entry(BASELINE, move |size, window| work.sample_bare(size, window))
        .target(Times(0.95, Named(BASELINE)))
}
