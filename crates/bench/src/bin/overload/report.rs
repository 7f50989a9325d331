//! The tables: targets, goodput in every cell, and the peers.

use sluicegate_bench::{Table, figure, hardware};

use crate::contestants::Contestant;
use crate::plan::{
    DEADLINES, FAR_OVER, JUST_OVER, LOADS, NEARLY_FULL, QUEUE, Trial, UNLOADED, WORKERS,
};
use crate::trace::{Results, Trace};
use crate::traffic::Workload::{self, Constant, Exponential};
use crate::traffic::{BURST, Shape};

/// Clients that send later than this, at p99, put the figures in doubt.
const TOLERABLE_DELAY: f64 = 0.25;

pub(crate) fn write(results: &Results) -> String {
    let scale = results.scale;
    let delay = results.sending_delay();
    let mut text = format!(
        "{}. {WORKERS} workers, queue {QUEUE}, mean run time {:?}, trials of {} run times, seed {}.\n\
         In the worst trial, 99% of requests were sent within {:.1} ms of when they were due.{}\n",
        hardware(),
        scale.run,
        scale.length,
        scale.seed,
        results.millis(delay),
        if delay > TOLERABLE_DELAY {
            " THAT IS TOO LATE: stop other work, or raise --millis."
        } else {
            ""
        },
    );
    text += &format!(
        "\n### Targets\n\nThe worst cell of each; a miss is bold.\n\n{}",
        targets(results)
    );
    text += &format!("\n### Goodput, % of capacity\n\n{}", goodput(results));
    text + &format!("\n### Peers\n\n{}", peers(results))
}

/// One column for the workloads on which the policy was tuned, and one for each that was held out.
fn targets(results: &Results) -> Table {
    let mut tuned = Targets::new(results);
    tuned.goodput(Workload::TUNED);
    tuned.latency(Exponential);
    tuned.calm(&[Constant, Exponential]);
    tuned.shocks(Exponential);
    tuned.peers();
    let mut columns = vec![tuned.rows];
    let mut header = vec!["Measure", "Target", "Tuned workloads"];
    for &workload in Workload::HELD_OUT {
        let mut held_out = Targets::new(results);
        held_out.goodput(&[workload]);
        held_out.latency(workload);
        held_out.calm(&[workload]);
        held_out.shocks(workload);
        columns.push(held_out.rows);
        header.push(workload.name());
    }
    let mut table = Table::new(header);
    for (index, row) in columns[0].iter().enumerate() {
        let cells = columns
            .iter()
            .map(|rows| rows.get(index).map_or("-", |row| &row.worst));
        table.row([&*row.measure, &*row.target].into_iter().chain(cells));
    }
    table
}

fn steady(workload: Workload, load: f64) -> Trial {
    Trial::ours(workload, Shape::Steady(load))
}

fn least(values: impl Iterator<Item = f64>) -> f64 {
    values.min_by(f64::total_cmp).unwrap_or(f64::NAN)
}

fn most(values: impl Iterator<Item = f64>) -> f64 {
    values.max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

struct Targets<'a> {
    results: &'a Results,
    rows: Vec<Row>,
}

struct Row {
    measure: String,
    target: String,
    /// The worst cell, in bold if it misses the target.
    worst: String,
}

impl<'a> Targets<'a> {
    fn new(results: &'a Results) -> Self {
        Self {
            results,
            rows: Vec::new(),
        }
    }

    fn row(&mut self, measure: &str, target: &str, measured: &str, is_met: bool) {
        let stress = if is_met { "" } else { "**" };
        self.rows.push(Row {
            measure: measure.into(),
            target: target.into(),
            worst: format!("{stress}{measured}{stress}"),
        });
    }

    fn goodput(&mut self, workloads: &[Workload]) {
        for (name, loads, target) in [("2x to 10x", FAR_OVER, 95.0), ("1.2x", &[JUST_OVER], 90.0)] {
            let trials = workloads
                .iter()
                .flat_map(|&workload| loads.iter().map(move |&load| steady(workload, load)))
                .flat_map(|trial| DEADLINES.map(|deadline| trial.within(deadline)));
            let worst = least(trials.map(|trial| self.results.of(trial).goodput()));
            self.row(
                &format!("goodput at {name}"),
                &format!("at least {target}%"),
                &format!("{worst:.1}%"),
                worst >= target,
            );
        }
    }

    fn latency(&mut self, workload: Workload) {
        let results = self.results;
        let p99 = |trial| results.of(trial).settled_p99();
        let trials = || FAR_OVER.iter().map(|&load| steady(workload, load));
        let rise = most(trials().map(p99)) / p99(steady(workload, UNLOADED));
        let measure = "p99 at 2x to 10x, over the unloaded p99";
        self.row(measure, "at most 1.5", &format!("{rise:.2}"), rise <= 1.5);
        let lead = least(trials().map(|ours| p99(ours.by(Contestant::Watermark)) / p99(ours)));
        let measure = "the watermark's p99 over ours";
        self.row(measure, "at least 3", &format!("{lead:.2}"), lead >= 3.0);
    }

    fn calm(&mut self, workloads: &[Workload]) {
        let trials = workloads.iter().map(|&it| steady(it, NEARLY_FULL));
        let failed = most(trials.map(|trial| self.results.of(trial).failed()));
        let measure = "refused or late at 0.9x";
        self.row(
            measure,
            "under 0.1%",
            &format!("{failed:.2}%"),
            failed < 0.1,
        );
    }

    fn shocks(&mut self, workload: Workload) {
        let results = self.results;
        let trace = |shape| results.of(Trial::ours(workload, shape));
        let served = trace(Shape::Burst).served_of_burst();
        let measure = format!("served of a burst of {BURST}");
        self.row(&measure, "all", &served.to_string(), served == BURST);
        let recovery = trace(Shape::Slowdown).recovery();
        let measure = "run times to recover from a slow spell";
        self.row(
            measure,
            "at most 20",
            &run_times(recovery),
            recovery <= 20.0,
        );
    }

    /// A peer that is within the noise of ours counts as being as good.
    fn peers(&mut self) {
        let ours = Standing::of(self.results, Contestant::Adaptive);
        let is_as_good = |&&peer: &&Contestant| {
            let peer = Standing::of(self.results, peer);
            peer.goodput >= ours.goodput - 1.0
                && peer.p99 <= ours.p99 * 1.1
                && peer.failed <= ours.failed + 0.1
                && peer.served >= ours.served
        };
        let equals = Contestant::PEERS.iter().filter(is_as_good).count();
        let measure = "peers as good on goodput, p99, 0.9x and bursts";
        self.row(measure, "none", &equals.to_string(), equals == 0);
    }
}

/// One contestant on exponential tasks; goodput and p99 are its worst from 2x to 10x.
struct Standing {
    goodput: f64,
    p99: f64,
    failed: f64,
    served: usize,
}

impl Standing {
    fn of(results: &Results, contestant: Contestant) -> Self {
        let trace = |shape| results.exponential(contestant, shape);
        let overloaded = || FAR_OVER.iter().map(|&load| trace(Shape::Steady(load)));
        Self {
            goodput: least(overloaded().map(Trace::goodput)),
            p99: most(overloaded().map(Trace::settled_p99)),
            failed: trace(Shape::Steady(NEARLY_FULL)).failed(),
            served: trace(Shape::Burst).served_of_burst(),
        }
    }
}

fn goodput(results: &Results) -> Table {
    let loads = || LOADS.into_iter().filter(|&load| load >= JUST_OVER);
    let header = ["Run times".into(), "Deadline".into()].into_iter();
    let mut table = Table::new(header.chain(loads().map(|load| format!("{load}x"))));
    for workload in Workload::ALL {
        for deadline in DEADLINES {
            let trace = |load| results.of(steady(workload, load).within(deadline));
            let cells = loads().map(|load| format!("{:.1}", trace(load).goodput()));
            let names = [workload.name().into(), deadline.to_string()];
            table.row(names.into_iter().chain(cells));
        }
    }
    table
}

fn peers(results: &Results) -> Table {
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
    for contestant in Contestant::ALL {
        let standing = Standing::of(results, contestant);
        let trace = |shape| results.exponential(contestant, shape);
        let double = trace(Shape::Steady(2.0));
        table.row([
            contestant.name(),
            format!("{:.1}", trace(Shape::Steady(JUST_OVER)).goodput()),
            format!("{:.1}", standing.goodput),
            millis(standing.p99),
            millis(double.p99(double.onset())),
            millis(double.wait_for_no()),
            format!("{:.2}", standing.failed),
            standing.served.to_string(),
            run_times(trace(Shape::Slowdown).recovery()),
        ]);
    }
    table
}

fn run_times(time: f64) -> String {
    if time.is_finite() {
        format!("{time:.0}")
    } else {
        ">80".into()
    }
}
