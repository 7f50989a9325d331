//! Plays [`scenes`] on real threads. Tasks only sleep, so many trials run at once.
//!
//! A *trial* is one scene against one [`Server`], which is usually a [`Contestant`]. [`play`] runs
//! some trials, and [`measure`] works out which ones a report needs and runs those. Times are in
//! seconds.
//!
//! ```
//! use scenes::{Scene, Source};
//! use sluicegate_bench::player::{Contestant, play};
//!
//! let scene = Scene::new("a small burst", 2, 1.0).with(Source::once(10, 0.0, 0.001));
//! let played = play(vec![(&scene, Contestant::Default.start(&scene)?)])?;
//! assert_eq!(played.histories[0].all().served(), 1.0);
//! # anyhow::Ok(())
//! ```

mod callers;
mod contestant;
mod job;
mod peers;
mod pools;
mod results;
mod stage;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::FutureExt;
use scenes::{Arrivals, Call, Event, Habit, History, Leaving, Scene};

use crate::{Clock, Timeline, most};
use callers::Trial;
pub use contestant::Contestant;
pub use job::{Job, Server};
pub use results::{DEFAULT_RATE, Results, measure};

/// Each trial starts this much later than the last, so that they do not all want the CPU at once.
const STAGGER: f64 = 0.0073;
/// Time to set the trials up before the first call is due.
const LEAD: f64 = 0.2;
/// A longer [`SendingDelay`] puts the figures in doubt. It is about a quarter of a usual run time.
const TOLERABLE_DELAY: f64 = 0.004;

/// What came of some trials.
#[derive(Debug)]
pub struct Played {
    /// One for each trial, in their order.
    pub histories: Vec<History>,
    /// How well their callers kept time.
    pub delay: SendingDelay,
}

/// The p99 of how late calls were sent, in the trial where it was worst. Print it with any figures.
#[derive(Clone, Copy, Debug, Default)]
pub struct SendingDelay(f64);

impl SendingDelay {
    /// The worse of the two.
    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl fmt::Display for SendingDelay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = 1e3 * self.0;
        write!(
            f,
            "In every trial, 99% of requests were sent within {millis:.1} ms of when they were due."
        )?;
        if self.0 > TOLERABLE_DELAY {
            write!(
                f,
                "\nTHAT IS TOO LATE: stop other work, or see --help for a way to ask less of the machine."
            )?;
        }
        Ok(())
    }
}

/// Something to do at a moment of a trial.
enum Cue {
    /// Make the call with this index.
    Call(usize),
    /// Start all the clients of the source with this index.
    Clients(usize),
}

/// Plays all `trials` at once. Fails if a scene has something that only the simulator can play.
pub fn play(trials: Vec<(&Scene, Server)>) -> Result<Played> {
    let start_of = |trial: usize| LEAD + STAGGER * trial as f64;
    let mut calls = Vec::new();
    let mut timeline = Vec::new();
    for (trial, (scene, _)) in trials.iter().enumerate() {
        ensure_playable(scene)?;
        calls.push(scene.calls());
        let cues = cues(scene, &calls[trial]);
        timeline.extend(cues.map(|(at, cue)| (start_of(trial) + at, (trial, cue))));
    }
    let timeline = Timeline::from_iter(timeline);
    let histories = trials.iter().zip(calls);
    let histories = Vec::from_iter(histories.map(|(it, calls)| stage::unanswered(it.0, calls)));

    let clock = Clock::start(Duration::from_secs(1));
    let start = |(index, ((scene, server), history))| {
        Trial::new(scene, server, history, clock.starting_at(start_of(index)))
    };
    let trials = trials.into_iter().zip(histories).enumerate().map(start);
    let trials: Vec<_> = trials.map(Arc::new).collect();
    timeline.play(clock, |(trial, cue)| {
        let trial = Arc::clone(&trials[trial]);
        match cue {
            Cue::Call(index) => async move { trial.call(index).await }.boxed(),
            Cue::Clients(source) => async move { trial.clients(source).await }.boxed(),
        }
    })?;

    trials
        .iter()
        .for_each(|trial| trial.stage.skip_waiting_tasks());
    let finish = |trial| Trial::finish(Arc::into_inner(trial).expect("no caller is left"));
    let (histories, delays): (_, Vec<f64>) = trials.into_iter().map(finish).unzip();
    let delay = SendingDelay(most(delays));
    Ok(Played { histories, delay })
}

fn cues<'a>(scene: &'a Scene, calls: &'a [Call]) -> impl Iterator<Item = (f64, Cue)> + 'a {
    let has_clients =
        |source: usize| matches!(scene.sources[source].arrivals, Arrivals::Clients { .. });
    let calls = calls.iter().enumerate();
    let calls = calls.filter(move |(_, call)| !has_clients(call.source));
    let calls = calls.map(|(index, call)| (call.at, Cue::Call(index)));
    let clients = (0..scene.sources.len()).filter(move |&source| has_clients(source));
    calls.chain(clients.map(|source| (scene.sources[source].during.start, Cue::Clients(source))))
}

fn ensure_playable(scene: &Scene) -> Result<()> {
    let cannot = |what: &str| format!("scene `{}`: cannot play {what} on threads", scene.name);
    for (event, _) in &scene.events {
        if !matches!(event, Event::Slowdown(_) | Event::Hang) {
            bail!(cannot(&format!("the event {event:?}")));
        }
    }
    for source in &scene.sources {
        ensure!(source.leaving != Leaving::Batch, cannot("a batch"));
        ensure!(!matches!(source.habit, Habit::Hedges(_)), cannot("hedging"));
        ensure!(source.downstream_share == 0.0, cannot("a downstream"));
    }
    Ok(())
}
