//! Keys, priorities and `max_per_key`, through every way in.

use crate::support::*;
use sluicegate::{
    Builder, Cancel, Error, Handle, Key, ManualClock, Pool, Priority, Reason, Scheduler, Task,
    TaskError, WhenFull,
};
use std::net::IpAddr;
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

const MILLI: Duration = Duration::from_millis(1);

/// A pool whose time stands still, so that every task costs the same.
fn untimed(builder: Builder) -> Pool {
    builder.clock(&ManualClock::new()).build().unwrap()
}

fn ordered(threads: usize, capacity: usize) -> Pool {
    untimed(sized(threads, capacity).max_per_key(1))
}

/// Starts a task of `key` that waits at a gate of its own.
#[track_caller]
fn occupy_with(pool: &Handle, key: impl Into<Key>) -> Gate {
    let gate = Gate::default();
    pool.task().key(key).execute(gate.hold()).unwrap();
    gate.await_arrivals(1);
    gate
}

/// Submits tasks of `key` until one is refused.
fn flood(pool: &Handle, key: &'static str) -> Vec<Task<()>> {
    std::iter::from_fn(|| {
        pool.task()
            .key(key)
            .when_full(WhenFull::Refuse)
            .spawn(|| ())
            .ok()
    })
    .collect()
}

#[test]
fn keys_take_turns_and_each_keeps_its_order() {
    let (pool, log) = (untimed(sized(1, 50)), Log::new());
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
    let (pool, gate, log) = (untimed(sized(1, 50)), Gate::default(), Log::new());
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
    let (clock, log) = (ManualClock::new(), Log::new());
    let pool = sized(1, 1000).clock(&clock).build().unwrap();
    let gate = occupy_with(&pool, "gate");
    for (cost, count) in [(1, 200), (10, 30)] {
        for _ in 0..count {
            let (clock, note) = (clock.clone(), log.note(cost));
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
    let (pool, log) = (untimed(sized(1, 1000)), Log::new());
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
    let (pool, gate) = (sized(4, 100).build().unwrap(), Gate::default());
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
    let (pool, gate) = (untimed(sized(2, 20)), Gate::default());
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
    let (pool, log) = (
        untimed(sized(1, 32).when_full(WhenFull::Wait(Duration::MAX))),
        Log::new(),
    );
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
    let (pool, gate) = (untimed(sized(1, 32)), Gate::default());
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
fn every_way_in_takes_a_key_and_a_priority() {
    let (pool, log) = (sized(4, 50).max_per_key(1).build().unwrap(), Log::new());
    let gate = occupy_with(&pool, "k");
    let low = || pool.task().key("k").priority(Priority::Low);
    let queued = |count| {
        eventually("it was queued", || {
            pool.stats().priorities[2].queued == count
        })
    };

    low().execute(log.note("execute")).unwrap();
    let run = Polled::pending(low().run(log.note("run")));
    block_on(low().reserve())
        .unwrap()
        .execute(log.note("reserve"))
        .ok()
        .unwrap();
    let timers = Scheduler::new(pool.handle());
    let once = timers
        .once(Duration::ZERO)
        .key("k")
        .priority(Priority::Low)
        .spawn(log.note("once"));
    queued(4);
    let every = timers
        .every(PATIENCE)
        .first_after(Duration::ZERO)
        .key("k")
        .priority(Priority::Low);
    let (ticks, items) = (log.clone(), log.clone());
    let _periodic = every.start(move || ticks.push("every")).unwrap();
    queued(5);
    let batch = pool
        .batch()
        .key("k")
        .priority(Priority::Low)
        .map([()], move |()| items.push("batch"));
    std::thread::scope(|scope| {
        scope.spawn(|| batch.for_each(Result::unwrap));
        queued(6);
        assert!(log.take().is_empty());
        gate.open();
    });
    assert_eq!(
        log.take(),
        ["execute", "run", "reserve", "once", "every", "batch"]
    );
    assert_eq!(
        (run.finish(), outcome(once.ok().unwrap())),
        (Ok(()), Ok(()))
    );
}

#[test]
fn the_steps_of_a_request_have_its_key_and_priority() {
    let pool = ordered(2, 10);
    let gate = occupy_with(&pool, "k");
    let request = sluicegate::Request::new().key("k").priority(Priority::Low);
    let steps = request.enter(|| [pool.spawn(|| 1).unwrap(), pool.spawn(|| 2).unwrap()]);
    assert_eq!(pool.stats().priorities[2].queued, 2);
    gate.open();
    assert_eq!(steps.map(outcome), [Ok(1), Ok(2)]);
}

#[cfg(feature = "tower")]
#[test]
fn the_layer_refuses_a_flooder_and_passes_on_the_key_of_another() {
    use http::{Request, Response};
    use tower::{Layer, ServiceExt, service_fn};

    let pool = ordered(2, 32);
    let gates = ["/loud", "/quiet"].map(|key| occupy_with(&pool, key));
    flood(&pool, "/loud");
    let handler = service_fn(|_| async {
        pool.run(|| ()).await?;
        Ok::<_, Error>(Response::new(String::new()))
    });
    let layer = sluicegate::http::ShedLayer::new(pool.handle())
        .key(|call: &Request<()>| call.uri().path().to_owned())
        .priority(|_: &Request<()>| Priority::Normal);
    let call = |path| {
        layer
            .layer(handler)
            .oneshot(Request::get(path).body(()).unwrap())
    };

    assert_eq!(block_on(call("/loud")).unwrap().status(), 503);
    let quiet = Polled::pending(call("/quiet"));
    gates[1].open();
    assert_eq!(quiet.finish().unwrap().status(), 200);
    let loud = pool
        .stats()
        .keys
        .into_iter()
        .find(|it| it.key == "/loud".into());
    assert_eq!(loud.map(|it| it.refused), Some(2));
}

#[test]
fn order_within_a_key_outranks_priority() {
    let (pool, log) = (ordered(4, 50), Log::new());
    let gate = occupy_with(&pool, "k");
    let priorities = [
        Priority::Low,
        Priority::High,
        Priority::Normal,
        Priority::High,
    ];
    for (n, priority) in priorities.into_iter().enumerate() {
        pool.task()
            .key("k")
            .priority(priority)
            .execute(log.note(n))
            .unwrap();
    }
    gate.open();
    assert_eq!(log.await_events(4), [0, 1, 2, 3]);
}

#[test]
fn the_limit_is_for_each_key_and_spares_tasks_without_one() {
    let (pool, gate) = (untimed(sized(8, 50).max_per_key(2)), Gate::default());
    for _ in 0..3 {
        for options in [pool.task().key(1), pool.task().key(2), pool.task()] {
            options.execute(gate.hold()).unwrap();
        }
    }
    gate.await_arrivals(7);
    assert_eq!((pool.stats().active, pool.stats().queued), (7, 2));
    gate.open();
    assert_eq!(drain(&pool).completed, 9);
}

#[test]
fn a_limit_of_zero_is_an_error() {
    assert!(sized(1, 1).max_per_key(0).build().is_err());
}

#[test]
fn tasks_that_wait_for_their_key_start_no_thread() {
    let pool = untimed(
        sized(1, 20)
            .max_threads(8)
            .growth(sluicegate::Growth::ThreadsFirst)
            .max_per_key(1),
    );
    let _gate = occupy_with(&pool, "k");
    let waiting = flood(&pool, "k").len();
    assert_eq!(shape(&pool), (1, 1, waiting));
    let _other = occupy_with(&pool, "other");
    assert_eq!(shape(&pool), (2, 2, waiting));
}

#[test]
fn a_key_goes_on_after_a_panic_a_cancel_and_an_expiry() {
    let (clock, log) = (ManualClock::new(), Log::new());
    let pool = sized(2, 50).max_per_key(1).clock(&clock).build().unwrap();
    let gate = occupy_with(&pool, "k");
    let options = || pool.task().key("k");
    let cancelled = options().spawn(forbidden).unwrap();
    let expired = options().timeout(MILLI).spawn(forbidden).unwrap();
    let abandoned = Polled::pending(options().run(forbidden));
    let panicked = options().spawn(|| panic!("planned")).unwrap();
    options().execute(log.note("last")).unwrap();

    assert_eq!(cancelled.cancel(), Cancel::Removed);
    drop(abandoned);
    clock.advance(2 * MILLI);
    assert_eq!(outcome(expired), Err(TaskError::Expired));
    assert_eq!(shape(&pool).2, 2);
    gate.open();
    assert_eq!(panic_message::<()>(panicked), "planned");
    assert_eq!(log.await_events(1), ["last"]);
}

#[test]
fn a_task_that_has_timed_out_keeps_its_key_until_it_returns() {
    let (clock, gate) = (ManualClock::new(), Gate::default());
    let pool = sized(2, 50).max_per_key(1).clock(&clock).build().unwrap();
    let late = pool
        .task()
        .key("k")
        .timeout(MILLI)
        .spawn(gate.hold())
        .unwrap();
    gate.await_arrivals(1);
    let next = pool.task().key("k").spawn(|| ()).unwrap();
    clock.advance(2 * MILLI);
    let late = outcome(late);
    outcome(pool.spawn(|| ()).unwrap()).unwrap();
    let queued = pool.stats().queued;
    gate.open();
    assert_eq!(
        (late, queued, outcome(next)),
        (Err(TaskError::TimedOut), 1, Ok(()))
    );
}

#[test]
fn a_caller_runs_a_task_only_when_its_key_is_free() {
    let pool = untimed(sized(1, 0).max_per_key(1).when_full(WhenFull::CallerRuns));
    let _gate = occupy_with(&pool, "busy");
    assert!(pool.task().key("busy").spawn(forbidden).is_err());
    let here = pool.task().key("free").spawn(thread_name).unwrap();
    assert_eq!(outcome(here), Ok(thread_name()));
}

#[test]
fn a_task_on_its_caller_keeps_its_key_from_the_workers() {
    let (pool, on_caller) = (untimed(sized(1, 0).max_per_key(1)), Gate::default());
    let busy = occupy_with(&pool, "busy");
    std::thread::scope(|scope| {
        let hold = on_caller.hold();
        scope.spawn(|| {
            pool.task()
                .key("k")
                .when_full(WhenFull::CallerRuns)
                .execute(hold)
                .ok()
                .unwrap()
        });
        on_caller.await_arrivals(1);
        busy.open();
        eventually("the worker was free", || pool.stats().active == 0);
        let next = pool.task().key("k").spawn(|| ());
        let queued = pool.stats().queued;
        on_caller.open();
        assert_eq!((outcome(next.unwrap()), queued), (Ok(()), 1));
    });
}

#[test]
fn a_retiring_worker_begins_again_for_a_task_that_waits_for_its_key() {
    let (starting, stopping) = (Gate::default(), Gate::default());
    let builder = sized(0, 0).max_threads(1).keep_alive(Duration::ZERO);
    let builder = builder.max_per_key(1).on_thread_start(starting.hold());
    let pool = untimed(builder.on_thread_stop(stopping.hold()));
    starting.open();
    let busy = occupy_with(&pool, "busy");
    std::thread::scope(|scope| {
        let on_caller = Gate::default();
        let task = pool.task().key("k").when_full(WhenFull::CallerRuns);
        let hold = on_caller.hold();
        scope.spawn(|| task.execute(hold).ok().unwrap());
        on_caller.await_arrivals(1);
        busy.open();
        stopping.await_arrivals(1);

        let next = pool.task().key("k").spawn(|| ()).unwrap();
        let stats = pool.stats();
        stopping.open();
        starting.await_arrivals(2);
        on_caller.open();
        assert_eq!((stats.threads, stats.queued), (1, 1));
        assert_eq!(outcome(next), Ok(()));
    });
}

#[test]
fn joining_a_later_task_of_one_s_own_key_would_deadlock() {
    let pool = ordered(2, 10);
    let handle = pool.handle();
    let parent = pool.task().key("k").spawn(move || {
        let own = handle
            .task()
            .key("k")
            .priority(Priority::High)
            .spawn(|| 1)
            .unwrap()
            .join();
        (own, handle.task().key("other").spawn(|| 2).unwrap().join())
    });
    assert_eq!(
        outcome(parent.unwrap()),
        Ok((Err(TaskError::WouldDeadlock), Ok(2)))
    );
    drain(&pool);
}

#[test]
fn a_joiner_on_the_only_worker_overtakes_nothing() {
    let (pool, log) = (ordered(1, 10), Log::new());
    let (handle, notes) = (pool.handle(), [1, 2, 3].map(|n| log.note(n)));
    let parent = pool.spawn(move || {
        let [_, _, last] = notes.map(|note| handle.task().key("k").spawn(note).ok().unwrap());
        last.join()
    });
    assert_eq!(outcome(parent.unwrap()), Ok(Ok(())));
    assert_eq!(log.take(), [1, 2, 3]);
}

#[test]
fn a_joiner_waits_for_a_key_that_runs_elsewhere() {
    let (pool, log) = (ordered(2, 10), Log::new());
    let (gate, (joining, joins)) = (Gate::default(), mpsc::channel());
    let (hold, first) = (gate.hold(), log.note(1));
    pool.task()
        .key("k")
        .spawn(move || (hold(), first()))
        .unwrap();
    gate.await_arrivals(1);
    let second = pool.task().key("k").spawn(log.note(2)).unwrap();
    let joiner = pool
        .spawn(move || (joining.send(()), second.join()).1)
        .unwrap();
    joins.recv().unwrap();
    gate.open();
    assert_eq!((outcome(joiner), log.take()), (Ok(Ok(())), vec![1, 2]));
}

#[test]
fn a_joiner_waits_for_its_own_key_while_another_of_its_tasks_can_end() {
    let pool = untimed(sized(2, 10).max_per_key(2));
    let (gate, handle) = (occupy_with(&pool, "k"), pool.handle());
    let parent = move || handle.task().key("k").spawn(|| 1).unwrap().join();
    let mut parent = pool.task().key("k").spawn(parent).unwrap();
    eventually("the child was submitted", || pool.stats().accepted == 3);
    assert_eq!(parent.join_timeout(20 * MILLI), None);
    gate.open();
    assert_eq!(outcome(parent), Ok(Ok(1)));
}

#[test]
fn joining_one_s_own_key_through_a_running_task_would_deadlock() {
    for parent_waits_first in [false, true] {
        let (pool, first, second) = (ordered(2, 10), Gate::default(), Gate::default());
        let (handle, hold_parent, hold_child) = (pool.handle(), first.hold(), second.hold());
        let parent = pool.task().key("k").spawn(move || {
            let child = handle.clone().spawn(move || {
                hold_child();
                handle.task().key("k").spawn(forbidden).unwrap().join()
            });
            hold_parent();
            child.unwrap().join()
        });
        let (mut parent, mut gates) = (parent.unwrap(), [second, first]);
        gates.iter().for_each(|gate| gate.await_arrivals(1));
        gates.rotate_left(usize::from(parent_waits_first));
        gates[0].open();
        assert_eq!(parent.join_timeout(10 * MILLI), None);
        gates[1].open();
        assert_eq!(outcome(parent), Ok(Ok(Err(TaskError::WouldDeadlock))));
    }
}

#[test]
fn two_keys_that_join_each_other_do_not_hang() {
    let (pool, gate) = (ordered(2, 10), Gate::default());
    let parents = [("a", "b"), ("b", "a")].map(|(own, other)| {
        let (handle, hold) = (pool.handle(), gate.hold());
        let task = move || {
            hold();
            handle.task().key(other).spawn(|| ()).unwrap().join()
        };
        pool.task().key(own).spawn(task).unwrap()
    });
    gate.await_arrivals(2);
    gate.open();
    let ends = parents.map(|parent| outcome(parent).unwrap());
    assert!(ends.contains(&Err(TaskError::WouldDeadlock)), "{ends:?}");
}

#[test]
fn a_resize_starts_only_what_the_keys_allow() {
    let (pool, gate) = (ordered(1, 20), Gate::default());
    for key in [1, 1, 1, 2, 2, 3] {
        pool.task().key(key).execute(gate.hold()).unwrap();
    }
    pool.resize().threads(6).apply().unwrap();
    gate.await_arrivals(3);
    assert_eq!(shape(&pool), (3, 3, 3));
    pool.resize().threads(1).queue_capacity(0).apply().unwrap();
    gate.open();
    assert_eq!(drain(&pool).completed, 6);
}

#[test]
fn a_closed_pool_finishes_the_tasks_that_wait_for_their_key() {
    let (pool, log) = (ordered(3, 20), Log::new());
    let gate = occupy_with(&pool, "k");
    (0..5).for_each(|n| pool.task().key("k").execute(log.note(n)).unwrap());
    outcome(pool.spawn(|| ()).unwrap()).unwrap();
    pool.close();
    let refused = block_on(pool.task().key("k").run(forbidden));
    assert!(matches!(refused, Err(Error::Refused(no)) if no.reason() == Reason::Closed));
    gate.open();
    drain(&pool);
    assert_eq!(log.take(), [0, 1, 2, 3, 4]);
}

#[test]
fn a_forced_shutdown_accounts_for_the_tasks_that_wait_for_their_key() {
    let pool = sized(2, 20).max_per_key(1).build().unwrap();
    let _gate = occupy_with(&pool, "k");
    let waiting = Priority::ALL.map(|priority| {
        pool.task()
            .key("k")
            .priority(priority)
            .spawn(forbidden)
            .unwrap()
    });
    let report = pool.shutdown(Duration::ZERO, Duration::ZERO);
    assert_eq!((report.never_started, report.still_running.len()), (3, 1));
    assert_eq!(
        waiting.map(outcome),
        [const { Err(TaskError::ShutDown) }; 3]
    );
    assert!(
        pool.stats()
            .priorities
            .iter()
            .all(|stats| stats.queued == 0)
    );
}

#[test]
fn slow_tasks_leave_a_worker_for_quick_ones_until_those_stop_coming() {
    let clock = ManualClock::new();
    let (pool, gate) = (sized(4, 50).clock(&clock).build().unwrap(), Gate::default());
    let quick = || {
        let clock = clock.clone();
        outcome(
            pool.task()
                .key("quick")
                .spawn(move || clock.advance(MILLI))
                .unwrap(),
        )
        .unwrap();
    };
    (0..300).for_each(|_| quick());
    (0..10).for_each(|_| pool.task().key("slow").execute(gate.hold()).unwrap());
    gate.await_arrivals(3);
    (0..10).for_each(|_| quick());
    assert_eq!(pool.stats().active, 3);
    clock.advance(Duration::from_secs(10));
    gate.await_arrivals(4);
}
