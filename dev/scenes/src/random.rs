//! Scenes drawn at random from the traffic of ordinary services.

use crate::{
    Arrivals, CPUS, Downstream, Event, Habit, Keys, Leaving, Priority, Role, Scene, Shape, Source,
    Step,
};
use fastrand::Rng;

/// Short, so that one queueful of calls is a large share of them.
const LENGTH: f64 = 16.0;

impl Scene {
    /// A service with its users, some of the other callers that services have, and perhaps a mishap.
    pub fn random(seed: u64) -> Self {
        let mut draw = Draw(Rng::with_seed(seed).fork());
        let workers = draw.one_of([2, 2, 4, 4, 4, 8, 8, 8, 8, 16, 16, 32, 64]);
        // The pool ends 160 to 400 tasks a second.
        let run = workers as f64 / (160.0 + 240.0 * draw.0.f64());
        let patience = run * draw.one_of([20.0, 40.0, 80.0, 200.0, 1_000.0]);
        let leaving = [Leaving::Seen, Leaving::Deadline, Leaving::Hidden];
        let leaving = leaving[draw.one_of([0, 0, 0, 1, 1, 2])];

        let mut scene = Self::new(format!("seed {seed}"), workers, LENGTH);
        scene.seed = seed;
        scene.capacity = draw.one_of([200, 200, 200, 200, 200, 200, 32, 64]);
        scene.has_labels = draw.chance(0.4);
        scene.max_per_key = draw.chance(0.1).then(|| draw.one_of([1, workers / 2]));
        scene.sources.push(draw.users(&scene, run));
        for (chance, source) in draw.neighbours(workers, run) {
            if draw.chance(chance) {
                scene.sources.push(source);
            }
        }
        let is_in_front = |source: &&mut Source| source.role != Role::Background;
        for source in scene.sources.iter_mut().filter(is_in_front) {
            source.patience = patience.max(8.0 * source.run);
            source.leaving = leaving;
        }
        if draw.chance(0.4) {
            let half = Event::Threads(workers / 2);
            let slow = Event::Slowdown(draw.one_of([2.0, 5.0]));
            let event = draw.one_of([Event::Outage, Event::Hang, Event::Pause, slow, half]);
            let start = 3.0 + 6.0 * draw.0.f64();
            let length = draw.one_of([0.5, 1.0, 2.0]);
            scene.events.push((event, start..start + length));
        }
        scene
    }

    /// The same service, whose workers are as many as its tasks' downstream has use for. Half
    /// have a downstream with no limit.
    pub fn random_with_downstream(seed: u64) -> Self {
        let scene = Self::random(seed);
        let kind: fn(usize) -> Downstream = match Rng::with_seed(!seed).fork().u8(..8) {
            0..4 => |_| Downstream::UNLIMITED,
            _ if scene.workers == CPUS => |_| Downstream::Cpus,
            4..6 => Downstream::Servers,
            6 => Downstream::Unfair,
            _ => Downstream::Shared,
        };
        scene.limited_by(kind)
    }

    /// The same with a downstream that fails, or collapses, beyond its size.
    pub fn random_with_hard_limit(seed: u64) -> Self {
        let kinds: [fn(usize) -> Downstream; 2] = [Downstream::Rejecting, Downstream::Contended];
        Self::random(seed).limited_by(kinds[seed as usize % 2])
    }

    /// The same with a downstream, in a pool that has so far had only quicker tasks under the users' label:
    /// probes, or a little light traffic.
    pub fn random_after_quick_tasks(seed: u64) -> Self {
        let mut scene = Self::random_with_downstream(seed);
        let mut draw = Draw(Rng::with_seed(seed.rotate_left(32)).fork());
        let wait = draw.one_of([3.0, 30.0]);
        let times = scene.sources.iter_mut().map(|it| &mut it.during);
        for during in times.chain(scene.events.iter_mut().map(|it| &mut it.1)) {
            *during = during.start + wait..during.end + wait;
        }
        scene.length += wait;
        scene.has_labels = false;
        let run = scene.sources[0].run / draw.one_of([3.0, 10.0, 50.0, 500.0]);
        let light = |rate: f64| Source::steady(rate * run / scene.workers as f64, run);
        let probes = |calls| Source::bursts(calls, 0.25, run);
        let quick = draw.one_of([probes(1), probes(2), light(10.0), light(100.0)]);
        let quick = quick.name("quick").role(Role::Background).during(0.0..wait);
        scene.with(quick)
    }

    fn limited_by(self, kind: fn(usize) -> Downstream) -> Self {
        let mut scene = self;
        scene.downstream = kind(scene.workers);
        // A contended one is slower than its tasks' own work even at its best.
        let speed = scene.downstream.capacity(scene.workers) / scene.workers as f64;
        for source in scene.sources.iter_mut().filter(|it| it.name != "health") {
            source.downstream_share = 1.0;
            match &mut source.arrivals {
                Arrivals::Steady { load, .. }
                | Arrivals::Surges { load, .. }
                | Arrivals::Waves { peak: load, .. } => *load *= speed,
                Arrivals::Bursts { .. } | Arrivals::Clients { .. } => {}
            }
        }
        for (event, _) in &mut scene.events {
            if let Event::Threads(count) = *event {
                *event = Event::Downstream(kind(count));
            }
        }
        scene
    }
}

struct Draw(Rng);

impl Draw {
    fn one_of<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.0.choice(choices).expect("there is a choice")
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.0.f64() < chance
    }

    fn users(&mut self, scene: &Scene, run: f64) -> Source {
        let load = self.one_of([0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 1.2, 1.5, 2.5]);
        let period = self.one_of([2.0, 4.0, 8.0]);
        let arrivals = match self.0.u8(..10) {
            0..4 => Arrivals::Steady { load, clump: 1 },
            4 => Arrivals::Steady { load, clump: 8 },
            5..7 => Arrivals::Waves {
                peak: 1.3 * load,
                period: 2.0 * period,
            },
            7..9 => Arrivals::Surges {
                load: 2.0 * load,
                length: period / 4.0,
                period,
            },
            _ => Arrivals::Clients {
                count: (scene.workers * self.one_of([2, 5, 10])).min(scene.capacity),
                think: run * self.one_of([0.0, 3.0, 10.0]),
            },
        };
        let mut users = Source::new(arrivals, run);
        users.shape = self.one_of([
            Shape::NearlyConstant,
            Shape::Exponential,
            Shape::Lognormal(1.0),
            Shape::Pareto,
            Shape::one_slow_in(20.0, 30.0),
        ]);
        users.keys = Keys::Zipf {
            count: self.one_of([4, 40, 2_000]),
            spread: self.one_of([1.0, 5.0, 25.0]),
        };
        if self.chance(0.2) {
            users.keys = Keys::OneShot;
        }
        let hangs_up = Habit::HangsUp {
            share: self.one_of([0.02, 0.1]),
            within: 2.0 * run,
        };
        match self.0.u8(..11) {
            0..2 => users.habit(hangs_up),
            2 => users.habit(Habit::Hedges(4.0 * run)),
            3..5 => users.habit(Habit::Retries(run * self.one_of([0.0, 8.0]))),
            5 => users.steps(vec![Step::Tasks(1); 3]),
            6 => users.steps(vec![Step::Tasks(4)]),
            _ => users,
        }
    }

    /// Each with the chance that a service has it.
    fn neighbours(&mut self, workers: usize, run: f64) -> [(f64, Source); 8] {
        let health = Source::bursts(1, 0.25, run / 50.0).priority(Priority::High);
        let cron = Source::bursts(self.one_of([30, 90, 180]), 4.0, run).during(2.0..LENGTH);
        let search = Source::steady(0.03, run / 2.0).keys(Keys::OneShot);
        let search = search.habit(Habit::HangsUp {
            share: 0.7,
            within: 2.0 * run,
        });
        let reports = Source::steady(0.15, 15.0 * run).priority(Priority::Low);
        let flood = Source::steady(3.0, run * self.one_of([1.0, 1.0, 10.0])).flooding();
        let flood = flood.keys(self.one_of([Keys::Equal(1), Keys::Equal(3), Keys::OneShot]));
        let batch = Source::clients(workers, run).priority(Priority::Low);
        let batch = batch.leaving(Leaving::Batch).role(Role::Background);
        let timer = Source::bursts(1, 0.5, 3.0 * run).leaving(Leaving::Spawned);
        [
            (0.35, health.name("health")),
            (0.2, cron.name("cron")),
            (0.15, search.name("search as you type")),
            (0.15, reports.name("reports")),
            (0.1, Source::once(1, 5.0, 5.0).name("export")),
            (0.12, flood.during(7.0..7.0 + self.one_of([1.0, 4.0]))),
            (0.07, batch.name("batch")),
            (0.1, timer.name("timer").role(Role::Background)),
        ]
    }
}
