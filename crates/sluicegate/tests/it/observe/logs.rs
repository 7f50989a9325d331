//! The lines that a pool logs. When each is due is tested on injected time, beside that code.

use crate::support::{Gate, PATIENCE, block_on, eventually};
use sluicegate::{Pool, WhenFull};
use std::io;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

/// A subscriber that keeps what it is told.
pub(crate) struct Log {
    lines: Arc<Lines>,
    pub(crate) subscriber: Dispatch,
    /// With only one subscriber in the process, tracing lets a thread that has none switch a call
    /// site off for all.
    _second: Dispatch,
}

#[derive(Default)]
struct Lines(Mutex<Vec<String>>, Condvar);

impl io::Write for &Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0
            .lock()
            .unwrap()
            .push(String::from_utf8_lossy(line).trim().to_owned());
        self.1.notify_all();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    pub(crate) fn new() -> Self {
        let lines = Arc::new(Lines::default());
        let format = tracing_subscriber::fmt().without_time().with_ansi(false);
        Self {
            _second: Dispatch::new(NoSubscriber::new()),
            subscriber: format.with_writer(Arc::clone(&lines)).finish().into(),
            lines,
        }
    }

    fn pool(&self, builder: sluicegate::Builder) -> Pool {
        dispatcher::with_default(&self.subscriber, || builder.build().unwrap())
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.lines.0.lock().unwrap().clone()
    }

    #[track_caller]
    fn await_line(&self, index: usize) -> String {
        let Lines(lines, added) = &*self.lines;
        let waited = added.wait_timeout_while(lines.lock().unwrap(), PATIENCE, |lines| {
            lines.len() <= index
        });
        waited
            .unwrap()
            .0
            .get(index)
            .expect("the line never came")
            .clone()
    }
}

#[test]
fn a_flood_is_one_line_at_once_and_one_when_it_is_over() {
    let log = Log::new();
    let pool = log.pool(Pool::fixed("db", 2).queue_capacity(3));
    let gate = Gate::default();
    pool.spawn(|| ()).unwrap().join().unwrap();
    (0..5).for_each(|_| pool.execute(gate.hold()).unwrap());
    gate.await_arrivals(2);
    assert_eq!(log.lines(), [""; 0]);

    (0..1000).for_each(|_| assert!(pool.execute(|| ()).is_err()));
    assert_eq!(
        log.lines(),
        [
            "WARN sluicegate: pool overloaded pool=\"db\" active=2 threads=2 queued=3 limit=3 \
          capacity=3 completed=1 refused=1 shed=1 seconds=0"
        ]
    );

    gate.open();
    let line = log.await_line(1);
    assert!(
        line.starts_with("INFO sluicegate: pool recovered pool=\"db\" active=0"),
        "{line}"
    );
    assert!(
        line.contains("completed=6 refused=1000 shed=1000"),
        "{line}"
    );
    assert!(pool.shutdown(PATIENCE, PATIENCE).is_clean());
    assert_eq!(log.lines().len(), 2);
}

#[test]
fn dropped_tasks_are_overload_too_and_closing_ends_it() {
    let log = Log::new();
    let pool = log.pool(
        Pool::single("mail")
            .queue_capacity(0)
            .when_full(WhenFull::Discard),
    );
    let gate = Gate::default();
    (0..4).for_each(|_| pool.execute(gate.hold()).unwrap());
    assert!(log.await_line(0).contains("pool overloaded"));

    pool.close();
    gate.open();
    assert!(pool.await_termination(PATIENCE));
    let line = &log.lines()[1];
    assert!(
        line.contains("closed before it recovered") && line.contains("shed=3"),
        "{line}"
    );
}

#[test]
fn a_closed_pool_is_not_overloaded() {
    let log = Log::new();
    let pool = log.pool(Pool::single("db"));
    pool.close();
    assert!(pool.execute(|| ()).is_err());
    assert_eq!(log.lines(), [""; 0]);
}

#[test]
fn each_stuck_task_is_logged_once_and_its_label_stays_on_its_line() {
    let log = Log::new();
    let pool = log.pool(Pool::fixed("db", 2).stuck_after(Duration::from_millis(20)));
    let gate = Gate::default();
    pool.task().label("a\nb").execute(gate.hold()).unwrap();
    let line = log.await_line(0);
    assert!(
        line.starts_with(r#"WARN sluicegate: task stuck pool="db" label="a\nb" thread="db-1""#),
        "{line}"
    );

    pool.execute(gate.hold()).unwrap();
    let line = log.await_line(1);
    assert!(line.contains(r#"pool="db" thread="db-2""#), "{line}");
    assert!(pool.running().iter().all(|task| task.stuck));
}

#[test]
fn a_subscriber_that_comes_after_the_pool_is_heard() {
    let pool = Pool::single("db").queue_capacity(0).build().unwrap();
    let gate = Gate::default();
    pool.execute(gate.hold()).unwrap();
    let log = Log::new();
    dispatcher::with_default(&log.subscriber, || assert!(pool.execute(|| ()).is_err()));
    assert!(log.lines()[0].contains("pool overloaded"));
}

#[cfg(target_os = "linux")]
mod thread {
    use super::*;
    use crate::support::eventually;
    use std::fs;

    /// How often the thread of this name has gone to sleep, if there is one.
    fn sleeps_of(name: &str) -> Option<String> {
        let status = fs::read_dir("/proc/self/task")
            .unwrap()
            .filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok())
            .find(|status| status.starts_with(&format!("Name:\t{name}\n")))?;
        let line = status
            .lines()
            .find(|line| line.starts_with("voluntary_ctxt_switches"));
        line.map(str::to_owned)
    }

    #[test]
    fn the_monitor_pauses_while_the_pool_is_idle_wakes_with_it_and_ends_with_it() {
        let log = Log::new();
        let pool = log.pool(Pool::single("doze").stuck_after(Duration::from_millis(10)));
        pool.spawn(|| ()).unwrap().join().unwrap();
        eventually("the monitor sleeps through ten of its ticks", || {
            let before = sleeps_of("monitor:doze");
            std::thread::sleep(Duration::from_millis(100));
            before.is_some() && before == sleeps_of("monitor:doze")
        });

        let gate = Gate::default();
        let known = log.lines().len();
        pool.task().label("late").execute(gate.hold()).unwrap();
        assert!(log.await_line(known).contains("late"));

        gate.open();
        assert!(pool.shutdown(PATIENCE, PATIENCE).is_clean());
        eventually("the monitor is gone", || {
            sleeps_of("monitor:doze").is_none()
        });
    }

    #[test]
    fn with_no_subscriber_there_is_no_monitor() {
        let pool = Pool::single("unheard").queue_capacity(0).build().unwrap();
        let gate = Gate::default();
        pool.execute(gate.hold()).unwrap();
        assert!(pool.execute(|| ()).is_err());
        gate.await_arrivals(1);
        assert!(sleeps_of("unheard-1").is_some());
        assert_eq!(sleeps_of("monitor:unheard"), None);
    }
}

#[test]
fn p14_a_subscriber_that_parks_does_not_keep_the_pool_from_ending() {
    let running = Gate::default();
    let writing = Gate::default();
    let hold = writing.hold();
    let writer = move || {
        hold();
        // As a wait on a channel would, this uses up an `unpark`.
        std::thread::park_timeout(Duration::ZERO);
        io::sink()
    };
    let log = Log {
        subscriber: tracing_subscriber::fmt().with_writer(writer).into(),
        ..Log::new()
    };
    let builder = Pool::cached("db", 1).keep_alive(Duration::ZERO);
    let pool = log.pool(builder.stuck_after(Duration::from_millis(100)));
    pool.spawn(|| ()).unwrap().join().unwrap();
    let _only_place = block_on(pool.reserve()).unwrap();

    std::thread::scope(|scope| {
        let task = pool.task().when_full(WhenFull::CallerRuns);
        scope.spawn(|| task.execute(running.hold()).unwrap());
        eventually("it is stuck", || pool.running().iter().any(|t| t.stuck));
        pool.close();
        writing.await_arrivals(1);
        running.open();
    });
    writing.open();
    assert!(pool.shutdown(PATIENCE, Duration::ZERO).is_clean());
}

#[test]
fn p11_a_tasks_events_reach_its_submitters_scoped_subscriber() {
    let pool = Pool::single("db").build().unwrap();
    let log = Log::new();
    let say = |text| {
        pool.spawn(move || tracing::info!(text))
            .unwrap()
            .join()
            .unwrap()
    };
    dispatcher::with_default(&log.subscriber, || say("heard"));
    say("not heard");
    assert!(matches!(&log.lines()[..], [line] if line.ends_with(r#"text="heard""#)));
}

#[test]
fn failures_are_one_line_when_they_begin_and_one_when_they_end() {
    let log = Log::new();
    let clock = sluicegate::ManualClock::new();
    let builder = Pool::single("db").stuck_after(Duration::from_millis(10));
    let pool = log.pool(builder.clock(&clock));
    let fail = || sluicegate::current().fail();
    dispatcher::with_default(&log.subscriber, || {
        pool.spawn(fail).unwrap().join().unwrap()
    });
    assert!(
        log.await_line(0)
            .contains(r#"tasks failing pool="db" failed=1"#)
    );
    pool.spawn(|| ()).unwrap().join().unwrap();
    clock.advance(Duration::from_secs(60));
    assert!(log.await_line(1).contains("tasks no longer failing"));
}

#[test]
fn callers_who_leave_a_busy_pool_are_overload() {
    let log = Log::new();
    let gate = Gate::default();
    let builder = Pool::single("db").stuck_after(Duration::from_millis(10));
    let pool = log.pool(builder.clock(&sluicegate::ManualClock::new()));
    let gate = gate;
    gate.occupy(&pool, 1);
    drop(crate::support::Polled::pending(pool.run(|| ())));
    let line = log.await_line(0);
    assert!(
        line.contains("pool overloaded") && line.ends_with("abandoned=1"),
        "{line}"
    );
    gate.open();
}

#[test]
fn p6_a_dropped_pool_that_must_wait_long_names_its_tasks() {
    let pool = Pool::single("db").build().unwrap();
    let log = Log::new();
    let gate = Gate::default();
    pool.task().label("endless").execute(gate.hold()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| dispatcher::with_default(&log.subscriber, || drop(pool)));
        let line = log.await_line(0);
        gate.open();
        assert!(
            line.contains("still waiting") && line.contains(r#""endless" on db-1"#),
            "{line}"
        );
    });
}
