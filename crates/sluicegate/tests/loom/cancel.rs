//! A cancel against the start of a task, its end, its hooks and its commit.

use crate::support::*;
use loom::sync::atomic::{AtomicBool, Ordering::SeqCst};
use sluicegate::{Cancel, Interrupted, TaskError, current};
use std::sync::Arc;
use std::time::Duration;

#[test]
fn p4_a_cancel_races_the_start_and_the_end() {
    explore(3, || {
        let pool = sized(1, 0).build().unwrap();
        let task = pool.spawn(|| current().is_cancelled()).unwrap();
        let ending = (task.cancel(), task.join());
        let stats = drain(&pool);
        match (ending, stats.cancelled) {
            ((Cancel::Removed, Err(TaskError::Cancelled)), 1)
            | ((Cancel::Signalled, Ok(_)), 0)
            | ((Cancel::TooLate, Ok(false)), 0) => {}
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn p8_a_cancel_always_wakes_the_sleep() {
    explore(3, || {
        let pool = sized(1, 0).build().unwrap();
        let task = pool.spawn(|| current().sleep(Duration::MAX)).unwrap();
        match (task.cancel(), task.join()) {
            (Cancel::Removed, Err(TaskError::Cancelled))
            | (Cancel::Signalled, Ok(Err(Interrupted))) => {}
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn p8_a_cancel_always_fires_the_hook() {
    explore(3, || {
        let pool = sized(1, 0).build().unwrap();
        let (fired, fire) = Baton::pair();
        let task = pool.spawn(move || {
            let _guard = current().on_cancel(move || fire.pass());
            fired.take();
        });
        let task = task.unwrap();
        assert_eq!(task.cancel() == Cancel::Signalled, task.join().is_ok());
    });
}

#[test]
fn p8_either_the_commit_wins_or_the_cancel() {
    explore(3, || {
        let pool = sized(1, 0).build().unwrap();
        let task = pool.spawn(|| current().commit()).unwrap();
        match (task.cancel(), task.join()) {
            (Cancel::Removed, Err(TaskError::Cancelled))
            | (Cancel::Signalled, Ok(Err(Interrupted)))
            | (Cancel::TooLate, Ok(Ok(()))) => {}
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn neither_the_signal_nor_the_hook_reaches_the_next_task() {
    explore(3, || {
        let pool = sized(1, 1).build().unwrap();
        let [guard_dropped, ran_late] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        let dropped = guard_dropped.clone();
        let late = ran_late.clone();
        let first = pool.spawn(move || {
            drop(current().on_cancel(move || late.store(dropped.load(SeqCst), SeqCst)));
            guard_dropped.store(true, SeqCst);
        });
        let next = pool.spawn(|| current().is_cancelled()).unwrap();
        first.unwrap().cancel();
        assert_eq!(next.join(), Ok(false));
        drain(&pool);
        assert!(!ran_late.load(SeqCst));
    });
}

#[test]
fn p9_a_panic_that_races_the_drop_of_its_handle_reaches_the_hook_once() {
    explore(3, || {
        let heard = Arc::new(std::sync::atomic::AtomicUsize::new(0));
        let count = heard.clone();
        let builder = sized(1, 0).on_panic(move |_| _ = count.fetch_add(1, SeqCst));
        let pool = builder.build().unwrap();
        drop(
            pool.spawn::<_, ()>(|| std::panic::resume_unwind(Box::new(())))
                .unwrap(),
        );
        assert_eq!((drain(&pool).panicked, heard.load(SeqCst)), (1, 1));
    });
}

#[test]
fn p6_a_result_that_races_the_drop_of_its_polled_handle_is_dropped() {
    explore(3, || {
        let pool = sized(1, 0).build().unwrap();
        let result = Arc::new(());
        let copy = Arc::clone(&result);
        let mut task = pool.spawn(move || copy).unwrap();
        drop(poll_once(std::pin::Pin::new(&mut task)));
        drop(task);
        drain(&pool);
        assert_eq!(Arc::strong_count(&result), 1);
    });
}
