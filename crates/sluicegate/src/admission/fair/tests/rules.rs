//! Each rule of order, admission and holding back, by example.

use super::*;
use Priority::{High, Low};
use fastrand::Rng;
use std::time::Duration;

#[test]
fn keys_take_turns() {
    let mut rig = Rig::new(1, 100, None);
    rig.submit(1, 3);
    rig.submit(2, 3);
    assert_eq!(rig.drain(MS), [1, 4, 2, 5, 3, 6]);
}

#[test]
fn a_long_uncontended_task_leaves_its_priority_no_debt() {
    let mut rig = Rig::new(1, 100, None);
    rig.run(1, 1, 10_000 * MS);
    for priority in [Low, Normal, High] {
        rig.ask(None, priority, PATIENT);
    }
    assert_eq!(rig.drain(MS), [4, 3, 2]);
}

#[test]
fn a_key_alone_gets_most_of_the_queue_and_leaves_room_for_another() {
    for capacity in [0, 1, 4, 7, 16, 200, 5000] {
        let mut rig = Rig::new(4, capacity, None);
        let queued = rig.submit(1, 10_000) - 4;
        assert!(4 * queued >= 3 * capacity, "{queued} of {capacity}");
        assert_eq!(rig.submit(2, 1) == 1, capacity >= 4, "{capacity}");
    }
}

#[test]
fn an_allowance_is_honoured_however_its_tasks_are_spread_over_flows() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let max_per_key = rng.bool().then_some(1);
        let mut rig = Rig::new(rng.usize(1..20), rng.usize(2..400), max_per_key);
        rig.run(0, 20, 10 * MS);
        let (allowance, keys) = (rig.fair.allowance(&rig.pool), rng.u64(1..6));
        assert_eq!(allowance.tasks, rig.pool.capacity / 2);
        let ask = Ask {
            time_left: allowance.least_time_left,
            adaptive: true,
        };
        for _ in 0..allowance.tasks {
            let (key, priority) = (rng.u64(..keys), Priority::ALL[rng.usize(..3)]);
            assert!(rig.ask(Some(key), priority, ask).is_some(), "seed {seed}");
        }
        assert_eq!(rig.fair.allowance(&rig.pool).tasks, 0);
    }
}

#[test]
fn there_is_no_allowance_from_a_flood_until_the_pool_has_rested() {
    let impatient = Ask {
        time_left: NEVER,
        adaptive: true,
    };
    let mut rig = Rig::new(1, 64, None);
    for _ in 0..100 {
        while rig.ask(Some(1), Low, impatient).is_some() {}
        let charge = rig.start_all().remove(0);
        rig.pool.now += MS;
        rig.end(charge, MS);
    }
    rig.drain(MS);
    assert_eq!(rig.fair.allowance(&rig.pool).tasks, 0);
    rig.pool.now += 1000 * MS;
    // The flood's priority is never seen again.
    rig.run(2, 1, MS);
    assert_eq!(rig.fair.allowance(&rig.pool).tasks, 32);
}

#[test]
fn a_key_cannot_reserve_the_whole_queue() {
    let mut rig = Rig::new(2, 32, None);
    let flow = rig.flow(Some(1), Normal);
    while rig.fair.admits(&rig.pool, flow, PATIENT) {
        rig.fair.reserve(flow);
        rig.pool.free_places -= 1;
    }
    assert_eq!(rig.submit(2, 3), 3);
    rig.drain(MS);
    rig.fair.unreserve(flow);
    rig.pool.free_places += 1;
    assert_eq!(rig.submit(1, 5), 3);
}

#[test]
fn the_last_places_are_for_higher_priorities() {
    let mut rig = Rig::new(1, 64, None);
    let mut keys = 0..;
    let accepted = [Low, Normal, High].map(|priority| {
        keys.by_ref()
            .take(100)
            .filter_map(|key| rig.ask(Some(key), priority, PATIENT))
            .count()
    });
    assert_eq!(accepted, [57, 4, 4]);
}

#[test]
fn a_flooding_priority_leaves_places_for_another() {
    let mut rig = Rig::new(1, 1000, None);
    let mut submit = |priority, count| {
        (0..count)
            .filter_map(|_| rig.ask(None, priority, PATIENT))
            .count()
    };
    assert_eq!(submit(High, 100), 100);
    submit(Low, 1000);
    assert!(submit(High, 1000) > 50);
}

#[test]
fn a_flooder_that_rests_is_forgiven() {
    let mut rig = Rig::new(2, 200, None);
    rig.submit(1, 1000);
    rig.drain(MS);
    rig.submit(1, 1000);
    let flow = rig.flow(Some(1), Normal);
    rig.queued
        .clone()
        .into_keys()
        .for_each(|id| rig.fair.remove(&rig.pool, flow, id));
    rig.pool.free_places = 202;
    assert!(rig.fair.would_be_heavy(&rig.pool, flow));
    rig.pool.now += 100 * MS;
    rig.submit(1, 50);
    assert!(!rig.fair.would_be_heavy(&rig.pool, flow));
}

#[test]
fn only_a_known_cost_refuses_a_task_for_its_deadline() {
    let hurried = Ask {
        time_left: 25 * MS,
        adaptive: true,
    };
    let accepted = |rig: &mut Rig, key| {
        let count = (0..20)
            .filter_map(|_| rig.ask(Some(key), Normal, hurried))
            .count();
        rig.drain(10 * MS);
        count
    };
    let mut rig = Rig::new(1, 200, None);
    rig.run(1, 20, 10 * MS);
    assert_eq!(accepted(&mut rig, 1), 3);
    rig.pool.typical_run_time = Some(10 * MS);
    assert_eq!(accepted(&mut rig, 2), 20);
    // After a rest, the key's own estimate is no better than the pool's.
    rig.pool.typical_run_time = None;
    assert_eq!(accepted(&mut rig, 1), 20);
}

#[test]
fn another_key_s_quick_tasks_do_not_hide_a_known_cost() {
    let hurried = Ask {
        time_left: 250 * MS,
        adaptive: true,
    };
    let mut rig = Rig::new(1, 64, None);
    rig.run(1, 20, 100 * MS);
    rig.run(2, 1000, MS / 100);
    let accepted = (0..20).filter_map(|_| rig.ask(Some(1), Normal, hurried));
    assert_eq!(accepted.count(), 3);
}

#[test]
fn a_slow_key_cannot_queue_into_the_places_of_workers_that_are_kept_from_it() {
    let mut rig = Rig::new(8, 16, None);
    rig.run(2, 20, 100 * MS);
    rig.run(1, 2000, MS);
    let mut running = Vec::new();
    while rig.submit(2, 1) == 1 {
        running.extend(rig.start_all());
    }
    assert!(running.len() < 8);
    assert_eq!(rig.queued.len(), 12);
}

#[test]
fn a_slow_first_run_is_soon_forgotten() {
    let mut rig = Rig::new(1, 200, None);
    rig.run(1, 1, 10_000 * MS);
    rig.run(1, 10, 2 * MS);
    let flow = rig.flow(Some(1), Normal);
    assert_eq!(rig.fair.expected_run_time(&rig.pool, flow), Some(2 * MS));
}

#[test]
fn an_unknown_key_is_held_back_until_quick_tasks_stop_coming() {
    let mut rig = Rig::new(8, 200, None);
    rig.run(1, 500, MS);
    rig.submit(2, 20);
    let mut running = rig.start_all();
    assert_eq!((running.len(), rig.fair.held_back(&rig.pool)), (7, 1));
    // Nothing spoke against the first.
    assert!(!running[0].is_slow() && running[1].is_slow());
    while rig.fair.held_back(&rig.pool) > 0 {
        rig.pool.now = rig.fair.next_change(&rig.pool);
        running.extend(rig.start_all());
    }
    assert_eq!(running.len(), 8);
    assert!(rig.pool.now < 2000 * MS);
}

#[test]
fn a_key_is_not_held_back_for_its_own_quick_tasks() {
    let mut rig = Rig::new(8, 200, None);
    rig.run(1, 500, MS);
    for _ in 0..10 {
        rig.submit(1, 100);
        let running = rig.start_all();
        assert_eq!(running.len(), 8);
        rig.pool.now += 50 * MS;
        running
            .into_iter()
            .for_each(|charge| rig.end(charge, 50 * MS));
    }
}

#[test]
fn a_flooder_evicts_only_its_own_tasks() {
    let mut rig = Rig::new(1, 16, None);
    let (quiet, high) = (
        rig.ask(Some(1), Normal, PATIENT),
        rig.ask(Some(1), High, PATIENT),
    );
    assert_eq!((quiet, high), (Some(1), Some(2)));
    rig.submit(2, 100);
    let mut victim = |key, priority| {
        let flow = rig.flow(Some(key), priority);
        rig.fair.victim(&rig.pool, flow)
    };
    assert_eq!(
        [victim(2, Normal), victim(3, Normal), victim(3, High)],
        [Some(3); 3]
    );
    assert_eq!(victim(3, Low), None);
}

#[test]
fn stats_name_the_busiest_keys_and_the_most_refused() {
    let mut rig = Rig::new(1, 16, None);
    (0..100).for_each(|key| rig.run(key, 1, (key + 1) * MS));
    let queued = rig.submit(500, 100);
    let (priorities, keys) = rig.fair.stats(rig.pool.now);
    let normal = &priorities[1];
    assert_eq!(
        (normal.started, normal.queued, normal.refused),
        (100, queued, 100 - queued as u64)
    );
    assert_eq!(normal.busy, Duration::from_millis(5050));
    let named: Vec<_> = keys.iter().map(|stats| stats.key.clone()).collect();
    assert_eq!(named, [99, 98, 97, 96, 95, 94, 93, 92, 500].map(Key::from));
    assert_eq!((keys[8].queued, keys[8].refused), (queued, normal.refused));
    assert_eq!(rig.fair.stats(rig.pool.now + 600_000 * MS).1, []);
}
