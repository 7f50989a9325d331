//! Many threads submit, cancel and panic while one resizes the pool, and then shuts it down.

use super::ledger::{Ledger, POOL};
use super::turns::SHARED_KEYS;
use super::{client, pick};
use crate::support::*;
use fastrand::Rng;
use sluicegate::{Admission, Growth, Pool, Stats};
use std::sync::Arc;
use std::time::{Duration, Instant};

const CLIENTS: u64 = 6;
/// Whether a round has keys and priorities, and its `max_per_key`.
const KEYS: [(bool, Option<usize>); 5] = [
    (false, None),
    (true, None),
    (true, Some(1)),
    (false, None),
    (true, Some(2)),
];

#[test]
fn every_task_has_one_outcome_and_the_bound_holds() {
    for seed in 0..20 {
        round(seed, Duration::from_millis(80), || ());
    }
}

/// The life of one pool. `observe` is called often while it is open.
pub(super) fn round(seed: u64, length: Duration, observe: impl FnMut()) -> Stats {
    let (has_keys, max_per_key) = KEYS[seed as usize % KEYS.len()];
    let mut ledger = Ledger::default();
    ledger.turns.max_per_key = max_per_key;
    let mut rng = Rng::with_seed(seed);
    let ledger = Arc::new(ledger);
    let admissions = [
        Admission::Auto,
        Admission::Fixed,
        Admission::Watermark(0.5),
        Admission::Adaptive,
    ];
    let heard = Arc::clone(&ledger);
    let mut builder = Pool::fixed(POOL, 2)
        .queue_capacity(4)
        .admission(pick(&mut rng, &admissions))
        .growth(pick(&mut rng, &[Growth::QueueFirst, Growth::ThreadsFirst]))
        .on_panic(move |_| heard.panics_heard.add());
    if let Some(limit) = max_per_key {
        builder = builder.max_per_key(limit);
    }
    let pool = builder.build().unwrap();

    std::thread::scope(|scope| {
        for client in 0..CLIENTS {
            let key = has_keys.then_some(SHARED_KEYS + client);
            let pool = &pool;
            let ledger = &ledger;
            let rng = rng.fork();
            scope.spawn(move || client::use_pool(pool, ledger, key, rng));
        }
        let _stop_the_clients = CloseOnDrop(&pool);
        resize_and_check(&pool, &mut rng, length, observe);
        let drain = pick(
            &mut rng,
            &[Duration::ZERO, Duration::from_micros(100), PATIENCE],
        );
        let report = if rng.bool() {
            pool.shutdown(drain, PATIENCE)
        } else {
            block_on(pool.shutdown_async(drain, PATIENCE))
        };
        assert!(report.terminated, "seed {seed}: {report}");
    });

    let stats = checked_stats(&pool);
    let left = [
        stats.threads,
        stats.active,
        stats.queued,
        stats.reserved,
        stats.waiting,
    ];
    assert_eq!(left, [0; 5], "seed {seed}");
    ledger.audit(&stats);
    stats
}

/// Only this thread resizes, so it knows the bound in force at each of its snapshots.
fn resize_and_check(pool: &Pool, rng: &mut Rng, length: Duration, mut observe: impl FnMut()) {
    let began = Instant::now();
    let mut bound = pool.stats().max_threads + pool.stats().capacity;
    // After a shrink the pool may hold more than its bound, but that can only fall.
    let mut ceiling = bound;
    let mut last_progress = (0, began);
    while began.elapsed() < length || last_progress.0 == 0 {
        if rng.u8(..8) == 0 {
            let max = rng.usize(1..=5);
            let capacity = pick(rng, &[0, 1, 2, 5, 40]);
            let keep_alive = pick(
                rng,
                &[Duration::ZERO, Duration::from_micros(200), Duration::MAX],
            );
            let resize = pool.resize().threads(rng.usize(..=max)).max_threads(max);
            resize
                .queue_capacity(capacity)
                .keep_alive(keep_alive)
                .apply()
                .unwrap();
            bound = max + capacity;
        }
        let stats = checked_stats(pool);
        let taken = stats.active + stats.queued + stats.reserved;
        assert!(taken <= ceiling.max(bound), "over {ceiling}: {stats:?}");
        assert!(stats.queued == 0 || stats.threads > 0, "{stats:?}");
        ceiling = taken.max(bound);

        if stats.completed > last_progress.0 {
            last_progress = (stats.completed, Instant::now());
        }
        assert!(last_progress.1.elapsed() < PATIENCE, "stalled: {stats:?}");
        observe();
        // Sets the pace of the resizes; nothing waits for a state this way.
        std::thread::sleep(Duration::from_micros(300));
    }
}

/// Makes the clients end, so that a failed check is reported rather than left waiting for them.
struct CloseOnDrop<'a>(&'a Pool);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            _ = self.0.shutdown(Duration::ZERO, Duration::ZERO);
        }
    }
}
