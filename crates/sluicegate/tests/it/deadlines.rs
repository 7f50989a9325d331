//! Deadlines on real pools. A test waits for a deadline only while gates hold everything else.

use crate::support::{Gate, PATIENCE, eventually, teach};
use sluicegate::{Admission, Handle, ManualClock, Pool, Reason, TaskError, WhenFull, current};
use std::sync::mpsc;
use std::time::{Duration, Instant};

const SOON: Duration = Duration::from_millis(10);
const HOUR: Duration = Duration::from_secs(3600);
const MODES: [Admission; 4] = [
    Admission::Auto,
    Admission::Fixed,
    Admission::Watermark(0.8),
    Admission::Adaptive,
];

/// Runs `work` under a deadline that is short, but passes only after the task has started.
fn overrun<T: Send + 'static>(
    pool: &Handle,
    work: impl Fn() -> T + Clone + Send + 'static,
) -> Result<T, TaskError> {
    let mut timeouts = (0..12).map(|doublings| SOON * (1 << doublings));
    let started = timeouts.find_map(|timeout| {
        let task = pool.task().timeout(timeout).spawn(work.clone()).unwrap();
        Some(task.join()).filter(|result| !matches!(result, Err(TaskError::Expired)))
    });
    started.expect("an idle pool starts a task")
}

#[test]
fn a_queued_task_expires_and_frees_its_place_while_every_worker_is_stuck() {
    for mode in MODES {
        let pool = Pool::fixed("db", 2).queue_capacity(1).admission(mode);
        let pool = pool.build().unwrap();
        let gate = Gate::default();
        (0..2).for_each(|_| pool.execute(gate.hold()).unwrap());
        gate.await_arrivals(2);

        let (captured, dropped) = mpsc::channel();
        let submitted = Instant::now();
        let task = pool.task().timeout(SOON).spawn(move || captured.send(()));
        let outcome = task.unwrap().join_timeout(PATIENCE);
        assert_eq!(outcome, Some(Err(TaskError::Expired)));
        assert!(submitted.elapsed() >= SOON * 9 / 10, "it expired early");

        let never_ran = Err(mpsc::RecvTimeoutError::Disconnected);
        assert_eq!(dropped.recv_timeout(PATIENCE), never_ran);
        let stats = pool.stats();
        assert_eq!((stats.active, stats.queued, stats.expired), (2, 0, 1));
        pool.execute(|| ()).unwrap();
    }
}

#[test]
fn each_deadline_holds_whatever_the_order_of_submission() {
    let pool = Pool::single("db").build().unwrap();
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    let timeouts = [
        HOUR,
        SOON * 3,
        Duration::MAX,
        SOON,
        Duration::ZERO,
        SOON * 2,
    ];
    let tasks = timeouts.map(|timeout| (timeout, pool.task().timeout(timeout).spawn(|| ())));
    let (hasty, patient): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|task| task.0 < HOUR);

    for (_, task) in hasty {
        let outcome = task.unwrap().join_timeout(PATIENCE);
        assert_eq!(outcome, Some(Err(TaskError::Expired)));
    }
    gate.open();
    for (_, task) in patient {
        assert_eq!(task.unwrap().join(), Ok(()));
    }
}

#[test]
fn p5_a_task_that_times_out_is_answered_at_once_and_keeps_its_worker() {
    let pool = Pool::single("db").queue_capacity(0).build().unwrap();
    let gate = Gate::default();
    assert_eq!(overrun(&pool, gate.hold()), Err(TaskError::TimedOut));
    assert_eq!((pool.stats().active, pool.stats().timed_out), (1, 0));
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Reason::Full);

    gate.open();
    eventually("it is counted", || pool.stats().timed_out == 1);
    assert_eq!((pool.stats().active, pool.stats().completed), (0, 0));
}

#[test]
fn p8_a_deadline_wakes_the_sleep_fires_the_hook_and_forbids_a_commit() {
    let pool = Pool::single("db").build().unwrap();
    let (tell, events) = mpsc::channel();
    let outcome = overrun(&pool, move || {
        let from_hook = tell.clone();
        let guard = current().on_cancel(move || from_hook.send("hook").unwrap());
        current().sleep(HOUR).unwrap_err();
        drop(guard);
        current().commit().unwrap_err();
        tell.send("stopped").unwrap();
    });
    assert_eq!(outcome, Err(TaskError::TimedOut));
    assert_eq!(events.iter().collect::<Vec<_>>(), ["hook", "stopped"]);
}

#[test]
fn p8_a_committed_task_gives_its_result_after_the_deadline() {
    let pool = Pool::single("db").build().unwrap();
    let handle = pool.handle();
    let outlast_the_deadline = move || {
        current().commit().ok()?;
        // The timer has dealt with this task's deadline once it has dealt with a later one.
        let later = current().deadline().unwrap() + SOON;
        let mut queued = handle.task().deadline(later).spawn(|| ()).ok()?;
        assert_eq!(queued.join_timeout(PATIENCE), Some(Err(TaskError::Expired)));
        Some(current().is_cancelled())
    };
    // On a busy machine the deadline may come before the commit.
    let mut tries = (0..100).map(|_| {
        eventually("the pool is idle", || pool.stats().active == 0);
        overrun(&pool, outlast_the_deadline.clone())
    });
    let result = tries.find_map(|result| result.ok().flatten());
    assert_eq!(result, Some(false));
}

#[test]
fn a_task_replaces_the_time_out_of_its_pool() {
    let pool = Pool::single("db").timeout(SOON).build().unwrap();
    let gate = Gate::default();
    let unlimited = || pool.task().timeout(Duration::MAX);
    unlimited().execute(gate.hold()).unwrap();
    let patient = unlimited().spawn(|| current().deadline()).unwrap();
    let earlier = unlimited().deadline(Instant::now() + SOON).spawn(|| ());

    assert_eq!(pool.spawn(|| ()).unwrap().join(), Err(TaskError::Expired));
    assert_eq!(earlier.unwrap().join(), Err(TaskError::Expired));
    gate.open();
    assert_eq!(patient.join(), Ok(None));
}

#[test]
fn the_door_refuses_a_task_that_cannot_finish_in_time_unless_a_worker_is_idle() {
    for mode in MODES {
        let clock = ManualClock::new();
        let typical = HOUR / 60;
        let pool = Pool::single("db").admission(mode).clock(&clock);
        let pool = pool.build().unwrap();
        teach(&pool, &clock, 9, typical);
        let hasty = || pool.task().timeout(typical / 2);
        assert_eq!(hasty().check(), Ok(()));

        let gate = Gate::default();
        pool.execute(gate.hold()).unwrap();
        let refused = hasty().execute(|| ()).unwrap_err();
        assert_eq!(refused.reason(), Reason::Overloaded);
        assert_eq!(refused.retry_after().as_micros(), typical.as_micros());
        pool.task().timeout(HOUR).execute(|| ()).unwrap();
        pool.execute(|| ()).unwrap();
    }
}

#[test]
fn a_wait_for_room_ends_at_the_deadline() {
    let pool = Pool::single("db").queue_capacity(0);
    let pool = pool.when_full(WhenFull::Wait(HOUR)).build().unwrap();
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();

    let refused = pool.task().timeout(SOON).spawn(|| ()).unwrap_err();
    assert_eq!(refused.reason(), Reason::Full);
    assert_eq!(pool.stats().waiting, 0);
}

#[test]
fn a_destructor_that_blocks_delays_no_other_deadline() {
    struct Blocks<F: Fn()>(F);
    impl<F: Fn()> Drop for Blocks<F> {
        fn drop(&mut self) {
            self.0();
        }
    }

    let pool = Pool::single("db").build().unwrap();
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    gate.await_arrivals(1);
    let blocks = Blocks(gate.hold());
    let hasty = || pool.task().timeout(SOON);
    hasty().execute(move || drop(blocks)).unwrap();
    gate.await_arrivals(2);

    let outcome = hasty().spawn(|| ()).unwrap().join_timeout(PATIENCE);
    assert_eq!(outcome, Some(Err(TaskError::Expired)));
}

#[test]
fn deadlines_hold_while_a_closed_pool_drains_and_a_far_one_delays_no_exit() {
    let pool = Pool::single("db").build().unwrap();
    let gate = Gate::default();
    pool.task().timeout(HOUR).execute(gate.hold()).unwrap();
    let mut task = pool.task().timeout(SOON).spawn(|| ()).unwrap();
    pool.close();

    assert_eq!(task.join_timeout(PATIENCE), Some(Err(TaskError::Expired)));
    gate.open();
    assert!(pool.await_termination(PATIENCE));
}

#[test]
fn p8_a_task_that_wakes_at_its_deadline_is_too_late_to_answer() {
    let pool = Pool::fixed("test", 2).build().unwrap();
    for _ in 0..200 {
        let task = pool.task().timeout(Duration::from_micros(300));
        let task = task.spawn(|| while !sluicegate::current().is_cancelled() {});
        assert!(task.unwrap().join().is_err());
        // The join may end before the task does, and a busy pool refuses so short a time-out.
        eventually("the pool is idle", || pool.stats().active == 0);
    }
}
