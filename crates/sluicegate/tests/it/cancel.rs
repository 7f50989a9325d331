//! Cancelling, the stop signal, its hooks and `commit` (P4, P5, P8).

use crate::support::*;
use sluicegate::{Cancel, Interrupted, Pool, TaskError, WhenFull, current};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

#[test]
fn a_time_out_leaves_a_sleeper_and_a_cancel_wakes_it() {
    let pool = sized(1, 0).build().unwrap();
    let log = Log::new();
    let started = log.note(());
    let sleeper = pool.spawn(|| {
        started();
        current().sleep(Duration::MAX)
    });
    let mut sleeper = sleeper.unwrap();
    log.await_events(1);
    assert_eq!(sleeper.join_timeout(Duration::from_millis(2)), None);
    assert_eq!(shape(&pool), (1, 1, 0));
    assert_eq!(sleeper.cancel(), Cancel::Signalled);
    assert_eq!(outcome(sleeper), Ok(Err(Interrupted)));
}

#[test]
fn p4_a_signalled_task_keeps_its_worker_and_gives_its_real_result() {
    let pool = sized(1, 0).build().unwrap();
    let gate = Gate::default();
    let hold = gate.hold();
    let task = pool.spawn(move || (hold(), current().check()).1).unwrap();
    gate.await_arrivals(1);
    assert_eq!([task.cancel(), task.cancel()], [Cancel::Signalled; 2]);
    assert!(!task.is_finished() && pool.execute(forbidden).is_err());

    gate.open();
    eventually("it ended", || task.is_finished());
    assert_eq!(task.cancel(), Cancel::TooLate);
    assert_eq!(outcome(task), Ok(Err(Interrupted)));
    assert_eq!((pool.stats().completed, pool.stats().cancelled), (1, 0));
}

#[test]
fn p5_cancelling_anywhere_in_the_queue_frees_that_place_at_once() {
    for victim in 0..4 {
        let pool = sized(1, 4).build().unwrap();
        let log = Log::new();
        let gate = Gate::default();
        gate.occupy(&pool, 1);
        let mut tasks: Vec<_> = (0..4).map(|n| pool.spawn(log.note(n)).unwrap()).collect();
        assert_eq!(tasks[victim].cancel(), Cancel::Removed);
        assert_eq!(tasks[victim].cancel(), Cancel::TooLate);
        assert_eq!(tasks[victim].try_join(), Some(Err(TaskError::Cancelled)));
        pool.execute(log.note(4)).unwrap();

        gate.open();
        assert_eq!(drain(&pool).cancelled, 1);
        assert!(log.take().into_iter().eq((0..5).filter(|&n| n != victim)));
    }
}

#[test]
fn dropping_a_queued_run_frees_its_place_and_its_captures() {
    let pool = sized(1, 1).build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let captures = OnDrop::new(log.note("dropped"));
    let run = Polled::pending(pool.run(captures.in_forbidden_task()));
    assert_eq!(shape(&pool), (1, 1, 1));
    drop(run);
    assert_eq!((shape(&pool), log.take()), ((1, 1, 0), vec!["dropped"]));
    pool.execute(|| ()).unwrap();
}

#[test]
fn p5_a_task_whose_caller_has_gone_is_signalled_and_keeps_its_worker() {
    let pool = sized(1, 0).build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    let hold = gate.hold();
    let seen = log.clone();
    let run = Polled::pending(pool.run(move || {
        hold();
        seen.push(current().is_cancelled());
    }));
    gate.await_arrivals(1);
    drop(run);
    assert!(pool.execute(forbidden).is_err());
    gate.open();
    assert_eq!(log.await_events(1), [true]);
}

#[test]
fn p5_a_worker_that_is_dropping_an_unwanted_result_is_not_room() {
    let pool = sized(1, 0).build().unwrap();
    let running = Gate::default();
    let dropping = Gate::default();
    let (hold, result) = (running.hold(), OnDrop::new(dropping.hold()));
    drop(pool.spawn(move || (hold(), result)).unwrap());
    running.open();
    dropping.await_arrivals(1);
    assert!(pool.execute(forbidden).is_err());
}

#[test]
fn p9_the_result_of_an_abandoned_run_is_dropped_and_its_panics_reach_the_hook() {
    let (pool, panics) = with_panic_log(sized(1, 1));
    for panics_itself in [true, false] {
        let gate = Gate::default();
        let hold = gate.hold();
        let run = Polled::pending(pool.run(move || {
            hold();
            assert!(!panics_itself, "task");
            OnDrop::new(|| panic!("result"))
        }));
        gate.await_arrivals(1);
        drop(run);
    }
    drain(&pool);
    assert_eq!(panics.take(), ["task", "result"]);
}

/// A pool whose one task has armed `hook` and keeps its guard until the gate opens.
fn armed(hook: impl FnOnce() + Send + 'static) -> (Pool, Gate, sluicegate::Task<()>) {
    let pool = sized(1, 1).build().unwrap();
    let gate = Gate::default();
    let hold = gate.hold();
    let task = pool.spawn(move || {
        let _guard = current().on_cancel(hook);
        hold();
    });
    gate.await_arrivals(1);
    (pool, gate, task.unwrap())
}

#[test]
fn p8_a_hook_that_blocks_holds_up_only_its_guard() {
    let in_hook = Gate::default();
    let (pool, gate, mut task) = armed(in_hook.hold());
    assert_eq!(task.cancel(), Cancel::Signalled);
    in_hook.await_arrivals(1);

    let timed = pool.task().timeout(Duration::from_millis(1));
    assert_eq!(
        outcome(timed.spawn(forbidden).unwrap()),
        Err(TaskError::Expired)
    );
    gate.open();
    assert_eq!(task.join_timeout(Duration::from_millis(10)), None);
    in_hook.open();
    assert_eq!(outcome(task), Ok(()));
}

#[test]
fn p8_a_hook_runs_once_however_often_the_task_is_stopped() {
    let log = Log::new();
    let (pool, gate, task) = armed(log.note("hook"));
    task.cancel();
    task.cancel();
    _ = pool.shutdown(Duration::ZERO, Duration::ZERO);
    gate.open();
    outcome(task).unwrap();
    assert_eq!(log.take(), ["hook"]);
}

#[test]
fn p8_a_deadline_and_a_forced_shutdown_wake_the_sleep_and_fire_the_hook() {
    for timeout in [Duration::from_millis(20), Duration::MAX] {
        let pool = sized(1, 0).build().unwrap();
        let log = Log::new();
        let events = log.clone();
        let sleeper = move || {
            let guard = current().on_cancel(events.note("hook"));
            events.push("armed");
            let slept = current().sleep(Duration::MAX);
            drop(guard);
            events.push(if slept.is_err() { "woken" } else { "slept" });
        };
        // On a busy machine the task may expire before it starts.
        loop {
            let mut task = pool.task().timeout(timeout).spawn(sleeper.clone()).unwrap();
            if timeout == Duration::MAX {
                eventually("it started", || !pool.running().is_empty());
                _ = pool.shutdown(Duration::ZERO, Duration::ZERO);
            }
            if task.join_timeout(PATIENCE) != Some(Err(TaskError::Expired)) {
                break;
            }
        }
        let mut events = log.await_events(3);
        events[..2].sort_unstable();
        assert_eq!(events, ["armed", "hook", "woken"]);
    }
}

#[test]
fn p8_a_removed_hook_never_runs_and_a_late_one_runs_at_once() {
    let pool = sized(1, 0).build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    let hold = gate.hold();
    let events = log.clone();
    let task = pool.spawn(move || {
        drop(current().on_cancel(events.note("removed")));
        hold();
        let _guard = current().on_cancel(events.note("late"));
        events.push("armed");
    });
    let task = task.unwrap();
    gate.await_arrivals(1);
    task.cancel();
    gate.open();
    outcome(task).unwrap();
    assert_eq!(log.take(), ["late", "armed"]);
}

#[test]
fn p8_after_a_commit_nothing_stops_the_task() {
    let pool = sized(1, 0).build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    let hold = gate.hold();
    let hook = log.note("hook");
    let task = pool.spawn(move || {
        let _guard = current().on_cancel(hook);
        current().commit()?;
        hold();
        current().commit().and(current().check())
    });
    let task = task.unwrap();
    gate.await_arrivals(1);
    assert_eq!(task.cancel(), Cancel::TooLate);
    assert_eq!(pool.shutdown(Duration::ZERO, Duration::ZERO).signalled, 0);
    gate.open();
    assert_eq!((outcome(task), log.take()), (Ok(Ok(())), vec![]));
}

#[test]
fn p8_a_commit_after_a_cancel_reports_it() {
    let pool = sized(1, 0).build().unwrap();
    let gate = Gate::default();
    let hold = gate.hold();
    let task = pool.spawn(move || (hold(), current().commit()).1).unwrap();
    gate.await_arrivals(1);
    assert_eq!(task.cancel(), Cancel::Signalled);
    gate.open();
    assert_eq!(outcome(task), Ok(Err(Interrupted)));
}

#[test]
fn a_cancel_never_touches_the_next_task() {
    let pool = sized(1, 1).build().unwrap();
    // Stands for the query that a connection is running.
    let query = Arc::new(AtomicUsize::new(0));
    let victims = Log::new();
    for round in 1..1000 {
        let running = query.clone();
        let seen = query.clone();
        let victims = victims.clone();
        let first = pool.spawn(move || {
            running.store(round, Ordering::SeqCst);
            let _guard =
                current().on_cancel(move || victims.push((round, seen.load(Ordering::SeqCst))));
            (0..round % 64).for_each(|_| std::hint::spin_loop());
        });
        let first = first.unwrap();
        let running = query.clone();
        let next = pool.spawn(move || {
            running.store(0, Ordering::SeqCst);
            current().is_cancelled()
        });
        (0..round % 97).for_each(|_| std::hint::spin_loop());
        first.cancel();
        assert_eq!(outcome(next.unwrap()), Ok(false));
    }
    assert!(victims.take().iter().all(|(meant, hit)| meant == hit));
}

#[test]
fn a_signal_stays_with_its_task_on_any_thread() {
    let pool = sized(1, 1).build().unwrap();
    let first_gate = Gate::default();
    let next_gate = Gate::default();
    let (send, signals) = mpsc::channel();
    let spawn = |gate: &Gate| {
        let send = send.clone();
        let hold = gate.hold();
        let task = pool.spawn(move || (send.send(current()).unwrap(), hold()));
        (task.unwrap(), signals.recv_timeout(PATIENCE).unwrap())
    };
    let (first, first_signal) = spawn(&first_gate);
    first.cancel();
    first_gate.open();
    let (_next, next_signal) = spawn(&next_gate);
    first.cancel();
    assert!(first_signal.is_cancelled() && !next_signal.is_cancelled());
}

#[test]
fn p8_outside_a_task_nothing_is_ever_cancelled() {
    let _guard = current().on_cancel(forbidden);
    assert_eq!(current().sleep(Duration::ZERO), Ok(()));
    assert_eq!((current().commit(), current().deadline()), (Ok(()), None));
}

#[test]
fn p8_inline_and_caller_run_tasks_have_signals_of_their_own() {
    let pool = sized(1, 1).when_full(WhenFull::CallerRuns).build().unwrap();
    let gate = Gate::default();
    let hold = gate.hold();
    let handle = pool.handle();
    let parent = pool.spawn(move || {
        hold();
        let is_cancelled = || current().is_cancelled();
        let before = is_cancelled();
        let children = [(); 2].map(|()| handle.spawn(is_cancelled).unwrap());
        (
            before,
            children.map(|child| child.join().unwrap()),
            is_cancelled(),
        )
    });
    let parent = parent.unwrap();
    gate.await_arrivals(1);
    parent.cancel();
    gate.open();
    assert_eq!(outcome(parent), Ok((true, [false, false], true)));
    assert_eq!(pool.stats().caller_runs, 1);
}

#[test]
fn p8_a_cancel_hook_runs_although_hundreds_of_destructors_block() {
    let clock = sluicegate::ManualClock::new();
    let pool = sized(1, 300).clock(&clock).build().unwrap();
    let destructors = Gate::default();
    let hook = Gate::default();
    let second = std::time::Duration::from_secs(1);
    let gate = Gate::default();
    let on_cancel = hook.hold();
    let hold = gate.hold();
    let task = pool
        .spawn(move || (current().on_cancel(on_cancel), hold()).1)
        .unwrap();
    gate.await_arrivals(1);
    for _ in 0..300 {
        let captured = OnDrop::new(destructors.hold());
        pool.task()
            .timeout(second)
            .spawn(move || drop(captured))
            .unwrap();
    }
    clock.advance(second);
    destructors.await_arrivals(256);
    task.cancel();
    hook.await_arrivals(1);
}
