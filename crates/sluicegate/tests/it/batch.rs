//! Batches, for blocking and for async callers.

use crate::support::{Gate, PATIENCE, eventually};
use sluicegate::{Admission, BatchStream, NoSuccess, Pool, Reason, TaskError, WhenFull, current};
use std::cell::Cell;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

const MOMENT: Duration = Duration::from_millis(20);

fn pool(threads: usize, capacity: usize) -> Pool {
    let builder = Pool::fixed("batch", threads).queue_capacity(capacity);
    builder.build().unwrap()
}

fn values<T>(outcomes: impl IntoIterator<Item = Result<T, TaskError>>) -> Vec<T> {
    outcomes.into_iter().map(Result::unwrap).collect()
}

/// Has the batch submit what it may, and checks that it has no outcome yet.
fn start<I: Iterator, T>(batch: &mut BatchStream<I, T>) {
    let polled = pin!(batch.next()).poll(&mut Context::from_waker(Waker::noop()));
    assert!(polled.is_pending());
}

async fn drain<I: Iterator, T>(mut batch: BatchStream<I, T>) -> Vec<Result<T, TaskError>> {
    let mut outcomes = Vec::new();
    while let Some(outcome) = batch.next().await {
        outcomes.push(outcome);
    }
    outcomes
}

/// A task that returns its item once the gate is open.
fn held(gate: &Gate) -> impl Fn(usize) -> usize + Send + Sync + use<> {
    let hold = gate.hold();
    move |n| {
        hold();
        n
    }
}

fn is_closed<T>(outcome: &Result<T, TaskError>) -> bool {
    matches!(outcome, Err(TaskError::Refused(refusal)) if refusal.reason() == Reason::Closed)
}

#[test]
fn an_endless_iterator_is_read_only_a_window_ahead_and_the_rest_is_cancelled() {
    let pool = pool(2, 200);
    let read = Cell::new(0);
    let items = (0..).inspect(|_| read.set(read.get() + 1));
    let batch = pool.batch().window(8).map(items, |n| {
        if n >= 3 {
            current().sleep(Duration::MAX).unwrap_err();
        }
        n
    });
    assert_eq!(read.get(), 0);
    assert_eq!(values(batch.take(3)), [0, 1, 2]);
    assert!(read.get() <= 3 + 8, "{} items were read", read.get());

    assert!(pool.shutdown(PATIENCE, PATIENCE).is_clean());
    let stats = pool.stats();
    assert!(stats.completed <= 3 + 2, "{stats:?}");
    assert_eq!(stats.completed + stats.cancelled, read.get());
}

#[test]
fn read_ahead_is_bounded_by_default_even_on_an_unbounded_queue() {
    let pool = pool(2, usize::MAX);
    let read = Cell::new(0);
    let items = (0..).inspect(|_| read.set(read.get() + 1));
    for taken in pool.batch().map(items, |n| n).take(5000) {
        assert!(read.get() <= taken.unwrap() + 2 * 256);
    }
}

#[tokio::test]
async fn a_batch_larger_than_the_pool_completes_under_every_policy() {
    use WhenFull::{CallerRuns, Discard, EvictOldest, Refuse, Wait};
    let expected: Vec<_> = (0..200).collect();
    for policy in [
        Refuse,
        Wait(Duration::ZERO),
        CallerRuns,
        Discard,
        EvictOldest,
    ] {
        for (threads, capacity, admission) in [
            (1, 0, Admission::Fixed),
            (2, 3, Admission::Watermark(0.5)),
            (3, 16, Admission::Adaptive),
        ] {
            let builder = Pool::fixed("batch", threads).queue_capacity(capacity);
            let pool = builder.when_full(policy).admission(admission);
            let pool = pool.build().unwrap();
            let batch = || pool.batch().label("each").map(0..200, |n| n);
            let sorted = |mut values: Vec<_>| {
                values.sort_unstable();
                values
            };
            assert_eq!(batch().size_hint(), (200, Some(200)));
            assert_eq!(values(batch()), expected);
            assert_eq!(sorted(values(batch().unordered())), expected);
            assert_eq!(values(drain(batch().into_stream()).await), expected);
            let unordered = drain(batch().unordered().into_stream());
            assert_eq!(sorted(values(unordered.await)), expected);

            let stats = pool.stats();
            assert_eq!((stats.accepted, stats.refused), (800, 0));
            assert_eq!(stats.labels[0].count(sluicegate::Outcome::Completed), 800);
        }
    }
}

#[test]
fn competing_batches_all_complete() {
    for capacity in [0, 2, 64] {
        let pool = pool(2, capacity);
        std::thread::scope(|scope| {
            for caller in 0..6 {
                let batch = pool.batch().map(0..1000u64, |n| n);
                let batch = if caller < 3 { batch } else { batch.unordered() };
                scope.spawn(|| assert_eq!(batch.sum::<Result<u64, _>>(), Ok(499_500)));
            }
        });
        assert_eq!((pool.stats().refused, pool.stats().reserved), (0, 0));
    }
}

#[tokio::test]
async fn outcomes_come_in_the_order_that_tasks_end() {
    let pool = pool(3, 0);
    let gates = [(); 3].map(|()| Gate::default());
    let holds = gates.each_ref().map(held);
    let batch = pool.batch().map(0..3, move |n| holds[n](n));
    let mut batch = batch.unordered().into_stream();
    start(&mut batch);
    for n in [2, 0, 1] {
        gates[n].open();
        assert_eq!(batch.next().await, Some(Ok(n)));
    }
    assert_eq!(batch.next().await, None);
}

#[test]
fn order_can_be_given_up_halfway() {
    let pool = pool(2, 8);
    let mut batch = pool.batch().map(0..50, |n| n);
    assert_eq!(batch.next(), Some(Ok(0)));
    assert_eq!(batch.unordered().sum::<Result<u32, _>>(), Ok(1225));
}

#[test]
fn a_panic_is_the_outcome_of_its_item_alone() {
    let pool = pool(2, 2);
    let batch = pool.batch().map(0..3, |n| assert!(n != 1, "bad item"));
    let outcomes: Vec<_> = batch.collect();
    assert!(matches!(
        &outcomes[..],
        [Ok(()), Err(TaskError::Panicked(panic)), Ok(())] if panic.message() == "bad item"
    ));
}

#[test]
fn batches_leave_half_of_the_queue_to_others() {
    let pool = pool(1, 20);
    let gate = Gate::default();
    let mut batches = [(); 3].map(|()| {
        let batch = pool.batch().window(1000).map(0.., held(&gate));
        batch.into_stream()
    });
    batches.iter_mut().for_each(start);
    // The later two each have the one task that they wait in line for.
    assert_eq!(pool.stats().queued, 10 + 2);
    pool.execute(|| ()).unwrap();
}

#[test]
fn dropping_a_batch_that_waits_for_room_leaves_nothing_behind() {
    let pool = pool(1, 0);
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    let mut batch = pool.batch().map(0..5, |n| n).into_stream();
    start(&mut batch);
    assert_eq!(pool.stats().waiting, 1);
    drop(batch);
    let stats = pool.stats();
    assert_eq!((stats.waiting, stats.reserved, stats.refused), (0, 0, 0));
}

#[tokio::test]
async fn an_evicted_member_yields_its_outcome_and_the_rest_go_on() {
    let pool = pool(1, 2);
    let gate = Gate::default();
    let mut batch = pool.batch().map(0..4, held(&gate)).into_stream();
    start(&mut batch);
    gate.await_arrivals(1);
    for _ in 0..2 {
        let task = pool.task().when_full(WhenFull::EvictOldest);
        task.execute(|| ()).unwrap();
    }
    gate.open();
    let expected = [Ok(0), Err(TaskError::Evicted), Ok(2), Ok(3)];
    assert_eq!(drain(batch).await, expected);
}

#[test]
fn a_forced_shutdown_gives_every_item_one_outcome() {
    for in_order in [true, false] {
        let pool = pool(1, 4);
        let gate = Gate::default();
        let batch = pool.batch().map(0..10, held(&gate));
        let batch = if in_order { batch } else { batch.unordered() };
        let caller = std::thread::spawn(|| batch.collect::<Vec<_>>());
        gate.await_arrivals(1);
        eventually("two are queued", || pool.stats().queued == 2);
        _ = pool.shutdown(Duration::ZERO, Duration::ZERO);
        gate.open();

        let outcomes = caller.join().unwrap();
        let count = |wanted| outcomes.iter().filter(|got| **got == wanted).count();
        assert_eq!((count(Ok(0)), count(Err(TaskError::ShutDown))), (1, 2));
        assert!(outcomes[3..].iter().all(is_closed));
        assert_eq!((outcomes.len(), pool.stats().refused), (10, 1));
    }
}

#[test]
fn closing_the_pool_ends_the_wait_of_an_endless_batch() {
    let pool = pool(1, 0);
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    let batch = pool.batch().map(0.., |n| n);
    let caller = std::thread::spawn(|| batch.collect::<Vec<_>>());
    eventually("the batch waits", || pool.stats().waiting == 1);
    pool.close();
    assert!(matches!(&caller.join().unwrap()[..], [only] if is_closed(only)));
}

#[tokio::test]
async fn the_time_limit_holds_with_every_worker_stuck() {
    for capacity in [0, 4] {
        let pool = pool(1, capacity);
        let gate = Gate::default();
        pool.execute(gate.hold()).unwrap();
        let batch = |limit| pool.batch().timeout(limit).map(0..10, |n| n);
        let expired: Vec<_> = (0..10).map(|_| Err(TaskError::Expired)).collect();
        assert_eq!(batch(MOMENT).collect::<Vec<_>>(), expired);
        assert_eq!(batch(Duration::ZERO).collect::<Vec<_>>(), expired);
        let unordered = batch(MOMENT).unordered().into_stream();
        assert_eq!(drain(unordered).await, expired);

        let long = pool.batch().timeout(MOMENT).map(0..u64::MAX, Ok::<_, ()>);
        assert_eq!(long.first_ok(), Err(NoSuccess::Task(TaskError::Expired)));
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.waiting, stats.refused), (0, 0, 0));
    }
}

#[test]
fn a_member_that_outlasts_the_limit_has_timed_out_if_it_started() {
    let pool = pool(1, 0);
    let gate = Gate::default();
    let mut batch = pool.batch().timeout(MOMENT).map(0..1, held(&gate));
    let error = batch.next().unwrap().unwrap_err();
    assert_eq!(error == TaskError::TimedOut, pool.stats().expired == 0);
    assert_eq!(batch.next(), None);
}

#[test]
fn the_pools_timeout_applies_to_each_member_unless_the_batch_has_a_limit() {
    let pool = Pool::single("batch").timeout(PATIENCE).build().unwrap();
    let deadlines = |batch: sluicegate::BatchBuilder<'_>| {
        values(batch.map(0..3, |_| current().deadline().is_some()))
    };
    assert_eq!(deadlines(pool.batch()), [true; 3]);
    assert_eq!(deadlines(pool.batch().timeout(Duration::MAX)), [false; 3]);
}

#[test]
fn p10_a_batch_on_the_pools_own_workers_does_not_deadlock() {
    for (threads, capacity) in [(1, 0), (1, 1), (1, 8), (2, 0), (2, 8)] {
        let pool = pool(threads, capacity);
        let handle = pool.handle();
        let sums = pool.batch().timeout(PATIENCE).map(0..8, move |outer| {
            let inner = handle.batch().map(0..50, |n| n);
            let inner = if outer < 4 { inner } else { inner.unordered() };
            inner.sum::<Result<u32, _>>().unwrap()
        });
        assert_eq!(values(sums), [1225; 8]);
        assert_eq!(pool.stats().refused, 0);
    }
}

/// Item 0 runs until it is cancelled; item 1 fails, and item 2 succeeds once 0 has started.
fn hedge(pool: &sluicegate::Handle) -> Result<usize, NoSuccess<()>> {
    let both = std::sync::Barrier::new(2);
    let batch = pool.batch().map(0..3, move |n| {
        if n == 1 {
            return Err(());
        }
        both.wait();
        if n == 0 {
            current().sleep(Duration::MAX).unwrap_err();
        }
        Ok(n)
    });
    batch.first_ok()
}

#[test]
fn the_first_success_wins_and_cancels_the_rest() {
    let pool = pool(4, 0);
    assert_eq!(hedge(&pool), Ok(2));
    eventually("the loser has ended", || pool.stats().active == 0);
    let handle = pool.handle();
    let from_a_worker = pool.spawn(move || hedge(&handle)).unwrap();
    assert_eq!(from_a_worker.join(), Ok(Ok(2)));
    assert!(pool.shutdown(PATIENCE, PATIENCE).is_clean());
}

#[tokio::test]
async fn without_a_success_the_last_failure_is_returned_and_no_panic_is_lost() {
    let (report, reported) = mpsc::channel();
    let builder = Pool::single("batch");
    let builder = builder.on_panic(move |panic| report.send(panic.to_string()).unwrap());
    let pool = builder.build().unwrap();
    let failing = |items| {
        pool.batch().window(1).map(items, |n| {
            assert!(n != 1, "bad item");
            Err::<(), _>(n)
        })
    };
    assert_eq!(failing(0..0).first_ok(), Err(NoSuccess::Empty));
    let sent = tokio::spawn(failing(0..3).into_stream().first_ok());
    assert_eq!(sent.await.unwrap(), Err(NoSuccess::Failed(2)));
    assert_eq!(reported.try_iter().collect::<Vec<_>>(), ["bad item"]);
}

#[test]
fn a_window_limits_how_many_run_at_once() {
    let pool = pool(4, 100);
    let handle = pool.handle();
    let in_the_pool = pool.batch().window(0).map(0..200, move |_| {
        let stats = handle.stats();
        stats.active + stats.queued
    });
    assert_eq!(values(in_the_pool), [1; 200]);
}

#[test]
fn state_that_the_pool_lacks_is_a_refusal_of_every_item() {
    let pool = pool(1, 1);
    let batch = pool.batch().map_with(0..3, |_: &mut String, n| n);
    let reasons = batch.map(|outcome| match outcome {
        Err(TaskError::Refused(refusal)) => refusal.reason(),
        other => panic!("{other:?}"),
    });
    assert_eq!(reasons.collect::<Vec<_>>(), [Reason::NoState; 3]);
}

#[tokio::test]
async fn a_stream_that_is_always_ready_still_yields_to_the_runtime() {
    let pool = pool(1, 0);
    pool.close();
    let mut batch = pool.batch().map(0..u64::MAX, |n| n).into_stream();
    tokio::select! {
        biased;
        () = async { while batch.next().await.is_some() {} } => unreachable!(),
        () = async {} => {}
    }
}

#[cfg(feature = "stream")]
#[tokio::test]
async fn it_is_a_stream() {
    use futures_core::Stream;
    let pool = pool(1, 0);
    let mut batch = pin!(pool.batch().map([7], |n| n).into_stream());
    assert_eq!(batch.size_hint(), (1, Some(1)));
    let first = std::future::poll_fn(|cx| batch.as_mut().poll_next(cx));
    assert_eq!(first.await, Some(Ok(7)));
}

#[tokio::test]
async fn among_short_tasks_a_stuck_one_holds_back_no_outcome_that_is_due() {
    let pool = pool(1, 200);
    assert_eq!(pool.batch().map(0..2000, |_| ()).count(), 2000);
    for (in_order, is_async) in [(true, true), (true, false), (false, true), (false, false)] {
        let first = Gate::default();
        let rest = Gate::default();
        let holds = [held(&first), held(&rest)];
        let batch = pool.batch().map(0..50, move |n| holds[n.min(1)](n));
        let mut batch = if in_order { batch } else { batch.unordered() };
        let opener = std::thread::spawn(move || first.await_arrivals(1));
        let outcome = if is_async {
            batch.into_stream().next().await
        } else {
            batch.next()
        };
        assert_eq!(outcome, Some(Ok(0)));
        opener.join().unwrap();
    }
}

#[test]
fn wherever_a_shutdown_strikes_each_outcome_tells_whether_its_item_ran() {
    for round in 0..60 {
        let pool = pool(2, [0, 4, 200][round % 3]);
        let runs = Arc::new([const { AtomicUsize::new(0) }; 300]);
        let counted = Arc::clone(&runs);
        let batch = pool.batch().map(0..300, move |n| {
            counted[n].fetch_add(1, SeqCst);
            n
        });
        let batch = if round < 30 { batch } else { batch.unordered() };
        let caller = std::thread::spawn(|| batch.collect::<Vec<_>>());
        eventually("it is under way", || runs[round].load(SeqCst) > 0);
        _ = pool.shutdown(Duration::ZERO, PATIENCE);

        let outcomes = caller.join().unwrap();
        assert_eq!(outcomes.len(), 300);
        let mut answered = [0; 300];
        outcomes.iter().flatten().for_each(|&n| answered[n] += 1);
        assert_eq!(runs.each_ref().map(|runs| runs.load(SeqCst)), answered);
    }
}
