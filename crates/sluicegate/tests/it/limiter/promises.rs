//! Each promise of the limiter.

use super::*;
use crate::support::{OnDrop, eventually};
use sluicegate::{Priority, Reason, Request, current};
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::mpsc;
use std::task::Poll;
use tokio::sync::oneshot;

#[track_caller]
fn reason<T: std::fmt::Debug>(result: Result<T, Error>) -> Reason {
    match result {
        Err(Error::Refused(refusal)) => refusal.reason(),
        other => panic!("no refusal, but {other:?}"),
    }
}

#[test]
fn a_future_may_borrow_and_need_not_be_send() {
    let limiter = sized(1, 0).build().unwrap();
    let title = Rc::new("Emma");
    assert_eq!(block_on(limiter.run(async { title.len() })), Ok(4));
    let stats = stats(&limiter);
    assert_eq!(
        (stats.completed, stats.threads, stats.thread_limit),
        (1, 0, 1)
    );
}

#[test]
fn a_future_that_owns_its_data_outlives_the_limiter_on_another_thread() {
    let limiter = sized(1, 0).timeout(3600 * SECOND).build().unwrap();
    let handle = limiter.handle();
    let run = limiter.run(async { 7 });
    drop(limiter);
    assert!(!handle.is_closed());
    let answer = std::thread::spawn(|| block_on(run)).join();
    assert_eq!(answer.unwrap(), Ok(7));
    assert!(handle.is_closed());
}

#[test]
#[cfg(target_os = "linux")]
fn its_timer_ends_with_it() {
    let has_timer = || {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let mut names = threads.flat_map(|it| std::fs::read_to_string(it.path().join("comm")));
        names.any(|name| name.trim() == "timer:ends")
    };
    let limiter = Limiter::builder("ends").limit(1).timeout(3600 * SECOND);
    let limiter = limiter.build().unwrap();
    block_on(limiter.run(async {})).unwrap();
    eventually("the timer started", has_timer);
    drop(limiter);
    eventually("the timer ended", || !has_timer());
}

#[test]
fn invalid_settings_are_named() {
    for (builder, setting) in [
        (Limiter::builder("db"), "limit"),
        (sized(0, 1), "limit"),
        (sized(1, 1).timeout(Duration::ZERO), "timeout"),
        (sized(1, 1).max_per_key(0), "max_per_key"),
        (Limiter::builder("").limit(1), "name"),
    ] {
        assert_eq!(builder.build().unwrap_err().setting(), setting);
    }
}

#[test]
fn its_handle_refuses_closures() {
    let handle = sized(1, 1).build().map(|it| (it.handle(), it)).unwrap();
    assert_eq!(reason(block_on(handle.0.run(|| ()))), Reason::NoThread);
}

#[test]
fn p23_a_refused_future_is_never_polled() {
    let limiter = sized(2, 1).build().unwrap();
    let _held = [(); 3].map(|()| hold(&limiter));
    assert_eq!(reason(block_on(limiter.run(forbidden()))), Reason::Full);
    let stats = stats(&limiter);
    assert_eq!((stats.active, stats.queued, stats.refused), (2, 1, 1));
}

#[test]
fn p23_a_future_that_expires_or_is_left_in_the_queue_is_never_polled() {
    let clock = ManualClock::new();
    let limiter = sized(1, 2).clock(&clock).timeout(SECOND).build().unwrap();
    let _held = hold(&limiter);
    let [expiring, left] = [(); 2].map(|()| Polled::pending(limiter.run(forbidden())));
    drop(left);
    clock.advance(SECOND);
    assert_eq!(expiring.finish(), Err(TaskError::Expired.into()));
    let stats = stats(&limiter);
    assert_eq!((stats.expired, stats.cancelled, stats.queued), (1, 1, 0));
}

#[test]
fn p23_a_future_with_no_time_is_never_polled() {
    let limiter = sized(1, 1).build().unwrap();
    let run = limiter.task().timeout(Duration::ZERO).run(forbidden());
    assert_eq!(block_on(run), Err(TaskError::Expired.into()));
}

#[test]
fn p22_a_future_is_dropped_before_its_permit_is_freed() {
    for ending in ["returns", "panics", "times out", "is left"] {
        let clock = ManualClock::new();
        let limiter = sized(1, 0).clock(&clock).timeout(SECOND).build().unwrap();
        let (tell, told) = mpsc::channel();
        let seen = limiter.clone();
        let guard = OnDrop::new(move || tell.send(seen.stats().active).unwrap());
        // Unlike an async block, this keeps what it owns until it is dropped.
        let future = std::future::poll_fn(move |_| match (&guard, ending) {
            (_, "returns") => Poll::Ready(()),
            (_, "panics") => resume_unwind(Box::new(())),
            _ => Poll::Pending,
        });
        let mut run = Polled::new(limiter.run(future));
        let first = catch_unwind(AssertUnwindSafe(|| run.poll()));
        assert_eq!(first.is_err(), ending == "panics");
        if ending == "times out" {
            clock.advance(SECOND);
            assert_eq!(run.finish(), Err(TaskError::TimedOut.into()));
        } else {
            drop(run);
        }
        let stats = stats(&limiter);
        assert_eq!((told.try_recv(), stats.active), (Ok(1), 0), "{ending}");
        let count = match ending {
            "returns" => stats.completed,
            "panics" => stats.panicked,
            "times out" => stats.timed_out,
            _ => stats.cancelled.min(stats.abandoned),
        };
        assert_eq!(count, 1, "{ending}");
    }
}

#[test]
fn p22_a_future_that_is_past_its_deadline_keeps_its_permit_until_it_is_dropped() {
    let clock = ManualClock::new();
    let limiter = sized(1, 1).clock(&clock).build().unwrap();
    let slow = Polled::pending(limiter.task().timeout(SECOND).run(pending::<()>()));
    let next = Polled::pending(limiter.run(async { 7 }));
    clock.advance(SECOND);
    eventually("the deadline woke it", || slow.is_woken());
    assert!(!next.is_woken());
    assert_eq!(slow.finish(), Err(TaskError::TimedOut.into()));
    assert_eq!(next.finish(), Ok(7));
}

#[test]
fn p24_a_future_that_has_committed_outlasts_its_deadline() {
    let clock = ManualClock::new();
    let limiter = sized(2, 0).clock(&clock).timeout(SECOND).build().unwrap();
    let (answer, answered) = oneshot::channel();
    let committed = Polled::pending(limiter.run(async {
        current().commit().unwrap();
        answered.await
    }));
    let other = Polled::pending(limiter.run(pending::<()>()));
    clock.advance(SECOND);
    assert_eq!(other.finish(), Err(TaskError::TimedOut.into()));
    answer.send("paid").unwrap();
    assert_eq!(committed.finish(), Ok(Ok("paid")));
}

#[test]
fn a_future_is_the_current_task_only_while_it_is_polled() {
    let limiter = sized(2, 0).timeout(3600 * SECOND).build().unwrap();
    let _waiting = Polled::pending(limiter.run(pending::<()>()));
    assert_eq!(current().deadline(), None);
    block_on(limiter.run(async { current().fail() })).unwrap();
    assert_eq!(stats(&limiter).failed, 1);
}

#[test]
fn p25_a_permit_that_is_not_taken_up_goes_to_the_next_in_line() {
    for leaves in [true, false] {
        let clock = ManualClock::new();
        let limiter = sized(1, 2).clock(&clock).build().unwrap();
        let held = hold(&limiter);
        let asleep = Polled::pending(limiter.task().timeout(SECOND).run(forbidden()));
        let next = Polled::pending(limiter.run(async { 7 }));
        drop(held);
        assert!(asleep.is_woken() && !next.is_woken());
        let asleep = Some(asleep).filter(|_| !leaves);
        clock.advance(SECOND);
        assert_eq!(next.finish(), Ok(7));
        if let Some(asleep) = asleep {
            assert_eq!(asleep.finish(), Err(TaskError::Expired.into()));
        }
        let stats = stats(&limiter);
        assert_eq!((stats.active, stats.timed_out, stats.stopped), (0, 0, 1));
        assert_eq!(stats.expired, u64::from(!leaves));
    }
}

/// Queues a future with each key and priority behind one that runs, and gives the order of their turns.
fn turns(tasks: &[(u64, Priority)]) -> Vec<usize> {
    let limiter = sized(1, 200).clock(&ManualClock::new()).build().unwrap();
    let held = hold(&limiter);
    let order = &RefCell::new(Vec::new());
    let queue = |(n, &(key, priority))| {
        let task = limiter.task().key(key).priority(priority);
        Polled::pending(task.run(async move { order.borrow_mut().push(n) }))
    };
    let mut runs = Vec::from_iter(tasks.iter().enumerate().map(queue));
    drop(held);
    eventually("all had their turn", || {
        runs.retain_mut(|run| run.poll().is_pending());
        runs.is_empty()
    });
    order.take()
}

#[test]
fn p15_a_quiet_key_does_not_wait_behind_a_flood() {
    let mut tasks = vec![(1, Priority::Normal); 20];
    tasks.push((2, Priority::Normal));
    assert_eq!(turns(&tasks)[..3], [0, 20, 1]);
}

#[test]
fn p16_a_high_priority_goes_first() {
    let tasks = [Priority::Low, Priority::Low, Priority::High].map(|it| (1, it));
    assert_eq!(turns(&tasks), [2, 0, 1]);
}

#[test]
fn p17_a_key_keeps_to_its_limit_while_others_run() {
    let limiter = sized(4, 4).max_per_key(1).build().unwrap();
    let first = Polled::pending(limiter.task().key(1).run(pending::<()>()));
    let second = Polled::pending(limiter.task().key(1).run(async { 2 }));
    assert_eq!(block_on(limiter.task().key(2).run(async { 3 })), Ok(3));
    assert!(!second.is_woken());
    drop(first);
    assert_eq!(second.finish(), Ok(2));
}

#[test]
fn p19_a_later_step_waits_for_room_where_a_first_is_refused() {
    let limiter = sized(1, 0).build().unwrap();
    let request = Request::new();
    block_on(request.scope(async { limiter.run(async {}).await })).unwrap();
    assert!(request.started());
    let held = hold(&limiter);
    let later = Polled::pending(request.scope(limiter.run(async { 2 })));
    let first = Request::new();
    let refused = block_on(first.scope(limiter.run(forbidden())));
    assert_eq!((reason(refused), first.started()), (Reason::Full, false));
    drop(held);
    assert_eq!(later.finish(), Ok(2));
}

#[test]
fn p7_a_loop_of_ready_futures_yields() {
    let limiter = sized(1, 0).build().unwrap();
    let calls = Polled::pending(async {
        for _ in 0..1000 {
            limiter.run(async {}).await.unwrap();
        }
    });
    assert_eq!(stats(&limiter).active, 0, "it yields with no permit");
    calls.finish();
}

#[test]
fn p24_a_commit_covers_the_limiter_around_it() {
    let clock = ManualClock::new();
    let build = |limit| {
        sized(limit, 0)
            .clock(&clock)
            .timeout(SECOND)
            .build()
            .unwrap()
    };
    let (outer, inner) = (build(2), build(1));
    let (answer, answered) = oneshot::channel();
    let committed = Polled::pending(outer.run(inner.run(async {
        current().commit().unwrap();
        answered.await
    })));
    let other = Polled::pending(outer.run(pending::<()>()));
    clock.advance(SECOND);
    assert_eq!(other.finish(), Err(TaskError::TimedOut.into()));
    answer.send("paid").unwrap();
    assert_eq!(committed.finish(), Ok(Ok(Ok("paid"))));
}

#[test]
fn a_cancel_hook_runs_without_holding_up_the_caller() {
    for leaves in [true, false] {
        let clock = ManualClock::new();
        let limiter = sized(1, 0).clock(&clock).timeout(SECOND).build().unwrap();
        let gate = crate::support::Gate::default();
        let run = Polled::pending(limiter.run(async {
            let _guard = current().on_cancel(gate.hold());
            pending::<()>().await;
        }));
        if leaves {
            drop(run);
        } else {
            clock.advance(SECOND);
            assert_eq!(run.finish(), Err(TaskError::TimedOut.into()));
        }
        gate.await_arrivals(1);
        assert_eq!(stats(&limiter).active, 0);
    }
}

#[test]
fn steps_that_are_lost_here_shorten_the_queue_that_used_up_their_time() {
    use crate::support::{Gate, teach};

    for (queued, is_to_blame) in [(100, true), (4, false)] {
        let clock = ManualClock::new();
        let pool = sluicegate::Pool::fixed("cpu", 1)
            .clock(&clock)
            .build()
            .unwrap();
        let limiter = sized(1, 0).build().unwrap();
        let requests = [(); 40].map(|()| Request::new());
        for request in &requests {
            request.enter(|| teach(&pool, &clock, 1, Duration::from_millis(10)));
        }
        let gate = Gate::default();
        gate.occupy(&pool, 1);
        let _queued = Vec::from_iter((0..queued).map(|_| Polled::pending(pool.run(|| ()))));
        for request in &requests {
            drop(Polled::pending(request.scope(limiter.run(pending::<()>()))));
        }
        assert_eq!(pool.stats().limit < 50, is_to_blame);
    }
}
