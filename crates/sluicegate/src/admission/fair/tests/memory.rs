//! Which keys are remembered, and how many.

use super::super::keys::IDLE_KEYS;
use super::*;

#[test]
fn a_key_that_keeps_coming_outlasts_many_that_come_once() {
    let mut rig = Rig::new(1, 16, None);
    rig.run(0, 1, MS);
    for key in 1..5 * IDLE_KEYS as u64 {
        rig.run(key, 1, MS);
        if key % 500 == 0 {
            let flow = rig.flow(Some(0), Normal);
            assert_eq!(rig.fair.keys[flow].cost.guess(), Some(MS));
        }
    }
}

fn assert_memory_is_flat(keys: u64) {
    let mut rig = Rig::new(1, 64, None);
    let mut run = |keys: std::ops::Range<u64>| {
        for key in keys {
            if rig.submit(key, 1) == 0 {
                rig.drain(MS);
            }
        }
        rig.drain(MS);
    };
    run(0..10_000);
    let grown = allocation_counter::measure(|| run(10_000..keys)).bytes_max;
    // The hash table may double once more, to make room for the marks that removals leave.
    assert!(grown < 256 << 10, "{grown} bytes");
    assert!(rig.fair.keys.key_indices().len() < 2 * IDLE_KEYS);
}

#[test]
fn memory_is_flat_over_many_keys() {
    assert_memory_is_flat(50_000);
}

#[test]
#[ignore = "slow in a debug build"]
fn memory_is_flat_over_millions_of_keys() {
    assert_memory_is_flat(10_000_000);
}
