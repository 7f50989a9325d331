//! Random operations on a pool with keys and priorities.
//!
//! Which key goes next, and which is refused, is the pool's choice. So this model predicts neither:
//! it follows the pool, and checks after each operation that the promises allow what happened.

use super::{outcome_of, panic_quietly, pick, seeds};
use crate::support::*;
use fastrand::Rng;
use sluicegate::{Cancel, Growth, ManualClock, Outcome, Pool, Priority, Request, Task, WhenFull};
use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc;
use std::time::Duration;

#[test]
fn keys_keep_their_order_and_limit_and_no_task_is_stranded() {
    let mut seen = HashSet::new();
    for seed in seeds() {
        let mut trial = Trial::new(seed);
        (0..80).for_each(|step| trial.step(step));
        trial.finish();
        seen.extend(trial.outcomes.iter().copied());
    }
    assert_eq!(seen.len(), 6, "all outcomes but a deadline's: {seen:?}");
}

/// A task that has no outcome yet.
struct Entry {
    key: Option<u64>,
    priority: Priority,
    is_running: bool,
    /// Tells it whether to panic or to return.
    order: mpsc::Sender<bool>,
    handle: Task<()>,
}

struct Trial {
    seed: u64,
    rng: Rng,
    threads: usize,
    capacity: usize,
    max_per_key: usize,
    /// By number, which is the order of acceptance.
    tasks: BTreeMap<usize, Entry>,
    starts: Log<usize>,
    outcomes: Vec<Outcome>,
    /// The open request of each key.
    requests: BTreeMap<Option<u64>, Request>,
    pool: Pool,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let threads = rng.usize(1..=4);
        let capacity = rng.usize(..=20);
        let limit = pick(&mut rng, &[None, Some(1), Some(1), Some(2)]);
        // Time stands still, so no key is ever slow enough to be held back.
        let mut builder = sized(0, capacity)
            .max_threads(threads)
            .growth(Growth::ThreadsFirst)
            .clock(&ManualClock::new());
        if let Some(limit) = limit {
            builder = builder.max_per_key(limit);
        }
        Self {
            seed,
            rng,
            threads,
            capacity,
            max_per_key: limit.unwrap_or(usize::MAX),
            tasks: BTreeMap::new(),
            starts: Log::new(),
            outcomes: Vec::new(),
            requests: BTreeMap::new(),
            pool: builder.build().unwrap(),
        }
    }

    /// One operation. A task made in it has the step's number.
    fn step(&mut self, step: usize) {
        match self.rng.u8(..20) {
            0..11 => self.submit(step),
            11..17 => self.end_a_task(),
            17..19 => {
                if let Some((&number, task)) = self.rng.choice(&self.tasks) {
                    assert_eq!(task.handle.cancel() == Cancel::Removed, !task.is_running);
                    if !task.is_running {
                        assert_eq!(self.collect(number), Outcome::Cancelled);
                    }
                }
            }
            _ => {
                (self.threads, self.capacity) = (self.rng.usize(1..=4), self.rng.usize(..=20));
                let resize = self.pool.resize().max_threads(self.threads);
                resize.queue_capacity(self.capacity).apply().unwrap();
            }
        }
        self.compare();
    }

    fn submit(&mut self, number: usize) {
        let key = pick(&mut self.rng, &[None, Some(1), Some(1), Some(2), Some(3)]);
        let priority = pick(&mut self.rng, &Priority::ALL);
        let policy = pick(
            &mut self.rng,
            &[WhenFull::Refuse, WhenFull::Discard, WhenFull::EvictOldest],
        );
        let request = self.rng.bool().then(|| self.request(key));
        let mut options = self.pool.task().priority(priority).when_full(policy);
        if let Some(key) = key.filter(|_| request.is_none()) {
            options = options.key(key);
        }
        let (order, orders) = mpsc::channel();
        let start = self.starts.note(number);
        let task = move || {
            start();
            if orders.recv() == Ok(true) {
                panic_quietly();
            }
        };
        let submitted = match request {
            Some(request) => request.enter(|| options.spawn(task)),
            None => options.spawn(task),
        };
        let present = self.tasks.len();
        let is_sure_of_a_place = present < self.capacity / 4;
        let Ok(handle) = submitted else {
            return assert!(!is_sure_of_a_place && present > 0);
        };
        self.tasks.insert(
            number,
            Entry {
                key,
                priority,
                is_running: false,
                order,
                handle,
            },
        );
        let lost = self.tasks.iter().find(|task| task.1.handle.is_finished());
        match lost.map(|(&lost, task)| (lost, task.priority)) {
            None => assert!(present < self.threads + self.capacity),
            Some((lost, lost_priority)) => {
                assert!(!is_sure_of_a_place && lost_priority as u8 >= priority as u8);
                let expected = match (policy, lost == number) {
                    (WhenFull::Discard, true) => Some(Outcome::Discarded),
                    (WhenFull::EvictOldest, false) => Some(Outcome::Evicted),
                    _ => None,
                };
                assert_eq!(Some(self.collect(lost)), expected);
            }
        }
    }

    /// A request with this key, which may have had steps already.
    fn request(&mut self, key: Option<u64>) -> Request {
        if self.rng.u8(..4) == 0 {
            self.requests.remove(&key);
        }
        let new = || key.map_or_else(Request::new, |key| Request::new().key(key));
        self.requests.entry(key).or_insert_with(new).clone()
    }

    fn end_a_task(&mut self) {
        let running: Vec<_> = self.tasks.iter().filter(|task| task.1.is_running).collect();
        if let Some((&number, task)) = self.rng.choice(running) {
            let end = pick(&mut self.rng, &[Outcome::Completed, Outcome::Panicked]);
            task.order.send(end == Outcome::Panicked).unwrap();
            assert_eq!(self.collect(number), end);
        }
    }

    fn collect(&mut self, number: usize) -> Outcome {
        let end = outcome_of(&outcome(self.tasks.remove(&number).unwrap().handle));
        self.outcomes.push(end);
        end
    }

    /// Closes the pool. What is queued then runs or, in every other trial, is dropped.
    fn finish(&mut self) {
        self.pool.close();
        if self.rng.bool() {
            _ = self.pool.shutdown(Duration::ZERO, Duration::ZERO);
            let queued = self.tasks.iter().filter(|task| !task.1.is_running);
            for number in Vec::from_iter(queued.map(|task| *task.0)) {
                assert_eq!(self.collect(number), Outcome::ShutDown);
            }
        }
        while !self.tasks.is_empty() {
            self.end_a_task();
            self.compare();
        }
    }

    fn running(&self, wanted: impl Fn(&Entry) -> bool) -> usize {
        self.tasks
            .values()
            .filter(|task| task.is_running && wanted(task))
            .count()
    }

    fn room_for(&self, key: Option<u64>) -> Option<usize> {
        let limit = key.map_or(usize::MAX, |_| self.max_per_key);
        limit.checked_sub(self.running(|task| task.key == key))
    }

    fn compare(&mut self) {
        let before = self.running(|_| true);
        eventually("every worker was busy, or no task could start", || {
            for number in self.starts.take() {
                self.tasks.get_mut(&number).unwrap().is_running = true;
            }
            let can_start = |task: &Entry| !task.is_running && self.room_for(task.key) > Some(0);
            self.running(|_| true) >= self.threads || !self.tasks.values().any(can_start)
        });
        let running = self.running(|_| true);
        assert!(running <= self.threads.max(before));

        for (number, task) in self.tasks.iter().filter(|task| task.1.is_running) {
            assert!(
                self.room_for(task.key).is_some(),
                "{number} is over its key's limit"
            );
            let key_is_ordered = task.key.is_some() && self.max_per_key == 1;
            let overtaken = self.tasks.range(..number).find(|(_, earlier)| {
                !earlier.is_running
                    && earlier.key == task.key
                    && (key_is_ordered || earlier.priority == task.priority)
            });
            assert_eq!(overtaken.map(|task| task.0), None, "overtaken by {number}");
        }

        let stats = checked_stats(&self.pool);
        assert_eq!(
            (stats.active, stats.queued),
            (running, self.tasks.len() - running)
        );
        for level in &stats.priorities {
            let queued = |task: &&Entry| !task.is_running && task.priority == level.priority;
            assert_eq!(level.queued, self.tasks.values().filter(queued).count());
        }
        for &outcome in Outcome::ALL {
            let expected = self.outcomes.iter().filter(|end| **end == outcome).count();
            assert_eq!(stats.count(outcome), expected as u64, "{outcome:?}");
        }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let tasks = self
                .tasks
                .iter()
                .map(|(number, task)| (number, task.key, task.priority, task.is_running));
            eprintln!(
                "seed {}: {:?}\n{:?}",
                self.seed,
                Vec::from_iter(tasks),
                self.pool.stats()
            );
        }
    }
}
