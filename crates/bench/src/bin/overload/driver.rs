//! Running trials on real threads. Tasks only sleep, so many trials run at once.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use sluicegate_bench::{Arrival, Clock, Recorder, Timeline, process_cpu};

use crate::contestants::{Contestant, Fate, Job, Server, Step};
use crate::results::{Ended, Outcome, settled};
use crate::trial::{PATIENCE, Trial};

/// The [`cost`] of the trials that run at once, which two cores carry with room to spare.
const BATCH_COST: f64 = 600.0;
/// How long after its last request a trial's tasks are skipped, which is more than any finite patience.
const OVERTIME: f64 = 2.0 * PATIENCE;

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    /// The mean run time.
    pub(crate) run: Duration,
    pub(crate) length: f64,
    pub(crate) seed: u64,
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { run, length, seed } = self;
        write!(
            f,
            "Mean run time {run:?}, trials of {length} run times, seed {seed}"
        )
    }
}

pub(crate) fn run(trials: &[Trial], scale: Scale) -> Result<Vec<Outcome>> {
    let mut batches: Vec<Vec<Trial>> = Vec::new();
    for &trial in trials {
        let has_room = |batch: &&mut Vec<Trial>| {
            batch.iter().chain([&trial]).map(cost).sum::<f64>() <= BATCH_COST
        };
        match batches.iter_mut().find(has_room) {
            Some(batch) => batch.push(trial),
            None => batches.push(vec![trial]),
        }
    }
    let mut outcomes = Vec::new();
    for (batch, number) in batches.iter().zip(1..) {
        let (began, cpu) = (Instant::now(), process_cpu());
        outcomes.extend(run_at_once(batch, scale)?);
        let cores = (process_cpu() - cpu).div_duration_f64(began.elapsed());
        eprintln!("batch {number} of {} used {cores:.1} cores", batches.len());
    }
    Ok(outcomes)
}

/// A trial's use of the CPU, roughly, in tasks run in a run time. A refusal is the cheapest answer.
fn cost(trial: &Trial) -> f64 {
    let load = trial.shape.load();
    let per_request = match trial.contestant {
        Contestant::Bare | Contestant::Semaphore => 0.3,
        _ => 0.1,
    };
    trial.workers as f64 * (load.min(1.0) + per_request * load / trial.steps as f64)
}

fn run_at_once(trials: &[Trial], scale: Scale) -> Result<Vec<Outcome>> {
    let offset = |index: usize| index as f64 / trials.len() as f64;
    let requests = trials.iter().enumerate().flat_map(|(index, trial)| {
        let busy = trial.shape.load() * trial.workers as f64 / trial.steps as f64;
        let Scale { length, seed, .. } = scale;
        let arrivals = trial.workload.arrivals(trial.shape, busy, length, seed);
        let request = move |it: Arrival| (it.due + offset(index), (index, it));
        arrivals.into_iter().map(request)
    });
    let timeline: Timeline<_> = requests.collect();
    let start = |trial: &Trial| trial.contestant.start(trial.workers, scale.run);
    let servers = trials.iter().map(start).collect::<Result<Vec<_>>>()?;

    let clock = Clock::start(scale.run);
    let running = |(index, server)| Running {
        trial: trials[index],
        length: scale.length,
        server,
        recorder: Recorder::new(clock.starting_at(offset(index)), scale.length + OVERTIME),
        requests: Mutex::default(),
    };
    let running = servers.into_iter().enumerate().map(running);
    let running: Vec<_> = running.map(Arc::new).collect();
    timeline.play(clock, |(index, arrival)| {
        Arc::clone(&running[index]).send(arrival)
    })?;
    let ended = running.into_iter().map(Arc::into_inner);
    Ok(ended
        .map(|it| it.expect("no caller is left").finish())
        .collect())
}

/// A trial under way.
struct Running {
    trial: Trial,
    length: f64,
    server: Server,
    recorder: Recorder,
    requests: Mutex<Vec<Ended>>,
}

impl Running {
    /// Only the first try is recorded.
    async fn send(self: Arc<Self>, arrival: Arrival) {
        // Seeded by the request, so that it is the same for every contestant.
        let rng =
            &mut Rng::with_seed(arrival.due.to_bits() ^ arrival.work.to_bits().rotate_left(32));
        let patience = self.trial.patience.draw(rng);
        let traffic = self.trial.workload.traffic(arrival.due, 0.0);
        let later = traffic.burst(self.trial.steps - 1, arrival.due, rng);
        let steps: Vec<_> = [arrival].iter().chain(&later).map(|it| it.work).collect();

        let (clock, settled_tasks) = (self.recorder.clock(), Arc::default());
        let try_until = |deadline| (self.server)(self.job(&steps, deadline, &settled_tasks));

        let call = async {
            let deadline = arrival.due + patience;
            let fate = try_until(deadline).await;
            let in_time = fate == Fate::Served && clock.now() <= deadline;
            let mut requests = self.requests.lock().expect("no panic under this lock");
            requests.push(Ended {
                due: arrival.due,
                fate,
                useful_tasks: usize::from(in_time) * settled_tasks.load(Relaxed),
            });
            fate == Fate::Served
        };
        let mut is_served = self.recorder.answer(arrival, patience, call).await;
        for _ in 0..self.trial.shape.retries() {
            is_served = is_served || try_until(clock.now() + patience).await == Fate::Served;
        }
    }

    fn job(&self, steps: &[f64], deadline: f64, settled_tasks: &Arc<AtomicUsize>) -> Job {
        let (shape, length, clock) = (self.trial.shape, self.length, self.recorder.clock());
        let step = |&work: &f64| -> Step {
            let (recorder, settled_tasks) = (self.recorder.clone(), Arc::clone(settled_tasks));
            Box::new(move || {
                recorder.run(|start| clock.sleep_until(shape.end_of(work, start, length)));
                if settled(length).contains(&clock.now()) {
                    settled_tasks.fetch_add(1, Relaxed);
                }
            })
        };
        Job {
            steps: steps.iter().map(step).collect(),
            label: None,
            deadline: deadline.is_finite().then(|| clock.instant(deadline)),
        }
    }

    fn finish(self) -> Outcome {
        drop(self.server);
        Outcome {
            trial: self.trial,
            length: self.length,
            trace: self.recorder.finish(),
            requests: self
                .requests
                .into_inner()
                .expect("no panic under this lock"),
        }
    }
}
