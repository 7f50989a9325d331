//! What the callers and the tasks of one trial share: its scene, its clock and its history.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use scenes::{Answer, Call, Fate, History, Run, Scene};

use crate::Clock;

pub(super) struct Stage {
    pub(super) scene: Scene,
    pub(super) clock: Clock,
    history: Mutex<History>,
    is_over: AtomicBool,
}

impl Stage {
    pub(super) fn new(scene: Scene, clock: Clock, history: History) -> Self {
        Self {
            scene,
            clock,
            history: Mutex::new(history),
            is_over: AtomicBool::new(false),
        }
    }

    pub(super) fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().expect("no panic under this lock")
    }

    /// Adds a call that was not known at the start, and returns its index.
    pub(super) fn add(&self, call: Call) -> usize {
        let answers = &mut self.history().answers;
        answers.push(no_answer(call));
        answers.len() - 1
    }

    /// The body of a task of the call at `index`.
    pub(super) fn sleep(&self, index: usize, work: f64) {
        if self.is_over.load(Relaxed) {
            return;
        }
        let start = self.clock.now();
        let run_time = self.scene.run_time(work, start);
        self.clock
            .sleep_until(start + run_time.expect("outages are not played"));
        let time = start..self.clock.now();
        self.history().runs.push(Run {
            answer: index,
            time,
        });
    }

    /// Once every caller has gone, this keeps a server's backlog from prolonging the trial.
    pub(super) fn skip_waiting_tasks(&self) {
        self.is_over.store(true, Relaxed);
    }
}

/// A history with a place for the answer to each of `calls`.
pub(super) fn unanswered(scene: &Scene, calls: Vec<Call>) -> History {
    History {
        workers: scene.workers,
        answers: calls.into_iter().map(no_answer).collect(),
        runs: Vec::new(),
    }
}

fn no_answer(call: Call) -> Answer {
    Answer {
        call,
        fate: Fate::Late,
        at: f64::INFINITY,
    }
}
