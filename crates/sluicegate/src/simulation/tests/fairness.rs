//! Who is served, with keys and priorities.

use super::*;
use scenes::Priority::{High, Low, Normal};
use scenes::fairness::{self, flood, quiet};
use scenes::{Keys, Role, Selection};

/// Plays `sources` with keys, for callers with deadlines and callers who leave, and hands over the
/// time after the first 40%.
fn play(workers: usize, length: f64, sources: &[Source], check: impl Fn(Selection<'_>)) {
    let mut scene = Scene::new("", workers, length);
    scene.sources = sources.into();
    for leaving in [Leaving::Deadline, Leaving::Seen] {
        check(
            KEYED
                .play(&scene.clone().leaving(leaving))
                .during(0.4 * length..length),
        );
    }
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn quiet_keys_are_served_in_the_published_scenes() {
    let mut rows = Vec::new();
    let has_known_keys = |scene: &Scene| scene.sources.iter().all(|it| it.keys != Keys::OneShot);
    for scene in fairness::table(8, 40.0).into_iter().filter(has_known_keys) {
        for leaving in [Leaving::Deadline, Leaving::Seen] {
            let history = KEYED.play(&scene.clone().leaving(leaving));
            let settled = history.during(16.0..40.0);
            let sources = scene.sources.iter().enumerate();
            let quiet = sources.filter(|it| it.1.role == Role::Users);
            let served = quiet.map(|(n, it)| settled.clone().of(n).served_of_possible(it.patience));
            let name = format!("{}, {leaving:?}", scene.name);
            rows.push((format!("{name}, served"), served.fold(1.0, f64::min), 0.99));
            rows.push((format!("{name}, busy"), settled.busy(), 0.7));
        }
    }
    check(rows);
}

#[test]
fn quiet_keys_hardly_notice_a_flood_of_their_own_cost() {
    for workers in [2, 8] {
        play(
            workers,
            8.0,
            &[quiet(9, 0.45, 10.0), flood(1, 5.0, 10.0)],
            |it| {
                assert_at_least!(it.goodput(), 0.95, workers);
                assert_at_least!(it.clone().of(0).served(), 0.999, workers);
                assert_at_least!(0.1, it.of(0).p99(), workers);
            },
        );
    }
}

#[test]
fn a_flood_leaves_room_for_bursts_on_a_pool_that_does_not_adapt() {
    let bursts = fairness::in_clumps(quiet(9, 0.18, 10.0), 20);
    let scene = Scene::new("", 8, 15.0)
        .with(bursts)
        .with(flood(1, 3.0, 10.0));
    let history = KEYED.play(&scene.leaving(Leaving::Spawned));
    assert_at_least!(history.during(6.0..15.0).of(0).served(), 0.97);
}

#[test]
fn keys_seen_once_are_served_beside_a_slow_flood() {
    let once = quiet(1, 0.3, 10.0).keys(Keys::OneShot);
    play(8, 20.0, &[once, flood(1, 3.0, 500.0)], |it| {
        assert_at_least!(it.of(0).served(), 0.999);
    });
}

#[test]
fn no_worker_is_kept_idle_without_overload() {
    let sources = [2.0, 20.0, 100.0].map(|millis| quiet(3, 0.3, millis));
    play(8, 15.0, &sources, |it| {
        assert_at_least!(it.of(2).served(), 0.999)
    });
}

#[test]
fn a_slow_flood_gets_every_worker_soon_after_the_quick_tasks_stop() {
    let slow = Source::bursts(100, ENDLESS, 2.0).shape(Shape::Constant);
    let scene = Scene::new("", 8, 20.0).with(quiet(9, 0.45, 10.0).during(0.0..8.0));
    let scene = scene.with(slow).with(flood(1, 2.0, 500.0).during(0.0..8.0));
    let history = KEYED.play(&scene);
    assert!(history.during(5.0..8.0).busy() < 0.95);
    assert_at_least!(history.during(9.1..20.0).busy(), 0.999);
}

#[test]
fn flooders_get_equal_time_whatever_their_rate_or_cost() {
    let rates = [0.5, 1.0, 4.0].map(|load| flood(1, load, 10.0));
    let costs = [flood(1, 1.5, 10.0), flood(1, 3.0, 1_000.0)];
    for (flooders, length, most) in [(&rates[..], 8.0, 1.25), (&costs[..], 40.0, 1.5)] {
        play(8, length, flooders, |it| {
            let times = || (0..flooders.len()).map(|n| it.clone().of(n).busy());
            assert_at_least!(
                most,
                times().fold(0.0, f64::max) / times().fold(1.0, f64::min)
            );
        });
    }
}

#[test]
fn a_low_flood_of_many_keys_harms_no_higher_priority() {
    let flood = flood(5_000, 3.0, 10.0).priority(Low);
    play(
        8,
        8.0,
        &[
            quiet(1, 0.2, 10.0).priority(High),
            quiet(1, 0.3, 10.0),
            flood,
        ],
        |it| {
            assert_at_least!(it.clone().of(0).served(), 0.995);
            assert_at_least!(it.of(1).served(), 0.995);
        },
    );
}

#[test]
fn priorities_share_time_by_their_weights() {
    for loads in [[1.5, 0.5, 0.2], [1.0, 3.0, 6.0]] {
        let at = |rank: usize| flood(1, loads[rank], 10.0).priority([High, Normal, Low][rank]);
        play(8, 8.0, &[0, 1, 2].map(at), |it| {
            for (rank, weight) in [16.0, 4.0, 1.0].into_iter().enumerate() {
                let ratio = it.clone().of(rank).busy() / (weight / 21.0);
                assert!(
                    (0.85..1.15).contains(&ratio),
                    "{ratio} for {weight}, {loads:?}"
                );
            }
        });
    }
}

#[test]
fn holding_back_does_not_cost_a_priority_its_share() {
    let sources = [
        quiet(1, 0.7, 5.0).priority(Low),
        flood(1, 3.0, 50.0).priority(High),
    ];
    play(8, 15.0, &sources, |it| {
        assert_at_least!(it.of(1).busy(), 0.85)
    });
}

#[test]
fn overload_spread_over_many_keys_keeps_its_goodput() {
    let zipf = Keys::Zipf {
        count: 50,
        spread: 1.0,
    };
    for keys in [Keys::Equal(150), zipf, Keys::OneShot] {
        play(2, 20.0, &[quiet(1, 3.0, 10.0).keys(keys)], |it| {
            assert_at_least!(it.goodput(), 0.95, keys);
        });
    }
}

#[test]
fn a_flood_on_one_ordered_key_harms_no_other() {
    let mut scene = Scene::new("", 8, 10.0).with(quiet(9, 0.45, 10.0));
    scene.max_per_key = Some(1);
    let history = KEYED.play(&scene.with(flood(1, 3.0, 10.0)));
    assert_at_least!(history.during(4.0..10.0).of(0).served(), 0.999);
}
