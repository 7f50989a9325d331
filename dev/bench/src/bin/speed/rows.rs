//! The rows of the table.

use crate::contestants::{Channel, Contestant, Qubit, Sluicegate};
use crate::row::Row;
use crate::workloads::depth::Depth;
use crate::workloads::quiet::{Idle, Lone, Paced};
use crate::workloads::start::{After, History, Latency, Polls};
use crate::workloads::throughput::{Burst, BusyRoundTrip, Callers, Dressed, Execute, RoundTrip};
use crate::workloads::work::Work;
use crate::workloads::{labels, refusal};

const fn after(history: History, long_task: bool) -> After {
    After { history, long_task }
}

const HISTORIES: &[(&str, After)] = &[
    ("tiny tasks and a long one", after(History::Stream, true)),
    ("tiny tasks", after(History::Stream, false)),
    ("joins and a long task", after(History::RoundTrips, true)),
    (
        "64 callers and a long task",
        after(History::AsyncCallers(64), true),
    ),
    ("1 caller", after(History::AsyncCallers(1), false)),
];

pub(crate) fn all() -> Vec<Row> {
    let mut rows = vec![
        Row::new("execute, 1 producer").all_pools(Execute { producers: 1 }),
        Row::new("execute, 4 producers").all_pools(Execute { producers: 4 }),
        Row::new("execute, 64th label")
            .entry(Sluicegate::NAME, |size, window| {
                labels::execute(64, size, window)
            })
            .entry("first label", |size, window| {
                labels::execute(1, size, window)
            }),
        Row::new("spawn + join").all_pools(RoundTrip),
        Row::new("round trip, busy cores").all_pools(BusyRoundTrip),
        Row::new("spawn 500, then join all").all_pools(Burst),
        Row::new("10 µs of CPU work")
            .beside_tokio(Work)
            .entry("bare threads", Work::sample_bare),
        Row::new("refusal")
            .entry(Sluicegate::NAME, refusal::ours)
            .entry(Channel::NAME, refusal::channel)
            .entry(Qubit::NAME, refusal::qubit),
        Row::new("idle CPU, µs a second")
            .max_rounds(1)
            .beside_tokio(Idle),
        Row::new("lone task, CPU").all_pools(Lone::Cpu),
        Row::new("lone task, start").all_pools(Lone::Latency),
    ];
    rows.extend(
        [25, 60, 150]
            .map(|gap| Row::new(format!("a task every {gap} µs, CPU")).beside_tokio(Paced(gap))),
    );
    rows.extend(HISTORIES.iter().map(|&(name, after)| {
        Row::new(format!("start after {name}")).beside_tokio(Latency(after, 50.0))
    }));
    let (name, after) = HISTORIES[0];
    rows.extend([
        Row::new(format!("start after {name}, p90")).beside_tokio(Latency(after, 90.0)),
        Row::new("most polls of such a task").beside_tokio(Polls(HISTORIES)),
        Row::new("1 async caller").all_pools(Callers(1)),
        Row::new("64 async callers, plain").all_pools(Callers(64)),
        Row::new("execute, 1 key").keyed::<1>(Execute { producers: 1 }),
        Row::new("execute, 100 keys").keyed::<100>(Execute { producers: 1 }),
        Row::new("execute, 10,000 keys").keyed::<10_000>(Execute { producers: 1 }),
        Row::new("execute, 4 producers, 100 keys").keyed::<100>(Execute { producers: 4 }),
        Row::new("spawn + join, 100 keys").keyed::<100>(RoundTrip),
        Row::new("10 µs of CPU work, 100 keys").keyed::<100>(Work),
        Row::new("10 queued, 10,000 keys").keyed::<10_000>(Depth(10)),
        Row::new("1,000 queued, 10,000 keys").keyed::<10_000>(Depth(1_000)),
        Row::new("100,000 queued, 10,000 keys").keyed::<10_000>(Depth(100_000)),
        // Last, because their subscriber stays.
        Row::new("64 async callers, dressed").all_pools(Dressed(Callers(64))),
        Row::new("64 dressed callers, 1 key").keyed::<1>(Dressed(Callers(64))),
        Row::new("64 dressed callers, 100 keys").keyed::<100>(Dressed(Callers(64))),
        Row::new("64 dressed callers, 10,000 keys").keyed::<10_000>(Dressed(Callers(64))),
    ]);
    rows
}
