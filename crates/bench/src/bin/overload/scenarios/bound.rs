//! Work that nobody gives up on gets exactly the threads and the queue, whatever came before.

use std::sync::{Arc, RwLock};
use std::thread;

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::join_all;
use sluicegate::Handle;

use super::script::{Calls, NO_LIMIT, clock, out_of, served};
use super::{Scenario, Setup};
use crate::contestants::{QUEUE, Server, pool, without_deadlines};

pub(super) const ALL: &[Scenario] = &[
    Scenario::new("places for execute, new pool", |setup| {
        let pool = pool(setup.workers).build()?;
        Ok(places(setup, &pool, Form::Execute))
    }),
    Scenario::new("places for run, new pool", |setup| {
        let pool = pool(setup.workers).build()?;
        Ok(places(setup, &pool, Form::Run))
    }),
    Scenario::new("places for execute, just after an overload", |setup| {
        let (pool, _server) = overloaded(setup)?;
        Ok(places(setup, &pool, Form::Execute))
    }),
    Scenario::new("places for run, after 3 s of rest", |setup| {
        after_three_seconds(setup, 0.0)
    }),
    Scenario::new("places for run, after 3 s of patient 2x", |setup| {
        after_three_seconds(setup, 2.0)
    }),
];

const WORK: f64 = 15.0;

#[derive(Clone, Copy)]
enum Form {
    Execute,
    Run,
}

/// A pool whose last impatient caller has just gone, after 5 s at 5x.
fn overloaded(setup: Setup) -> Result<(Handle, Server)> {
    let pool = pool(setup.workers).build()?;
    let (handle, server) = (pool.handle(), without_deadlines(pool));
    let calls = Calls::new(setup.stream(5.0, WORK, 0.0..5_000.0), 20.0 * WORK);
    served(&server, &[], &calls)?;
    Ok((handle, server))
}

fn after_three_seconds(setup: Setup, load: f64) -> Result<String> {
    let (pool, server) = overloaded(setup)?;
    let patient = Calls::new(setup.stream(load, WORK, 0.0..2_900.0), NO_LIMIT);
    let clock = clock();
    thread::scope(|scope| {
        let traffic = scope.spawn(|| served(&server, &[], &patient));
        clock.sleep_until(3_000.0);
        let places = places(setup, &pool, Form::Run);
        traffic.join().expect("no panic").map(|_| places)
    })
}

/// The most tasks that the pool holds when it is offered far more, none of which can end yet.
fn places(setup: Setup, pool: &Handle, form: Form) -> String {
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write();
    let (mut accepted, mut most) = (Vec::new(), 0);
    for _ in 0..2 * (setup.workers + QUEUE) {
        let gate = Arc::clone(&gate);
        let task = move || drop(gate.read());
        match form {
            Form::Execute => _ = pool.execute(task),
            Form::Run => {
                let mut run = Box::pin(pool.run(task));
                if (&mut run).now_or_never().is_none() {
                    accepted.push(run);
                }
            }
        }
        let stats = pool.stats();
        most = most.max(stats.queued + stats.active);
    }
    drop(closed);
    futures_executor::block_on(join_all(accepted));
    out_of(most, setup.workers + QUEUE)
}
