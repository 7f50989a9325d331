//! Faults that can be staged only from inside: a failed thread start, and who is woken.

use super::guard::{self, MayBlock};
use crate::sync::lock;
use crate::{ManualClock, Pool, Priority, Reason, Scheduler, TaskError};
use std::sync::mpsc;
use std::time::Duration;

/// Only a broken pool makes a test wait this long.
const PATIENCE: Duration = Duration::from_secs(10);

/// Runs `code` while the operating system seems to deny the pool any new thread.
fn without_new_threads<T>(pool: &Pool, code: impl FnOnce() -> T) -> T {
    guard::lock(&pool.engine, MayBlock::Yes).threads.starts_fail = true;
    let result = code();
    guard::lock(&pool.engine, MayBlock::Yes).threads.starts_fail = false;
    result
}

/// Holds a worker until the sender is dropped.
fn hold(pool: &Pool) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    pool.execute(move || _ = released.recv()).unwrap();
    release
}

#[test]
fn with_no_worker_a_failed_start_refuses_the_task() {
    let pool = Pool::single("test").build().unwrap();
    let refused = without_new_threads(&pool, || pool.spawn(|| 1).unwrap_err());
    assert_eq!(refused.reason(), Reason::NoThread);
    assert_eq!((pool.stats().threads, pool.stats().accepted), (0, 0));
    assert_eq!(pool.spawn(refused.into_inner()).unwrap().join(), Ok(1));
}

#[test]
fn with_a_live_worker_a_failed_start_leaves_the_task_to_it() {
    let pool = Pool::fixed("test", 2).build().unwrap();
    let held = hold(&pool);
    without_new_threads(&pool, || {
        let task = pool.spawn(|| 1).unwrap();
        assert_eq!((pool.stats().threads, pool.stats().refused), (1, 0));
        drop(held);
        assert_eq!(task.join(), Ok(1));
    });

    let _held = hold(&pool);
    assert_eq!(pool.spawn(|| 2).unwrap().join(), Ok(2));
    assert_eq!(pool.stats().threads, 2);
}

#[test]
fn a_deadline_is_refused_if_no_timer_can_keep_it() {
    let pool = Pool::single("test").build().unwrap();
    pool.spawn(|| ()).unwrap().join().unwrap();
    let with_deadline = || pool.task().timeout(PATIENCE).spawn(|| 2);
    let refused = without_new_threads(&pool, || with_deadline().unwrap_err());
    assert_eq!(refused.reason(), Reason::NoThread);
    assert_eq!(with_deadline().unwrap().join(), Ok(2));
}

#[test]
fn a_prestarted_pool_needs_no_more_threads_even_for_deadlines() {
    let pool = Pool::single("test").prestart().build().unwrap();
    without_new_threads(&pool, || {
        let task = pool.task().timeout(PATIENCE).spawn(|| 1);
        assert_eq!(task.unwrap().join(), Ok(1));

        let _held = hold(&pool);
        let late = pool.task().timeout(Duration::ZERO).spawn(|| 2);
        assert_eq!(late.unwrap().join(), Err(TaskError::Expired));
    });
}

#[test]
fn a_prestart_that_is_denied_a_thread_gives_the_systems_cause() {
    let built = Pool::single("test")
        .stack_size(usize::MAX / 2)
        .prestart()
        .build();
    let error = built.unwrap_err();
    assert_eq!(error.setting(), "prestart");
    assert!(error.to_string().contains("(os error "), "{error}");
}

#[test]
fn a_resize_that_cannot_start_its_thread_leaves_that_to_the_next_call() {
    let pool = Pool::single("test").build().unwrap();
    let _held = hold(&pool);
    let queued = pool.spawn(|| 1).unwrap();
    without_new_threads(&pool, || {
        pool.resize().threads(2).apply().unwrap();
        assert_eq!(pool.stats().threads, 1);
    });
    assert_eq!(queued.join(), Ok(1));
}

#[test]
fn one_task_wakes_one_of_four_sleepers() {
    let pool = Pool::fixed("test", 4).prestart().build().unwrap();
    let asleep = || lock(&pool.engine.inbox).idle_workers().asleep();
    let countdown = crate::sync::Countdown::new(PATIENCE);
    while asleep() < 4 {
        countdown.left().expect("the workers never fell asleep");
        std::thread::yield_now();
    }
    // Without the state's lock, a worker that is woken cannot go back to sleep.
    let _state = lock(&pool.engine.state);
    pool.execute(|| ()).unwrap();
    assert_eq!(asleep(), 3);
}

#[test]
fn keyed_tasks_go_through_the_inbox_and_keep_their_keys_and_priorities() {
    let pool = Pool::single("test")
        .clock(&ManualClock::new())
        .build()
        .unwrap();
    let (release, released) = mpsc::channel::<()>();
    let (log, order) = mpsc::channel();
    let task = |name| {
        let log = log.clone();
        move || log.send(name).unwrap()
    };
    let started = task("holder");
    let holder = move || (started(), released.recv());
    let _holder = pool.task().key("first").spawn(holder).unwrap();
    assert_eq!(order.recv(), Ok("holder"));
    pool.task().key("a").execute(task("a1")).unwrap();
    // That one is in the queue now, so the worker could go on without a look at the inbox.
    assert_eq!(pool.stats().queued, 1);

    pool.task().key("a").execute(task("a2")).unwrap();
    pool.task().key("b").execute(task("b")).unwrap();
    pool.task()
        .priority(Priority::High)
        .execute(task("high"))
        .unwrap();
    assert_eq!(lock(&pool.engine.inbox).sizes().0, 3);
    drop(release);
    assert!(order.iter().take(4).eq(["high", "a1", "b", "a2"]));
}

#[test]
fn a_burst_of_keyed_tasks_leaves_no_large_buffer() {
    let pool = Pool::single("test").unbounded_queue().build().unwrap();
    let submit = || pool.task().key(1).execute(|| ()).unwrap();
    submit();
    let held = hold(&pool);
    (0..10_000).for_each(|_| submit());
    drop(held);
    assert!(pool.await_idle(PATIENCE));
    let mut pool = guard::lock(&pool.engine, MayBlock::Yes);
    assert!(pool.new_flows.capacity().max(pool.hold_inbox().sizes().1) < 4096);
}

#[test]
fn schedulers_that_come_and_go_leave_nothing_in_the_pool() {
    let pool = Pool::single("jobs").build().unwrap();
    for _ in 0..20 {
        let scheduler = Scheduler::new(pool.handle());
        scheduler.every(PATIENCE).start(|| ()).unwrap();
    }
    assert_eq!(
        guard::lock(&pool.engine, MayBlock::Yes)
            .timer
            .client_entries(),
        1
    );
}
