//! Pools on simulated time: the real controller decides, and events stand in for threads.

mod tests;
mod work;

use super::{AutoThreads, Usage};
use crate::time::Nanos;
use fastrand::Rng;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use work::{QUICK, Resource, Shape, Work};

const CPUS: usize = 2;
const MAX: usize = 512;

/// A task is dropped once it has waited for this many of its run times.
const PATIENCE: f64 = 10.0;

fn nanos(seconds: f64) -> Nanos {
    (seconds * 1e9) as Nanos
}

/// Replicas of a pool, and the resource that they share.
struct World {
    rng: Rng,
    now: f64,
    pools: Vec<Pool>,
    /// Tasks that sleep or hold a server, by when they finish that.
    timers: Agenda,
    /// Tasks that wait for a server, and how many hold one.
    line: VecDeque<Task>,
    serving: usize,
    /// Tasks that share the resource, by the `progress` at which they finish.
    sharing: Agenda,
    /// The service that a task would have had by now, had it shared the resource from the start.
    progress: f64,
    /// The CPU time of the process.
    cpu_time: f64,
    /// The CPUs that other threads of the process keep busy. With `None`, CPU time is unknown.
    other_cpus: Option<f64>,
    totals: Totals,
}

struct Pool {
    threads: AutoThreads,
    running: usize,
    /// When each waiting task arrived.
    queue: VecDeque<f64>,
    quick_running: usize,
    quick_queue: VecDeque<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    pool: usize,
    started: Nanos,
    is_quick: bool,
    holds_server: bool,
}

type Agenda = BinaryHeap<Reverse<(Nanos, Task)>>;

/// Means over one call of [`World::run`].
#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    /// Successes a second.
    throughput: f64,
    quick_throughput: f64,
    /// Threads in use.
    threads: f64,
    /// The share of tasks that waited too long.
    dropped: f64,
}

impl World {
    fn new(seed: u64) -> Self {
        Self::with_replicas(seed, 1)
    }

    /// The replicas' clocks are up to 10 ms apart.
    fn with_replicas(seed: u64, replicas: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let wall = nanos(1.8e9 + 1e6 * rng.f64());
        let pool = |_| Pool {
            threads: AutoThreads::new(CPUS, MAX, wall + nanos(0.01 * rng.f64())),
            running: 0,
            queue: VecDeque::new(),
            quick_running: 0,
            quick_queue: VecDeque::new(),
        };
        Self {
            pools: (0..replicas).map(pool).collect(),
            rng,
            now: 0.0,
            timers: Agenda::new(),
            line: VecDeque::new(),
            serving: 0,
            sharing: Agenda::new(),
            progress: 0.0,
            cpu_time: 0.0,
            other_cpus: Some(0.0),
            totals: Totals::default(),
        }
    }

    fn limit(&self) -> usize {
        self.pools.iter().map(|pool| pool.threads.limit()).sum()
    }

    /// Goes on for this many of the work's run times.
    fn run(&mut self, work: Work, run_times: f64) -> Totals {
        let duration = run_times * work.run_time();
        let end = self.now + duration;
        self.totals = Totals::default();
        (0..self.pools.len()).for_each(|pool| self.start_tasks(pool, &work));
        while self.now < end {
            self.next_event(&work, end);
        }
        let totals = self.totals;
        Totals {
            throughput: totals.throughput / duration,
            quick_throughput: totals.quick_throughput / duration,
            threads: totals.threads / duration,
            dropped: totals.dropped / (totals.dropped + totals.throughput),
        }
    }

    fn next_event(&mut self, work: &Work, end: f64) {
        let first = |agenda: &Agenda| {
            agenda
                .peek()
                .map_or(f64::INFINITY, |next| next.0.0 as f64 / 1e9)
        };
        let users = self.sharing.len().max(1);
        let speed = work.resource.capacity(users) / users as f64;
        let rate = work.rate.unwrap_or(0.0) + work.quick_rate;
        let to_arrival = Shape::Exponential.draw(&mut self.rng) / rate;
        let to_timer = (first(&self.timers) - self.now).max(0.0);
        let to_shared = (first(&self.sharing) - self.progress).max(0.0) / speed;
        let wait = to_arrival.min(to_timer).min(to_shared).min(end - self.now);

        self.now += wait;
        self.progress += wait * speed;
        self.cpu_time += wait * self.other_cpus.unwrap_or(0.0);
        if let Resource::Cpus = work.resource {
            self.cpu_time += wait * work.resource.capacity(self.sharing.len());
        }
        self.totals.threads +=
            wait * self.pools.iter().map(|pool| pool.running).sum::<usize>() as f64;
        if wait == to_timer {
            let Reverse((_, task)) = self.timers.pop().unwrap();
            self.serving -= usize::from(task.holds_server);
            if task.holds_server || task.is_quick || work.service == 0.0 {
                self.end(task, true, work);
            } else {
                self.use_resource(task, work);
            }
        } else if wait == to_shared {
            let Reverse((_, task)) = self.sharing.pop().unwrap();
            self.end(task, true, work);
        } else if wait == to_arrival {
            let index = self.rng.usize(..self.pools.len());
            let pool = &mut self.pools[index];
            let is_quick = self.rng.f64() * rate < work.quick_rate;
            let queue = if is_quick {
                &mut pool.quick_queue
            } else {
                &mut pool.queue
            };
            queue.push_back(self.now);
            self.start_tasks(index, work);
        }
        while work.resource.capacity(self.serving + 1) > self.serving as f64
            && let Some(task) = self.line.pop_front()
        {
            self.serving += 1;
            let time = work.service * work.shape.draw(&mut self.rng);
            self.sleep(
                Task {
                    holds_server: true,
                    ..task
                },
                time,
            );
        }
    }

    fn sleep(&mut self, task: Task, time: f64) {
        self.timers.push(Reverse((nanos(self.now + time), task)));
    }

    fn use_resource(&mut self, task: Task, work: &Work) {
        match work.resource {
            Resource::Rejecting(count) if self.serving >= count => self.end(task, false, work),
            Resource::Servers(_) | Resource::Rejecting(_) => self.line.push_back(task),
            Resource::Thrashing(_) => {
                self.serving += 1;
                let slowdown = self.serving as f64 / work.resource.capacity(self.serving);
                let time = slowdown * work.service * work.shape.draw(&mut self.rng);
                self.sleep(
                    Task {
                        holds_server: true,
                        ..task
                    },
                    time,
                );
            }
            _ => {
                let done = self.progress + work.service * work.shape.draw(&mut self.rng);
                self.sharing.push(Reverse((nanos(done), task)));
            }
        }
    }

    fn end(&mut self, task: Task, succeeded: bool, work: &Work) {
        let (pool, now) = (&mut self.pools[task.pool], nanos(self.now));
        let is_slow = work.quick_rate > 0.0 && !task.is_quick;
        pool.threads
            .task_ended(now, now - task.started, succeeded, is_slow, || {
                self.other_cpus.and(Some(nanos(self.cpu_time)))
            });
        pool.running -= 1;
        if task.is_quick {
            pool.quick_running -= 1;
            self.totals.quick_throughput += 1.0;
        } else {
            self.totals.throughput += f64::from(succeeded);
        }
        self.start_tasks(task.pool, work);
    }

    fn start_tasks(&mut self, index: usize, work: &Work) {
        let limit = self.pools[index].threads.limit();
        // As the fair queue does, keep slow tasks off the slots that quick ones need.
        let quick_load = work.quick_rate * QUICK;
        let kept = ((quick_load + quick_load.sqrt() / 2.0).ceil() as usize).min(3 * limit / 4);
        loop {
            let (pool, now) = (&mut self.pools[index], self.now);
            let expire = |queue: &mut VecDeque<f64>, run_time: f64| {
                let late = queue.partition_point(|arrived| now - arrived > PATIENCE * run_time);
                queue.drain(..late).count()
            };
            expire(&mut pool.quick_queue, 10.0 * QUICK);
            self.totals.dropped += expire(&mut pool.queue, work.run_time()) as f64;

            let free = limit.saturating_sub(pool.running);
            let is_waiting = work.rate.is_none() || !pool.queue.is_empty();
            let is_quick = !pool.quick_queue.is_empty();
            let may_start =
                is_quick || (is_waiting && pool.running - pool.quick_running + kept < limit);
            if free == 0 || !may_start {
                let usage = Usage {
                    running: pool.running,
                    waiting: usize::from(is_waiting || is_quick),
                    held_back: if is_waiting { free } else { 0 },
                };
                return pool.threads.observe(nanos(now), usage);
            }
            pool.running += 1;
            let time = if is_quick {
                pool.quick_running += 1;
                pool.quick_queue.pop_front();
                QUICK
            } else {
                pool.queue.pop_front();
                work.sleep * work.shape.draw(&mut self.rng)
            };
            self.sleep(
                Task {
                    pool: index,
                    started: nanos(now),
                    is_quick,
                    holds_server: false,
                },
                time,
            );
        }
    }
}
