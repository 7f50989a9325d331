//! Every contestant on exponential run times.

use sluicegate_bench::{Table, figure, least, most};

use super::{FAR_OVER, HARDLY_ANY, JUST_OVER, NEARLY_FULL, run_times};
use crate::contestants::{Contestant, QUEUE};
use crate::results::Results;
use crate::trial::{Trial, WORKERS};
use crate::workload::Shape;
use crate::workload::Workload::Exponential;

const OURS: [Contestant; 3] = [
    Contestant::Default,
    Contestant::Deadlines,
    Contestant::Fixed,
];

/// A peer with a setting that trades latency for room runs once at each end of that trade.
const PEERS: [Contestant; 7] = [
    Contestant::Watermark,
    Contestant::Bare,
    Contestant::Semaphore,
    Contestant::Tower(2),
    Contestant::Tower(1 + QUEUE / WORKERS[1]),
    Contestant::Little(2),
    Contestant::Little(20),
];

/// Goodput and p99 are a contestant's worst from 2x to 10x.
struct Standing {
    goodput: f64,
    p99: f64,
    failed: f64,
    served: f64,
}

impl Standing {
    fn of(results: &Results, who: Contestant) -> Self {
        let outcome = |shape| results.of(Trial::new(who, Exponential, shape));
        let overloaded = FAR_OVER.map(|load| outcome(Shape::Steady(load)));
        Self {
            goodput: least(overloaded.iter().map(|it| it.goodput())),
            p99: most(overloaded.iter().map(|it| it.p99())),
            failed: outcome(Shape::Steady(NEARLY_FULL)).failed(),
            served: outcome(Shape::Burst).served_of_burst(),
        }
    }
}

/// How many peers are as good on every count. One that is within the noise counts as being so.
pub(super) fn as_good_as(results: &Results, who: Contestant) -> usize {
    let ours = Standing::of(results, who);
    let is_as_good = |peer: &&Standing| {
        peer.goodput >= ours.goodput - 1.0
            && peer.p99 <= ours.p99 * 1.1
            && peer.failed <= ours.failed + HARDLY_ANY
            && peer.served >= ours.served
    };
    let peers = PEERS.map(|peer| Standing::of(results, peer));
    peers.iter().filter(is_as_good).count()
}

pub(super) fn table(results: &Results) -> Table {
    let mut table = Table::new([
        "Contestant",
        "Goodput at 1.2x, %",
        "Goodput at 2-10x, %",
        "p99 at 2-10x, ms",
        "p99 at onset of 2x, ms",
        "Wait for a no at 2x, ms",
        "Failed at 0.9x, %",
        "Served of burst",
        "Recovery, run times",
    ]);
    let millis = |time: f64| match results.millis(time) {
        millis if millis.is_nan() => "-".into(),
        millis => figure(millis),
    };
    for who in OURS.into_iter().chain(PEERS) {
        let standing = Standing::of(results, who);
        let outcome = |shape| results.of(Trial::new(who, Exponential, shape));
        let double = outcome(Shape::Steady(2.0));
        table.row([
            who.name(),
            format!("{:.1}", outcome(Shape::Steady(JUST_OVER)).goodput()),
            format!("{:.1}", standing.goodput),
            millis(standing.p99),
            millis(double.p99_at_onset()),
            millis(double.wait_for_no()),
            format!("{:.2}", standing.failed),
            standing.served.to_string(),
            run_times(outcome(Shape::Slowdown).recovery()),
        ]);
    }
    table
}
