//! How callers behave: they wait, leave, try again and call again.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use scenes::{Answer, Call, Caller, Fate, Habit, History, Leaving, Scene};

use super::job::{Job, Server, until};
use super::stage::Stage;
use crate::{Clock, percentile};

/// A trial under way.
pub(super) struct Trial {
    pub(super) stage: Arc<Stage>,
    server: Server,
    /// How late each call was sent.
    delays: Mutex<Vec<f64>>,
}

impl Trial {
    pub(super) fn new(scene: &Scene, server: Server, history: History, clock: Clock) -> Self {
        let delays = Mutex::new(Vec::with_capacity(history.answers.len()));
        let stage = Arc::new(Stage::new(scene.clone(), clock, history));
        Self {
            stage,
            server,
            delays,
        }
    }

    /// Makes the call at `index`, and records how its last try ended.
    pub(super) async fn call(&self, index: usize) {
        let clock = self.stage.clock;
        let call = self.call_at(index);
        self.delays
            .lock()
            .expect("no panic")
            .push(clock.now() - call.at);

        let mut fate = self.try_once(index, call, call.at).await;
        if let Habit::Retries(back_off) = self.stage.scene.sources[call.source].habit {
            for pause in [back_off, 2.0 * back_off] {
                if fate == Fate::Served {
                    break;
                }
                self.wait_until(clock.now() + pause).await;
                fate = self.try_once(index, call, clock.now()).await;
            }
        }
        let at = clock.now();
        self.stage.history().answers[index] = Answer { call, fate, at };
    }

    /// Runs all the clients of a source, each of whom calls again after an answer.
    pub(super) async fn clients(&self, source: usize) {
        let first_calls: Vec<usize> = {
            let answers = &self.stage.history().answers;
            (0..answers.len())
                .filter(|&index| answers[index].call.source == source)
                .collect()
        };
        let caller = &Mutex::new(Caller::new(&self.stage.scene, source));
        let client = |mut index| async move {
            loop {
                self.call(index).await;
                let last = self.call_at(index);
                let now = self.stage.clock.now();
                let Some(next) = caller.lock().expect("no panic").next_call(&last, now) else {
                    return;
                };
                index = self.stage.add(next);
                self.wait_until(next.at).await;
            }
        };
        join_all(first_calls.into_iter().map(client)).await;
    }

    /// The history, and the p99 of how late calls were sent.
    pub(super) fn finish(self) -> (History, f64) {
        // This waits for the tasks that still run, so that they are in the history.
        drop(self.server);
        let delay = percentile(&mut self.delays.into_inner().expect("no panic"), 99.0);
        (std::mem::take(&mut self.stage.history()), delay.max(0.0))
    }

    /// The caller's patience counts from `start`.
    async fn try_once(&self, index: usize, call: Call, start: f64) -> Fate {
        let clock = self.stage.clock;
        let source = &self.stage.scene.sources[call.source];
        let after = |time: f64| time.is_finite().then(|| clock.instant(start + time));
        let is_hidden = matches!(source.leaving, Leaving::Hidden | Leaving::Spawned);
        let is_told = source.leaving == Leaving::Deadline && self.server.keeps_deadlines;
        let (limit, fate_at_limit) = match call.hangs_up {
            Some(early) if early < source.patience => (early, Fate::HungUp),
            _ if is_told => (f64::INFINITY, Fate::Late),
            _ => (source.patience, Fate::Late),
        };

        let mut reply = (self.server.answer)(Job {
            index,
            call,
            deadline: after(source.patience).filter(|_| !is_hidden),
            stage: Arc::clone(&self.stage),
        });
        let Some(fate) = until(after(limit), &mut reply).await else {
            if is_hidden {
                // As behind a proxy that keeps the connection open, the server works on.
                tokio::spawn(reply);
            }
            return fate_at_limit;
        };
        match fate {
            _ if fate_at_limit == Fate::HungUp => Fate::HungUp,
            Fate::Served if clock.now() > start + source.patience => Fate::Late,
            fate => fate,
        }
    }

    fn call_at(&self, index: usize) -> Call {
        self.stage.history().answers[index].call
    }

    async fn wait_until(&self, time: f64) {
        // tokio's timer would round even a wait of nothing up to a millisecond.
        if time > self.stage.clock.now() {
            tokio::time::sleep_until(self.stage.clock.instant(time).into()).await;
        }
    }
}
