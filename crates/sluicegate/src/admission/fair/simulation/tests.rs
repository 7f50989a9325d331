use super::Priority::{High, Low};
use super::*;

/// What a scene must show of the quiet groups, and of the pool.
#[derive(Clone, Copy)]
struct Target {
    success: f64,
    /// The p99 latency over that with no flood.
    slowdown: f64,
    goodput: f64,
    /// The flooders' worker time, most over least.
    spread: f64,
}

const UNHARMED: Target = Target {
    success: 0.999,
    slowdown: 2.0,
    goodput: 0.95,
    spread: 1.25,
};
const HELD_BACK: Target = Target {
    goodput: 0.7,
    ..UNHARMED
};

fn setups(workers: usize, seconds: f64) -> [Setup; 2] {
    [Callers::SetDeadlines, Callers::Leave].map(|callers| Setup {
        workers,
        callers,
        max_per_key: None,
        seconds,
    })
}

#[track_caller]
fn check(
    setups: impl IntoIterator<Item = Setup>,
    quiet: &[Group],
    flooders: &[Group],
    target: Target,
) {
    for setup in setups {
        let together = simulate(setup, &[quiet, flooders].concat());
        for (beside, alone) in together.iter().zip(simulate(setup, quiet)) {
            let (success, slowdown) = (beside.success(), beside.p99() / alone.p99());
            assert!(success >= target.success, "success {success} in {setup:?}");
            assert!(
                slowdown <= target.slowdown,
                "slowdown {slowdown} in {setup:?}"
            );
        }
        let goodput: f64 = together.iter().map(|outcome| outcome.goodput).sum();
        assert!(goodput >= target.goodput, "goodput {goodput} in {setup:?}");
        let times = together[quiet.len()..].iter().map(|outcome| outcome.time);
        let spread = times.clone().fold(0.0, f64::max) / times.fold(1.0, f64::min);
        assert!(spread <= target.spread, "spread {spread} in {setup:?}");
    }
}

fn nine_tenants() -> Group {
    Group::new(9, 0.45, 10.0)
}

fn flood(cost: f64) -> Group {
    Group::new(1, 3.0, cost)
}

#[test]
fn quiet_keys_do_not_notice_a_flood() {
    for workers in [2, 8] {
        for load in [1.5, 10.0] {
            check(
                setups(workers, 6.0),
                &[nine_tenants()],
                &[Group::new(1, load, 10.0)],
                UNHARMED,
            );
        }
    }
}

#[test]
fn credit_lets_quiet_keys_send_bursts() {
    let bursts = Group::new(9, 0.18, 10.0).in_bursts_of(20);
    check(setups(8, 15.0), &[bursts], &[flood(10.0)], UNHARMED);
}

#[test]
fn a_flood_leaves_room_for_bursts_on_a_pool_that_does_not_adapt() {
    let setup = Setup {
        callers: Callers::SeemPatient,
        ..setups(8, 15.0)[0]
    };
    let bursts = Group::new(9, 0.18, 10.0).in_bursts_of(20);
    check([setup], &[bursts], &[flood(10.0)], UNHARMED);
}

#[test]
fn a_slow_flood_is_held_back() {
    // With constant run times, a wait of one run time already doubles the latency.
    for (shape, slowdown) in [(Shape::Exponential, 2.0), (Shape::Constant, 2.5)] {
        for cost in [50.0, 1000.0] {
            let (quiet, flood) = (nine_tenants().shaped(shape), flood(cost).shaped(shape));
            check(
                setups(8, 40.0),
                &[quiet],
                &[flood],
                Target {
                    slowdown,
                    ..HELD_BACK
                },
            );
        }
    }
}

#[test]
fn rare_quick_tasks_keep_a_worker() {
    check(
        setups(8, 60.0),
        &[Group::new(1, 0.002, 1.0)],
        &[flood(200.0)],
        HELD_BACK,
    );
}

#[test]
fn on_two_workers_holding_back_costs_one() {
    let target = Target {
        goodput: 0.55,
        ..UNHARMED
    };
    check(
        setups(2, 90.0),
        &[Group::new(1, 0.1, 2.0)],
        &[flood(200.0)],
        target,
    );
}

#[test]
fn keys_seen_once_are_protected_from_a_slow_flood() {
    check(
        setups(8, 40.0),
        &[Group::new(10_000, 0.3, 10.0)],
        &[flood(500.0)],
        HELD_BACK,
    );
}

#[test]
fn many_slow_flooders_leave_places_for_quick_tasks() {
    let target = Target {
        success: 0.99,
        ..HELD_BACK
    };
    check(
        setups(8, 60.0),
        &[Group::new(9, 0.15, 10.0)],
        &[Group::new(20, 10.0, 500.0)],
        target,
    );
}

#[test]
fn slow_quiet_keys_are_served_beside_a_quick_flood() {
    let flooders = [Group::new(1, 0.7, 4.0), flood(40.0)];
    check(
        setups(8, 20.0),
        &[Group::new(9, 0.27, 40.0)],
        &flooders,
        UNHARMED,
    );
    let target = Target {
        success: 0.99,
        slowdown: 8.0,
        ..UNHARMED
    };
    check(
        setups(2, 60.0),
        &[Group::new(9, 0.27, 40.0)],
        &flooders,
        target,
    );
}

#[test]
fn quiet_keys_of_middling_cost_keep_workers_of_their_own() {
    let quiet = [Group::new(4, 0.15, 20.0), Group::new(4, 0.05, 2.0)];
    let target = Target {
        goodput: 0.65,
        ..UNHARMED
    };
    check(setups(8, 60.0), &quiet, &[flood(1000.0)], target);
}

#[test]
fn a_quick_flooder_does_not_make_quiet_keys_look_slow() {
    let flooders = [Group::new(1, 1.5, 3.0), flood(300.0)];
    let target = Target {
        success: 0.97,
        slowdown: 5.0,
        ..UNHARMED
    };
    check(
        setups(2, 120.0),
        &[Group::new(2, 0.2, 20.0)],
        &flooders,
        target,
    );
}

#[test]
fn flooders_that_are_held_back_get_equal_time() {
    let setup = setups(8, 60.0)[1];
    let quiet = [Group::new(3, 0.005, 3.0), Group::new(300, 0.45, 15.0)];
    let flooders = [6.0, 140.0, 560.0].map(flood);
    let outcomes = simulate(setup, &[&quiet[..], &flooders].concat());
    for outcome in &outcomes[quiet.len()..] {
        assert!((0.15..0.21).contains(&outcome.time), "{}", outcome.time);
    }
}

#[test]
fn costs_that_differ_a_little_idle_no_worker() {
    let quiet = [7.0, 10.0, 14.0].map(|cost| Group::new(3, 0.1, cost));
    check(setups(8, 15.0), &quiet, &[flood(14.0)], UNHARMED);
}

#[test]
fn heavy_tails_change_little() {
    let target = Target {
        success: 0.99,
        slowdown: 3.0,
        ..UNHARMED
    };
    for shape in [Shape::LogNormal, Shape::Pareto] {
        check(
            setups(8, 10.0),
            &[nine_tenants().shaped(shape)],
            &[flood(10.0).shaped(shape)],
            target,
        );
    }
}

#[test]
fn quiet_keys_are_served_among_a_hundred_flooders() {
    let target = Target {
        success: 0.99,
        ..UNHARMED
    };
    check(
        setups(8, 10.0),
        &[Group::new(9, 0.04, 10.0)],
        &[Group::new(100, 6.0, 10.0)],
        target,
    );
}

#[test]
fn flooders_get_equal_time_whatever_their_rate() {
    let flooders = [0.5, 1.0, 4.0].map(|load| Group::new(1, load, 10.0));
    for workers in [2, 8] {
        check(
            setups(workers, 8.0),
            &[Group::new(9, 0.27, 10.0)],
            &flooders,
            UNHARMED,
        );
    }
}

#[test]
fn flooders_get_equal_time_whatever_their_cost() {
    let target = Target {
        spread: 1.5,
        ..UNHARMED
    };
    for workers in [2, 8] {
        check(
            setups(workers, 60.0),
            &[],
            &[Group::new(1, 1.5, 10.0), flood(1000.0)],
            target,
        );
    }
}

#[test]
fn a_low_flood_harms_no_higher_priority() {
    let quiet = [Group::new(1, 0.2, 10.0).at(High), Group::new(1, 0.3, 10.0)];
    check(setups(8, 8.0), &quiet, &[flood(10.0).at(Low)], UNHARMED);
    check(
        setups(8, 8.0),
        &quiet,
        &[Group::new(5000, 3.0, 10.0).at(Low)],
        UNHARMED,
    );
    check(setups(8, 30.0), &quiet, &[flood(300.0).at(Low)], HELD_BACK);
}

#[test]
fn a_high_flood_leaves_the_others_their_share() {
    let quiet = [
        Group::new(1, 0.09, 10.0),
        Group::new(1, 0.024, 10.0).at(Low),
    ];
    check(setups(8, 15.0), &quiet, &[flood(10.0).at(High)], UNHARMED);
}

#[test]
fn priorities_share_time_by_their_weights() {
    for callers in [Callers::SetDeadlines, Callers::Leave, Callers::SeemPatient] {
        for loads in [[1.5, 1.5, 1.5], [1.5, 0.5, 0.2], [1.0, 3.0, 6.0]] {
            let groups =
                [0, 1, 2].map(|rank| Group::new(1, loads[rank], 10.0).at(Priority::ALL[rank]));
            let outcomes = simulate(
                Setup {
                    callers,
                    ..setups(8, 6.0)[0]
                },
                &groups,
            );
            for (outcome, weight) in outcomes.iter().zip([16.0, 4.0, 1.0]) {
                let ratio = outcome.time / (weight / 21.0);
                assert!(
                    (0.9..1.1).contains(&ratio),
                    "{ratio} for {weight}, {callers:?}, {loads:?}"
                );
            }
        }
    }
}

#[test]
fn holding_back_does_not_cost_a_priority_its_share() {
    for setup in setups(8, 20.0) {
        let outcomes = simulate(
            setup,
            &[Group::new(1, 0.7, 5.0).at(Low), flood(50.0).at(High)],
        );
        assert!(outcomes[1].time > 0.85, "{}", outcomes[1].time);
    }
}

#[test]
fn a_key_alone_is_served_up_to_capacity() {
    for workers in [2, 8] {
        let target = Target {
            goodput: 0.0,
            ..UNHARMED
        };
        check(
            setups(workers, 20.0),
            &[Group::new(1, 0.85, 10.0)],
            &[],
            target,
        );
        check(setups(workers, 10.0), &[], &[flood(10.0)], UNHARMED);
    }
}

#[test]
fn overload_spread_over_many_keys_keeps_its_goodput() {
    for workers in [2, 8] {
        for keys in [150, 10_000] {
            check(
                setups(workers, 15.0),
                &[],
                &[Group::new(keys, 3.0, 10.0)],
                UNHARMED,
            );
        }
    }
}

#[test]
fn a_flood_of_new_keys_does_not_keep_known_ones_waiting() {
    for setup in setups(8, 8.0) {
        let outcomes = simulate(setup, &[nine_tenants(), Group::new(1 << 30, 2.0, 10.0)]);
        // They are refused as often as anybody, but those that get in are answered.
        assert!(outcomes[0].success() > 0.3, "{}", outcomes[0].success());
        assert!(outcomes[0].p99() < 100.0 * MS, "{}", outcomes[0].p99());
    }
}

#[test]
fn a_flood_on_one_ordered_key_harms_no_other() {
    let ordered = setups(8, 10.0).map(|setup| Setup {
        max_per_key: Some(1),
        ..setup
    });
    // The flooder can use one worker, an eighth of the pool.
    check(
        ordered,
        &[nine_tenants()],
        &[flood(10.0)],
        Target {
            goodput: 0.55,
            ..UNHARMED
        },
    );
}
