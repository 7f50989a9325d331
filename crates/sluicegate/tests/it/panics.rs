//! User code that panics, wherever it runs (P9).

use crate::support::*;
use sluicegate::{Builder, Handle, Pool, Reason, TaskError, WhenFull, current};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

fn bomb() -> OnDrop {
    OnDrop::new(|| panic!("destructor"))
}

/// The pool's first thread still works, and nothing is left counted as running.
#[track_caller]
fn assert_unharmed(pool: &Handle) {
    eventually("the pool was idle", || shape(pool).1 == 0);
    assert_eq!(outcome(pool.spawn(thread_name).unwrap()).unwrap(), "test-1");
    assert_eq!(shape(pool), (1, 0, 0));
}

#[test]
fn values_and_a_panic_reach_their_handles() {
    let (pool, panics) = with_panic_log(sized(2, 4));
    let square = |n: u32| move || if n == 3 { panic!("no {n}") } else { n * n };
    let [one, two, three, four] = [1, 2, 3, 4].map(|n| pool.spawn(square(n)).unwrap());
    assert_eq!([one, two, four].map(outcome), [Ok(1), Ok(4), Ok(16)]);
    assert_eq!(panic_message(three), "no 3");
    let stats = drain(&pool);
    assert_eq!(
        (stats.completed, stats.panicked, panics.take().len()),
        (3, 1, 0)
    );
}

#[test]
fn a_panic_reaches_the_handle_or_else_the_hook() {
    let (pool, panics) = with_panic_log(sized(1, 4));
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    pool.execute(|| panic!("executed")).unwrap();
    drop(pool.spawn(|| panic!("dropped early")).unwrap());
    let late = pool.spawn(|| panic!("dropped late")).unwrap();
    let joined = pool.spawn(|| panic!("joined")).unwrap();
    gate.open();

    assert_eq!(panic_message::<()>(joined), "joined");
    assert_eq!(panics.take(), ["executed", "dropped early"]);
    drop::<sluicegate::Task<()>>(late);
    assert_eq!(panics.take(), ["dropped late"]);
    assert_unharmed(&pool);
}

#[test]
fn so_does_a_panic_on_the_caller() {
    let (pool, panics) = with_panic_log(sized(1, 0).when_full(WhenFull::CallerRuns));
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    pool.execute(|| panic!("executed")).unwrap();
    assert_eq!(
        panic_message::<()>(pool.spawn(|| panic!("joined")).unwrap()),
        "joined"
    );
    assert_eq!(panics.take(), ["executed"]);
    assert_eq!(
        (pool.running().len(), checked_stats(&pool).panicked),
        (1, 0)
    );
}

/// Runs `code` in a process of its own, as the test `name`, and returns what it wrote to stderr.
/// In that process it returns `None`.
fn stderr_of(name: &str, code: impl FnOnce()) -> Option<String> {
    if std::env::var_os("SLUICEGATE_CHILD").is_some() {
        code();
        return None;
    }
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &format!("panics::{name}"), "--nocapture"])
        .env("SLUICEGATE_CHILD", "1")
        .output();
    Some(String::from_utf8(child.unwrap().stderr).unwrap())
}

#[test]
fn p9_without_a_hook_a_panic_is_logged() {
    let stderr = stderr_of("p9_without_a_hook_a_panic_is_logged", || {
        let pool = Pool::single("mail").build().unwrap();
        pool.task()
            .label("receipt")
            .execute(|| panic!("no ink"))
            .unwrap();
    });
    let Some(stderr) = stderr else { return };
    let is_ours = |line: &str| {
        ["mail", "receipt", "no ink"]
            .iter()
            .all(|part| line.contains(part))
    };
    assert!(stderr.lines().any(is_ours), "{stderr}");
}

#[test]
fn p9_without_a_hook_jobs_that_are_lost_are_logged_in_few_lines() {
    let stderr = stderr_of(
        "p9_without_a_hook_jobs_that_are_lost_are_logged_in_few_lines",
        || {
            let clock = sluicegate::ManualClock::new();
            let second = std::time::Duration::from_secs(1);
            let pool = sized(1, 100).clock(&clock).build().unwrap();
            let gate = Gate::default();
            gate.occupy(&pool, 1);
            (0..63).for_each(|_| pool.task().timeout(second).execute(forbidden).unwrap());
            clock.advance(second);
            eventually("they have expired", || pool.stats().expired == 63);
        },
    );
    let Some(stderr) = stderr else { return };
    let counts = stderr
        .lines()
        .filter_map(|line| line.split_once("evicted: ")?.1.split(' ').next());
    assert_eq!(counts.collect::<Vec<_>>(), ["1", "62"], "{stderr}");
}

#[test]
fn p9_every_hook_may_panic() {
    let hooks: [fn(Builder) -> Builder; 7] = [
        |builder| builder.on_thread_start(|| panic!("hook")),
        |builder| builder.on_thread_stop(|| panic!("hook")),
        |builder| builder.before_task(|_| panic!("hook")),
        |builder| builder.after_task(|_| panic!("hook")),
        |builder| builder.on_refusal(|_, _| panic!("hook")),
        |builder| builder.on_terminated(|| panic!("hook")),
        |builder| builder.context(|| (), |()| OnDrop::new(|| panic!("hook"))),
    ];
    for add_hook in hooks {
        let (pool, panics) = with_panic_log(add_hook(sized(1, 0)));
        assert_unharmed(&pool);
        assert_eq!(drain(&pool).completed, 1);
        assert_eq!(
            pool.execute(forbidden).unwrap_err().reason(),
            Reason::Closed
        );
        assert_eq!(panics.take(), ["hook"]);
    }
}

#[test]
fn p9_the_panic_hook_may_panic() {
    let pool = sized(1, 1).on_panic(|_| panic_any(bomb())).build().unwrap();
    pool.execute(|| panic!("task")).unwrap();
    assert_unharmed(&pool);
}

#[test]
fn p9_a_cancel_hook_may_panic() {
    let (pool, panics) = with_panic_log(sized(1, 0));
    let gate = Gate::default();
    let hold = gate.hold();
    let task = pool.spawn(move || {
        let _early = current().on_cancel(|| panic!("early"));
        hold();
        let _late = current().on_cancel(|| panic!("late"));
    });
    let task = task.unwrap();
    gate.await_arrivals(1);
    task.cancel();
    assert_eq!(panics.await_events(1), ["early"]);
    gate.open();
    assert_eq!(
        (outcome(task), panics.take()),
        (Ok(()), vec!["late".into()])
    );
}

#[test]
fn p9_the_captures_of_a_task_that_never_runs_may_panic() {
    type Lose = fn(&Pool, &sluicegate::Task<()>);
    let ways: [(Duration, Lose, TaskError); 4] = [
        (
            Duration::MAX,
            |_, task| _ = task.cancel(),
            TaskError::Cancelled,
        ),
        (
            Duration::MAX,
            |pool, _| pool.execute(|| ()).unwrap(),
            TaskError::Evicted,
        ),
        (
            Duration::MAX,
            |pool, _| _ = pool.shutdown(Duration::ZERO, Duration::ZERO),
            TaskError::ShutDown,
        ),
        (Duration::from_millis(1), |_, _| (), TaskError::Expired),
    ];
    for (timeout, lose, error) in ways {
        let (pool, panics) = with_panic_log(sized(1, 1).when_full(WhenFull::EvictOldest));
        let gate = Gate::default();
        gate.occupy(&pool, 1);
        let task = pool
            .task()
            .timeout(timeout)
            .spawn(bomb().in_forbidden_task())
            .unwrap();
        lose(&pool, &task);
        assert_eq!(outcome(task), Err(error));
        assert_eq!(panics.await_events(1), ["destructor"]);
        gate.open();
        pool.close();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!(checked_stats(&pool).panicked, 0);
    }
}

#[test]
fn p9_the_captures_and_the_context_of_a_discarded_task_may_all_panic() {
    let builder = sized(1, 0).context(bomb, drop).context(bomb, drop);
    let (pool, panics) = with_panic_log(builder.when_full(WhenFull::Discard));
    let _place = block_on(pool.reserve()).unwrap();
    pool.execute(bomb().in_forbidden_task()).unwrap();
    assert_eq!(panics.take(), ["destructor"; 3]);
}

#[test]
fn p9_an_unwanted_result_may_panic() {
    let (pool, panics) = with_panic_log(sized(1, 2));
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    drop(pool.spawn(bomb).unwrap());
    let late = pool.spawn(bomb).unwrap();
    gate.open();
    eventually("it ended", || late.is_finished());
    drop(late);
    assert_eq!(panics.take(), ["destructor"; 2]);
    assert_unharmed(&pool);
}

#[test]
fn p9_a_panics_payload_may_panic() {
    let (pool, panics) = with_panic_log(sized(1, 1));
    pool.execute(|| panic_any(OnDrop::new(|| panic_any(bomb()))))
        .unwrap();
    assert_unharmed(&pool);
    assert_eq!(panics.take().len(), 1);
}

#[test]
fn p9_a_waker_may_panic() {
    struct Broken;
    impl Wake for Broken {
        fn wake(self: std::sync::Arc<Self>) {
            panic!("waker");
        }
    }
    let pool = sized(1, 1).build().unwrap();
    let gate = Gate::default();
    let mut task = gate.occupy(&pool, 1).remove(0);
    let waker = Waker::from(std::sync::Arc::new(Broken));
    assert!(
        std::pin::Pin::new(&mut task)
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
    );
    gate.open();
    assert_unharmed(&pool);
    assert_eq!(outcome(task), Ok(()));
}

#[test]
fn p9_a_panic_in_capturing_the_context_is_the_submitters_and_costs_no_place() {
    let pool = sized(1, 0)
        .context(|| panic!("capture"), |()| ())
        .build()
        .unwrap();
    let place = block_on(pool.reserve()).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| place.spawn(forbidden))).is_err());
    assert!(catch_unwind(AssertUnwindSafe(|| pool.execute(forbidden))).is_err());
    let stats = checked_stats(&pool);
    assert_eq!((stats.accepted, stats.reserved), (0, 0));
}

#[test]
fn p9_a_context_that_cannot_be_installed_fails_its_task_alone() {
    let builder = sized(1, 0).context(|| (), |()| panic!("install"));
    let (pool, panics) = with_panic_log(builder.context(bomb, drop));
    let task = pool.spawn(bomb().in_forbidden_task()).unwrap();
    assert_eq!(panic_message(task), "install");
    assert_eq!(panics.take(), ["destructor"; 2]);
    assert_eq!(shape(&pool), (1, 0, 0));
}

/// A worker that counts as idle while it runs a destructor would leave tasks waiting for it.
#[test]
fn p5_a_task_that_could_not_be_set_up_holds_its_worker_until_its_captures_are_gone() {
    let (pool, _panics) = with_panic_log(sized(2, 0).worker_state(|| -> u8 { panic!("no state") }));
    let gate = Gate::default();
    let task = OnDrop::new(gate.hold()).in_forbidden_task();
    pool.task().execute_with(|_: &mut u8| task()).unwrap();
    gate.await_arrivals(1);
    assert_eq!(shape(&pool), (1, 1, 0));
    assert_eq!(outcome(pool.spawn(thread_name).unwrap()).unwrap(), "test-2");
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_thread_that_the_system_denies_is_a_typed_error() {
    let impossible = || sized(1, 1).stack_size(1 << 60);
    let pool = impossible().build().unwrap();
    let refused = pool.spawn(|| 42).unwrap_err();
    assert_eq!(refused.reason(), Reason::NoThread);
    assert_eq!(refused.into_inner()(), 42);
    let reserved = outcome(block_on(pool.reserve()).unwrap().spawn(forbidden));
    assert!(matches!(reserved, Err(TaskError::Refused(no)) if no.reason() == Reason::NoThread));
    let stats = drain(&pool);
    assert_eq!((stats.threads, stats.accepted, stats.reserved), (0, 0, 0));

    assert_eq!(
        impossible().prestart().build().unwrap_err().setting(),
        "prestart"
    );
}

#[test]
fn p9_an_unclean_shutdown_and_timers_that_nobody_joins_are_logged() {
    let name = "p9_an_unclean_shutdown_and_timers_that_nobody_joins_are_logged";
    let stderr = stderr_of(name, || {
        let pool = sized(1, 100).build().unwrap();
        let gate = Gate::default();
        gate.occupy(&pool, 1);
        (0..9).for_each(|_| pool.execute(forbidden).unwrap());
        let zero = std::time::Duration::ZERO;
        _ = pool.shutdown(zero, zero);

        let pool = sized(1, 1).build().unwrap();
        let scheduler = sluicegate::Scheduler::new(pool.handle());
        (0..3).for_each(|_| drop(scheduler.after(10 * PATIENCE, forbidden).unwrap()));
        drop(pool);
    });
    let Some(stderr) = stderr else { return };
    assert!(
        stderr.contains("unclean shutdown: 9 never started"),
        "{stderr}"
    );
    assert!(
        stderr.contains("timers that never ran") && stderr.contains(": 3 since"),
        "{stderr}"
    );
}
