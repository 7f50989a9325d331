//! `--features`: what each submit form, policy and feature costs, beside plain sluicegate.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::Once;
use std::time::Duration;

use sluicegate::{Admission, Builder, WhenFull};

use crate::contestants::ours::{
    Labelled, Ours, Plain, Reserving, Spawning, Stateful, Timed, Way, builder,
};
use crate::contestants::{Contestant, FAR_OFF, Size, Sluicegate};
use crate::row::Row;
use crate::target::{BASELINE, Rival, Target};
use crate::workloads::throughput::{Burst, Callers, Execute, RoundTrip};
use crate::workloads::{Workload, full};

pub(crate) const NOTES: &str = "\
The baseline is the same workload on a plain pool that waits when full. On a full pool it is a \
refusal. Beside a span it has the same subscriber, but no span.";

const EXECUTE: (&str, Execute) = ("execute", Execute { producers: 1 });
const BURST: (&str, Burst) = ("spawn 500", Burst);
const CALLERS: (&str, Callers) = (
    "64 async callers",
    Callers {
        count: 64,
        deadlines: false,
    },
);

const POLICIES: [(&str, WhenFull); 3] = [
    ("caller-runs", WhenFull::CallerRuns),
    ("discard", WhenFull::Discard),
    ("evict", WhenFull::EvictOldest),
];

pub(crate) fn rows(workers: &[usize]) -> Vec<Row> {
    let sizes = || workers.iter().copied().map(Size::of);
    let mut rows = Vec::new();
    for size in sizes() {
        rows.extend(submit_forms(size));
        rows.extend(features(size).into_iter().flatten());
        rows.extend(policies(size));
    }
    // Last, because the subscriber stays for good and would tax the other rows.
    for size in sizes() {
        rows.extend([span(size, BURST), span(size, ("spawn + join", RoundTrip))]);
    }
    rows
}

fn submit_forms(size: Size) -> [Row; 3] {
    [
        row::<Spawning>("spawn and detach", size, EXECUTE, |pool| pool),
        row::<Spawning>("spawn and await", size, CALLERS, |pool| pool),
        row::<Reserving>("reserve", size, CALLERS, |pool| pool),
    ]
}

fn features(size: Size) -> [[Row; 3]; 7] {
    thread_local!(static TENANT: Cell<u64> = const { Cell::new(0) });
    [
        each_form::<Labelled>("label", size, |pool| pool),
        each_form::<Timed>("task timeout", size, |pool| pool),
        each_form::<Plain>("pool timeout", size, |pool| pool.timeout(FAR_OFF)),
        each_form::<Plain>("context", size, |pool| {
            pool.context(|| TENANT.get(), |id| TENANT.set(id))
        }),
        each_form::<Plain>("hooks", size, |pool| {
            pool.before_task(|task| _ = black_box(task))
                .after_task(|task| _ = black_box(task))
        }),
        each_form::<Stateful>("worker state", size, |pool| pool.worker_state(|| 0_u64)),
        each_form::<Plain>("adaptive", size, |pool| pool.admission(Admission::Adaptive)),
    ]
}

fn policies(size: Size) -> Vec<Row> {
    // A burst never fills the queue, so this is the cost of merely having the policy.
    let with_room = [("refuse", WhenFull::Refuse)]
        .into_iter()
        .chain(POLICIES)
        .map(|(name, policy)| {
            row::<Plain>(&format!("{name}, with room"), size, BURST, move |pool| {
                pool.when_full(policy)
            })
        });
    let when_full = POLICIES.map(|(name, policy)| {
        compared(&format!("{name}, full pool"), "execute", size)
            .entry(Sluicegate::NAME, move |size, window| {
                full::overflow(policy, size, window)
            })
            .entry(BASELINE, |size, window| {
                full::overflow(WhenFull::Refuse, size, window)
            })
    });
    with_room.chain(when_full).collect()
}

/// `workload` must submit from the calling thread, since only that one enters the span.
fn span(size: Size, (form, workload): (&str, impl Workload)) -> Row {
    let subscribed = move |size, window: Duration, in_span: bool| {
        static SUBSCRIBE: Once = Once::new();
        SUBSCRIBE.call_once(|| {
            let registry = tracing_subscriber::registry();
            tracing::subscriber::set_global_default(registry).expect("it is the first");
        });
        let _span = in_span.then(|| tracing::info_span!("request").entered());
        workload.sample::<Sluicegate>(size, window)
    };
    compared("span", form, size)
        .entry(Sluicegate::NAME, move |size, window| {
            subscribed(size, window, true)
        })
        .entry(BASELINE, move |size, window| {
            subscribed(size, window, false)
        })
}

fn each_form<W: Way>(feature: &str, size: Size, configure: fn(Builder) -> Builder) -> [Row; 3] {
    [
        row::<W>(feature, size, EXECUTE, configure),
        row::<W>(feature, size, BURST, configure),
        row::<W>(feature, size, CALLERS, configure),
    ]
}

fn row<W: Way>(
    feature: &str,
    size: Size,
    (form, workload): (&str, impl Workload),
    configure: impl Fn(Builder) -> Builder + 'static,
) -> Row {
    compared(feature, form, size)
        .entry(Sluicegate::NAME, move |size, window| {
            workload.sample_on(Ours::<W>::build(configure(builder(size))), size, window)
        })
        .entry(BASELINE, move |size, window| {
            workload.sample::<Sluicegate>(size, window)
        })
}

fn compared(feature: &str, form: &str, size: Size) -> Row {
    Row::new(format!("{feature}: {form}"), size).target(Target::Beside(Rival::Named(BASELINE)))
}
