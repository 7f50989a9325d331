//! Open-loop clients: each request is sent when it is due, whatever became of those before it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::contestants::{Job, Server};
use crate::plan::Trial;
use crate::trace::{Answer, Trace};
use crate::traffic::{self, Request};

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    /// The mean run time.
    pub(crate) run: Duration,
    pub(crate) length: f64,
    pub(crate) seed: u64,
}

#[derive(Clone, Copy)]
struct Clock {
    origin: Instant,
    run: Duration,
}

impl Clock {
    fn now(self) -> f64 {
        self.origin.elapsed().div_duration_f64(self.run)
    }

    fn instant(self, time: f64) -> Instant {
        self.origin + self.run.mul_f64(time)
    }

    fn sleep_until(self, time: f64) {
        thread::sleep(self.instant(time).saturating_duration_since(Instant::now()));
    }
}

/// What the clients and the tasks of one trial share.
struct Stage {
    trial: Trial,
    clock: Clock,
    length: f64,
    answers: Mutex<Vec<Answer>>,
    runs: Mutex<Vec<Range<f64>>>,
    /// Lets a backlog that nobody waits for end at once.
    is_over: AtomicBool,
}

impl Stage {
    async fn send(self: &Arc<Self>, server: &Server, request: Request) {
        let sent = self.clock.now();
        let mut done = server(self.job(request.work, request.due)).await;
        let took = self.clock.now() - request.due;
        self.answers.lock().unwrap().push(Answer {
            request,
            delay: sent - request.due,
            took,
            in_time: done && took <= self.trial.deadline,
        });
        for _ in 0..self.trial.shape.retries() {
            done = done || server(self.job(request.work, self.clock.now())).await;
        }
    }

    fn job(self: &Arc<Self>, work: f64, due: f64) -> Job {
        let stage = Arc::clone(self);
        Job {
            work: Box::new(move || stage.work(work)),
            deadline: self.clock.instant(due + self.trial.deadline),
        }
    }

    /// Nothing interrupts it.
    fn work(&self, work: f64) {
        if !self.is_over.load(Ordering::Relaxed) {
            let start = self.clock.now();
            let end = self.trial.shape.end_of(work, start, self.length);
            self.clock.sleep_until(end);
            let run = start..self.clock.now();
            self.runs.lock().unwrap().push(run);
        }
    }
}

/// Runs the trials at the same time.
pub(crate) fn run(trials: &[Trial], scale: Scale) -> Result<Vec<Trace>> {
    let Scale { run, length, seed } = scale;
    let mut timeline = Vec::new();
    let mut servers = Vec::new();
    for (index, trial) in trials.iter().enumerate() {
        let requests = traffic::requests(trial.workload, trial.shape, length, seed);
        // Trials with the same traffic are set apart, or they would all want the CPU at once.
        let offset = index as f64 / trials.len() as f64;
        timeline.extend(requests.iter().map(|&it| (it.due + offset, index, it)));
        servers.push((Arc::new(trial.contestant.start(run)?), offset));
    }
    timeline.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let clients = builder.worker_threads(1).enable_time().build()?;
    let origin = Instant::now();
    let clock = Clock { origin, run };
    let stage = |(&trial, (_, offset)): (&Trial, &(_, f64))| Stage {
        trial,
        clock: Clock {
            origin: clock.instant(*offset),
            run,
        },
        length,
        answers: Mutex::default(),
        runs: Mutex::default(),
        is_over: AtomicBool::new(false),
    };
    let stages = trials.iter().zip(&servers).map(stage);
    let stages: Vec<_> = stages.map(Arc::new).collect();

    let (busy, all_answered) = mpsc::channel::<()>();
    for (time, index, request) in timeline {
        clock.sleep_until(time);
        let (stage, server) = (Arc::clone(&stages[index]), Arc::clone(&servers[index].0));
        let busy = busy.clone();
        clients.spawn(async move {
            stage.send(&server, request).await;
            drop((server, busy));
        });
    }
    drop(busy);
    all_answered.iter().for_each(drop);
    for stage in &stages {
        stage.is_over.store(true, Ordering::Relaxed);
    }
    drop(servers);

    let trace = |stage: &Arc<Stage>| Trace {
        trial: stage.trial,
        length,
        answers: std::mem::take(&mut stage.answers.lock().unwrap()),
        runs: std::mem::take(&mut stage.runs.lock().unwrap()),
    };
    Ok(stages.iter().map(trace).collect())
}
