//! The fair queue on simulated workers, under seeded traffic.

mod tests;

use super::{Ask, Charge, Fair, Flow, PoolView};
use crate::key::{Key, Priority};
use crate::time::{NEVER, Nanos};
use fastrand::Rng;
use std::collections::BTreeMap;

const MS: f64 = 1e6;
const CAPACITY: usize = 200;

/// A distribution of run times whose mean is 1.
#[derive(Clone, Copy, Debug)]
enum Shape {
    Constant,
    Exponential,
    LogNormal,
    Pareto,
}

impl Shape {
    fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Constant => 0.98 + 0.04 * rng.f64(),
            Self::Exponential => exponential(rng),
            Self::LogNormal => {
                let angle = std::f64::consts::TAU * rng.f64();
                ((2.0 * exponential(rng)).sqrt() * angle.cos() - 0.5).exp()
            }
            Self::Pareto => (exponential(rng) / 1.5).exp().min(1000.0) / 2.94,
        }
    }
}

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

/// Callers that are alike, spread evenly over some keys of their own.
#[derive(Clone, Copy, Debug)]
struct Group {
    keys: u64,
    /// The work that they ask for together, as a share of what the pool can do.
    load: f64,
    /// The mean run time, in milliseconds.
    cost: f64,
    shape: Shape,
    priority: Priority,
    /// How many tasks arrive at a time.
    burst: usize,
}

impl Group {
    fn new(keys: u64, load: f64, cost: f64) -> Self {
        Self {
            keys,
            load,
            cost,
            shape: Shape::Exponential,
            priority: Priority::Normal,
            burst: 1,
        }
    }

    fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    fn at(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    fn in_bursts_of(self, burst: usize) -> Self {
        Self { burst, ..self }
    }

    /// How long a caller waits for an answer.
    fn patience(&self) -> Nanos {
        ((40.0 * self.cost).max(100.0) * MS) as Nanos
    }
}

/// How callers give up.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Callers {
    SetDeadlines,
    /// With no warning to the pool.
    Leave,
    /// The pool has seen no sign that they give up, so it does not adapt.
    SeemPatient,
}

#[derive(Clone, Copy, Debug)]
struct Setup {
    workers: usize,
    callers: Callers,
    max_per_key: Option<usize>,
    /// How long the traffic lasts. Its first 30% is not measured.
    seconds: f64,
}

/// What became of one group's tasks.
#[derive(Clone, Default)]
struct Outcome {
    /// Of those answered in time.
    latencies: Vec<Nanos>,
    failed: usize,
    /// Shares of the workers' time: in all, and in tasks that were answered in time.
    time: f64,
    goodput: f64,
}

impl Outcome {
    fn success(&self) -> f64 {
        self.latencies.len() as f64 / (self.latencies.len() + self.failed) as f64
    }

    fn p99(&self) -> f64 {
        let mut latencies = self.latencies.clone();
        let at = latencies.len() * 99 / 100;
        *latencies.select_nth_unstable(at).1 as f64
    }
}

#[derive(Clone, Copy)]
struct Task {
    group: usize,
    flow: Flow,
    arrival: Nanos,
    run: Nanos,
}

enum Event {
    Arrival { group: usize },
    GiveUp { id: u64 },
    End { task: Task, charge: Charge },
}

struct Simulation<'a> {
    setup: Setup,
    groups: &'a [Group],
    /// One for each group, so that its traffic is the same whoever else is there.
    rngs: Vec<Rng>,
    fair: Fair,
    pool: PoolView,
    queued: BTreeMap<u64, Task>,
    /// By time, then by a serial number, which also gives tasks their ids.
    events: BTreeMap<(Nanos, u64), Event>,
    serial: u64,
    outcomes: Vec<Outcome>,
}

/// Returns one outcome for each group.
fn simulate(setup: Setup, groups: &[Group]) -> Vec<Outcome> {
    let mut simulation = Simulation {
        setup,
        groups,
        rngs: (0..groups.len() as u64).map(Rng::with_seed).collect(),
        fair: Fair::new(setup.max_per_key),
        pool: PoolView {
            now: 0,
            workers: setup.workers,
            running: 0,
            capacity: CAPACITY,
            free_places: setup.workers + CAPACITY,
            typical_run_time: None,
        },
        queued: BTreeMap::new(),
        events: BTreeMap::new(),
        serial: 0,
        outcomes: vec![Outcome::default(); groups.len()],
    };
    (0..groups.len()).for_each(|group| simulation.plan_arrival(group));
    while let Some(((now, _), event)) = simulation.events.pop_first() {
        simulation.pool.now = now;
        match event {
            Event::Arrival { group } => simulation.arrive(group),
            Event::GiveUp { id } => simulation.drop_queued(id),
            Event::End { task, charge } => simulation.end(task, charge),
        }
        simulation.start_tasks();
    }
    simulation.outcomes
}

impl Simulation<'_> {
    fn measured(&self) -> std::ops::Range<Nanos> {
        (self.setup.seconds * 300.0 * MS) as Nanos..(self.setup.seconds * 1000.0 * MS) as Nanos
    }

    fn plan(&mut self, after: Nanos, event: Event) {
        self.serial += 1;
        self.events
            .insert((self.pool.now + after, self.serial), event);
    }

    fn plan_arrival(&mut self, group: usize) {
        let Group {
            load, cost, burst, ..
        } = self.groups[group];
        let mean_gap = cost * MS * burst as f64 / (load * self.setup.workers as f64);
        let gap = (mean_gap * exponential(&mut self.rngs[group])) as Nanos;
        if self.pool.now + gap < self.measured().end {
            self.plan(gap, Event::Arrival { group });
        }
    }

    fn arrive(&mut self, group: usize) {
        self.plan_arrival(group);
        let callers = self.groups[group];
        let key = Key::from((group as u64) << 32 | self.rngs[group].u64(..callers.keys));
        for _ in 0..callers.burst {
            let flow = self.fair.flow(Some(&key), callers.priority);
            let run = (callers.cost * MS * callers.shape.draw(&mut self.rngs[group])) as Nanos;
            let task = Task {
                group,
                flow,
                arrival: self.pool.now,
                run,
            };
            let ask = Ask {
                time_left: self.time_left(task),
                adaptive: self.setup.callers != Callers::SeemPatient,
            };
            if self.fair.admits(&self.pool, flow, ask) {
                let id = self.serial;
                self.fair.push(&self.pool, flow, id);
                self.queued.insert(id, task);
                self.pool.free_places -= 1;
                self.plan(callers.patience(), Event::GiveUp { id });
            } else {
                self.fair.refused(&self.pool, flow, ask.adaptive);
                self.fail(task);
            }
        }
    }

    /// As far as the pool knows.
    fn time_left(&self, task: Task) -> Nanos {
        match self.setup.callers {
            Callers::SetDeadlines => {
                task.arrival + self.groups[task.group].patience() - self.pool.now
            }
            Callers::Leave | Callers::SeemPatient => NEVER,
        }
    }

    fn start_tasks(&mut self) {
        while self.pool.idle() > 0
            && let Some((flow, id)) = self.fair.next(&self.pool)
        {
            let task = self.queued[&id];
            let expected = self.fair.expected_run_time(&self.pool, flow);
            if expected > Some(self.time_left(task)) && self.fair.runnable(&self.pool) > 1 {
                self.drop_queued(id);
                continue;
            }
            self.queued.remove(&id);
            let charge = self.fair.start(&self.pool, flow, Some(id));
            self.pool.running += 1;
            self.plan(task.run, Event::End { task, charge });
        }
    }

    fn drop_queued(&mut self, id: u64) {
        if let Some(task) = self.queued.remove(&id) {
            self.fair.shed(task.flow);
            self.fair.remove(&self.pool, task.flow, id);
            self.pool.free_places += 1;
            self.fail(task);
        }
    }

    fn end(&mut self, task: Task, charge: Charge) {
        let latency = self.pool.now - task.arrival;
        let in_time = latency <= self.groups[task.group].patience();
        if !in_time {
            self.fair.shed(task.flow);
            self.fail(task);
        }
        self.fair.end(&self.pool, charge, task.run);
        self.pool.running -= 1;
        self.pool.free_places += 1;
        let typical = self.pool.typical_run_time.unwrap_or(task.run);
        self.pool.typical_run_time = Some((31 * typical + task.run.min(4 * typical)) / 32);

        let measured = self.measured();
        let from = measured.start.max(self.pool.now - task.run);
        let within = measured.end.min(self.pool.now).saturating_sub(from) as f64;
        let share = within / (measured.end - measured.start) as f64 / self.setup.workers as f64;
        let outcome = &mut self.outcomes[task.group];
        outcome.time += share;
        // No pool can answer in time if the task alone takes longer than its caller waits.
        if in_time || task.run > self.groups[task.group].patience() {
            outcome.goodput += share;
        }
        if in_time && measured.contains(&task.arrival) {
            outcome.latencies.push(latency);
        }
    }

    fn fail(&mut self, task: Task) {
        if self.measured().contains(&task.arrival) && task.run <= self.groups[task.group].patience()
        {
            self.outcomes[task.group].failed += 1;
        }
    }
}
