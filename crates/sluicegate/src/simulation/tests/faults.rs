//! Ordinary traffic on which a pool that adapts can do worse than one that does not.
//!
//! The tests of `estimates` hold a pool with one key to what a plain one does, too.

use super::*;
use scenes::fairness::{flood, quiet};
use scenes::{Arrivals, Habit, Keys};

const RUN: f64 = 20.0 * MS;

fn hangs_up(share: f64, within: f64) -> Habit {
    Habit::HangsUp { share, within }
}

#[test]
fn patient_clients_are_not_refused_after_a_spike_or_some_cancelled_calls() {
    let spike = Source::steady(5.0, RUN)
        .patience(10.0 * RUN)
        .during(5.0..6.0);
    let cancelled = Source::once(14, 5.0, RUN).habit(hangs_up(1.0, 5.0 * RUN));
    for mishap in [spike, cancelled] {
        let scene = Scene::new("", 8, 30.0).with(Source::clients(100, RUN));
        let scene = scene.with(mishap);
        for setup in ALL_WAYS {
            let served = setup.play(&scene).during(7.0..ENDLESS).of(0).served();
            assert_at_least!(served, 1.0, setup);
        }
    }
}

#[test]
fn callers_who_hang_up_at_once_cost_the_patient_nothing_in_a_surge() {
    let surges = Arrivals::Surges {
        load: 2.0,
        length: 0.3,
        period: 1.0,
    };
    let users = Source::new(surges, RUN).habit(hangs_up(0.02, RUN));
    let scene = Scene::new("", 8, 30.0).with(users);
    for setup in ALL_WAYS {
        assert_at_least!(setup.play(&scene).all().served(), 1.0, setup);
    }
}

#[test]
fn goodput_holds_behind_a_proxy_that_hides_that_callers_leave() {
    let users = Source::steady(1.5, 7.0 * MS).patience(0.35);
    let scene = Scene::new("", 2, 60.0).with(users).leaving(Leaving::Hidden);
    for setup in ALL_WAYS {
        let goodput = setup.play(&scene).during(0.0..60.0).goodput();
        assert_at_least!(goodput, 0.9, setup);
    }
}

#[test]
fn the_backlog_of_a_slow_spell_keeps_few_callers_out() {
    let mut scene = scenes::overload::slow_spell(8, 20.0);
    for setup in ALL_WAYS {
        let served = (1..=40).map(|seed| {
            scene.seed = seed;
            setup.play(&scene).during(10.0..12.0).served()
        });
        assert_at_least!(served.sum::<f64>() / 40.0, 0.94, setup);
    }
}

fn health_check() -> Source {
    let check = Source::bursts(1, 5.0 * MS, 0.01 * MS).shape(Shape::Constant);
    check.priority(scenes::Priority::High)
}

#[test]
fn a_health_check_takes_no_worker_from_other_work() {
    for work in [Source::clients(4, RUN), Source::steady(3.0, RUN)] {
        let scene = Scene::new("", 2, 20.0).with(work).with(health_check());
        let history = KEYED.play(&scene);
        assert_at_least!(history.during(2.0..20.0).of(0).busy(), 0.99);
        assert_at_least!(history.all().of(1).served(), 0.99);
    }
}

#[test]
fn a_health_check_keeps_no_long_task_from_an_idle_worker() {
    for workers in [2, 4] {
        let long = Source::once(workers, 5.0, 10.0).patience(10.001);
        let scene = Scene::new("", workers, 20.0).with(long);
        let history = KEYED.play(&scene.with(health_check()));
        assert_at_least!(history.all().of(0).served(), 1.0, workers);
    }
}

#[test]
fn a_short_queue_has_room_for_a_health_check() {
    let users = Source::steady(3.0, RUN).patience(10.0 * RUN);
    let mut scene = Scene::new("", 8, 10.0).with(users);
    scene.has_labels = true;
    let check = Source::bursts(1, 0.1, 0.1 * MS).shape(Shape::Constant);
    let history = PLAIN.play(&scene.with(check));
    assert_at_least!(history.during(3.0..10.0).of(1).served(), 1.0);
}

#[test]
fn a_key_alone_has_nearly_the_whole_queue() {
    let scene = Scene::new("", 8, 2.0).with(Source::once(300, 1.0, RUN));
    let accepted = ONE_KEY.play(&scene).all().of(0).count(Fate::Served);
    assert!(accepted >= 8 + 188, "{accepted}");
}

#[test]
fn the_limit_that_the_stats_show_is_where_tasks_are_refused() {
    let users = Source::steady(5.0, RUN).patience(10.0 * RUN);
    let scene = Scene::new("", 8, 10.0).with(users);
    for setup in [PLAIN, ONE_KEY] {
        let mut longest_queue = 0;
        let mut highest_limit = 0;
        setup.play_and_watch(&scene, |now, gate| {
            if (5.0..6.0).contains(&now) {
                let class = crate::task::Class {
                    may_be_abandoned: true,
                    ..Default::default()
                };
                longest_queue = gate.backlog().max(longest_queue);
                highest_limit = gate.typical_queue_limit(class, u64::MAX).max(highest_limit);
            }
        });
        assert!(longest_queue < 80, "{longest_queue}");
        assert_eq!(highest_limit, longest_queue, "{setup:?}");
    }
}

#[test]
fn beside_a_flood_of_new_keys_quiet_ones_do_no_worse_than_with_no_keys() {
    for cost in [20.0, 200.0] {
        let flood = flood(1, 1.3, cost).keys(Keys::OneShot);
        let scene = Scene::new("", 8, 30.0).with(quiet(9, 0.45, 20.0));
        let scene = scene.with(flood);
        let served = |setup: Setup| setup.play(&scene).all().of(0).served();
        assert_at_least!(served(KEYED), served(PLAIN.fixed()) - 0.02, cost);
    }
}

#[test]
fn a_crowd_of_new_keys_is_served_beside_a_batch_or_a_flood() {
    let batch = Source::clients(8, RUN).leaving(Leaving::Batch);
    for neighbour in [batch, flood(1, 3.0, 20.0)] {
        let crowd = quiet(1, 0.85, 20.0).keys(Keys::OneShot);
        let scene = Scene::new("", 8, 30.0).with(crowd).with(neighbour);
        assert_at_least!(KEYED.play(&scene).all().of(0).served(), 0.99);
    }
}

#[test]
fn a_short_queue_has_room_for_two_calls_of_a_quiet_key_beside_a_flood() {
    for workers in [2, 8] {
        let pairs = Source::bursts(2, 0.5, RUN).during(1.0..ENDLESS);
        let mut scene = Scene::new("", workers, 30.0).with(pairs);
        scene.capacity = 8;
        let history = KEYED.play(&scene.with(flood(1, 5.0, 20.0)));
        assert_at_least!(history.all().of(0).served(), 1.0, workers);
    }
}

#[test]
fn a_quiet_key_of_low_priority_is_served_beside_a_flood() {
    let low = quiet(1, 0.02, 20.0).priority(scenes::Priority::Low);
    for neighbour in [flood(1, 3.0, 20.0), Source::clients(190, RUN)] {
        let scene = Scene::new("", 4, 20.0).with(low.clone().patience(10.0));
        let scene = scene.with(neighbour.leaving(Leaving::Spawned));
        assert_at_least!(KEYED.play(&scene).all().of(0).served(), 1.0);
    }
}

#[test]
fn patient_clients_with_slow_tasks_are_soon_served_again_after_a_flood() {
    for run in [0.25, 1.0] {
        let end = 150.0 * run;
        let flood = Source::steady(3.0, run).patience(10.0 * run);
        let clients = Source::clients(40, run).during(end..ENDLESS);
        let scene = Scene::new("", 4, end + 60.0).with(flood.during(0.0..end));
        let history = PLAIN.play(&scene.with(clients));
        let later = history.during(end + 15.0..ENDLESS);
        assert_at_least!(later.of(1).served(), 1.0, run);
    }
}
