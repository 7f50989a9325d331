//! The tables.

use scenes::Leaving::{self, Deadline, Hidden, Seen};
use scenes::overload::{self, BURST, WORK};
use scenes::{Scene, Shape, Step};
use sluicegate_bench::player::Contestant::{
    self, Bare, Default, Fixed, Little, Semaphore, Tower, Watermark,
};
use sluicegate_bench::{Table, figure, percent};

use crate::trials::{Entry, Outcome, Trials, WORKERS, name};

type Write = fn(&Trials) -> Table;

pub(crate) const ALL: [(&str, Write); 5] = [
    ("Goodput in %, callers seen to leave", |trials| {
        by_work(trials, Seen)
    }),
    ("Goodput in %, callers hidden", |trials| {
        by_work(trials, Hidden)
    }),
    ("Goodput in %, with deadlines", |trials| {
        by_work(trials, Deadline)
    }),
    ("Goodput in %, handlers of 3 steps behind ShedLayer", steps),
    ("Peers, on 8 workers", peers),
];

const LOADS: [f64; 2] = [1.5, 5.0];
/// The seconds after a slow spell in which its effect is looked for.
const AFTERMATH: f64 = 2.0;

/// A peer with a setting that trades latency for room runs once at each end of that trade.
const PEERS: [Entry; 11] = [
    (Default, Seen),
    (Default, Deadline),
    (Fixed, Seen),
    (Fixed, Deadline),
    (Watermark, Seen),
    (Bare, Seen),
    (Semaphore, Seen),
    (Tower(2), Seen),
    // As much room as a pool with its default queue has.
    (Tower(1 + 200 / WORKERS), Seen),
    (Little(2), Seen),
    (Little(20), Seen),
];

fn by_work(trials: &Trials, leaving: Leaving) -> Table {
    let mut table = Table::new(goodput_header("Run times"));
    for (name, shape) in WORK {
        let scene = |workers, load, length| overload::lasting(workers, shape, load, length);
        table.row(goodput_row(trials, name, leaving, scene));
    }
    table.row(goodput_row(trials, "crowds", leaving, overload::crowds));
    table
}

fn steps(trials: &Trials) -> Table {
    let scene = |workers, load, length| {
        let mut scene = overload::lasting(workers, Shape::Exponential, load, length);
        scene.sources[0].steps = vec![Step::Tasks(1); 3];
        scene
    };
    let mut table = Table::new(goodput_header("Callers"));
    for (name, leaving) in [
        ("seen to leave", Seen),
        ("hidden", Hidden),
        ("with deadlines", Deadline),
    ] {
        table.row(goodput_row(trials, name, leaving, scene));
    }
    table
}

fn goodput_header(rows: &str) -> Vec<String> {
    let columns =
        |load| ["", " later", " Fixed", " semaphore"].map(|what| format!("{load}x{what}"));
    [rows.into()]
        .into_iter()
        .chain(LOADS.into_iter().flat_map(columns))
        .collect()
}

/// `scene` makes a scene from its workers, its load and its length.
fn goodput_row(
    trials: &Trials,
    name: &str,
    leaving: Leaving,
    scene: impl Fn(usize, f64, f64) -> Scene,
) -> Vec<String> {
    let whole = |outcome: Outcome| outcome.whole().goodput();
    let later = |outcome: Outcome| outcome.later().goodput();
    let mut cells = vec![name.into()];
    for load in LOADS {
        let pair = |contestant: Contestant, goodput: fn(Outcome) -> f64| {
            // A semaphore cannot be told a deadline, so one trial serves for both tables.
            let entry = match (contestant, leaving) {
                (Semaphore, Deadline) => (Semaphore, Seen),
                entry => entry,
            };
            let outcome = |workers| trials.of(entry, |length| scene(workers, load, length));
            let cell = |workers| format!("{:.0}", 100.0 * goodput(outcome(workers)).abs());
            [2, WORKERS].map(cell).join(" / ")
        };
        cells.extend([
            pair(Default, whole),
            pair(Default, later),
            pair(Fixed, whole),
            pair(Semaphore, whole),
        ]);
    }
    cells
}

/// Its figures for a lasting load leave out the onset, so that every peer has had time to learn.
fn peers(trials: &Trials) -> Table {
    let mut table = Table::new([
        "Contestant",
        "Goodput at 1.5x, %",
        "Goodput at 5x, %",
        "p99 at 5x, ms",
        "Failed at 0.9x, %",
        &format!("Served of a burst of {BURST}"),
        &format!("Served in the {AFTERMATH} s after a slow spell, %"),
    ]);
    for entry in PEERS {
        let [nearly_full, over, far_over] = [0.9, 1.5, 5.0].map(|load| trials.at(entry, load));
        table.row([
            name(entry),
            percent(over.later().goodput()),
            percent(far_over.later().goodput()),
            figure(1e3 * far_over.later().p99()),
            percent(1.0 - nearly_full.later().served()),
            trials.served_of_burst(entry).to_string(),
            percent(trials.served_after_slow_spell(entry, AFTERMATH)),
        ]);
    }
    table
}
