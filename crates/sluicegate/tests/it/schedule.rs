//! The scheduler through its public interface. What needs the clock moved is in `src/schedule`.

use crate::support::{Gate, OnDrop, PATIENCE, eventually};
use sluicegate::{Cancel, Ended, Error, Pool, Reason, Scheduler, TaskError, WhenFull, current};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const NOW: Duration = Duration::ZERO;
const SOON: Duration = Duration::from_millis(1);
/// Further away than any test lasts.
const FAR: Duration = Duration::from_secs(3600);

fn scheduled(builder: sluicegate::Builder) -> (Pool, Scheduler) {
    let pool = builder.build().unwrap();
    let scheduler = Scheduler::new(pool.handle());
    (pool, scheduler)
}

/// A task that captures `value`.
fn holding<T: Send + 'static>(value: T) -> impl Fn() + Send + 'static {
    move || _ = &value
}

#[test]
fn a_cancel_drops_the_captures_and_frees_the_room_at_once() {
    let (_pool, scheduler) = scheduled(Pool::single("jobs"));
    let captured = Arc::new(());
    let task = scheduler.after(FAR, holding(captured.clone())).unwrap();
    let job = scheduler
        .every(FAR)
        .start(holding(captured.clone()))
        .unwrap();

    assert_eq!(task.cancel(), Cancel::Removed);
    job.cancel();
    assert_eq!(
        (Arc::strong_count(&captured), scheduler.stats().pending),
        (1, 0)
    );
    assert_eq!(task.cancel(), Cancel::TooLate);
    assert_eq!(task.join(), Err(TaskError::Cancelled));
    assert_eq!(job.ended(), Some(Ended::Cancelled));
}

#[test]
fn every_way_to_stop_ends_the_timers_at_once() {
    type Stop = fn(&mut Option<Pool>, &mut Option<Scheduler>);
    let ways: [Stop; 4] = [
        |pool, _| pool.as_ref().unwrap().close(),
        |pool, _| {
            let report = pool.as_ref().unwrap().shutdown(PATIENCE, NOW);
            assert!(report.terminated && !report.is_clean() && report.never_started == 1);
        },
        |pool, _| *pool = None,
        |_, scheduler| *scheduler = None,
    ];
    for stop in ways {
        let (pool, scheduler) = scheduled(Pool::single("jobs"));
        let captured = Arc::new(());
        let mut task = scheduler.after(FAR, holding(captured.clone())).unwrap();
        let job = scheduler
            .every(FAR)
            .start(holding(captured.clone()))
            .unwrap();

        let mut pool = Some(pool);
        let mut scheduler = Some(scheduler);
        stop(&mut pool, &mut scheduler);
        assert_eq!(Arc::strong_count(&captured), 1);
        assert_eq!(task.try_join(), Some(Err(TaskError::ShutDown)));
        assert_eq!(job.ended(), Some(Ended::ShutDown));
    }
}

#[test]
fn a_closed_pool_takes_no_timer() {
    let (pool, used) = scheduled(Pool::single("jobs"));
    used.after(FAR, || 0).unwrap();
    pool.close();
    for scheduler in [used, Scheduler::new(pool.handle())] {
        let refused = scheduler.after(NOW, || 7).unwrap_err();
        assert_eq!(
            (refused.reason(), refused.into_inner()()),
            (Reason::Closed, 7)
        );
    }
}

#[test]
fn timers_of_both_kinds_share_one_bound() {
    let pool = Pool::single("jobs").build().unwrap();
    let scheduler = Scheduler::with_capacity(pool.handle(), 2);
    scheduler.every(FAR).start(|| ()).unwrap();
    scheduler.after(NOW, || ()).unwrap().join().unwrap();
    scheduler.after(FAR, || ()).unwrap();

    assert_eq!(
        scheduler.after(NOW, || ()).unwrap_err().reason(),
        Reason::Full
    );
    let refused = scheduler.every(FAR).start(|| ());
    assert!(matches!(refused, Err(Error::Refused(why)) if why.reason() == Reason::Full));
    assert_eq!(
        (scheduler.stats().pending, scheduler.stats().turned_away),
        (2, 2)
    );
}

#[test]
fn a_zero_period_and_a_missing_state_are_errors_at_the_start() {
    let (_pool, scheduler) = scheduled(Pool::single("jobs"));
    let zero = scheduler.every(NOW).start(|| ());
    assert!(matches!(zero, Err(Error::Config(error)) if error.setting() == "every"));
    let stateless = scheduler.every(FAR).start_with(|_: &mut u8| ());
    assert!(matches!(stateless, Err(Error::Refused(why)) if why.reason() == Reason::NoState));
}

#[test]
fn no_task_starts_early() {
    let (_pool, scheduler) = scheduled(Pool::single("jobs"));
    let tasks = (0..100).map(|step| {
        let delay = Duration::from_micros(70 * step);
        let due = Instant::now() + delay;
        scheduler
            .after(delay, move || Instant::now() >= due)
            .unwrap()
    });
    assert!(
        tasks
            .collect::<Vec<_>>()
            .into_iter()
            .all(|task| task.join().unwrap())
    );
}

#[test]
fn a_due_task_with_no_room_waits_for_it_under_every_policy() {
    use WhenFull::{CallerRuns, Discard, EvictOldest, Refuse, Wait};
    for policy in [
        Refuse,
        Wait(Duration::MAX),
        CallerRuns,
        Discard,
        EvictOldest,
    ] {
        let (pool, scheduler) = scheduled(Pool::single("jobs").queue_capacity(1).when_full(policy));
        let gate = Gate::default();
        pool.execute(gate.hold()).unwrap();
        pool.execute(|| ()).unwrap();

        let task = scheduler.after(NOW, || 7).unwrap();
        eventually("it was due", || pool.stats().waiting == 1);
        gate.open();
        assert_eq!(task.join(), Ok(7));
        assert_eq!((scheduler.stats().refused, pool.stats().refused), (0, 0));
    }
}

#[test]
fn timers_that_fall_due_together_all_run_and_count_against_the_scheduler_meanwhile() {
    let pool = Pool::single("jobs").build().unwrap();
    let gate = Gate::default();
    let scheduler = Scheduler::with_capacity(pool.handle(), 1_000);
    gate.occupy(&pool, 1);
    let runs = Arc::new(AtomicUsize::new(0));
    let set = || {
        let runs = Arc::clone(&runs);
        let run = move || _ = runs.fetch_add(1, Ordering::Relaxed);
        scheduler.after(NOW, run).is_ok()
    };
    assert!((0..1_000).all(|_| set()));
    eventually("all were due", || pool.stats().waiting == 800);
    assert!((0..200).all(|_| set()) && !set());

    eventually("those too", || pool.stats().waiting == 1_000);
    gate.open();
    assert!(pool.shutdown(PATIENCE, NOW).is_clean());
    assert_eq!(runs.load(Ordering::Relaxed), 1_200);
}

#[test]
fn p10_a_worker_that_joins_a_timer_which_finds_no_room_is_refused() {
    let (pool, scheduler) = scheduled(Pool::single("jobs").queue_capacity(0));
    let task = pool.spawn(move || scheduler.after(NOW, || ()).unwrap().join());
    let outcome = task.unwrap().join().unwrap();
    assert!(matches!(outcome, Err(TaskError::Refused(why)) if why.reason() == Reason::Full));
}

#[test]
fn a_destructor_that_blocks_or_panics_holds_up_no_other_timer() {
    let (report, panics) = mpsc::channel();
    let builder = Pool::single("jobs").queue_capacity(0);
    let on_panic = move |panic: &sluicegate::Panic| report.send(panic.to_string()).unwrap();
    let (pool, scheduler) = scheduled(builder.on_panic(on_panic));
    let worker = Gate::default();
    let destructor = Gate::default();
    let held = pool.spawn(worker.hold()).unwrap();

    // Each runs out of time while it waits for room.
    let hasty = || scheduler.once(NOW).timeout(SOON);
    hasty()
        .spawn(holding(OnDrop::new(|| panic!("dropped"))))
        .unwrap();
    hasty()
        .spawn(holding(OnDrop::new(destructor.hold())))
        .unwrap();
    destructor.await_arrivals(1);
    assert_eq!(panics.recv_timeout(PATIENCE).unwrap(), "dropped");

    worker.open();
    held.join().unwrap();
    assert_eq!(
        scheduler.after(SOON, || 7).unwrap().join_timeout(PATIENCE),
        Some(Ok(7))
    );
}

#[test]
fn a_cancel_follows_a_task_into_the_pool() {
    let (pool, scheduler) = scheduled(Pool::single("jobs"));
    let running = scheduler
        .after(NOW, || current().sleep(PATIENCE).is_err())
        .unwrap();
    let queued = scheduler.after(NOW, || ()).unwrap();
    eventually("one runs and one is queued", || {
        pool.running().len() == 1 && pool.stats().queued == 1
    });

    assert_eq!(
        (queued.cancel(), running.cancel()),
        (Cancel::Removed, Cancel::Signalled)
    );
    assert_eq!(
        (queued.join(), running.join()),
        (Err(TaskError::Cancelled), Ok(true))
    );
}

#[test]
fn cancelling_a_job_signals_its_run_and_is_the_end_of_it() {
    let (_pool, scheduler) = scheduled(Pool::single("jobs"));
    let gate = Gate::default();
    gate.open();
    let arrive = gate.hold();
    let run = move || (arrive(), current().sleep(PATIENCE)).1.unwrap_err();
    let job = scheduler.every(SOON).start(move || _ = run()).unwrap();
    gate.await_arrivals(1);

    job.cancel();
    assert_eq!(job.await_end(PATIENCE), Some(Ended::Cancelled));
    assert_eq!((job.stats().runs, job.stats().panicked), (1, 0));
}

#[test]
fn a_job_whose_handle_is_dropped_goes_on_with_its_label_and_state() {
    let (pool, scheduler) = scheduled(Pool::single("jobs").worker_state(|| 0_u32));
    let (report, reports) = mpsc::channel();
    let count = move |runs: &mut u32| {
        *runs += 1;
        _ = report.send(*runs);
    };
    drop(
        scheduler
            .every(SOON)
            .label("count")
            .start_with(count)
            .unwrap(),
    );
    assert_eq!(reports.iter().take(3).collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!(pool.stats().labels[0].label, "count");
}

#[test]
fn a_job_goes_on_after_a_run_that_expires_or_times_out() {
    let (pool, scheduler) = scheduled(Pool::single("jobs"));
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    let every = scheduler.every(SOON).timeout(SOON * 5);
    let job = every.start(|| _ = current().sleep(PATIENCE)).unwrap();

    eventually("two runs have expired", || job.stats().shed >= 2);
    gate.open();
    eventually("a run has timed out", || job.stats().timed_out >= 1);
}

#[test]
fn p10_the_only_worker_may_join_a_delayed_task() {
    let (pool, scheduler) = scheduled(Pool::single("jobs"));
    let task = pool.spawn(move || scheduler.after(SOON, || 7).unwrap().join());
    assert_eq!(task.unwrap().join_timeout(PATIENCE), Some(Ok(Ok(7))));
}

#[test]
fn p11_a_delayed_task_has_the_context_in_which_it_was_scheduled() {
    thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    let builder = Pool::single("jobs").context(|| TENANT.get(), |tenant| TENANT.set(tenant));
    let (_pool, scheduler) = scheduled(builder);
    TENANT.set(7);
    assert_eq!(
        scheduler.after(SOON, || TENANT.get()).unwrap().join(),
        Ok(7)
    );
}

#[test]
fn p3_timers_that_race_cancels_and_the_close_have_one_true_outcome() {
    for round in 0..20 {
        let (pool, scheduler) = scheduled(Pool::fixed("jobs", 2).queue_capacity(8));
        let runs = Arc::new(AtomicUsize::new(0));
        let mut tasks = Vec::new();
        for step in 0..500_usize {
            let runs = Arc::clone(&runs);
            let run = move || _ = runs.fetch_add(1, Ordering::Relaxed);
            let delay = Duration::from_micros((step % 7 * round) as u64);
            tasks.push((scheduler.after(delay, run).unwrap(), false));
            if step % 2 == 0 {
                let (task, removed) = &mut tasks[step.saturating_sub(2 * round)];
                *removed |= task.cancel() == Cancel::Removed;
            }
        }
        let report = pool.shutdown(PATIENCE, NOW);

        let mut values = 0;
        let mut lost = 0;
        for (mut task, removed) in tasks {
            let outcome = task.try_join().expect("every handle has resolved");
            assert_eq!(outcome == Err(TaskError::Cancelled), removed);
            values += usize::from(outcome.is_ok());
            lost += usize::from(outcome == Err(TaskError::ShutDown));
        }
        assert_eq!((report.terminated, report.never_started), (true, lost));
        assert_eq!(
            (runs.load(Ordering::Relaxed), Arc::strong_count(&runs)),
            (values, 1)
        );
        assert_eq!(scheduler.stats().pending, 0);
        assert!(scheduler.stats().submitted >= pool.stats().accepted);
    }
}

#[test]
fn cancelled_timers_give_their_memory_back() {
    let (_pool, scheduler) = scheduled(Pool::single("jobs"));
    scheduler.every(FAR).start(|| ()).unwrap();
    let set_and_cancel = |scheduler: &Scheduler| {
        let set = |_| scheduler.after(FAR * 2, holding([0_u8; 100])).unwrap();
        let tasks: Vec<_> = (0..20_000).map(set).collect();
        tasks.into_iter().for_each(|task| _ = task.cancel());
    };
    // A thread keeps a fixed stock of result cells, which another scheduler fills beforehand.
    let (_other_pool, other) = scheduled(Pool::single("other"));
    set_and_cancel(&other);
    let allocations = allocation_counter::measure(|| set_and_cancel(&scheduler));
    // What stays is the list of pages and one page to fill.
    assert!(allocations.bytes_current < 2 * 20_000, "{allocations:?}");
    assert!(allocations.bytes_max > 100 * 20_000, "{allocations:?}");
}
