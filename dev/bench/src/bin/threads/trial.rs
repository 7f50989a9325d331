//! One contestant under one stream of requests. Times are in the workload's unit: its run time.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use sluicegate_bench::{Arrival, Clock, Recorder, Timeline, Trace};

use crate::contestant::{Contestant, Executor};

/// The time-out of trials that have one.
pub(crate) const DEADLINE: f64 = 20.0;

/// Does a request's work, and returns whether that succeeded.
pub(crate) type Job = Arc<dyn Fn(Timer, Arrival) -> bool + Send + Sync>;

/// A trial's clock, whose sleeps end with the trial.
#[derive(Clone, Copy)]
pub(crate) struct Timer {
    clock: Clock,
    end: f64,
}

impl Timer {
    pub(crate) fn now(self) -> f64 {
        self.clock.now()
    }

    pub(crate) fn sleep(self, time: f64) {
        self.sleep_until(self.now() + time);
    }

    pub(crate) fn sleep_until(self, time: f64) {
        self.clock.sleep_until(time.min(self.end));
    }
}

pub(crate) struct Trial {
    pub(crate) contestant: Contestant,
    pub(crate) has_deadline: bool,
    /// After this long a caller leaves, unannounced.
    pub(crate) patience: f64,
    /// Copies of the contestant, which take the requests in turn and share the job's downstream.
    pub(crate) replicas: usize,
    pub(crate) arrivals: Vec<Arrival>,
    pub(crate) key: fn(Arrival) -> Option<u64>,
    pub(crate) job: Job,
    pub(crate) end: f64,
}

pub(crate) struct Played {
    pub(crate) trace: Trace,
    /// The first replica's thread limit over time, if it finds its own.
    pub(crate) limits: Vec<(f64, f64)>,
}

impl Played {
    /// Answers in time, for each unit of time.
    pub(crate) fn throughput(&self, window: Range<f64>) -> f64 {
        self.trace.served_in(window.clone()).count() as f64 / (window.end - window.start)
    }

    /// The mean number of threads in tasks.
    pub(crate) fn threads(&self, window: Range<f64>) -> f64 {
        self.trace.busy(window.clone()) / (window.end - window.start)
    }
}

impl Trial {
    /// One pool with nothing set, and no keys or deadlines.
    pub(crate) fn auto(arrivals: Vec<Arrival>, job: Job, end: f64) -> Self {
        let contestant = Contestant::NothingSet;
        let key = |_| None;
        Self {
            contestant,
            has_deadline: false,
            patience: f64::INFINITY,
            replicas: 1,
            arrivals,
            key,
            job,
            end,
        }
    }
}

/// Plays the trials at the same time, so more than one must be of work that only waits.
pub(crate) fn play(trials: &[Trial], unit: Duration) -> Result<Vec<Played>> {
    let start = |trial: &Trial| {
        (0..trial.replicas)
            .map(|_| trial.contestant.start())
            .collect()
    };
    let executors: Vec<Vec<Executor>> = trials.iter().map(start).collect::<Result<_>>()?;

    // Set apart, or trials with the same traffic would all want the CPU at once.
    let offset = |index: usize| index as f64 / trials.len() as f64;
    let requests = trials.iter().enumerate().flat_map(|(index, trial)| {
        let arrivals = trial.arrivals.iter().enumerate();
        arrivals.map(move |(turn, &arrival)| (arrival.due + offset(index), (index, turn, arrival)))
    });
    let timeline: Timeline<_> = requests.collect();
    let clock = Clock::start(unit);
    let recorder = |(index, trial): (usize, &Trial)| {
        Recorder::new(clock.starting_at(offset(index)), trial.end)
    };
    let recorders: Vec<_> = trials.iter().enumerate().map(recorder).collect();

    let send = |(index, turn, arrival): (usize, usize, Arrival)| {
        let trial = &trials[index];
        let recorder = &recorders[index];
        let timer = Timer {
            clock: recorder.clock(),
            end: trial.end,
        };
        let job = trial.job.clone();
        let worker = recorder.clone();
        let job = move || {
            let mut succeeded = false;
            worker.run(|_| succeeded = job(timer, arrival));
            succeeded
        };
        let deadline = trial.has_deadline.then_some(DEADLINE);
        let timeout = deadline.map(|deadline| clock.duration(deadline));
        let call = executors[index][turn % trial.replicas].call((trial.key)(arrival), timeout, job);
        let patience = trial
            .patience
            .is_finite()
            .then(|| clock.duration(trial.patience));
        let call = async move {
            match patience {
                Some(patience) => tokio::time::timeout(patience, call).await.unwrap_or(false),
                None => call.await,
            }
        };
        recorder.answer(arrival, deadline.unwrap_or(trial.patience), call)
    };
    let is_over = AtomicBool::new(false);
    let limits = thread::scope(|scope| {
        let watcher = scope.spawn(|| watch_limits(trials, &executors, clock, &is_over));
        let played = timeline.play(clock, send);
        is_over.store(true, Relaxed);
        played.map(|()| watcher.join().expect("reading stats does not panic"))
    })?;
    let played = |(recorder, limits): (&Recorder, _)| Played {
        trace: recorder.finish(),
        limits,
    };
    Ok(recorders.iter().zip(limits).map(played).collect())
}

fn watch_limits(
    trials: &[Trial],
    executors: &[Vec<Executor>],
    clock: Clock,
    is_over: &AtomicBool,
) -> Vec<Vec<(f64, f64)>> {
    let mut limits = vec![Vec::new(); trials.len()];
    while !is_over.load(Relaxed) {
        for ((trial, executors), limits) in trials.iter().zip(executors).zip(&mut limits) {
            if let (Contestant::NothingSet, Executor::Pool(pool)) =
                (trial.contestant, &executors[0])
            {
                limits.push((clock.now(), pool.stats().thread_limit as f64));
            }
        }
        thread::sleep(Duration::from_millis(40));
    }
    limits
}
