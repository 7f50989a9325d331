//! The steady workloads. All but the first offer more than can be served.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use sluicegate_bench::RunTimes::{self, Bimodal, Constant, Exponential, Lognormal};
use sluicegate_bench::{Traffic, cores};

use crate::downstream::{
    connections, contended, lock, rate_limited, rejecting, servers, sleep, thrashing, two_services,
};
use crate::real::{Database, hash, time_alone, transaction};
use crate::trial::Job;

/// The run time of the tasks that only wait.
pub(crate) const UNIT: Duration = Duration::from_millis(25);

type Make = fn() -> Result<Workload>;

pub(crate) const ALL: &[(&str, Make)] = &[
    ("Sleep", || {
        waiting(40.0, Exponential, sleep).map(|it| it.slower_by(2))
    }),
    ("16 servers", || {
        waiting(24.0, Exponential, || servers(|_| 16))
    }),
    ("16 servers, heavy tail", || {
        waiting(24.0, Lognormal(1.5), || servers(|_| 16))
    }),
    ("16 servers, errors beyond", || {
        waiting(24.0, Exponential, || rejecting(16.0))
    }),
    ("32 servers, 4 replicas", || {
        let workload = waiting(48.0, Exponential, || servers(|_| 32))?;
        Ok(Workload {
            replicas: 4,
            ..workload.slower_by(2)
        })
    }),
    ("Gradual collapse", || {
        waiting(20.0, Exponential, || contended(24.0))
    }),
    ("Gradual collapse, 4 replicas", || {
        let workload = waiting(26.0, Exponential, || contended(32.0))?;
        Ok(Workload {
            replicas: 4,
            ..workload
        })
    }),
    ("Sharp collapse", || {
        waiting(24.0, Constant, || thrashing(16.0))
    }),
    ("A lock", || waiting(8.0, Constant, lock)),
    ("16 connections behind a mutex", || {
        waiting(48.0, Constant, || connections(16))
    }),
    ("Hashing", || {
        Ok(computing(time_alone(hash), 1.0, || hash_then_sleep(0.0)))
    }),
    ("Hashing, then sleep", || {
        Ok(computing(4 * time_alone(hash), 0.25, || {
            hash_then_sleep(0.75)
        }))
    }),
    ("PostgreSQL", postgresql),
    // The controller was not tuned on these two.
    ("Held out: two services, clumps", || {
        let mut workload = waiting(
            44.0,
            Bimodal {
                slow: 0.1,
                ratio: 8.0,
            },
            two_services,
        )?;
        workload.traffic.largest_clump = 9;
        Ok(workload.slower_by(2))
    }),
    ("Held out: a rate limit", || {
        waiting(28.0, Lognormal(0.7), || rate_limited(20.0))
    }),
];

pub(crate) struct Workload {
    /// The mean run time of a task that runs alone.
    pub(crate) unit: Duration,
    pub(crate) traffic: Traffic,
    /// Makes the job of one trial, with a downstream of its own.
    pub(crate) job: Box<dyn Fn() -> Job>,
    pub(crate) replicas: usize,
    /// Whether it needs the CPUs, so that its trials must take turns.
    pub(crate) computes: bool,
}

impl Workload {
    /// Spares the CPUs where there are many requests to a run time.
    fn slower_by(self, factor: u32) -> Self {
        Self {
            unit: self.unit * factor,
            ..self
        }
    }
}

fn waiting(rate: f64, run_times: RunTimes, job: fn() -> Job) -> Result<Workload> {
    let traffic = Traffic::poisson(rate, run_times);
    let job = Box::new(job);
    Ok(Workload {
        unit: UNIT,
        traffic,
        job,
        replicas: 1,
        computes: false,
    })
}

/// Offers twice what the CPUs can do, for tasks that compute for this share of their time.
fn computing(unit: Duration, share: f64, job: impl Fn() -> Job + 'static) -> Workload {
    let traffic = Traffic::poisson(2.0 * cores() as f64 / share, Exponential);
    Workload {
        unit,
        traffic,
        job: Box::new(job),
        replicas: 1,
        computes: true,
    }
}

fn hash_then_sleep(sleep: f64) -> Job {
    Arc::new(move |timer, arrival| {
        hash();
        timer.sleep(sleep * arrival.work);
        true
    })
}

fn postgresql() -> Result<Workload> {
    let database = Arc::new(Database::start()?);
    let mut client = database.connect()?;
    transaction(&mut client)?;
    let unit = time_alone(|| _ = transaction(&mut client));
    Ok(computing(unit, 1.0, move || database.job()))
}
