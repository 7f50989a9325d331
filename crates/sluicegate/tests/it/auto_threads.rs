//! A pool that finds its own thread count, on injected time.

use crate::support::{Gate, Polled, checked_stats, eventually, outcome};
use sluicegate::{Builder, Growth, LimitReason, ManualClock, Pool, current};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

const MAX: usize = 32;
const RUN: Duration = Duration::from_millis(10);

/// A pool whose tasks sleep in step: each [`Rig::round`] ends all that are running.
struct Rig {
    pool: Pool,
    clock: ManualClock,
    beds: Arc<Beds>,
}

#[derive(Default)]
struct Beds {
    state: Mutex<Round>,
    round_ended: Condvar,
}

#[derive(Default)]
struct Round {
    number: usize,
    asleep: usize,
    is_last: bool,
}

impl Rig {
    fn new() -> Self {
        Self::with(|builder| builder)
    }

    fn with(settings: impl FnOnce(Builder) -> Builder) -> Self {
        let clock = ManualClock::new();
        let builder = Pool::builder("auto")
            .auto_threads(MAX)
            .queue_capacity(4 * MAX);
        let pool = settings(builder.clock(&clock)).build().unwrap();
        Self {
            pool,
            clock,
            beds: Arc::default(),
        }
    }

    /// A task that sleeps until the round ends.
    fn sleep(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let beds = self.beds.clone();
        move || {
            let mut round = beds.state.lock().unwrap();
            round.asleep += 1;
            let number = round.number;
            let is_on = |round: &mut Round| round.number == number && !round.is_last;
            drop(beds.round_ended.wait_while(round, is_on).unwrap());
        }
    }

    /// Waits for tasks to fill the slots, or for `most` of them, and returns how many are asleep.
    #[track_caller]
    fn fill(&self, most: usize) -> usize {
        let mut asleep = 0;
        eventually("the slots were filled", || {
            asleep = self.beds.state.lock().unwrap().asleep;
            let stats = checked_stats(&self.pool);
            asleep == stats.active
                && asleep >= stats.thread_limit.min(asleep + stats.queued).min(most)
        });
        asleep
    }

    fn wake_after(&self, run_time: Duration) {
        // The timer may start tasks as soon as the clock moves. Without the lock, they would join the
        // round that is ending, and seem to take no time.
        let mut round = self.beds.state.lock().unwrap();
        self.clock.advance(run_time);
        round.number += 1;
        round.asleep = 0;
        self.beds.round_ended.notify_all();
    }

    /// Runs one round of tasks, which take as long as `run_time` gives for their number.
    #[track_caller]
    fn round(&self, run_time: impl Fn(usize) -> Duration) -> usize {
        let running = self.fill(usize::MAX);
        self.wake_after(run_time(running));
        running
    }

    /// Runs rounds with a full queue, and returns how many tasks ran in each of the last half.
    #[track_caller]
    fn overload(
        &self,
        submit: impl Fn() -> bool,
        run_time: impl Fn(usize) -> Duration,
    ) -> Vec<usize> {
        let round = |_| {
            self.fill(usize::MAX);
            while submit() {}
            self.round(&run_time)
        };
        (0..120).map(round).collect::<Vec<_>>().split_off(60)
    }

    fn overload_with_sleep(&self, run_time: impl Fn(usize) -> Duration) -> Vec<usize> {
        self.overload(|| self.pool.execute(self.sleep()).is_ok(), run_time)
    }

    fn thread_limit(&self) -> usize {
        self.pool.stats().thread_limit
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.beds.state.lock().unwrap().is_last = true;
        self.beds.round_ended.notify_all();
    }
}

/// The run time of tasks that share `servers`.
fn sharing(servers: usize) -> impl Fn(usize) -> Duration {
    move |running| RUN * running.max(servers) as u32 / servers as u32
}

fn mean(counts: &[usize]) -> f64 {
    counts.iter().sum::<usize>() as f64 / counts.len() as f64
}

fn first_limit() -> usize {
    num_cpus::get().clamp(2, MAX)
}

#[test]
fn it_starts_at_the_cpu_count() {
    let stats = Rig::new().pool.stats();
    let limit = (
        stats.thread_limit,
        stats.thread_limit_reason,
        stats.max_threads,
    );
    assert_eq!(limit, (first_limit(), Some(LimitReason::Initial), MAX));
    assert!(Pool::builder("none").auto_threads(0).build().is_err());
}

#[test]
fn another_pool_has_a_limit_without_a_reason() {
    let stats = Pool::fixed("fixed", 3).build().unwrap().stats();
    assert_eq!((stats.thread_limit, stats.thread_limit_reason), (3, None));
}

#[test]
fn tasks_that_only_wait_get_the_maximum() {
    let rig = Rig::new();
    let running = rig.overload_with_sleep(|_| RUN);
    assert!(mean(&running) > 0.9 * MAX as f64, "{running:?}");
    assert_eq!(running.iter().max(), Some(&MAX));
}

#[test]
fn it_comes_down_with_the_downstream() {
    let rig = Rig::new();
    rig.overload_with_sleep(|_| RUN);
    let running = rig.overload_with_sleep(sharing(6));
    assert!((5.0..12.0).contains(&mean(&running)), "{running:?}");
}

#[test]
fn unused_threads_do_not_lengthen_the_queue() {
    let rig = Rig::new();
    let accepted = (0..)
        .take_while(|_| rig.pool.execute(rig.sleep()).is_ok())
        .count();
    assert_eq!(accepted, first_limit() + 4 * MAX);
    assert_eq!(rig.fill(usize::MAX), first_limit());
}

#[test]
fn failures_draw_no_threads() {
    let rig = Rig::new();
    let fail = || {
        let sleep = rig.sleep();
        rig.pool
            .execute(move || (sleep(), current().fail()).1)
            .is_ok()
    };
    // The first round looks like a stall.
    assert!(mean(&rig.overload(fail, |_| RUN)) <= 2.0 * first_limit() as f64);
}

#[test]
fn tasks_with_deadlines_are_served_once_it_has_grown() {
    let rig = Rig::new();
    let offer = |rounds| {
        for _ in 0..rounds {
            rig.fill(usize::MAX);
            for _ in 0..20 {
                _ = rig.pool.task().timeout(4 * RUN).execute(rig.sleep());
            }
            rig.round(|_| RUN);
        }
        rig.fill(usize::MAX);
        rig.pool.stats().completed
    };
    let before = offer(60);
    let after = offer(20);
    assert_eq!(after - before, 20 * 20);
}

#[test]
fn callers_who_leave_are_served_once_it_has_grown() {
    let rig = Rig::new();
    let mut callers = VecDeque::new();
    let mut offer = |rounds| {
        for _ in 0..rounds {
            rig.fill(usize::MAX);
            let mut arrivals: Vec<_> = (0..20)
                .map(|_| Polled::new(rig.pool.run(rig.sleep())))
                .collect();
            arrivals.retain_mut(|call| call.poll().is_pending());
            callers.push_back(arrivals);
            if callers.len() > 4 {
                callers.pop_front();
            }
            rig.round(|_| RUN);
        }
        rig.fill(usize::MAX);
        rig.pool.stats().shed()
    };
    let before = offer(60);
    let after = offer(20);
    assert_eq!(after, before);
}

#[test]
fn keys_get_threads_too() {
    let rig = Rig::new();
    let turn = AtomicUsize::new(0);
    let submit = || {
        let key = turn.fetch_add(1, SeqCst) as u64 % 3;
        rig.pool.task().key(key).execute(rig.sleep()).is_ok()
    };
    let running = rig.overload(submit, |_| RUN);
    assert!(mean(&running) > 0.9 * MAX as f64, "{running:?}");
}

#[test]
fn tasks_that_wait_for_their_key_draw_no_threads() {
    let rig = Rig::with(|builder| builder.max_per_key(1));
    for _ in 0..60 {
        rig.pool.task().key(7_u64).execute(rig.sleep()).unwrap();
    }
    for _ in 0..50 {
        assert_eq!(rig.fill(1), 1);
        rig.wake_after(RUN);
    }
    assert_eq!(rig.thread_limit(), first_limit());
}

#[test]
fn a_batch_keeps_up_with_the_limit() {
    let rig = Rig::new();
    let pool = rig.pool.handle();
    let sleep = rig.sleep();
    let reader = std::thread::spawn(move || {
        let batch = pool.batch().map(0..40 * MAX, move |_| sleep());
        batch.filter(Result::is_ok).count()
    });
    let mut running = 0;
    while running < MAX {
        eventually("the batch filled the slots", || {
            rig.fill(usize::MAX) >= rig.thread_limit()
        });
        running = rig.round(|_| RUN);
    }
    let pool = rig.pool.clone();
    drop(rig);
    assert_eq!(reader.join().unwrap(), 40 * MAX);
    drop(pool);
}

#[test]
fn worker_state_is_built_on_demand_and_dropped_with_spare_threads() {
    let connections = Arc::new(());
    let weak = Arc::downgrade(&connections);
    let rig = Rig::with(|builder| {
        builder
            .keep_alive(100 * RUN)
            .worker_state(move || weak.upgrade())
    });
    let open = || Arc::strong_count(&connections) - 1;
    assert!(open() <= first_limit());

    let query = || {
        let sleep = rig.sleep();
        rig.pool
            .task()
            .execute_with(move |_: &mut Option<Arc<()>>| sleep())
            .is_ok()
    };
    rig.overload(query, |_| RUN);
    assert_eq!(open(), MAX);
    // Even under overload, threads above the limit go unused, and so retire.
    rig.overload(query, sharing(4));
    rig.overload(query, sharing(4));
    eventually("spare threads retired", || open() <= MAX / 2);
}

#[test]
fn resize_moves_the_maximum() {
    let rig = Rig::new();
    rig.overload_with_sleep(|_| RUN);
    for max in [5, MAX + 8] {
        rig.pool.resize().max_threads(max).apply().unwrap();
        assert!(rig.thread_limit() <= max);
        assert_eq!(rig.overload_with_sleep(|_| RUN).iter().max(), Some(&max));
        assert_eq!(
            rig.pool.stats().thread_limit_reason,
            Some(LimitReason::Maximum)
        );
    }
}

#[test]
fn tasks_that_never_end_do_not_stop_the_pool() {
    let rig = Rig::with(|builder| builder.auto_threads(8 * MAX));
    let gate = Gate::default();
    gate.occupy(&rig.pool, first_limit());
    let task = rig.pool.spawn(|| "served").unwrap();
    eventually("another thread ran the task", || {
        rig.clock.advance(Duration::from_secs(1));
        rig.pool.stats().completed == 1
    });
    assert_eq!(outcome(task), Ok("served"));
    assert!(rig.thread_limit() <= 2 * first_limit());
}

#[test]
fn with_nothing_set_blocked_tasks_get_threads_which_end_after_the_burst() {
    let clock = ManualClock::new();
    let pool = Pool::builder("db").clock(&clock).build().unwrap();
    let gate = Gate::default();
    let burst = 100 + num_cpus::get();
    let tasks = Vec::from_iter((0..burst).map(|_| pool.spawn(gate.hold()).unwrap()));
    eventually("all ran at once", || {
        clock.advance(RUN);
        pool.stats().active == burst
    });
    gate.open();
    tasks.into_iter().for_each(|task| outcome(task).unwrap());
    eventually("the spare threads ended", || {
        clock.advance(Duration::from_secs(31));
        pool.stats().threads == num_cpus::get()
    });
}

#[test]
fn a_count_growth_or_worker_state_keeps_a_pool_from_sizing_itself() {
    let cpus = num_cpus::get();
    let builder = || Pool::builder("db");
    for (builder, most) in [
        (builder().threads(3), 3),
        (builder().max_threads(cpus + 1), cpus + 1),
        (builder().growth(Growth::ThreadsFirst), cpus),
        (builder().worker_state(|| 0), cpus),
    ] {
        let stats = builder.build().unwrap().stats();
        assert_eq!((stats.max_threads, stats.thread_limit_reason), (most, None));
    }
}

#[test]
fn a_resize_that_gives_a_count_fixes_a_default_pool() {
    let pool = Pool::builder("db").build().unwrap();
    pool.resize()
        .queue_capacity(9)
        .max_threads(300)
        .apply()
        .unwrap();
    assert!(pool.stats().thread_limit_reason.is_some());
    pool.resize().threads(3).apply().unwrap();
    let stats = pool.stats();
    assert_eq!(
        (
            stats.thread_limit,
            stats.max_threads,
            stats.thread_limit_reason
        ),
        (3, 3, None)
    );
}
