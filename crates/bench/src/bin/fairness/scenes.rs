//! Who sends what. Times are in milliseconds.

use sluicegate::Priority;
use sluicegate_bench::{RunTimes, Traffic};

/// Callers that are alike, spread evenly over some keys of their own.
#[derive(Clone, Copy)]
pub(crate) struct Group {
    pub(crate) keys: u64,
    /// The work that they ask for together, as a share of what the pool can do.
    load: f64,
    /// The mean run time.
    cost: f64,
    run_times: RunTimes,
    pub(crate) priority: Priority,
    largest_burst: usize,
}

impl Group {
    fn new(keys: u64, load: f64, cost: f64) -> Self {
        Self {
            keys,
            load,
            cost,
            run_times: RunTimes::Exponential,
            priority: Priority::Normal,
            largest_burst: 1,
        }
    }

    fn at(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    fn shaped(self, run_times: RunTimes) -> Self {
        Self { run_times, ..self }
    }

    fn in_bursts(self, largest_burst: usize) -> Self {
        Self {
            largest_burst,
            ..self
        }
    }

    /// How long a caller waits for an answer.
    pub(crate) fn patience(&self) -> f64 {
        40.0 * self.cost
    }

    pub(crate) fn traffic(&self, workers: usize) -> Traffic {
        Traffic {
            rate: self.load * workers as f64 / self.cost,
            run_times: self.run_times,
            mean_work: self.cost,
            largest_clump: self.largest_burst,
        }
    }
}

pub(crate) struct Scene {
    pub(crate) name: String,
    /// Each of their keys asks for half of its share at most.
    pub(crate) quiet: Vec<Group>,
    pub(crate) flooders: Vec<Group>,
}

fn scene(name: &str, quiet: &[Group], flooders: &[Group]) -> Scene {
    Scene {
        name: name.into(),
        quiet: quiet.into(),
        flooders: flooders.into(),
    }
}

pub(crate) fn table() -> Vec<Scene> {
    use Priority::{High, Low};
    use RunTimes::{Constant, Lognormal, Pareto};
    let group = Group::new;
    let (nine, flood) = (group(9, 0.45, 20.0), group(1, 5.0, 20.0));
    let rare_slow = RunTimes::Bimodal {
        slow: 0.05,
        ratio: 12.0,
    };
    vec![
        scene("One key floods at 10x", &[nine], &[group(1, 10.0, 20.0)]),
        scene(
            "Quiet keys send bursts",
            &[group(9, 0.2, 20.0).in_bursts(30)],
            &[flood],
        ),
        scene(
            "The flood's tasks cost 100x",
            &[group(9, 0.45, 3.0)],
            &[group(1, 5.0, 300.0)],
        ),
        scene(
            "They cost 2.5x, all constant",
            &[nine.shaped(Constant)],
            &[group(1, 5.0, 50.0).shaped(Constant)],
        ),
        scene(
            "Heavy tails",
            &[nine.shaped(Pareto)],
            &[flood.shaped(Pareto)],
        ),
        scene(
            "Three flood at 1x, 2x and 5x",
            &[group(9, 0.27, 20.0)],
            &[group(1, 1.0, 20.0), group(1, 2.0, 50.0), flood],
        ),
        scene(
            "Two flood, costs 100x apart",
            &[group(2, 0.2, 20.0)],
            &[group(1, 1.5, 3.0), group(1, 3.0, 300.0)],
        ),
        scene(
            "Quiet keys cost 1x and 10x, the flood 100x",
            &[group(4, 0.1, 3.0), group(4, 0.15, 30.0)],
            &[group(1, 5.0, 300.0)],
        ),
        scene(
            "100 keys flood",
            &[group(9, 0.04, 20.0)],
            &[group(100, 10.0, 20.0)],
        ),
        scene(
            "Low floods",
            &[group(1, 0.2, 20.0).at(High), group(3, 0.3, 20.0)],
            &[flood.at(Low)],
        ),
        scene(
            "High floods",
            &[group(1, 0.09, 20.0), group(1, 0.024, 20.0).at(Low)],
            &[flood.at(High)],
        ),
        scene(
            "The flood changes its key",
            &[nine],
            &[group(1 << 30, 5.0, 20.0)],
        ),
        // No rule or constant was chosen with these two in view.
        scene(
            "Held out: 500 clients, 2 crawlers",
            &[group(500, 0.3, 12.0).shaped(Lognormal(0.7)).in_bursts(4)],
            &[group(2, 4.0, 90.0).shaped(Lognormal(1.2)).in_bursts(10)],
        ),
        scene(
            "Held out: rare slow tasks, an import",
            &[
                group(2, 0.1, 8.0).at(High),
                group(12, 0.25, 30.0).shaped(rare_slow),
            ],
            &[group(1, 3.0, 25.0).shaped(rare_slow).in_bursts(100)],
        ),
    ]
}

/// The flooder's loads in the chart.
pub(crate) const LOADS: [f64; 6] = [0.25, 0.5, 1.0, 2.0, 5.0, 10.0];
pub(crate) const CHART_CAPTION: &str = "8 workers. Nine quiet tenants send 10 ms tasks, 45% of capacity in all; a tenth sends 100 ms tasks.";

pub(crate) fn chart() -> Vec<Scene> {
    let at = |load| {
        scene(
            &format!("{load}x"),
            &[Group::new(9, 0.45, 10.0)],
            &[Group::new(1, load, 100.0)],
        )
    };
    LOADS.map(at).into()
}
