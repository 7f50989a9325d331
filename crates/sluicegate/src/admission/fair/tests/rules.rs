//! Each rule of order, admission and holding back, by example.

use super::*;
use Priority::{High, Low};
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
        rig.ask(None, priority);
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
fn a_key_cannot_reserve_the_whole_queue() {
    let mut rig = Rig::new(2, 32, None);
    let flow = rig.flow(Some(1), Normal);
    while rig.admits(flow) {
        rig.fair.reserve(flow);
        rig.room -= 1;
    }
    assert_eq!(rig.submit(2, 3), 3);
    rig.drain(MS);
    rig.fair.unreserve(flow);
    rig.room += 1;
    assert_eq!(rig.submit(1, 5), 3);
}

#[test]
fn the_last_positions_are_for_higher_priorities() {
    let mut rig = Rig::new(1, 64, None);
    let mut keys = 0..;
    let accepted = [Low, Normal, High].map(|priority| {
        keys.by_ref()
            .take(100)
            .filter_map(|key| rig.ask(Some(key), priority))
            .count()
    });
    assert_eq!(accepted, [57, 7, 1]);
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
    rig.room = 202;
    assert!(rig.fair.would_be_heavy(&rig.pool, flow));
    rig.pool.now += 100 * MS;
    rig.submit(1, 50);
    assert!(!rig.fair.would_be_heavy(&rig.pool, flow));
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
    let quiet = rig.ask(Some(1), Normal);
    let high = rig.ask(Some(1), High);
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
