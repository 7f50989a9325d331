//! The real scheduler and pool on injected time: periods are hours, and the tests move the clock.

use super::{Ended, Every, Periodic, Scheduler};
use crate::decide;
use crate::sys::lock;
use crate::{Pool, TaskError};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const HOUR: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(30);

struct Rig {
    scheduler: Scheduler,
    pool: Pool,
    panics: mpsc::Receiver<String>,
}

impl Rig {
    fn new() -> Self {
        let (report, panics) = mpsc::channel();
        let pool = Pool::fixed("jobs", 2)
            .queue_capacity(0)
            .on_panic(move |panic| report.send(panic.message().to_owned()).unwrap())
            .build()
            .unwrap();
        Self {
            scheduler: Scheduler::new(pool.handle()),
            pool,
            panics,
        }
    }

    fn hourly(&self) -> Every<'_> {
        self.scheduler.every(HOUR)
    }

    fn pass(&self, hours: f64) {
        let desk = &self.scheduler.desk;
        let mut book = lock(&desk.book);
        book.stamper = Default::default();
        desk.jumped
            .fetch_add(decide::nanos(HOUR.mul_f64(hours)), Ordering::SeqCst);
        desk.bell.notify_one();
    }

    /// Waits until the only job is armed for the future, and says for which hour, to a tenth.
    fn next_run(&self) -> f64 {
        let (desk, began) = (&self.scheduler.desk, Instant::now());
        loop {
            let due = lock(&desk.book).agenda.first().map_or(0, |first| first.0);
            if due > desk.now() + decide::nanos(HOUR / 10) {
                return (due as f64 / decide::nanos(HOUR / 10) as f64).round() / 10.0;
            }
            assert!(began.elapsed() < PATIENCE, "the job was never armed");
            std::thread::yield_now();
        }
    }
}

/// A job each of whose runs says that it has started, and then waits to be told to end.
fn stepped(every: Every<'_>) -> (Periodic, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((start, started), (end, ends)) = (mpsc::channel(), mpsc::channel());
    let job = every.start(move || _ = start.send(()).map(|()| ends.recv()));
    (job.unwrap(), started, end)
}

#[test]
fn r14_runs_of_a_slow_job_never_overlap_and_keep_the_grid_or_the_gap() {
    let (on_grid, with_gap) = (Rig::new(), Rig::new());
    for (rig, every, next_run, skipped) in [
        (&on_grid, on_grid.hourly(), 4.0, 2),
        (&with_gap, with_gap.hourly().fixed_delay(), 4.5, 0),
    ] {
        let (job, started, end) = stepped(every);
        rig.pass(1.0);
        started.recv_timeout(PATIENCE).unwrap();

        // The second worker is free, and runs a later timer: the job's ticks have had their chance.
        let later = rig.scheduler.after(HOUR * 2, || ()).unwrap();
        rig.pass(2.5);
        later.join().unwrap();
        assert_eq!(rig.pool.stats().accepted, 2);

        end.send(()).unwrap();
        assert_eq!(rig.next_run(), next_run);
        assert_eq!((job.stats().runs, job.stats().skipped), (1, skipped));
    }
}

#[test]
fn f15_a_panic_is_reported_and_the_job_goes_on_unless_asked_to_stop() {
    let second_run_panics = || {
        let mut run = 0;
        move || {
            run += 1;
            assert!(run != 2, "second run");
        }
    };
    let rig = Rig::new();
    let job = rig.hourly().start(second_run_panics()).unwrap();
    for hour in [2.0, 3.0, 4.0] {
        rig.pass(1.0);
        assert_eq!(rig.next_run(), hour);
    }
    assert_eq!(rig.panics.try_iter().collect::<Vec<_>>(), ["second run"]);
    assert_eq!((job.stats().runs, job.stats().panicked), (3, 1));
    assert_eq!(rig.pool.stats().completed, 2);

    let rig = Rig::new();
    let job = rig
        .hourly()
        .stop_on_panic()
        .start(second_run_panics())
        .unwrap();
    rig.pass(1.0);
    assert_eq!(rig.next_run(), 2.0);
    rig.pass(1.0);
    assert_eq!(job.await_end(PATIENCE), Some(Ended::Panicked));
    assert_eq!(rig.panics.try_iter().collect::<Vec<_>>(), ["second run"]);
    assert_eq!(rig.scheduler.stats().pending, 0);
}

#[test]
fn f16_a_jump_of_ten_periods_is_one_run_and_nine_skipped_or_ten_runs() {
    let (skipping, catching_up) = (Rig::new(), Rig::new());
    for (rig, every, runs) in [
        (&skipping, skipping.hourly(), 1),
        (&catching_up, catching_up.hourly().catch_up(), 10),
    ] {
        let job = every.start(|| ()).unwrap();
        rig.pass(10.0);
        assert_eq!(rig.next_run(), 11.0);
        assert_eq!((job.stats().runs, job.stats().skipped), (runs, 10 - runs));
        assert_eq!(rig.scheduler.stats().skipped, 10 - runs);
    }
}

#[test]
fn the_first_run_comes_after_one_period_unless_told_otherwise() {
    let rig = Rig::new();
    let job = rig.hourly().start(|| ()).unwrap();
    assert_eq!((rig.next_run(), job.stats().runs), (1.0, 0));
    job.cancel();

    let job = rig
        .hourly()
        .first_after(Duration::ZERO)
        .start(|| ())
        .unwrap();
    assert_eq!((rig.next_run(), job.stats().runs), (1.0, 1));
}

#[test]
fn a_refused_run_is_counted_and_the_job_goes_on() {
    let rig = Rig::new();
    let holds = [(); 2].map(|()| {
        let (open, gate) = mpsc::channel::<()>();
        (open, rig.pool.spawn(move || gate.recv()).unwrap())
    });
    let job = rig.hourly().start(|| ()).unwrap();
    rig.pass(1.0);
    assert_eq!(rig.next_run(), 2.0);
    let refused = (
        job.stats().refused,
        rig.scheduler.stats().refused,
        rig.pool.stats().refused,
    );
    assert_eq!(refused, (1, 1, 1));

    for (open, task) in holds {
        drop(open);
        task.join().unwrap().unwrap_err();
    }
    rig.pass(1.0);
    assert_eq!((rig.next_run(), job.stats().runs), (3.0, 1));
}

#[test]
fn a_task_waits_out_its_delay_and_its_time_out_starts_only_then() {
    let rig = Rig::new();
    let once = rig.scheduler.once(HOUR * 2).timeout(HOUR);
    let task = once
        .spawn(|| crate::current().deadline().is_some())
        .unwrap();
    let never = rig.scheduler.after(Duration::MAX, || ()).unwrap();
    let earlier = rig.scheduler.after(HOUR, || ()).unwrap();
    rig.pass(1.9);
    earlier.join().unwrap();
    assert!(!task.is_finished());

    rig.pass(1e6);
    assert_eq!(task.join(), Ok(true));
    drop(rig);
    assert_eq!(never.join(), Err(TaskError::ShutDown));
}

#[test]
fn schedulers_that_come_and_go_leave_nothing_in_the_pool() {
    let pool = Pool::single("jobs").build().unwrap();
    for _ in 0..20 {
        let scheduler = Scheduler::new(pool.handle());
        scheduler.every(HOUR).start(|| ()).unwrap();
        let (desk, began) = (Arc::downgrade(&scheduler.desk), Instant::now());
        drop(scheduler);
        while desk.strong_count() > 0 {
            assert!(began.elapsed() < PATIENCE, "the scheduler's thread stayed");
            std::thread::yield_now();
        }
    }
    assert_eq!(pool.shared.guest_count(), 1);
}
