//! What tasks share besides the pool, and so what limits the use of more threads.

/// The CPUs of a simulated process.
pub const CPUS: usize = 2;

/// A resource that tasks use for a part of their run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Downstream {
    /// This many servers, with one line before them.
    Servers(usize),
    /// This many connections behind a mutex, which is not fair: a thread that gives one back can take
    /// it again before a waiting one has woken.
    Unfair(usize),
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

impl Downstream {
    /// Serves any number at once.
    pub const UNLIMITED: Self = Self::Shared(usize::MAX);

    /// The seconds of service that it gives each second to this many users together.
    pub fn capacity(self, users: usize) -> f64 {
        let n = users as f64;
        match self {
            Self::Servers(count)
            | Self::Unfair(count)
            | Self::Rejecting(count)
            | Self::Shared(count) => users.min(count) as f64,
            Self::Cpus => users.min(CPUS) as f64,
            Self::Contended(peak) => n / (1.0 + n * (n - 1.0) / (peak * peak) as f64),
            Self::Thrashing(peak) => n.min((peak * peak) as f64 / n),
        }
    }

    /// The tasks a second of so many busy `threads`, whose tasks `sleep` and then need `service`.
    /// It follows from the birth-death chain of the number that use the resource.
    pub fn throughput(self, threads: usize, sleep: f64, service: f64) -> f64 {
        let served = |users| self.capacity(users) / service;
        if service == 0.0 {
            return threads as f64 / sleep;
        }
        if sleep == 0.0 {
            return served(threads);
        }
        // The chance of the latest state among those so far, and their mean throughput.
        let mut chance = 1.0;
        let mut mean = 0.0;
        for users in 1..=threads {
            let odds = chance * (threads - users + 1) as f64 / sleep / served(users);
            chance = odds / (1.0 + odds);
            mean += chance * (served(users) - mean);
        }
        mean
    }
}
