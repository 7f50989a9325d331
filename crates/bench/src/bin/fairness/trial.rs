//! Playing scenes against contestants, many at a time: their tasks only sleep.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use sluicegate_bench::{Clock, Recorder, Timeline, Trace, least, most};

use crate::contestants::Contestant;
use crate::scenes::{Group, Scene};

/// Each trial starts this much later than the last, so that they do not all want the CPU at once.
const STAGGER: f64 = 7.3;
/// Time to set the trials up before the first request is due.
const LEAD: f64 = 200.0;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// In milliseconds.
    pub(crate) length: f64,
    pub(crate) seed: u64,
}

impl Settings {
    /// The first 40% is for settling.
    fn window(self) -> Range<f64> {
        0.4 * self.length..self.length
    }
}

/// One scene on one size of pool, played once for each contestant and once with no flood.
#[derive(Clone, Copy)]
pub(crate) struct Match<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) workers: usize,
}

/// How a contestant did.
#[derive(Clone, Copy)]
pub(crate) struct Score {
    /// Of the quiet group that fared worst, in percent.
    pub(crate) success: f64,
    /// The p99 latency over that with no flood, likewise.
    pub(crate) slowdown: f64,
    /// The workers' time in tasks that were answered in time, in percent.
    pub(crate) goodput: f64,
    /// The flooders' worker time, most over least.
    pub(crate) spread: f64,
    /// The p99 of how late requests were sent.
    pub(crate) sending_delay: f64,
}

struct Trial {
    contestant: Contestant,
    workers: usize,
    groups: Vec<Group>,
}

impl Match<'_> {
    /// Requests in a millisecond, over all its trials.
    pub(crate) fn rate(self) -> f64 {
        let groups = self.trials().flat_map(|trial| trial.groups);
        groups.map(|group| group.traffic(self.workers).rate).sum()
    }

    fn trials(self) -> impl Iterator<Item = Trial> {
        let Self { scene, workers } = self;
        let alone = Trial {
            contestant: Contestant::Plain,
            workers,
            groups: scene.quiet.clone(),
        };
        let flooded = Contestant::ALL.map(|contestant| Trial {
            contestant,
            workers,
            groups: [&scene.quiet[..], &scene.flooders].concat(),
        });
        [alone].into_iter().chain(flooded)
    }

    fn score(self, alone: &[Trace], flooded: &[Trace], window: Range<f64>) -> Score {
        let (quiet, flooders) = flooded.split_at(alone.len());
        let success = |(trace, group): (&Trace, &Group)| {
            // No pool can answer in time if the task alone takes longer than its caller waits.
            let possible = trace
                .due_in(window.clone())
                .filter(|it| it.arrival.work < group.patience());
            let (sent, served) = possible.fold((0.0, 0.0), |sum, it| {
                (sum.0 + 1.0, sum.1 + f64::from(it.in_time))
            });
            100.0 * served / sent
        };
        let slowdown = |(beside, alone): (&Trace, &Trace)| {
            beside.p99(window.clone()) / alone.p99(window.clone())
        };
        let useful = |trace: &Trace| {
            let ended = trace.ended_in(window.clone()).count().max(1);
            let served = trace.served_in(window.clone()).count().min(ended);
            trace.busy(window.clone()) * served as f64 / ended as f64
        };
        let times = flooders.iter().map(|trace| trace.busy(window.clone()));
        Score {
            success: least(quiet.iter().zip(&self.scene.quiet).map(success)),
            slowdown: most(quiet.iter().zip(alone).map(slowdown)),
            goodput: 100.0 * flooded.iter().map(useful).sum::<f64>()
                / (self.workers as f64 * (window.end - window.start)),
            spread: most(times.clone()) / least(times),
            sending_delay: most(quiet.iter().map(Trace::sending_delay)),
        }
    }
}

/// Plays all `matches` at once. Each gets scores in the order of [`Contestant::ALL`].
pub(crate) fn play(matches: &[Match], settings: Settings) -> Result<Vec<Vec<Score>>> {
    let trials: Vec<_> = matches.iter().flat_map(|it| it.trials()).collect();
    let traces = run(&trials, settings)?;
    let scores = matches
        .iter()
        .zip(traces.chunks(1 + Contestant::ALL.len()))
        .map(|(it, traces)| {
            let score = |flooded: &Vec<_>| it.score(&traces[0], flooded, settings.window());
            traces[1..].iter().map(score).collect()
        });
    Ok(scores.collect())
}

/// Returns a trace for each group of each trial.
fn run(trials: &[Trial], settings: Settings) -> Result<Vec<Vec<Trace>>> {
    // Traffic goes on a little past the window, so that its last requests meet the flood too.
    let last_due = 1.03 * settings.length;
    let offset = |trial: usize| LEAD + STAGGER * trial as f64;
    let mut requests = Vec::new();
    for (t, trial) in trials.iter().enumerate() {
        for (g, group) in trial.groups.iter().enumerate() {
            let mut rng = Rng::with_seed(100 * settings.seed + g as u64);
            for arrival in group.traffic(trial.workers).during(0.0..last_due, &mut rng) {
                let key = (g as u64) << 32 | rng.u64(..group.keys);
                requests.push((offset(t) + arrival.due, (t, g, key, arrival)));
            }
        }
    }
    let timeline = Timeline::from_iter(requests);
    let servers = trials
        .iter()
        .map(|trial| trial.contestant.start(trial.workers));
    let mut servers = servers.collect::<Result<Vec<_>>>()?;

    let clock = Clock::start(Duration::from_millis(1));
    let recorders_of = |(t, trial): (usize, &Trial)| {
        let recorder = |_| Recorder::new(clock.starting_at(offset(t)), last_due);
        trial.groups.iter().map(recorder).collect()
    };
    let recorders: Vec<Vec<Recorder>> = trials.iter().enumerate().map(recorders_of).collect();
    timeline.play(clock, |(t, g, key, arrival)| {
        let (group, recorder) = (&trials[t].groups[g], &recorders[t][g]);
        let worker = recorder.clone();
        let patience = clock.duration(group.patience());
        let call = servers[t].call(key, group.priority, patience, move || {
            worker.sleep(arrival.work)
        });
        recorder.answer(arrival, group.patience(), call)
    })?;
    drop(servers);
    let finish = |recorders: &Vec<Recorder>| recorders.iter().map(Recorder::finish).collect();
    Ok(recorders.iter().map(finish).collect())
}
