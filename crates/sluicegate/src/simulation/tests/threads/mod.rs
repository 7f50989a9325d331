//! A pool that finds its own thread count.

mod changes;
mod steady;

use super::*;
use scenes::Downstream::{self, Contended, Cpus, Rejecting, Servers, Shared, Thrashing, Unfair};
use scenes::Shape::{Exponential, NearlyConstant, Pareto};
use scenes::{Arrivals, Event};

const MAX: usize = 256;

/// Tasks that sleep and then use a downstream. Times are means.
#[derive(Clone, Copy, Debug)]
struct Work {
    sleep: f64,
    service: f64,
    downstream: Downstream,
    shape: Shape,
    /// Calls a second. With `None`, some are always waiting.
    rate: Option<f64>,
}

impl Work {
    fn using(downstream: Downstream, service: f64, shape: Shape) -> Self {
        Self {
            sleep: 0.0,
            service,
            downstream,
            shape,
            rate: None,
        }
    }

    fn sleeping(sleep: f64, shape: Shape) -> Self {
        Self::using(Downstream::UNLIMITED, 0.0, shape).after_sleeping(sleep)
    }

    fn after_sleeping(self, sleep: f64) -> Self {
        Self { sleep, ..self }
    }

    fn at_rate(self, rate: f64) -> Self {
        let rate = Some(rate);
        Self { rate, ..self }
    }

    fn run_time(self) -> f64 {
        self.sleep + self.service
    }

    fn source(self, replicas: usize) -> Source {
        let run = self.run_time();
        let source = match self.rate {
            Some(rate) => Source::steady(rate * run / MAX as f64, run).patience(12.0 * run),
            None => Source::clients(replicas * (MAX + 100), run).leaving(Leaving::Batch),
        };
        source
            .shape(self.shape)
            .downstream_share(self.service / run)
    }

    /// The best throughput of any fixed count, and the least count that gives 97% of it.
    fn best_and_knee(self) -> (f64, f64) {
        let throughput = |threads| {
            self.downstream
                .throughput(threads, self.sleep, self.service)
        };
        let best = (1..=MAX).map(throughput).fold(0.0, f64::max);
        let knee = (1..=MAX).find(|it| throughput(*it) >= 0.97 * best);
        (best, knee.unwrap() as f64)
    }
}

/// Each work, for its number of run times.
type Phases<'a> = &'a [(Work, f64)];

/// Means over a few seeds, of a scene's last phase.
#[derive(Debug, Default)]
struct Means {
    throughput: f64,
    threads: f64,
    served: f64,
}

fn last_of(setup: Setup, phases: Phases<'_>) -> Means {
    let mut means = Means::default();
    for seed in 1..=3 {
        let it = last_with_seed(setup, phases, seed);
        means.throughput += it.throughput / 3.0;
        means.threads += it.threads / 3.0;
        means.served += it.served / 3.0;
    }
    means
}

fn last_with_seed(setup: Setup, phases: Phases<'_>, seed: u64) -> Means {
    let mut scene = Scene::new("", MAX, 0.0);
    let mut last = 0.0..0.0;
    for (n, (work, run_times)) in phases.iter().enumerate() {
        last = last.end..last.end + run_times * work.run_time();
        let is_same = n > 0 && phases[n - 1].0.source(1) == work.source(1);
        match scene.sources.last_mut() {
            Some(source) if is_same => source.during.end = last.end,
            _ => scene
                .sources
                .push(work.source(setup.replicas).during(last.clone())),
        }
        scene = scene.event(Event::Downstream(work.downstream), last.start..ENDLESS);
    }
    scene.length = last.end;
    scene.seed = seed;
    let history = setup.play(&scene);
    let last = history.during(last);
    Means {
        throughput: last.throughput(),
        threads: last.busy() * MAX as f64,
        served: last.served(),
    }
}

/// The last phase has 90% of the best throughput, on at most so many times the knee's threads.
fn near_knee(setup: Setup, phases: Phases<'_>, knees: f64) -> [(String, f64, f64); 2] {
    let work = phases[phases.len() - 1].0;
    let means = last_of(setup, phases);
    let (best, knee) = work.best_and_knee();
    let name = |figure| format!("{:?}, {:?}: {figure}", work.downstream, work.shape);
    [
        (name("throughput"), means.throughput / best, 0.9),
        (name("knee over threads"), knee / means.threads, 1.0 / knees),
    ]
}

fn served(setup: Setup, phases: Phases<'_>, least: f64) -> (String, f64, f64) {
    let name = format!("{:?}", phases[phases.len() - 1].0);
    (name, last_of(setup, phases).served, least)
}

/// The mean of a figure over ten draws of a scene.
fn mean_of(scene: &Scene, figure: impl Fn(&Scene) -> f64) -> f64 {
    let draw = |seed| Scene {
        seed,
        ..scene.clone()
    };
    (1..=10).map(|seed| figure(&draw(seed))).sum::<f64>() / 10.0
}
