//! A pool that finds its own thread count.

use super::*;
use scenes::Downstream::{self, Contended, Cpus, Rejecting, Servers, Shared, Thrashing};
use scenes::Event;
use scenes::Shape::{Exponential, NearlyConstant, Pareto};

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
        Self::using(Shared(usize::MAX), 0.0, shape).after_sleeping(sleep)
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

/// Means over a few seeds, of a scene's last phase.
#[derive(Debug, Default)]
struct Means {
    throughput: f64,
    threads: f64,
    served: f64,
}

/// Plays each work for its number of run times.
fn last_of(setup: Setup, phases: &[(Work, f64)]) -> Means {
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
        scene
            .events
            .push((Event::Downstream(work.downstream), last.start..ENDLESS));
    }
    scene.length = last.end;
    let mut means = Means::default();
    for seed in 1..=3 {
        scene.seed = seed;
        let history = setup.play(&scene);
        let last = history.during(last.clone());
        means.throughput += last.throughput() / 3.0;
        means.threads += last.busy() * MAX as f64 / 3.0;
        means.served += last.served() / 3.0;
    }
    means
}

#[track_caller]
fn assert_ends_near_knee(setup: Setup, phases: &[(Work, f64)], knees: f64) {
    let (work, means) = (phases[phases.len() - 1].0, last_of(setup, phases));
    let (best, knee) = work.best_and_knee();
    let is_near = means.throughput >= 0.9 * best && means.threads <= knees * knee;
    assert!(is_near, "{work:?}: {means:?}, against {best} at {knee}");
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn it_settles_near_the_knee() {
    for shape in [NearlyConstant, Exponential] {
        for work in [
            Work::using(Cpus, 5.0 * MS, shape),
            Work::using(Cpus, 2.0 * MS, shape).after_sleeping(8.0 * MS),
            Work::using(Servers(24), 10.0 * MS, shape),
            Work::using(Servers(1), 2.0 * MS, shape).after_sleeping(2.0 * MS),
            Work::using(Shared(8), MS, shape),
            Work::using(Contended(20), 10.0 * MS, shape),
            Work::using(Thrashing(24), 10.0 * MS, shape),
        ] {
            assert_ends_near_knee(AUTO_THREADS, &[(work, 300.0), (work, 600.0)], 2.25);
        }
    }
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn heavy_tails_do_not_mislead_it() {
    for shape in [Pareto, Shape::one_slow_in(100.0, 200.0)] {
        let work = Work::using(Servers(16), 10.0 * MS, shape);
        assert_ends_near_knee(AUTO_THREADS, &[(work, 1000.0), (work, 2000.0)], 2.0);
    }
}

#[test]
fn tasks_that_only_wait_get_the_maximum() {
    let work = Work::sleeping(20.0 * MS, NearlyConstant);
    assert_ends_near_knee(AUTO_THREADS, &[(work, 40.0), (work, 40.0)], 1.1);
}

#[test]
fn it_reaches_hundreds_of_threads_in_tens_of_run_times() {
    for (run, shape) in [
        (1.0, NearlyConstant),
        (0.1, Exponential),
        (5.0 * MS, NearlyConstant),
    ] {
        let work = Work::sleeping(run, shape).at_rate(200.0 / run);
        assert_at_least!(
            last_of(AUTO_THREADS, &[(work, 45.0), (work, 5.0)]).served,
            0.999,
            work
        );
    }
}

#[test]
fn a_load_within_capacity_is_served() {
    for downstream in [Servers(16), Thrashing(16)] {
        for load in [0.5, 0.9] {
            let work = Work::using(downstream, 10.0 * MS, NearlyConstant).at_rate(load * 1600.0);
            assert_at_least!(
                last_of(AUTO_THREADS, &[(work, 200.0), (work, 400.0)]).served,
                0.99,
                work
            );
        }
    }
}

#[test]
fn it_follows_a_capacity_that_halves_or_doubles() {
    for shape in [NearlyConstant, Exponential] {
        for servers in [[32, 16], [16, 32]] {
            let [before, after] = servers.map(|it| Work::using(Servers(it), 10.0 * MS, shape));
            let phases = [(before, 200.0), (after, 150.0), (after, 50.0)];
            assert_ends_near_knee(AUTO_THREADS, &phases, 1.6);
        }
    }
}

#[test]
fn it_comes_down_when_waiting_turns_to_computing() {
    let waiting = Work::sleeping(50.0 * MS, Exponential).at_rate(1500.0);
    // On the threads that the waiting tasks needed, the shorter of these take about as long. The count
    // is then slow to fall, and only the throughput is held to.
    for (service, knees) in [(MS, ENDLESS), (5.0 * MS, 2.0)] {
        let computing = Work::using(Cpus, service, Exponential);
        let phases = [(waiting, 60.0), (computing, 500.0), (computing, 300.0)];
        assert_ends_near_knee(AUTO_THREADS, &phases, knees);
    }
}

#[test]
fn it_comes_down_without_knowing_the_cpu_time() {
    let waiting = Work::sleeping(20.0 * MS, NearlyConstant).at_rate(2000.0);
    let computing = Work::using(Cpus, 5.0 * MS, NearlyConstant);
    let setup = Setup {
        other_cpus: None,
        ..AUTO_THREADS
    };
    assert_ends_near_knee(
        setup,
        &[(waiting, 60.0), (computing, 500.0), (computing, 100.0)],
        2.0,
    );
}

#[test]
fn it_goes_up_when_computing_turns_to_waiting() {
    let computing = Work::using(Cpus, 2.0 * MS, Exponential);
    let waiting = Work::sleeping(50.0 * MS, Exponential).at_rate(2000.0);
    let phases = [(computing, 300.0), (waiting, 60.0), (waiting, 20.0)];
    assert_at_least!(last_of(AUTO_THREADS, &phases).served, 0.99);
}

#[test]
fn other_threads_that_fill_the_cpus_do_not_hold_it_down() {
    let work = Work::using(Servers(32), 10.0 * MS, NearlyConstant);
    let setup = Setup {
        other_cpus: Some((CPUS as f64, 1.0)),
        ..AUTO_THREADS
    };
    assert_ends_near_knee(setup, &[(work, 100.0), (work, 300.0)], 2.0);
}

#[test]
fn quick_errors_are_not_throughput() {
    let work = Work::using(Rejecting(16), 10.0 * MS, Exponential).after_sleeping(0.5 * MS);
    assert_ends_near_knee(AUTO_THREADS, &[(work, 200.0), (work, 300.0)], 2.0);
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
    assert_at_least!(24.0, last_of(AUTO_THREADS, &phases[..2]).threads);
    assert_ends_near_knee(AUTO_THREADS, &phases, 2.0);
}

#[test]
fn a_quick_key_and_a_slow_one_are_both_served() {
    let keys = Keying::Many;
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
            assert_at_least!(
                history.during(6.0..8.0).of(source).served(),
                0.99,
                shape,
                source
            );
        }
    }
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn replicas_do_not_compete_for_a_downstream() {
    let replicas = 4;
    for work in [
        Work::using(Servers(32), 20.0 * MS, Exponential),
        Work::using(Contended(40), 20.0 * MS, NearlyConstant),
    ] {
        let setup = Setup {
            replicas,
            ..AUTO_THREADS
        };
        assert_ends_near_knee(setup, &[(work, 400.0), (work, 600.0)], 3.0);
    }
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
