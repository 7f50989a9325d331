use super::work::Resource::{Contended, Cpus, Rejecting, Servers, Shared, Thrashing};
use super::work::Shape::{Constant, Exponential, Pareto, RareLong};
use super::work::Work;
use super::{CPUS, MAX, Totals, World, nanos};
use crate::LimitReason;
use crate::admission::auto_threads::{AutoThreads, Usage};
use crate::time::NEVER;

const MS: f64 = 0.001;

/// The mean result of a scene over a few seeds.
fn mean(scene: impl Fn(u64) -> Totals) -> Totals {
    let runs = [1, 2, 3].map(scene);
    let mean = |figure: fn(&Totals) -> f64| runs.iter().map(figure).sum::<f64>() / 3.0;
    Totals {
        throughput: mean(|run| run.throughput),
        quick_throughput: mean(|run| run.quick_throughput),
        threads: mean(|run| run.threads),
        dropped: mean(|run| run.dropped),
    }
}

/// Runs each work for its number of run times, and returns the result of the last.
fn last_of(phases: &[(Work, f64)]) -> Totals {
    mean(|seed| {
        let mut world = World::new(seed);
        let totals = phases
            .iter()
            .map(|&(work, run_times)| world.run(work, run_times));
        totals.reduce(|_, last| last).unwrap()
    })
}

#[track_caller]
fn assert_near_knee(work: Work, totals: Totals, knees: f64) {
    let (best, knee) = work.best_and_knee(MAX);
    let is_near = totals.throughput >= 0.9 * best && totals.threads <= knees * knee;
    assert!(is_near, "{work:?}: {totals:?}, against {best} at {knee}");
}

#[test]
fn it_settles_near_the_knee() {
    for shape in [Constant, Exponential] {
        for work in [
            Work::using(Cpus, 5.0 * MS, shape),
            Work::using(Cpus, 2.0 * MS, shape).after_sleeping(8.0 * MS),
            Work::using(Servers(24), 10.0 * MS, shape),
            Work::using(Servers(1), 2.0 * MS, shape).after_sleeping(2.0 * MS),
            Work::using(Shared(8), MS, shape),
            Work::using(Contended(20), 10.0 * MS, shape),
            Work::using(Thrashing(24), 10.0 * MS, shape),
        ] {
            assert_near_knee(work, last_of(&[(work, 300.0), (work, 600.0)]), 2.0);
        }
    }
}

#[test]
fn heavy_tails_do_not_mislead_it() {
    for shape in [Pareto, RareLong] {
        let work = Work::using(Servers(16), 10.0 * MS, shape);
        assert_near_knee(work, last_of(&[(work, 1000.0), (work, 2000.0)]), 2.0);
    }
}

#[test]
fn tasks_that_only_wait_get_the_maximum() {
    let work = Work::sleeping(20.0 * MS, Constant);
    assert_near_knee(work, last_of(&[(work, 40.0), (work, 40.0)]), 1.1);
}

#[test]
fn it_reaches_hundreds_of_threads_in_tens_of_run_times() {
    for (run_time, shape) in [(1.0, Constant), (0.1, Exponential), (5.0 * MS, Constant)] {
        let work = Work::sleeping(run_time, shape).at_rate(300.0 / run_time);
        assert_eq!(last_of(&[(work, 45.0), (work, 5.0)]).dropped, 0.0);
    }
}

#[test]
fn a_load_within_capacity_is_served() {
    for resource in [Servers(16), Thrashing(16)] {
        for load in [0.5, 0.9] {
            let work = Work::using(resource, 10.0 * MS, Constant).at_rate(load * 1600.0);
            let totals = last_of(&[(work, 200.0), (work, 400.0)]);
            assert!(totals.dropped < 0.01, "{work:?}: {totals:?}");
        }
    }
}

#[test]
fn it_follows_a_capacity_that_halves_or_doubles() {
    for shape in [Constant, Exponential] {
        for (before, after) in [(32, 16), (16, 32)] {
            let [before, after] =
                [before, after].map(|servers| Work::using(Servers(servers), 10.0 * MS, shape));
            assert_near_knee(
                after,
                last_of(&[(before, 200.0), (after, 150.0), (after, 50.0)]),
                1.6,
            );
        }
    }
}

#[test]
fn it_comes_down_when_waiting_turns_to_computing() {
    let waiting = Work::sleeping(50.0 * MS, Exponential).at_rate(1500.0);
    // On the threads that the waiting tasks needed, the shorter of these take about as long.
    for service in [MS, 5.0 * MS] {
        let computing = Work::using(Cpus, service, Exponential);
        let totals = last_of(&[(waiting, 60.0), (computing, 500.0), (computing, 300.0)]);
        assert_near_knee(computing, totals, 2.0);
    }
}

#[test]
fn it_comes_down_without_knowing_the_cpu_time() {
    let computing = Work::using(Cpus, 5.0 * MS, Constant);
    let totals = mean(|seed| {
        let mut world = World {
            other_cpus: None,
            ..World::new(seed)
        };
        world.run(Work::sleeping(20.0 * MS, Constant).at_rate(2000.0), 60.0);
        world.run(computing, 500.0);
        world.run(computing, 100.0)
    });
    assert_near_knee(computing, totals, 2.0);
}

#[test]
fn it_goes_up_when_computing_turns_to_waiting() {
    let computing = Work::using(Cpus, 2.0 * MS, Exponential);
    let waiting = Work::sleeping(50.0 * MS, Exponential).at_rate(2000.0);
    assert!(last_of(&[(computing, 300.0), (waiting, 60.0), (waiting, 20.0)]).dropped < 0.01);
}

#[test]
fn other_threads_that_fill_the_cpus_do_not_hold_it_down() {
    let work = Work::using(Servers(32), 10.0 * MS, Constant);
    let totals = mean(|seed| {
        let mut world = World::new(seed);
        world.run(work, 100.0);
        world.other_cpus = Some(CPUS as f64);
        world.run(work, 300.0)
    });
    assert_near_knee(work, totals, 2.0);
}

#[test]
fn quick_errors_are_not_throughput() {
    let work = Work::using(Rejecting(16), 10.0 * MS, Exponential).after_sleeping(0.5 * MS);
    assert_near_knee(work, last_of(&[(work, 200.0), (work, 300.0)]), 2.0);
}

#[test]
fn an_outage_draws_no_threads_and_is_recovered_from() {
    let healthy = Work::using(Rejecting(16), 10.0 * MS, Constant).after_sleeping(MS);
    let mut world = World::new(1);
    world.run(healthy, 100.0);
    let outage = world.run(
        Work {
            resource: Rejecting(0),
            ..healthy
        },
        200.0,
    );
    assert!(outage.threads < 24.0, "{outage:?}");
    world.run(healthy, 100.0);
    assert_near_knee(healthy, world.run(healthy, 100.0), 2.0);
}

#[test]
fn a_quick_key_and_a_slow_one_are_both_served() {
    for shape in [Constant, Exponential] {
        let work = Work {
            quick_rate: 1000.0,
            ..Work::sleeping(0.1, shape).at_rate(900.0)
        };
        let totals = last_of(&[(work, 60.0), (work, 20.0)]);
        assert!(
            totals.dropped < 0.01 && totals.quick_throughput > 950.0,
            "{totals:?}"
        );
    }
}

#[test]
fn replicas_do_not_compete_for_a_downstream() {
    for work in [
        Work::using(Servers(32), 20.0 * MS, Exponential),
        Work::using(Contended(40), 20.0 * MS, Constant),
    ] {
        let totals = mean(|seed| {
            let mut world = World::with_replicas(seed, 4);
            world.run(work, 400.0);
            world.run(work, 600.0)
        });
        assert_near_knee(work, totals, 3.0);
    }
}

#[test]
fn it_starts_at_the_cpus_within_two_and_the_maximum() {
    let start = |cpus, max| AutoThreads::new(cpus, max, 0).limit();
    assert_eq!(
        [start(1, 64), start(8, 64), start(8, 4), start(8, 1)],
        [2, 8, 4, 1]
    );
}

#[test]
fn it_keeps_within_a_maximum_that_moves() {
    let work = Work::sleeping(10.0 * MS, Constant);
    let mut world = World::new(1);
    for max in [40, 3, 1, 100] {
        world.pools[0].threads.set_max(max);
        for _ in 0..100 {
            assert!((1..=max).contains(&world.limit()));
            world.run(work, 1.0);
        }
        assert!(world.run(work, 100.0).threads > 0.9 * max as f64);
        assert_eq!(world.pools[0].threads.reason(), LimitReason::Maximum);
    }
}

#[test]
fn stuck_tasks_draw_more_threads_ever_more_slowly() {
    let mut threads = AutoThreads::new(2, MAX, 0);
    let mut now = 0;
    while now < nanos(3600.0) {
        let running = threads.limit();
        threads.observe(
            now,
            Usage {
                running,
                waiting: 1,
                held_back: 0,
            },
        );
        now = now.max(threads.next_check() % NEVER);
    }
    assert_eq!(
        (threads.limit(), threads.reason()),
        (13, LimitReason::Stalled)
    );

    threads.task_ended(now, now, true, false, || None);
    assert_eq!(threads.limit(), 2);
}

#[test]
fn it_needs_no_timer_while_no_task_waits() {
    let mut threads = AutoThreads::new(2, MAX, 0);
    for (running, waiting, is_needed) in [(2, 0, false), (2, 1, true), (0, 0, false)] {
        threads.observe(
            1,
            Usage {
                running,
                waiting,
                held_back: 0,
            },
        );
        assert_eq!(threads.next_check() != NEVER, is_needed);
    }
}
