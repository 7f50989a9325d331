//! The work that simulated pools are given. Times are in seconds.

use super::CPUS;
use fastrand::Rng;

/// Tasks that sleep, then use a resource. Times are means.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    pub(super) sleep: f64,
    pub(super) service: f64,
    pub(super) resource: Resource,
    pub(super) shape: Shape,
    /// Arrivals a second over all pools. With `None`, a task is always waiting.
    pub(super) rate: Option<f64>,
    /// Arrivals a second of another key's tasks, which sleep for [`QUICK`] and go first.
    pub(super) quick_rate: f64,
}

pub(super) const QUICK: f64 = 0.001;

#[derive(Clone, Copy, Debug)]
pub(super) enum Resource {
    /// This many servers, with one line before them.
    Servers(usize),
    /// This many servers, and an error for whoever finds none free.
    Rejecting(usize),
    /// The process's own CPUs, shared equally.
    Cpus,
    /// This many CPUs of another machine, shared equally.
    Shared(usize),
    /// Gains ever less from more users, and loses beyond this many: the universal scalability law.
    Contended(usize),
    /// Beyond this many users, its throughput falls as one over their number. A task stays as slow
    /// as it was when it began.
    Thrashing(usize),
}

/// A distribution of times with mean 1.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Constant,
    Exponential,
    Pareto,
    /// One in 100 takes 200 times as long.
    RareLong,
}

impl Work {
    pub(super) fn sleeping(sleep: f64, shape: Shape) -> Self {
        Self {
            sleep,
            ..Self::using(Resource::Shared(usize::MAX), 0.0, shape)
        }
    }

    pub(super) fn using(resource: Resource, service: f64, shape: Shape) -> Self {
        Self {
            sleep: 0.0,
            service,
            resource,
            shape,
            rate: None,
            quick_rate: 0.0,
        }
    }

    pub(super) fn after_sleeping(self, sleep: f64) -> Self {
        Self { sleep, ..self }
    }

    pub(super) fn at_rate(self, rate: f64) -> Self {
        Self {
            rate: Some(rate),
            ..self
        }
    }

    /// The mean run time of a task that runs alone.
    pub(super) fn run_time(&self) -> f64 {
        self.sleep + self.service
    }

    /// The best throughput of any fixed count up to `max`, and the least count that gives 97% of it.
    pub(super) fn best_and_knee(&self, max: usize) -> (f64, f64) {
        let throughputs: Vec<f64> = (1..=max).map(|count| self.throughput(count)).collect();
        let best = throughputs.iter().copied().fold(0.0, f64::max);
        let knee = throughputs.iter().position(|&x| x >= 0.97 * best).unwrap() + 1;
        (best, knee as f64)
    }

    /// The throughput of a fixed count of threads, from the birth-death chain of the number that
    /// use the resource.
    fn throughput(&self, threads: usize) -> f64 {
        let served = |users| self.resource.capacity(users) / self.service;
        let throughput = if self.service == 0.0 {
            threads as f64 / self.sleep
        } else if self.sleep == 0.0 {
            served(threads)
        } else {
            // The chance of the latest state among those so far, and their mean throughput.
            let (mut chance, mut mean) = (1.0, 0.0);
            for users in 1..=threads {
                let odds = chance * (threads - users + 1) as f64 / self.sleep / served(users);
                chance = odds / (1.0 + odds);
                mean += chance * (served(users) - mean);
            }
            mean
        };
        throughput.min(self.rate.unwrap_or(f64::INFINITY))
    }
}

impl Resource {
    /// The seconds of service that it gives each second to this many users together.
    pub(super) fn capacity(self, users: usize) -> f64 {
        let n = users as f64;
        match self {
            Self::Servers(count) | Self::Rejecting(count) | Self::Shared(count) => {
                users.min(count) as f64
            }
            Self::Cpus => users.min(CPUS) as f64,
            Self::Contended(peak) => n / (1.0 + n * (n - 1.0) / (peak * peak) as f64),
            Self::Thrashing(peak) => n.min((peak * peak) as f64 / n),
        }
    }
}

impl Shape {
    pub(super) fn draw(self, rng: &mut Rng) -> f64 {
        let uniform = 1.0 - rng.f64();
        match self {
            Self::Constant => 0.95 + 0.1 * uniform,
            Self::Exponential => -uniform.ln(),
            Self::Pareto => uniform.powf(-1.0 / 1.5).min(1000.0) / 2.937,
            Self::RareLong => (if uniform < 0.01 { 200.0 } else { 1.0 }) / 2.99,
        }
    }
}
