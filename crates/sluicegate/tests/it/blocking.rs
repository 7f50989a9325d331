//! User code that blocks, be it a waker, a hook or a destructor, costs only its own thread.

use crate::support::*;
use sluicegate::{ManualClock, Pool, Reason, TaskError, WhenFull};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

/// Polls `future` once, with a waker that will wait at `gate`.
fn poll_with_blocking_waker(future: &mut (impl Future + Unpin), gate: &Gate) {
    struct Blocks<F>(F);
    impl<F: Fn() + Send + Sync> Wake for Blocks<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    let waker = Waker::from(Arc::new(Blocks(gate.hold())));
    let polled = Pin::new(future).poll(&mut Context::from_waker(&waker));
    assert!(polled.is_pending());
}

/// A task that must not run, and whose destructor waits at `gate`.
fn slow_to_drop(gate: &Gate) -> impl FnOnce() + Send + use<> {
    OnDrop::new(gate.hold()).in_forbidden_task()
}

#[test]
fn p10_an_unwanted_result_may_join_a_child_in_its_destructor() {
    for round in 0..200 {
        let pool = sized(1 + round % 4, 8).build().unwrap();
        let log = Log::new();
        let handle = pool.handle();
        let note = log.note("joined");
        let parent = pool.spawn(move || {
            let child = handle.spawn(note).unwrap();
            OnDrop::new(move || child.join().unwrap())
        });
        // The handle goes before, during or after the end of its task.
        (0..round).for_each(|_| std::thread::yield_now());
        drop(parent);
        assert_eq!(log.await_events(1), ["joined"]);
    }
}

#[test]
fn a_waker_that_blocks_holds_up_one_worker_whether_or_not_the_others_have_started() {
    for builder in [sized(8, 8), sized(8, 8).prestart()] {
        let pool = builder.build().unwrap();
        let running = Gate::default();
        let waking = Gate::default();
        let mut task = running.occupy(&pool, 1).remove(0);
        poll_with_blocking_waker(&mut task, &waking);
        running.open();
        waking.await_arrivals(1);
        assert_eq!(outcome(pool.spawn(|| 7).unwrap()), Ok(7));
    }
}

#[test]
fn a_worker_takes_no_task_before_it_has_called_a_waker() {
    let pool = sized(2, 8).build().unwrap();
    let [first, second, waking] = [(); 3].map(|()| Gate::default());
    let mut task = first.occupy(&pool, 1).remove(0);
    second.occupy(&pool, 1);
    let queued = pool.spawn(|| 7).unwrap();
    poll_with_blocking_waker(&mut task, &waking);
    first.open();
    waking.await_arrivals(1);
    second.open();
    assert_eq!(outcome(queued), Ok(7));
}

#[test]
fn a_waker_that_blocks_delays_no_other_deadline() {
    let clock = ManualClock::new();
    let pool = sized(1, 8).clock(&clock).build().unwrap();
    let running = Gate::default();
    let waking = Gate::default();
    running.occupy(&pool, 1);
    let hasty = |hours| pool.task().timeout(HOUR * hours);
    let mut first = hasty(1).spawn(forbidden).unwrap();
    poll_with_blocking_waker(&mut first, &waking);
    for hours in [1, 2].map(|hours| Polled::pending(hasty(hours).run(forbidden))) {
        clock.advance(HOUR);
        assert_eq!(hours.finish(), Err(TaskError::Expired.into()));
    }
    waking.await_arrivals(1);
}

#[test]
fn a_waker_or_a_hook_that_blocks_does_not_keep_a_waiter_from_its_place() {
    let blocked = Gate::default();
    let hold = blocked.hold();
    let pool = sized(1, 0).on_outcome(move |_| hold()).build().unwrap();
    let running = Gate::default();
    let blocked = blocked;
    let mut task = running.occupy(&pool, 1).remove(0);
    poll_with_blocking_waker(&mut task, &blocked);
    let waiter = Polled::pending(pool.reserve());
    running.open();
    assert!(waiter.finish().is_ok());
}

#[test]
fn p14_destructors_that_block_cannot_stretch_a_shutdown() {
    let pool = sized(1, 20).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let queued = [(); 20].map(|()| pool.spawn(slow_to_drop(&gate)).unwrap());
    let report = pool.shutdown(Duration::ZERO, Duration::ZERO);
    assert_eq!((report.never_started, report.terminated), (20, false));
    assert!((queued.into_iter()).all(|task| outcome(task) == Err(TaskError::ShutDown)));
    gate.open();
    assert!(pool.await_termination(PATIENCE));
}

#[test]
fn p7_an_async_thread_runs_no_other_tasks_destructor_or_hook() {
    let gate = Gate::default();
    let (hold, last) = (gate.hold(), gate.hold());
    let builder = sized(1, 2).when_full(WhenFull::EvictOldest);
    let pool = builder.on_outcome(move |_| hold()).build().unwrap();
    let unused = Pool::single("unused").on_terminated(last).build().unwrap();
    let gate = gate;
    gate.occupy(&pool, 1);
    let evicted = pool.spawn(slow_to_drop(&gate)).unwrap();
    pool.execute(slow_to_drop(&gate)).unwrap();

    let evicting = Polled::pending(pool.run(forbidden));
    assert_eq!(outcome(evicted), Err(TaskError::Evicted));
    drop(Polled::pending(pool.shutdown_async(HOUR, HOUR)));
    assert_eq!(evicting.finish(), Err(TaskError::ShutDown.into()));
    drop(unused.shutdown_async(HOUR, HOUR));
}

#[test]
fn p1_closures_that_are_slow_to_drop_cannot_pile_up() {
    let clock = ManualClock::new();
    let pool = sized(1, 20).clock(&clock).build().unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    let mut accepted = 0;
    for _ in 0..10 {
        let refused = loop {
            match pool.task().timeout(HOUR).spawn(slow_to_drop(&gate)) {
                Ok(_) => accepted += 1,
                Err(refused) => break refused,
            }
        };
        assert!(matches!(
            refused.reason(),
            Reason::Full | Reason::Overloaded
        ));
        std::mem::forget(refused);
        clock.advance(HOUR);
        eventually("they have expired", || pool.stats().queued == 0);
    }
    assert!((40..=2 * 21).contains(&accepted), "{accepted}");
    gate.open();
    eventually("there is room again", || pool.execute(|| ()).is_ok());
}

#[test]
fn worker_states_never_outnumber_the_threads_allowed() {
    let alive = Arc::new(AtomicUsize::new(0));
    let dropping = Gate::default();
    let count = Arc::clone(&alive);
    let hold = dropping.hold();
    let connect = move || {
        assert!(count.fetch_add(1, SeqCst) < 2, "too many are alive");
        let count = Arc::clone(&count);
        let hold = hold.clone();
        OnDrop::new(move || (hold(), count.fetch_sub(1, SeqCst)).0)
    };
    let builder = Pool::cached("db", 2).keep_alive(Duration::ZERO);
    let (pool, panics) = with_panic_log(builder.worker_state(connect));
    let dropping = dropping;
    for retired in 1..=2 {
        outcome(pool.spawn(|| ()).unwrap()).unwrap();
        dropping.await_arrivals(retired);
    }
    let task = pool.spawn(|| 7).unwrap();
    assert_eq!(alive.load(SeqCst), 2);
    dropping.open();
    assert_eq!(outcome(task), Ok(7));
    drain(&pool);
    assert_eq!((alive.load(SeqCst), panics.take()), (0, vec![]));
}

#[tokio::test(flavor = "current_thread")]
async fn p7_a_loop_that_never_has_to_wait_still_yields_to_the_runtime() {
    let open = sized(1, 1).build().unwrap();
    let full = sized(1, 0).build().unwrap();
    let _only_place = full.reserve().await.unwrap();
    for reserves in [true, false] {
        let has_run = Arc::new(AtomicBool::new(false));
        let other = Arc::clone(&has_run);
        tokio::spawn(async move { other.store(true, SeqCst) });
        for _ in 0..1_000 {
            if reserves {
                drop(open.reserve().await.unwrap())
            } else {
                drop(full.run(forbidden).await.unwrap_err())
            }
        }
        assert!(has_run.load(SeqCst));
    }
}

#[test]
fn a_batch_delivers_what_is_ready_before_it_waits_for_a_slow_source() {
    let pool = sized(2, 16).build().unwrap();
    let handle = pool.handle();
    let mut read = 0;
    let slow_items = std::iter::from_fn(|| {
        read += 1;
        // A source counts as slow by the real time that it takes.
        let began = std::time::Instant::now();
        eventually("time has passed", || began.elapsed().as_millis() >= 2);
        assert!(handle.await_idle(PATIENCE));
        Some(read)
    });
    assert_eq!(pool.batch().map(slow_items, |n| n).next(), Some(Ok(1)));
    assert!(read <= 2, "it read {read} items first");
}

#[test]
fn a_batch_that_reads_in_the_background_never_waits_for_its_source() {
    let pool = sized(2, 16).build().unwrap();
    let (send, items) = std::sync::mpsc::channel();
    let mut doubles = pool.batch().map(items, |n| 2 * n).read_in_background();
    for n in 1..=3 {
        send.send(n).unwrap();
        assert_eq!(doubles.next(), Some(Ok(2 * n)));
    }
    drop(send);
    assert_eq!(doubles.next(), None);
}

#[test]
#[should_panic = "the source broke"]
fn a_panic_in_a_background_source_reaches_the_caller() {
    let pool = sized(2, 16).build().unwrap();
    let items = (0..10).inspect(|&n| assert!(n < 3, "the source broke"));
    pool.batch().map(items, |n| n).read_in_background().count();
}
