//! Random operations on a real pool and on the [`Model`], which must agree after each.

use super::model::{Entry, Model};
use super::{outcome_of, panic_quietly, pick, seeds};
use crate::support::*;
use fastrand::Rng;
use sluicegate::{Growth, Outcome, Pool, Reason, Refusal, Reservation, Task, WhenFull, current};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::pin::Pin;
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

const STEPS: usize = 80;

#[test]
fn a_pool_does_what_the_model_does() {
    let mut seen = std::collections::HashSet::new();
    for seed in seeds() {
        let mut trial = Trial::new(seed);
        (0..STEPS).for_each(|step| trial.step(step));
        trial.finish();
        seen.extend(trial.model.outcomes.values().copied());
    }
    assert_eq!(
        seen.len(),
        6,
        "every outcome but the two of a deadline: {seen:?}"
    );
}

type Waiter = Polled<Pin<Box<dyn Future<Output = Result<Reservation, Refusal>>>>>;

struct Trial {
    seed: u64,
    rng: Rng,
    model: Model,
    /// Tells each task whether to panic or to return. A task returns whether it was signalled.
    orders: BTreeMap<usize, mpsc::Sender<bool>>,
    handles: BTreeMap<usize, Task<bool>>,
    starts: Log<usize>,
    started: BTreeSet<usize>,
    waiters: VecDeque<Waiter>,
    places: Vec<Reservation>,
    pool: Pool,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let max = rng.usize(1..=4);
        let model = Model {
            core: rng.usize(..=max),
            max,
            capacity: rng.usize(..=4),
            growth: pick(&mut rng, &[Growth::QueueFirst, Growth::ThreadsFirst]),
            ..Model::default()
        };
        let builder = sized(model.core, model.capacity)
            .max_threads(max)
            .growth(model.growth);
        Self {
            seed,
            rng,
            model,
            orders: BTreeMap::new(),
            handles: BTreeMap::new(),
            starts: Log::new(),
            started: BTreeSet::new(),
            waiters: VecDeque::new(),
            places: Vec::new(),
            pool: builder.keep_alive(Duration::MAX).build().unwrap(),
        }
    }

    /// One operation. A task made in it has the step's number.
    fn step(&mut self, step: usize) {
        match self.rng.u8(..100) {
            0..40 => self.submit(step),
            40..62 => self.end_a_task(),
            62..72 => {
                if let Some((&task, handle)) = self.rng.choice(&self.handles) {
                    assert_eq!(handle.cancel(), self.model.cancel(task));
                }
            }
            72..80 => {
                self.waiters
                    .push_back(Polled::new(Box::pin(self.pool.reserve())));
                self.model.reserve();
            }
            80..90 => self.redeem(step),
            90..92 if !self.waiters.is_empty() => {
                self.waiters.remove(self.rng.usize(..self.waiters.len()));
                self.model.waiting -= 1;
            }
            99 if step > STEPS / 2 => {
                self.pool.close();
                self.model.close();
            }
            // Whether a closed pool grows depends on whether a thread is just then on its way out.
            _ if self.model.closed => {}
            _ => {
                let [core, max, capacity] = [(); 3].map(|()| self.rng.usize(..=4));
                let resize = self.pool.resize().threads(core).max_threads(max);
                let applied = resize.queue_capacity(capacity).apply().is_ok();
                assert_eq!(applied, self.model.resize(core, max, capacity));
            }
        }
        self.compare();
    }

    fn task(&mut self, task: usize) -> impl FnOnce() -> bool + use<> {
        let (order, orders) = mpsc::channel();
        let start = self.starts.note(task);
        self.orders.insert(task, order);
        move || {
            start();
            if orders.recv() == Ok(true) {
                panic_quietly();
            }
            current().is_cancelled()
        }
    }

    fn submit(&mut self, number: usize) {
        let policies = [
            WhenFull::Refuse,
            WhenFull::Wait(Duration::from_micros(1)),
            WhenFull::CallerRuns,
            WhenFull::Discard,
            WhenFull::EvictOldest,
        ];
        let policy = pick(&mut self.rng, &policies);
        let task = self.task(number);
        let expected = self.model.submit(number, policy);
        if expected == Entry::OnCaller {
            self.orders.remove(&number);
        }
        let entry = match self.pool.task().when_full(policy).spawn(task) {
            Err(refused) => Entry::Refused(refused.reason()),
            Ok(mut handle) if expected == Entry::OnCaller => {
                assert_eq!(
                    (handle.try_join(), self.starts.take()),
                    (Some(Ok(false)), vec![number])
                );
                Entry::OnCaller
            }
            Ok(handle) => {
                self.handles.insert(number, handle);
                Entry::Accepted
            }
        };
        assert_eq!(entry, expected);
    }

    fn redeem(&mut self, number: usize) {
        let Some(place) = self.places.pop() else {
            return;
        };
        let used = self.rng.bool().then_some(number);
        if used.is_some() {
            let handle = place.spawn(self.task(number));
            self.handles.insert(number, handle);
        }
        self.model.redeem(used);
    }

    fn end_a_task(&mut self) {
        if let Some(&task) = self.rng.choice(&self.model.running) {
            let outcome = pick(&mut self.rng, &[Outcome::Completed, Outcome::Panicked]);
            self.orders[&task]
                .send(outcome == Outcome::Panicked)
                .unwrap();
            self.model.end(task, outcome);
            eventually("it ended", || self.handles[&task].is_finished());
        }
    }

    fn finish(&mut self) {
        // With no task running, it would wait for the threads to exit, which is not modelled.
        if !self.model.running.is_empty() {
            let report = self.pool.shutdown(Duration::ZERO, Duration::ZERO);
            assert_eq!(report.never_started, self.model.queue.len());
            assert_eq!(report.still_running.len(), self.model.running.len());
            self.model.force_stop();
            self.compare();
        }
        while !self.model.running.is_empty() {
            self.end_a_task();
            self.compare();
        }
        assert!(self.handles.is_empty());
    }

    fn compare(&mut self) {
        let model = &self.model;
        let mut started = model.running.clone();
        let ran = |end| matches!(end, Outcome::Completed | Outcome::Panicked);
        started.extend(
            model
                .outcomes
                .iter()
                .filter(|end| ran(*end.1))
                .map(|end| *end.0),
        );
        // Only the starting of tasks and the ending of threads may lag behind a call.
        eventually("the pool came to rest", || {
            self.started.extend(self.starts.take());
            self.started.len() >= started.len() && self.pool.stats().threads == model.threads
        });
        assert_eq!(self.started, started);

        // A worker wakes a waiter just after it has answered the task that made the room.
        eventually("the waiters were served", || {
            while let Some(Poll::Ready(served)) = self.waiters.front_mut().map(Polled::poll) {
                self.waiters.pop_front();
                match served {
                    Ok(place) => self.places.push(place),
                    Err(no) => assert!(model.closed && no.reason() == Reason::Closed),
                }
            }
            self.waiters.len() <= model.waiting
        });
        assert!(
            self.waiters
                .iter_mut()
                .all(|waiter| waiter.poll().is_pending())
        );
        assert_eq!(
            (self.places.len(), self.waiters.len()),
            (model.reserved, model.waiting)
        );

        let stats = checked_stats(&self.pool);
        assert_eq!(
            (stats.active, stats.queued),
            (model.running.len(), model.queue.len())
        );
        assert_eq!(
            (stats.reserved, stats.waiting),
            (model.reserved, model.waiting)
        );
        assert_eq!(stats.refused, model.refused);
        for &outcome in Outcome::ALL {
            let expected = model
                .outcomes
                .values()
                .filter(|&&end| end == outcome)
                .count();
            assert_eq!(stats.count(outcome), expected as u64, "{outcome:?}");
        }
        self.handles.retain(|task, handle| {
            let result = handle.try_join();
            assert_eq!(
                result.as_ref().map(outcome_of),
                model.outcomes.get(task).copied()
            );
            if let Some(Ok(was_signalled)) = result {
                assert_eq!(was_signalled, model.signalled.contains(task));
            }
            result.is_none()
        });
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "seed {}: {:?}\n{:?}",
                self.seed,
                self.model,
                self.pool.stats()
            );
        }
    }
}
