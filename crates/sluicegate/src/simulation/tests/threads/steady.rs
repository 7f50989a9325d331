//! Where the thread count settles under steady traffic.

use super::*;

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
fn a_cold_start_behind_an_unfair_lock_keeps_few_threads() {
    let rows = [NearlyConstant, Exponential].map(|shape| {
        let users = Source::steady(3.0, 20.0 * MS).downstream_share(1.0);
        let mut scene = Scene::new("", 16, 5.0).with(users.shape(shape).patience(1.0));
        scene.downstream = Unfair(16);
        let keeps_few = |&seed: &u64| {
            scene.seed = seed;
            NOTHING_SET.play(&scene).during(2.0..5.0).busy() < 8.0
        };
        let share = (1..=100).filter(keeps_few).count() as f64 / 100.0;
        (format!("{shape:?}: under 8 knees"), share, 0.93)
    });
    check(rows.into());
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
fn quick_errors_are_not_throughput() {
    let work = Work::using(Rejecting(16), 10.0 * MS, Exponential).after_sleeping(0.5 * MS);
    check(near_knee(AUTO_THREADS, &[(work, 200.0), (work, 300.0)], 2.0).into());
}

#[test]
fn a_quick_key_and_a_slow_one_are_both_served() {
    let keys = Keying::Many;
    let mut rows = Vec::new();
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
