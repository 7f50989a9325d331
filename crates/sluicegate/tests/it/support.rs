//! Gates, by which a test holds tasks in the state that it needs, and ways to see what happened.

use sluicegate::{
    Builder, Handle, ManualClock, Outcome, Pool, Stats, Task, TaskBuilder, TaskError,
};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

/// Only a broken pool makes a test wait this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// Holds tasks until it is opened or dropped. Declare it after the pool, so that it opens first.
#[derive(Default)]
pub(crate) struct Gate(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    open: bool,
    arrived: usize,
}

impl Gate {
    /// A task that waits at the gate and ignores its signal.
    pub(crate) fn hold(&self) -> impl Fn() + Clone + Send + Sync + 'static + use<> {
        let gate = Arc::clone(&self.0);
        move || {
            let mut state = gate.0.lock().unwrap();
            state.arrived += 1;
            gate.1.notify_all();
            drop(gate.1.wait_while(state, |state| !state.open).unwrap());
        }
    }

    /// Holds `count` more workers of `pool`, and returns once they are at the gate.
    #[track_caller]
    pub(crate) fn occupy(&self, pool: &Handle, count: usize) -> Vec<Task<()>> {
        let before = self.0.0.lock().unwrap().arrived;
        let tasks = (0..count).map(|_| pool.spawn(self.hold()).unwrap());
        let tasks = tasks.collect();
        self.await_arrivals(before + count);
        tasks
    }

    /// Waits until `count` tasks have reached the gate.
    #[track_caller]
    pub(crate) fn await_arrivals(&self, count: usize) {
        let (state, changed) = &*self.0;
        let waited = changed.wait_timeout_while(state.lock().unwrap(), PATIENCE, |state| {
            state.arrived < count
        });
        let arrived = waited.unwrap().0.arrived;
        assert!(
            arrived >= count,
            "{arrived} of {count} tasks reached the gate"
        );
    }

    pub(crate) fn open(&self) {
        self.0.0.lock().unwrap().open = true;
        self.0.1.notify_all();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

/// Waits for a state that no gate can announce, such as a thread having retired.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came true that {what}");
        std::thread::yield_now();
    }
}

/// Runs `count` tasks, one after another, that each take `run` on the pool's clock.
pub(crate) fn teach(pool: &Handle, clock: &ManualClock, count: usize, run: Duration) {
    teach_with(pool.task(), clock, count, run);
}

/// As [`teach`], for tasks with these `options`.
pub(crate) fn teach_with(
    options: TaskBuilder<'_>,
    clock: &ManualClock,
    count: usize,
    run: Duration,
) {
    for clock in std::iter::repeat_n(clock.clone(), count) {
        let task = options.clone().timeout(Duration::MAX);
        outcome(task.spawn(move || clock.advance(run)).unwrap()).unwrap();
    }
}

/// A builder with this many threads and places in the queue.
pub(crate) fn sized(threads: usize, capacity: usize) -> Builder {
    Pool::fixed("test", threads).queue_capacity(capacity)
}

/// The pool's threads, active tasks and queued tasks.
#[track_caller]
pub(crate) fn shape(pool: &Handle) -> (usize, usize, usize) {
    let stats = checked_stats(pool);
    (stats.threads, stats.active, stats.queued)
}

/// A snapshot whose numbers add up (P12).
#[track_caller]
pub(crate) fn checked_stats(pool: &Handle) -> Stats {
    let stats = pool.stats();
    let ended: u64 = Outcome::ALL.iter().map(|&end| stats.count(end)).sum();
    let present = (stats.active + stats.queued) as u64;
    assert_eq!(stats.accepted, present + ended, "{stats:?}");
    assert_eq!(stats.refused, stats.refusals.total(), "{stats:?}");
    let ran = stats.completed + stats.failed + stats.panicked + stats.timed_out;
    assert_eq!(
        (stats.wait_time.count(), stats.run_time.count()),
        (ran, ran)
    );
    stats
}

/// Joins the task, failing rather than hanging.
#[track_caller]
pub(crate) fn outcome<T>(mut task: Task<T>) -> Result<T, TaskError> {
    task.join_timeout(PATIENCE)
        .expect("the task never resolved")
}

/// The message with which the task panicked.
#[track_caller]
pub(crate) fn panic_message<T>(task: Task<T>) -> String {
    match outcome(task) {
        Err(TaskError::Panicked(panic)) => panic.message().to_owned(),
        other => panic!("no panic, but {:?}", other.err()),
    }
}

/// Lets all accepted work finish, and waits for the threads to end.
#[track_caller]
pub(crate) fn drain(pool: &Pool) -> Stats {
    let report = pool.shutdown(PATIENCE, Duration::ZERO);
    assert!(report.is_clean(), "{report}");
    checked_stats(pool)
}

/// A task that must not run. If it does, its handle or the stats show a panic.
pub(crate) fn forbidden() {
    panic!("a task ran that must not");
}

pub(crate) fn thread_name() -> String {
    std::thread::current().name().unwrap_or("").to_owned()
}

/// Events from any thread, in order.
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    /// A task that logs `event`.
    pub(crate) fn note(&self, event: T) -> impl FnOnce() + use<T> {
        let log = self.clone();
        move || log.push(event)
    }

    /// Removes and returns the events so far.
    pub(crate) fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// As [`Log::take`], once there are at least `count`.
    #[track_caller]
    pub(crate) fn await_events(&self, count: usize) -> Vec<T> {
        eventually("the events came", || self.0.lock().unwrap().len() >= count);
        self.take()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Builds a pool, with a log of the messages that reach its panic hook.
pub(crate) fn with_panic_log(builder: Builder) -> (Pool, Log<String>) {
    let panics = Log::new();
    let log = panics.clone();
    let builder = builder.on_panic(move |panic| log.push(panic.message().to_owned()));
    (builder.build().unwrap(), panics)
}

/// Runs a closure as its destructor.
pub(crate) struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl OnDrop {
    pub(crate) fn new(destructor: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(destructor)))
    }

    /// A task that owns this value, and must not run.
    pub(crate) fn in_forbidden_task(self) -> impl FnOnce() + Send + 'static {
        move || {
            std::mem::forget(self);
            forbidden();
        }
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(destructor) = self.0.take() {
            destructor();
        }
    }
}

/// A future that a test polls by hand. It is polled again only once it has been woken.
pub(crate) struct Polled<F> {
    future: Pin<Box<F>>,
    woken: Arc<Woken>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl<F: Future> Polled<F> {
    pub(crate) fn new(future: F) -> Self {
        Self {
            future: Box::pin(future),
            woken: Arc::new(Woken(AtomicBool::new(true))),
        }
    }

    /// Polls a future once, which must leave it waiting.
    #[track_caller]
    pub(crate) fn pending(future: F) -> Self {
        let mut polled = Self::new(future);
        assert!(polled.poll().is_pending(), "the future did not wait");
        polled
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.woken.0.load(Ordering::SeqCst)
    }

    pub(crate) fn poll(&mut self) -> Poll<F::Output> {
        if !self.woken.0.swap(false, Ordering::SeqCst) {
            return Poll::Pending;
        }
        let waker = Waker::from(Arc::clone(&self.woken));
        self.future.as_mut().poll(&mut Context::from_waker(&waker))
    }

    #[track_caller]
    pub(crate) fn finish(mut self) -> F::Output {
        loop {
            eventually("the future was woken", || self.is_woken());
            if let Poll::Ready(output) = self.poll() {
                return output;
            }
        }
    }
}

#[track_caller]
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    Polled::new(future).finish()
}
