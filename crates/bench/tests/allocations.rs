//! The speed targets that count allocations.
//!
//! They are apart from the timings because a counting allocator serves a whole program, and would
//! slow the peers that allocate most. It counts per thread, so the results are exact.

use std::hint::black_box;
use std::sync::mpsc;

use allocation_counter::measure;
use sluicegate::{Cancel, Pool};

/// Runs `test` on a pool with two places in its queue, whose only worker is busy.
fn with_held_pool(test: impl FnOnce(&Pool)) {
    let pool = Pool::builder("held")
        .threads(1)
        .queue_capacity(2)
        .build()
        .unwrap();
    let (_release, released) = mpsc::channel::<()>();
    let (start, started) = mpsc::channel();
    let hold = move || {
        start.send(()).unwrap();
        released.recv().unwrap_err();
    };
    pool.execute(hold).unwrap();
    started.recv().unwrap();
    test(&pool);
}

#[test]
fn a_refusal_allocates_nothing() {
    with_held_pool(|pool| {
        pool.execute(|| ()).unwrap();
        pool.execute(|| ()).unwrap();
        let capture = [0_u8; 1024];
        let large = move || {
            black_box(&capture);
        };
        let allocations = measure(|| {
            assert!(pool.execute(|| ()).is_err());
            assert!(pool.execute(large).is_err());
            assert!(pool.spawn(|| ()).is_err());
            assert!(pool.spawn(large).is_err());
        });
        assert_eq!(allocations.count_total, 0);
    });
}

#[test]
fn endless_spawn_and_cancel_takes_bounded_memory() {
    with_held_pool(|pool| {
        // With a live task at its head, the queue cannot just trim cancelled ones from that end.
        pool.execute(|| ()).unwrap();
        let allocations = measure(|| {
            for _ in 0..100_000 {
                assert!(matches!(
                    pool.spawn(|| ()).unwrap().cancel(),
                    Cancel::Removed
                ));
            }
        });
        assert!(allocations.bytes_max < 64 * 1024, "{allocations:?}");
    });
}
