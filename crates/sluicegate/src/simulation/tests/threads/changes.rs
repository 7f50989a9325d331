//! How the thread count follows a cold start, or a change in the work or the downstream.

use super::*;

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
fn quick_tasks_before_the_real_work_do_not_set_what_is_usual() {
    let surges = Arrivals::Surges {
        load: 2.4,
        length: 1.0,
        period: 4.0,
    };
    let users = Source::new(surges, 80.0 * MS).patience(4.0);
    let checks = |calls, run| Source::bursts(calls, 0.25, run * MS);
    let start_up = Source::once(16, 0.0, 2.0 * MS);
    let light = Source::steady(0.005, 80.0 * MS).during(0.5..3.0);
    let rows = [
        ("health checks", vec![checks(1, 0.2)]),
        ("two at a time", vec![checks(2, 0.2)]),
        ("slower ones", vec![checks(1, 2.0)]),
        ("start-up work", vec![start_up.clone()]),
        ("that, then a few users", vec![start_up, light]),
    ];
    let rows = rows.map(|(name, before)| {
        let scene = Scene::new("", 32, 13.0).with(users.clone().during(3.0..13.0));
        let mut scene = before.into_iter().fold(scene, Scene::with);
        scene.has_labels = false;
        let served = mean_of(&scene, |it| NOTHING_SET.play(it).all().of(0).served());
        (name.into(), served, 0.99)
    });
    check(rows.into());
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

#[test]
#[ignore = "slow without `--profile simulation`"]
fn replicas_seldom_overshoot_from_a_cold_start() {
    let setup = Setup {
        replicas: 4,
        ..NOTHING_SET
    };
    let run = 25.0 * MS;
    let work = Work::using(Contended(32), run, Exponential);
    let users = Source::steady(26.0 / MAX as f64, run).downstream_share(1.0);
    let users = users.leaving(Leaving::Spawned).patience(1000.0);
    let mut scene = Scene::new("", MAX, 360.0 * run).with(users);
    scene.downstream = work.downstream;
    let share_of_best = |seed| {
        scene.seed = seed;
        let history = setup.play(&scene);
        history.during(144.0 * run..360.0 * run).throughput() / work.best_and_knee().0
    };
    // Bad starts are rare, so it takes this many to count them.
    let mut shares = Vec::from_iter((1..=2000).map(share_of_best));
    shares.sort_by(f64::total_cmp);
    check(vec![
        ("the first percentile".into(), shares[20], 0.25),
        ("the fifth percentile".into(), shares[100], 0.7),
        ("the median".into(), shares[1000], 0.9),
    ]);
}
