//! A pool that finds its own thread count.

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
    (scene.length, scene.seed) = (last.end, seed);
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
    let (work, means) = (phases[phases.len() - 1].0, last_of(setup, phases));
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

#[test]
#[ignore = "slow without `--profile simulation`"]
fn it_settles_near_the_knee() {
    let mut rows = Vec::new();
    for shape in [NearlyConstant, Exponential] {
        for work in [
            Work::using(Servers(24), 10.0 * MS, shape),
            Work::using(Servers(1), 2.0 * MS, shape).after_sleeping(2.0 * MS),
            Work::using(Shared(8), MS, shape),
            Work::using(Contended(20), 10.0 * MS, shape),
            Work::using(Thrashing(24), 10.0 * MS, shape),
        ] {
            let phases = [(work, 300.0), (work, 600.0)];
            rows.extend(near_knee(AUTO_THREADS, &phases, 2.5));
        }
        let work = Work::using(Cpus, 2.0 * MS, shape).after_sleeping(8.0 * MS);
        rows.extend(near_knee(
            AUTO_THREADS,
            &[(work, 300.0), (work, 600.0)],
            3.0,
        ));
    }
    check(rows);
}

#[test]
fn work_that_computes_keeps_to_the_cpus() {
    for shape in [NearlyConstant, Exponential, Pareto] {
        let work = Work::using(Cpus, 5.0 * MS, shape).at_rate(1200.0);
        let means = last_of(NOTHING_SET, &[(work, 400.0)]);
        assert_at_least!(CPUS as f64, means.threads);
    }
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn heavy_tails_do_not_mislead_it() {
    let shapes = [(Pareto, 2.0), (Shape::one_slow_in(100.0, 200.0), 8.0)];
    let rows = shapes.map(|(shape, knees)| {
        let work = Work::using(Servers(16), 10.0 * MS, shape);
        near_knee(AUTO_THREADS, &[(work, 1000.0), (work, 2000.0)], knees)
    });
    check(rows.concat());
}

#[test]
fn tasks_that_only_wait_get_the_maximum() {
    let work = Work::sleeping(20.0 * MS, NearlyConstant);
    check(near_knee(AUTO_THREADS, &[(work, 40.0), (work, 40.0)], 1.1).into());
}

#[test]
fn a_cold_start_serves_what_waits() {
    let mut rows = Vec::new();
    for (run, shape) in [
        (5.0 * MS, NearlyConstant),
        (0.1, Exponential),
        (5.0, Shape::Lognormal(1.0)),
    ] {
        // Six threads for each CPU, and then fifty.
        for (threads, least) in [(12.0, 0.99), (100.0, 0.8)] {
            let work = Work::sleeping(run, shape).at_rate(threads / run);
            rows.push(served(NOTHING_SET, &[(work, 100.0)], least));
        }
    }
    check(rows);
}

#[test]
fn slow_tasks_get_threads_as_soon_as_quick_ones() {
    let scene = Scene::new("", 1, 20.0)
        .with(Source::steady(0.5, 0.5).during(0.0..10.0))
        .with(
            Source::once(100, 15.0, 0.5)
                .shape(NearlyConstant)
                .patience(1.0),
        );
    assert_at_least!(NOTHING_SET.play(&scene).all().of(1).served(), 0.99);
}

#[test]
fn long_computations_do_not_hold_up_other_work() {
    let long = Source::once(CPUS, 0.0, 3.0).shape(NearlyConstant);
    let users = Source::steady(2.0, 20.0 * MS).patience(0.5);
    let mut scene = Scene::new("", 1, 3.0)
        .with(long.downstream_share(1.0).patience(9.0))
        .with(users.during(0.1..3.0));
    scene.downstream = Cpus;
    assert_at_least!(NOTHING_SET.play(&scene).all().of(1).served(), 0.99);
}

#[test]
fn a_load_within_capacity_is_served() {
    let mut rows = Vec::new();
    for downstream in [Servers(16), Thrashing(16)] {
        for load in [0.5, 0.7, 0.9] {
            let work = Work::using(downstream, 10.0 * MS, NearlyConstant).at_rate(load * 1600.0);
            rows.push(served(AUTO_THREADS, &[(work, 200.0), (work, 400.0)], 0.99));
        }
    }
    check(rows);
}

/// The mean of a figure over ten draws of a scene.
fn mean_of(scene: &Scene, figure: impl Fn(&Scene) -> f64) -> f64 {
    let draw = |seed| Scene {
        seed,
        ..scene.clone()
    };
    (1..=10).map(|seed| figure(&draw(seed))).sum::<f64>() / 10.0
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn bursts_of_slower_tasks_are_not_taken_for_congestion() {
    let mut rows = Vec::new();
    for (quick, slow) in [(2.0 * MS, 40.0 * MS), (10.0 * MS, 50.0 * MS), (MS, 0.1)] {
        let surges = Arrivals::Surges {
            load: 0.8,
            length: 20.0 * slow,
            period: 60.0 * slow,
        };
        let mut scene = Scene::new("", 32, 200.0 * slow)
            .with(Source::steady(0.03, quick).patience(10.0 * slow))
            .with(Source::new(surges, slow).patience(10.0 * slow));
        for (has_labels, least) in [(false, 0.9), (true, 0.97)] {
            scene.has_labels = has_labels;
            let served = mean_of(&scene, |it| NOTHING_SET.play(it).all().of(1).served());
            rows.push((
                format!("{quick} s and {slow} s, labels {has_labels}"),
                served,
                least,
            ));
        }
    }
    check(rows);
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn a_mix_that_turns_slow_for_a_while_is_served() {
    let calls = |rate: f64, run: f64, during| {
        let source = Source::steady(rate * run, run).shape(NearlyConstant);
        source
            .patience(1.0)
            .leaving(Leaving::Deadline)
            .during(during)
    };
    let mut scene = Scene::new("", 1, 10.0).with(calls(150.0, 2.0 * MS, 0.0..10.0));
    for start in [0.0, 2.0, 4.0, 6.0, 8.0] {
        scene = scene
            .with(calls(350.0, 2.0 * MS, start..start + 1.5))
            .with(calls(350.0, 0.1, start + 1.5..start + 2.0));
    }
    scene.has_labels = false;
    let served = mean_of(&scene, |it| NOTHING_SET.play(it).all().served());
    check(vec![("served".into(), served, 0.96)]);
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn it_recovers_from_a_hang() {
    let cases = [
        (Downstream::UNLIMITED, 0.7),
        (Servers(32), 0.7),
        (Servers(32), 2.0),
    ];
    let rows = cases.map(|(downstream, load)| {
        let users = Source::steady(load, 20.0 * MS).downstream_share(1.0);
        let mut scene = Scene::new("", 32, 8.0).with(users.patience(0.5));
        scene.downstream = downstream;
        let scene = scene.event(Event::Hang, 2.0..4.0);
        let served = mean_of(&scene, |it| NOTHING_SET.play(it).during(5.0..7.5).served());
        (
            format!("{downstream:?} at {load}"),
            served * load.max(1.0),
            0.9,
        )
    });
    check(rows.into());
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn an_unfair_lock_does_not_draw_every_thread() {
    let mut rows = Vec::new();
    for (connections, run, length) in [(1, 2.0 * MS, 16.0), (8, 20.0 * MS, 30.0)] {
        let users = Source::steady(2.0, run).downstream_share(1.0);
        let users = users.patience(20.0 * run).leaving(Leaving::Deadline);
        let mut scene = Scene::new("", connections, length).with(users);
        scene.downstream = Unfair(connections);
        let mean = |figure: fn(scenes::Selection<'_>) -> f64| {
            mean_of(&scene, |it| {
                figure(NOTHING_SET.play(it).during(length / 2.0..length))
            })
        };
        let threads = connections as f64 * mean(|it| it.busy());
        rows.push((
            format!("{connections}: served"),
            2.0 * mean(|it| it.served()),
            0.8,
        ));
        rows.push((
            format!("{connections}: 40 over threads"),
            40.0 / threads,
            1.0,
        ));
    }
    check(rows);
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn queries_that_outlive_their_tasks_do_not_swamp_the_downstream() {
    let [ours, fixed] = [NOTHING_SET, PLAIN].map(|setup| Setup {
        tasks_stop: true,
        ..setup
    });
    let rows = [Servers(16), Shared(16)].map(|downstream| {
        let users = Source::steady(2.0, 20.0 * MS).downstream_share(1.0);
        let users = users.patience(0.4).leaving(Leaving::Deadline);
        let mut scene = Scene::new("", 16, 10.0).with(users);
        scene.downstream = downstream;
        let ratio = mean_of(&scene, |it| {
            ours.play(it).all().served() / fixed.play(it).all().served()
        });
        (format!("{downstream:?}"), ratio, 0.9)
    });
    check(rows.into());
}

#[test]
fn it_follows_a_capacity_that_halves_or_doubles() {
    let mut rows = Vec::new();
    for shape in [NearlyConstant, Exponential] {
        for servers in [[32, 16], [16, 32]] {
            let [before, after] = servers.map(|it| Work::using(Servers(it), 10.0 * MS, shape));
            let phases = [(before, 200.0), (after, 150.0), (after, 50.0)];
            rows.extend(near_knee(AUTO_THREADS, &phases, 2.0));
        }
    }
    check(rows);
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn it_mostly_comes_down_soon_when_capacity_halves() {
    let [before, after] = [32, 16].map(|it| Work::using(Servers(it), 10.0 * MS, Exponential));
    let phases = [(before, 200.0), (after, 230.0), (after, 50.0)];
    let is_down = |seed: &u64| last_with_seed(NOTHING_SET, &phases, *seed).threads <= 24.0;
    let share = (1..=60).filter(is_down).count() as f64 / 60.0;
    check(vec![(
        "runs that came within 1.5 knees".into(),
        share,
        0.65,
    )]);
}

#[test]
fn it_comes_down_from_the_maximum_when_capacity_falls() {
    let [before, after] = [MAX, 40].map(|it| Work::using(Servers(it), 10.0 * MS, NearlyConstant));
    let phases = [(before, 60.0), (after, 200.0), (after, 50.0)];
    check(near_knee(AUTO_THREADS, &phases, 2.0).into());
}

#[test]
fn it_comes_down_when_waiting_turns_to_computing() {
    let waiting = Work::sleeping(50.0 * MS, Exponential).at_rate(1500.0);
    let rows = [MS, 5.0 * MS].map(|service| {
        let computing = Work::using(Cpus, service, Exponential);
        let phases = [
            (waiting, 60.0),
            (computing, 2.0 / service),
            (computing, 300.0),
        ];
        near_knee(AUTO_THREADS, &phases, 2.0)
    });
    check(rows.concat());
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn it_comes_down_where_it_cannot_see_who_computes() {
    let waiting = Work::sleeping(20.0 * MS, NearlyConstant).at_rate(2000.0);
    let computing = Work::using(Cpus, 5.0 * MS, NearlyConstant);
    let setup = Setup {
        shows_cpus: false,
        ..AUTO_THREADS
    };
    let phases = [(waiting, 60.0), (computing, 8000.0), (computing, 100.0)];
    check(near_knee(setup, &phases, 4.0).into());
}

#[test]
fn it_goes_up_when_computing_turns_to_waiting() {
    let computing = Work::using(Cpus, 2.0 * MS, Exponential);
    let waiting = Work::sleeping(50.0 * MS, Exponential).at_rate(2000.0);
    let phases = [(computing, 300.0), (waiting, 60.0), (waiting, 20.0)];
    check(vec![served(AUTO_THREADS, &phases, 0.99)]);
}

#[test]
fn quick_errors_are_not_throughput() {
    let work = Work::using(Rejecting(16), 10.0 * MS, Exponential).after_sleeping(0.5 * MS);
    check(near_knee(AUTO_THREADS, &[(work, 200.0), (work, 300.0)], 2.0).into());
}

#[test]
fn an_outage_draws_no_threads_and_is_recovered_from() {
    let healthy = Work::using(Rejecting(16), 10.0 * MS, NearlyConstant).after_sleeping(MS);
    let outage = Work {
        downstream: Rejecting(0),
        ..healthy
    };
    let phases = [
        (healthy, 100.0),
        (outage, 200.0),
        (healthy, 100.0),
        (healthy, 100.0),
    ];
    let mut rows = Vec::from(near_knee(AUTO_THREADS, &phases, 3.0));
    let threads = last_of(AUTO_THREADS, &phases[..2]).threads;
    rows.push(("knee over threads meanwhile".into(), 16.0 / threads, 0.33));
    check(rows);
}

#[test]
fn a_quick_key_and_a_slow_one_are_both_served() {
    let (keys, mut rows) = (Keying::Many, Vec::new());
    for shape in [NearlyConstant, Exponential] {
        let quick = Work::sleeping(MS, shape).at_rate(1000.0).source(1);
        let slow = Work::sleeping(0.1, shape).at_rate(900.0).source(1);
        let scene = Scene::new("", MAX, 8.0)
            .with(quick.patience(0.1))
            .with(slow);
        let history = Setup {
            keys,
            ..AUTO_THREADS
        }
        .play(&scene);
        for source in [0, 1] {
            let served = history.during(6.0..8.0).of(source).served();
            rows.push((format!("{shape:?}, key {source}"), served, 0.99));
        }
    }
    check(rows);
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn replicas_do_not_compete_for_a_downstream() {
    let setup = Setup {
        replicas: 4,
        ..AUTO_THREADS
    };
    let works = [
        Work::using(Servers(32), 20.0 * MS, Exponential),
        Work::using(Contended(40), 20.0 * MS, NearlyConstant),
    ];
    let rows = works.map(|work| near_knee(setup, &[(work, 400.0), (work, 600.0)], 3.0));
    check(rows.concat());
}

#[test]
fn it_keeps_within_a_maximum_that_moves() {
    let mut scene = Scene::new("", 100, 8.0).with(Source::clients(200, 10.0 * MS));
    let maxima = [40, 3, 1, 100];
    for (start, max) in [0.0, 2.0, 4.0, 6.0].into_iter().zip(maxima) {
        scene = scene.event(Event::Threads(max), start..start + 2.0);
    }
    let history = AUTO_THREADS.fixed().play_and_watch(&scene, |_, gate| {
        assert!((1..=gate.limits().max_threads).contains(&gate.thread_limit()));
    });
    for (end, max) in [2.0, 4.0, 6.0, 8.0].into_iter().zip(maxima) {
        assert_at_least!(
            100.0 * history.during(end - 1.0..end).busy(),
            0.85 * max as f64
        );
    }
}
