//! Defaults, invalid and extreme settings, and what the types allow.

use crate::support::*;
use sluicegate::{Admission, Error, Handle, Pool, Reservation, Resizer, ShutdownReport, Task};
use sluicegate::{TaskError, WhenFull, current};
use std::time::Duration;

/// Zero, the largest, and the sizes at which a count of nanoseconds or an `Instant` overflows.
const EXTREMES: [Duration; 6] = [
    Duration::ZERO,
    Duration::from_nanos(u64::MAX - 1),
    Duration::from_nanos(u64::MAX),
    Duration::from_secs(i64::MAX as u64),
    Duration::from_secs(u64::MAX),
    Duration::MAX,
];

#[test]
fn the_defaults_are_bounded() {
    let stats = Pool::builder("test").build().unwrap().stats();
    let cpus = num_cpus::get();
    assert_eq!(
        (stats.threads, stats.core_threads, stats.max_threads),
        (0, cpus, cpus.max(512))
    );
    assert_eq!(
        (stats.capacity, stats.keep_alive),
        (200, Duration::from_secs(30))
    );
    assert_eq!((stats.timeout, stats.admission), (None, Admission::Auto));
    assert_eq!(
        Pool::builder("test")
            .max_threads(1)
            .build()
            .unwrap()
            .stats()
            .core_threads,
        1
    );
}

#[test]
fn an_invalid_setting_is_named() {
    for (builder, setting) in [
        (Pool::builder(""), "name"),
        (Pool::builder("a\0b"), "name"),
        (sized(0, 1), "threads"),
        (Pool::builder("test").max_threads(0), "max_threads"),
        (Pool::cached("test", 0), "max_threads"),
        (sized(3, 1).max_threads(2), "max_threads"),
        (
            sized(1, 1).admission(Admission::Watermark(-0.5)),
            "admission",
        ),
        (
            sized(1, 1).admission(Admission::Adaptive).unbounded_queue(),
            "admission",
        ),
    ] {
        let error = builder.build().unwrap_err();
        assert_eq!(error.setting(), setting);
        assert!(error.to_string().contains(setting), "{error}");
    }
    let pool = sized(1, 1).build().unwrap();
    assert_eq!(
        pool.resize().threads(0).apply().unwrap_err().setting(),
        "threads"
    );
}

#[test]
fn every_count_is_valid() {
    for admission in [
        Admission::Fixed,
        Admission::Watermark(0.5),
        Admission::Adaptive,
    ] {
        for (threads, capacity) in [
            (usize::MAX, 0),
            (1, usize::MAX - 1),
            (usize::MAX, usize::MAX - 1),
        ] {
            let builder = sized(threads, capacity)
                .admission(admission)
                .stack_size(1 << 20);
            let pool = builder.timeout(Duration::from_secs(3600)).build().unwrap();
            (0..3).for_each(|n| assert_eq!(outcome(pool.spawn(move || n).unwrap()), Ok(n)));
            assert!(pool.retry_after() > Duration::ZERO);
            assert_eq!(drain(&pool).completed, 3);
        }
    }
}

#[test]
fn every_duration_is_a_valid_limit_on_waiting() {
    for time in EXTREMES {
        let builder = sized(0, 0).max_threads(1).keep_alive(time);
        let pool = builder.when_full(WhenFull::Wait(time)).build().unwrap();
        let gate = Gate::default();
        let mut held = gate.occupy(&pool, 1).remove(0);
        pool.resize().keep_alive(time).apply().unwrap();
        let waiters = if time.is_zero() { 0 } else { 2 };
        std::thread::scope(|scope| {
            let blocked = scope.spawn(|| pool.execute(|| ()).is_ok());
            let run = scope.spawn(|| block_on(pool.run(|| ())).is_ok());
            let joined = scope.spawn(|| held.join_timeout(time).is_some());
            if waiters > 0 {
                eventually("they were in line", || pool.stats().waiting == waiters);
                gate.open();
            }
            assert_eq!(
                [blocked, run, joined].map(|end| end.join().unwrap()),
                [waiters > 0; 3]
            );
        });
        assert_eq!(
            block_on(pool.shutdown_async(time, time)).is_clean(),
            waiters > 0
        );
        assert_eq!(pool.shutdown(time, time).is_clean(), waiters > 0);
        assert_eq!(pool.await_termination(time), waiters > 0);
    }
}

#[test]
fn every_duration_is_a_valid_time_out_and_sleep() {
    for time in EXTREMES {
        let pool = sized(1, 0).build().unwrap();
        let task = pool
            .task()
            .timeout(time)
            .spawn(move || (current().deadline(), current().sleep(time)).1)
            .unwrap();
        if time.is_zero() {
            assert_eq!(outcome(task), Err(TaskError::Expired));
            let sleeper = pool
                .task()
                .timeout(Duration::MAX)
                .spawn(move || current().sleep(time));
            assert_eq!(outcome(sleeper.unwrap()), Ok(Ok(())));
        } else {
            eventually("it started", || !pool.running().is_empty());
            task.cancel();
            assert_eq!(outcome(task), Ok(Err(sluicegate::Interrupted)));
        }
    }
}

#[test]
#[expect(clippy::needless_question_mark, reason = "`?` is what is tested")]
fn the_question_mark_takes_every_error_anywhere() {
    type Boxed = Box<dyn std::error::Error + Send + Sync>;
    macro_rules! messages {
        ($error:ty) => {{
            let pool = sized(1, 0).build().unwrap();
            // `Send`, but not `Sync`.
            let cell = std::cell::Cell::new(1);
            let attempts: [Box<dyn FnOnce() -> Result<(), $error>>; 5] = [
                Box::new(|| Ok(drop(sized(0, 0).build()?))),
                Box::new(|| Ok(pool.spawn(|| panic!("oops"))?.join()?)),
                Box::new(|| Ok(block_on(pool.run(|| panic!("oops")))?)),
                Box::new(|| Ok((pool.close(), pool.execute(move || cell.set(2))?).1)),
                Box::new(|| Ok(drop(block_on(pool.reserve())?))),
            ];
            attempts.map(|attempt| attempt().unwrap_err().to_string())
        }};
    }
    let messages = messages!(Error);
    assert_eq!(messages, messages!(Boxed));
    assert_eq!(messages, messages!(Box<dyn std::error::Error>));
    for (message, cause) in messages
        .iter()
        .zip(["`threads`", "oops", "oops", "closed", "closed"])
    {
        assert!(message.contains(cause), "{message}");
    }
}

/// These hold if the file compiles.
const _: () = {
    const fn can_be_shared<T: Send + Sync + 'static>() {}
    can_be_shared::<(Pool, Handle, Resizer, Reservation, ShutdownReport, Error)>();
    can_be_shared::<(Task<std::cell::Cell<u8>>, sluicegate::Current)>();
};

#[test]
fn every_hook_that_is_given_twice_runs_twice_in_order() {
    let log = Log::new();
    let add_hooks = |builder: sluicegate::Builder, number: u8| {
        let note = |name: &'static str| {
            let log = log.clone();
            move || log.push((name, number))
        };
        let before = note("before");
        let after = note("after");
        let outcome = note("outcome");
        let panic = note("panic");
        let refusal = note("refusal");
        builder
            .on_thread_start(note("start"))
            .before_task(move |_| before())
            .after_task(move |_| after())
            .on_panic(move |_| panic())
            .on_outcome(move |_| outcome())
            .on_thread_stop(note("stop"))
            .on_terminated(note("terminated"))
            .on_refusal(move |_, _| refusal())
    };
    let pool = [1, 2]
        .into_iter()
        .fold(Pool::single("test"), add_hooks)
        .build()
        .unwrap();
    pool.execute(forbidden).unwrap();
    drain(&pool);
    pool.execute(forbidden).unwrap_err();
    let names = [
        "start",
        "before",
        "after",
        "panic",
        "outcome",
        "stop",
        "terminated",
        "refusal",
    ];
    assert_eq!(
        log.take(),
        names.map(|name| [(name, 1), (name, 2)]).concat()
    );
}

#[test]
fn a_prestarted_pool_has_its_state_or_says_why_not() {
    let log = Log::new();
    let built = log.clone();
    let _pool = sized(3, 0)
        .worker_state(move || built.push(()))
        .prestart()
        .build()
        .unwrap();
    assert_eq!(log.take().len(), 3);

    let broken = sized(3, 0)
        .worker_state(|| panic!("no database"))
        .on_panic(|_| ());
    let error = broken.prestart().build().unwrap_err();
    assert!(error.to_string().contains("no database"), "{error}");
}

#[test]
fn p6_a_clone_keeps_the_pool_open_until_it_too_is_dropped() {
    let pool = Pool::single("test").build().unwrap();
    let clone = pool.clone();
    let handle = pool.handle();
    drop(pool);
    assert_eq!(outcome(clone.spawn(|| 7).unwrap()), Ok(7));
    drop(clone);
    assert!(handle.is_closed());
}
