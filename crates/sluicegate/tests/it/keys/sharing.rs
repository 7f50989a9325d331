//! How keys and priorities share the workers and the queue.

use super::*;

#[test]
fn keys_take_turns_and_each_keeps_its_order() {
    let pool = untimed(sized(1, 50));
    let log = Log::new();
    let gate = occupy_with(&pool, "gate");
    for (key, count) in [("a", 4), ("b", 2)] {
        for n in 0..count {
            // Equal text is one key, however it is stored.
            let stored = if n % 2 == 0 {
                Key::from(key)
            } else {
                key.to_owned().into()
            };
            pool.task().key(stored).execute(log.note((key, n))).unwrap();
        }
    }
    gate.open();
    assert_eq!(
        log.await_events(6),
        [("a", 0), ("b", 0), ("a", 1), ("b", 1), ("a", 2), ("a", 3)]
    );
}

#[test]
fn tasks_queued_before_the_first_key_keep_their_order() {
    let pool = untimed(sized(1, 50));
    let gate = Gate::default();
    let log = Log::new();
    gate.occupy(&pool, 1);
    let early: Vec<_> = (0..4).map(|n| pool.spawn(log.note(n)).unwrap()).collect();
    assert!(pool.stats().priorities.is_empty());
    pool.task().key(7).execute(log.note(100)).unwrap();
    assert_eq!(early[2].cancel(), Cancel::Removed);
    gate.open();
    assert_eq!(log.await_events(4), [0, 100, 1, 3]);
    assert_eq!(drain(&pool).completed, 5);
}

#[test]
fn keys_share_time_not_tasks() {
    let clock = ManualClock::new();
    let log = Log::new();
    let pool = sized(1, 1000).clock(&clock).build().unwrap();
    let gate = occupy_with(&pool, "gate");
    for (cost, count) in [(1, 200), (10, 30)] {
        for _ in 0..count {
            let clock = clock.clone();
            let note = log.note(cost);
            let task = move || (clock.advance(MILLI * cost), note());
            pool.task().key(u64::from(cost)).spawn(task).unwrap();
        }
    }
    gate.open();
    let first = &log.await_events(230)[..110];
    let slow = first.iter().filter(|cost| **cost == 10).count();
    assert!((9..=11).contains(&slow), "{first:?}");
}

#[test]
fn priorities_share_time_by_their_weights() {
    let pool = untimed(sized(1, 1000));
    let log = Log::new();
    let gate = occupy_with(&pool, "gate");
    for priority in Priority::ALL.into_iter().rev() {
        (0..100).for_each(|_| {
            pool.task()
                .priority(priority)
                .execute(log.note(priority))
                .unwrap()
        });
    }
    gate.open();
    let order = log.await_events(300);
    let count = |priority| order[..105].iter().filter(|it| **it == priority).count();
    assert_eq!(Priority::ALL.map(count), [80, 20, 5]);
}

#[test]
fn a_key_alone_gets_every_worker_and_most_of_the_queue() {
    let pool = sized(4, 100).build().unwrap();
    let gate = Gate::default();
    let accepted = (0..200)
        .filter(|_| pool.task().key(1).execute(gate.hold()).is_ok())
        .count();
    gate.await_arrivals(4);
    assert!((79..104).contains(&accepted), "{accepted}");
}

#[test]
fn a_flooder_is_refused_and_named_while_others_get_in() {
    let pool = untimed(sized(1, 32));
    let gate = occupy_with(&pool, "loud");
    let flooded = flood(&pool, "loud");
    let check = |key| pool.task().key(key).check().map_err(|no| no.reason());
    assert_eq!(
        (check("loud"), check("quiet")),
        (Err(Reason::Overloaded), Ok(()))
    );

    let address: IpAddr = [192, 0, 2, 1].into();
    let quiet = [
        pool.task().key(address),
        pool.task(),
        pool.task().key("loud").priority(Priority::High),
    ];
    let quiet = quiet.map(|options| options.spawn(|| ()).unwrap());
    let stats = checked_stats(&pool);
    let [named] = &stats.keys[..] else {
        panic!("{stats:?}")
    };
    assert_eq!(
        (&named.key, named.running, named.queued),
        (&"loud".into(), 1, flooded.len() + 1)
    );
    assert_eq!(
        (named.refused, stats.priorities[1].refused),
        (stats.refused, stats.refused)
    );

    gate.open();
    quiet
        .into_iter()
        .chain(flooded)
        .for_each(|task| outcome(task).unwrap());
}

#[test]
fn the_bound_holds_however_many_keys_come() {
    let pool = untimed(sized(2, 20));
    let gate = Gate::default();
    let submit = |key| {
        pool.task()
            .key(key)
            .priority(Priority::High)
            .execute(gate.hold())
    };
    assert_eq!((0..5000).filter(|&key| submit(key).is_ok()).count(), 22);
    assert!(pool.stats().keys.len() <= 16);
}

#[test]
fn a_flooder_evicts_or_discards_only_its_own_tasks() {
    for (policy, lost) in [
        (WhenFull::EvictOldest, TaskError::Evicted),
        (WhenFull::Discard, TaskError::Discarded),
    ] {
        let pool = untimed(sized(1, 32));
        let gate = occupy_with(&pool, "gate");
        let submit = |key| pool.task().key(key).when_full(policy).spawn(|| ()).unwrap();
        let quiet = submit("quiet");
        let mut loud: Vec<_> = (0..100).map(|_| submit("loud")).collect();
        let late = submit("late");
        gate.open();
        assert_eq!([quiet, late].map(outcome), [Ok(()), Ok(())]);
        if policy == WhenFull::Discard {
            loud.reverse();
        }
        let ends: Vec<_> = loud.into_iter().map(outcome).collect();
        assert_eq!((&ends[0], &ends[99]), (&Err(lost), &Ok(())));
    }
}

#[test]
fn a_quiet_key_evicts_from_the_longest_queue() {
    let pool = untimed(sized(1, 3).when_full(WhenFull::EvictOldest));
    let gate = occupy_with(&pool, "gate");
    let submit = |key| pool.task().key(key).spawn(|| ()).unwrap();
    let tasks = ["a", "b", "b", "c"].map(submit);
    gate.open();
    assert_eq!(
        tasks.map(outcome),
        [Ok(()), Err(TaskError::Evicted), Ok(()), Ok(())]
    );
}

#[test]
fn waiting_submitters_do_not_shut_out_another_key() {
    let pool = untimed(sized(1, 32).when_full(WhenFull::Wait(Duration::MAX)));
    let gate = occupy_with(&pool, "loud");
    let waiting: Vec<_> = (0..100)
        .map(|_| Polled::pending(pool.task().key("loud").run(|| ())))
        .collect();
    assert!(pool.stats().waiting > 60);
    let quiet = pool
        .task()
        .key("quiet")
        .when_full(WhenFull::Refuse)
        .spawn(|| ())
        .unwrap();
    gate.open();
    outcome(quiet).unwrap();
    waiting.into_iter().for_each(|run| run.finish().unwrap());
}

#[test]
fn a_waiter_is_not_kept_behind_a_flooder_s_waiters() {
    let pool = untimed(sized(1, 16).when_full(WhenFull::Wait(Duration::MAX)));
    let _gate = occupy_with(&pool, "loud");
    let _flooded = flood(&pool, "loud");
    let fill = (0..).map_while(|key| {
        pool.task()
            .key(key)
            .when_full(WhenFull::Refuse)
            .spawn(|| ())
            .ok()
    });
    let others: Vec<_> = fill.collect();
    let _loud = Polled::pending(pool.task().key("loud").reserve());
    let quiet = Polled::pending(pool.task().key("quiet").reserve());
    others[0].cancel();
    assert!(quiet.finish().is_ok());
}

#[test]
fn waiters_of_many_keys_are_served_in_order() {
    let pool = untimed(sized(1, 32).when_full(WhenFull::Wait(Duration::MAX)));
    let log = Log::new();
    let gate = occupy_with(&pool, "gate");
    let wait = |key| Polled::pending(pool.task().key(key).run(log.note(key)));
    let waiting: Vec<_> = (0..3000).map(wait).collect();
    gate.open();
    waiting.into_iter().for_each(|run| run.finish().unwrap());
    assert_eq!(log.take(), Vec::from_iter(0..3000));
}

#[test]
fn one_key_cannot_reserve_every_place() {
    let pool = untimed(sized(1, 32));
    let mut waiters: Vec<_> = (0..50)
        .map(|_| Polled::new(pool.task().key("loud").reserve()))
        .collect();
    let places: Vec<_> = waiters
        .iter_mut()
        .map(Polled::poll)
        .filter(Poll::is_ready)
        .collect();
    assert!((24..33).contains(&places.len()), "{}", places.len());
    outcome(pool.task().key("quiet").spawn(|| ()).unwrap()).unwrap();
    drop((places, waiters));
    assert_eq!(drain(&pool).reserved, 0);
}

#[test]
fn a_batch_does_not_shut_out_another_key() {
    let pool = untimed(sized(1, 32));
    let gate = Gate::default();
    let hold = gate.hold();
    let batch = pool
        .batch()
        .key("import")
        .window(1000)
        .map(0..200, move |_| hold());
    std::thread::scope(|scope| {
        let done = scope.spawn(|| batch.filter(Result::is_ok).count());
        eventually("the batch filled its part", || pool.stats().queued >= 16);
        let quiet = pool.task().key("quiet").spawn(|| ());
        gate.open();
        outcome(quiet.unwrap()).unwrap();
        assert_eq!(done.join().unwrap(), 200);
    });
}

#[test]
fn p7_a_waiter_that_is_short_of_time_is_not_overtaken_in_its_own_line() {
    let clock = ManualClock::new();
    let pool = sized(1, 64).clock(&clock).build().unwrap();
    let of_key = || pool.task().key("a");
    teach_with(of_key(), &clock, 20, 100 * MILLI);
    let gate = occupy_with(&pool, "a");
    (0..3).for_each(|_| of_key().execute(|| ()).unwrap());
    let waits = of_key().when_full(WhenFull::Wait(PATIENCE));
    let waiter = Polled::pending(waits.timeout(250 * MILLI).run(|| ()));
    assert_eq!(pool.stats().waiting, 1);

    assert!(of_key().execute(forbidden).is_err());
    assert!(pool.task().key("b").execute(|| ()).is_ok());
    gate.open();
    assert_eq!(waiter.finish(), Ok(()));
}
