//! The real scheduler and pool on injected time: periods are hours, and the tests move the clock.

use crate::support::{PATIENCE, eventually};
use sluicegate::{Ended, Every, ManualClock, Periodic, Pool, Scheduler, TaskError};
use std::sync::mpsc;
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);
const MINUTE: Duration = Duration::from_secs(60);

struct Rig {
    scheduler: Scheduler,
    pool: Pool,
    panics: mpsc::Receiver<String>,
    clock: ManualClock,
}

impl Rig {
    fn new() -> Self {
        let (report, panics) = mpsc::channel();
        let clock = ManualClock::new();
        let pool = Pool::fixed("jobs", 2)
            .clock(&clock)
            .queue_capacity(0)
            .on_panic(move |panic| report.send(panic.message().to_owned()).unwrap())
            .build()
            .unwrap();
        Self {
            scheduler: Scheduler::new(pool.handle()),
            pool,
            panics,
            clock,
        }
    }

    fn hourly(&self) -> Every<'_> {
        self.scheduler.every(HOUR)
    }

    fn pass(&self, hours: f64) {
        self.clock.advance(HOUR.mul_f64(hours));
    }

    /// Waits until the job has run so often, and is waiting for its next tick.
    fn await_runs(&self, job: &Periodic, runs: u64) {
        eventually("the job has run", || job.stats().runs >= runs);
        // The job is counted and armed again under the lock that this takes.
        self.scheduler.stats();
        assert_eq!(job.stats().runs, runs);
    }

    /// Checks that the only job falls due next in so many hours, and lets it.
    fn next_tick_is_in(&self, hours: f64) {
        let submitted = || self.scheduler.stats().submitted;
        let before = submitted();
        // Timers are submitted in order, so once this one has run, no earlier one is left.
        let just_before = self.scheduler.after(HOUR.mul_f64(hours) - MINUTE, || ());
        self.clock.advance(HOUR.mul_f64(hours) - MINUTE);
        just_before.unwrap().join().unwrap();
        assert_eq!(submitted(), before + 1, "it came early");
        self.clock.advance(MINUTE);
        eventually("the tick comes", || submitted() == before + 2);
    }
}

/// A job each of whose runs says that it has started, and then waits to be told to end.
fn stepped(every: Every<'_>) -> (Periodic, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let (start, started) = mpsc::channel();
    let (end, ends) = mpsc::channel();
    let job = every.start(move || _ = start.send(()).map(|()| ends.recv()));
    (job.unwrap(), started, end)
}

#[test]
fn runs_of_a_slow_job_never_overlap_and_keep_the_grid_or_the_gap() {
    let on_grid = Rig::new();
    let with_gap = Rig::new();
    for (rig, every, next_run, skipped) in [
        (&on_grid, on_grid.hourly(), 0.5, 2),
        (&with_gap, with_gap.hourly().fixed_delay(), 1.0, 0),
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
        rig.await_runs(&job, 1);
        assert_eq!(job.stats().skipped, skipped);
        rig.next_tick_is_in(next_run);
    }
}

#[test]
fn a_panic_is_reported_and_the_job_goes_on_unless_asked_to_stop() {
    let second_run_panics = || {
        let mut run = 0;
        move || {
            run += 1;
            assert!(run != 2, "second run");
        }
    };
    let rig = Rig::new();
    let job = rig.hourly().start(second_run_panics()).unwrap();
    for runs in 1..=3 {
        rig.pass(1.0);
        rig.await_runs(&job, runs);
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
    rig.await_runs(&job, 1);
    rig.pass(1.0);
    assert_eq!(job.await_end(PATIENCE), Some(Ended::Panicked));
    assert_eq!(rig.panics.try_iter().collect::<Vec<_>>(), ["second run"]);
    assert_eq!(rig.scheduler.stats().pending, 0);
}

#[test]
fn a_jump_of_ten_periods_is_one_run_and_nine_skipped_or_ten_runs() {
    let skipping = Rig::new();
    let catching_up = Rig::new();
    for (rig, every, runs) in [
        (&skipping, skipping.hourly(), 1),
        (&catching_up, catching_up.hourly().catch_up(), 10),
    ] {
        let job = every.start(|| ()).unwrap();
        rig.pass(10.0);
        rig.await_runs(&job, runs);
        assert_eq!((job.stats().runs, job.stats().skipped), (runs, 10 - runs));
        assert_eq!(rig.scheduler.stats().skipped, 10 - runs);
        rig.next_tick_is_in(1.0);
    }
}

#[test]
fn the_first_run_comes_after_one_period_unless_told_otherwise() {
    let rig = Rig::new();
    let job = rig.hourly().start(|| ()).unwrap();
    rig.next_tick_is_in(1.0);
    rig.await_runs(&job, 1);
    job.cancel();

    let job = rig
        .hourly()
        .first_after(Duration::ZERO)
        .start(|| ())
        .unwrap();
    rig.await_runs(&job, 1);
    rig.next_tick_is_in(1.0);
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
    eventually("it is refused", || rig.scheduler.stats().refused == 1);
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
    rig.next_tick_is_in(1.0);
    rig.await_runs(&job, 1);
}

#[test]
fn a_task_waits_out_its_delay_and_its_time_out_starts_only_then() {
    let rig = Rig::new();
    let once = rig.scheduler.once(HOUR * 2).timeout(HOUR);
    let task = once
        .spawn(|| sluicegate::current().deadline().is_some())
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
