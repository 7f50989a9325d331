//! The names and call shapes that users' code depends on.

use crate::support::*;
use sluicegate::{Admission, Cancel, Error, Handle, Pool, Reason, Scheduler, TaskError, WhenFull};
use std::cell::Cell;
use std::time::{Duration, Instant};

type Checked = Result<(), Box<dyn std::error::Error + Send + Sync>>;

#[tokio::test]
async fn every_way_in_gives_its_value() -> Checked {
    let pool = Pool::builder("images")
        .threads(2)
        .max_threads(3)
        .keep_alive(Duration::from_secs(5))
        .queue_capacity(16)
        .admission(Admission::Adaptive)
        .when_full(WhenFull::Refuse)
        .build()?;
    let log = Log::new();

    assert_eq!(pool.spawn(thread_name)?.join()?, "images-1");
    assert_eq!(pool.spawn(|| 1)?.cancel_on_drop().await?, 1);
    assert_eq!(pool.spawn(|| 2)?.join_timeout(PATIENCE), Some(Ok(2)));
    assert_eq!(tokio::spawn(pool.run(|| 3)).await??, 3);
    assert_eq!(pool.reserve().await?.spawn(|| 4).await?, 4);
    pool.execute(log.note("plain"))?;
    assert_eq!(log.await_events(1), ["plain"]);

    let resize = || pool.task().timeout(PATIENCE).label("resize");
    assert_eq!(resize().spawn(|| 5)?.join()?, 5);
    assert_eq!(resize().run(|| 6).await?, 6);
    resize().execute(log.note("labelled"))?;

    pool.close();
    assert!(pool.shutdown(PATIENCE, PATIENCE).is_clean());
    assert_eq!(log.take(), ["labelled"]);
    let stats = pool.stats();
    let places: [usize; 4] = [stats.threads, stats.active, stats.queued, stats.capacity];
    let counts: [u64; 3] = [stats.accepted, stats.completed, stats.refused];
    assert_eq!((places, counts), ([0, 0, 0, 16], [9, 9, 0]));
    Ok(())
}

#[test]
fn every_mode_builds_with_every_policy() -> Checked {
    let modes = [
        Admission::Fixed,
        Admission::Watermark(0.5),
        Admission::Adaptive,
    ];
    let policies = [
        WhenFull::Refuse,
        WhenFull::Wait(PATIENCE),
        WhenFull::CallerRuns,
        WhenFull::Discard,
        WhenFull::EvictOldest,
    ];
    for (mode, policy) in modes.into_iter().flat_map(|m| policies.map(|p| (m, p))) {
        let pool = sized(1, 2).admission(mode).when_full(policy).build()?;
        assert_eq!(pool.spawn(|| 7)?.join()?, 7);
    }
    Ok(())
}

#[test]
fn a_handle_submits_refuses_cancels_and_sees_a_resize() -> Checked {
    fn shareable<T: Send + Sync + 'static>(value: T) -> T {
        value
    }
    let pool = shareable(sized(1, 1).build()?);
    let handle: Handle = shareable(pool.handle()).clone();
    let gate = Gate::default();
    let running = gate.occupy(&handle, 1).remove(0);
    let queued = handle.spawn(forbidden)?;

    let refused = handle.spawn(|| "mine again").unwrap_err();
    assert_eq!(refused.reason(), Reason::Full);
    assert_eq!(refused.into_inner()(), "mine again");
    assert_eq!(queued.cancel(), Cancel::Removed);
    assert_eq!(queued.cancel(), Cancel::TooLate);
    assert!(matches!(queued.join(), Err(TaskError::Cancelled)));
    assert_eq!(running.cancel(), Cancel::Signalled);

    let resize = pool.resize().threads(2).max_threads(4).queue_capacity(9);
    resize.keep_alive(Duration::ZERO).apply()?;
    assert_eq!(handle.stats().capacity, 9);
    assert_eq!(block_on(handle.run(|| 8))?, 8);
    Ok(())
}

#[test]
fn a_task_can_ask_about_itself() -> Checked {
    let pool = sized(1, 0).build()?;
    let task = pool.task().timeout(PATIENCE).spawn(|| {
        let me = sluicegate::current();
        let _guard = me.on_cancel(forbidden);
        me.sleep(Duration::ZERO)?;
        me.commit().map(|()| (me.is_cancelled(), me.deadline()))
    })?;
    let (is_cancelled, deadline) = task.join()??;
    assert!(!is_cancelled && deadline > Some(Instant::now()));
    Ok(())
}

#[test]
fn a_scheduler_runs_later_and_again() -> Checked {
    let pool = sized(1, 4).build()?;
    let log = Log::new();
    let scheduler = Scheduler::new(pool.handle());
    let ticks = log.clone();
    let period = Duration::from_millis(1);
    assert_eq!(scheduler.after(period, || 9)?.join()?, 9);
    let job = scheduler.every(period).start(move || ticks.push(()))?;
    assert!(log.await_events(2).len() >= 2);
    job.cancel();
    scheduler.every(PATIENCE).start(forbidden)?.cancel();
    assert_eq!(drain(&pool).panicked, 0);
    Ok(())
}

#[test]
fn a_refusal_passes_through_question_marks_though_its_closure_is_not_sync() {
    let pool = sized(1, 0).build().unwrap();
    pool.close();
    let submit = || {
        let count = Cell::new(0);
        pool.execute(move || count.set(1))
    };
    let ours = || -> Result<(), Error> { Ok(submit()?) };
    let boxed = || -> Checked { Ok(submit()?) };
    assert!(matches!(ours(), Err(Error::Refused(why)) if why.reason() == Reason::Closed));
    assert!(boxed().unwrap_err().to_string().contains("closed"));
}
