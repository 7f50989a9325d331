//! The fair queue on its own, driven call by call.

mod memory;
mod random;
mod rules;

use super::*;
use crate::time::NEVER;
use Priority::Normal;
use std::collections::BTreeMap;

const MS: Nanos = 1_000_000;

/// A fair queue, and the counts that a pool keeps beside it.
struct Rig {
    fair: Fair,
    pool: PoolView,
    room: usize,
    queued: BTreeMap<u64, (Option<u64>, Flow)>,
    last_id: u64,
}

impl Rig {
    fn new(workers: usize, capacity: usize, max_per_key: Option<usize>) -> Self {
        Self {
            fair: Fair::new(max_per_key),
            pool: PoolView {
                now: 0,
                workers,
                running: 0,
                capacity,
                typical_run_time: None,
            },
            room: workers + capacity,
            queued: BTreeMap::new(),
            last_id: 0,
        }
    }

    fn flow(&mut self, key: Option<u64>, priority: Priority) -> Flow {
        self.fair.flow(key.map(Key::from).as_ref(), priority)
    }

    fn admits(&mut self, flow: Flow) -> bool {
        let standing = self.fair.standing(&self.pool, flow, 1, self.room);
        standing.position <= standing.last_position
    }

    fn ask(&mut self, key: Option<u64>, priority: Priority) -> Option<u64> {
        let flow = self.flow(key, priority);
        if !self.admits(flow) {
            self.fair.refused(&self.pool, flow);
            return None;
        }
        self.last_id += 1;
        self.fair.push(&self.pool, flow, self.last_id);
        self.queued.insert(self.last_id, (key, flow));
        self.room -= 1;
        Some(self.last_id)
    }

    /// Returns how many of `count` were accepted.
    fn submit(&mut self, key: u64, count: usize) -> usize {
        (0..count)
            .filter_map(|_| self.ask(Some(key), Normal))
            .count()
    }

    fn start(&mut self, id: u64) -> Charge {
        let (_, flow) = self.queued.remove(&id).unwrap();
        let charge = self.fair.start(&self.pool, flow, Some(id));
        self.pool.running += 1;
        charge
    }

    fn start_all(&mut self) -> Vec<Charge> {
        let mut charges = Vec::new();
        while let Some((_, id)) = self.fair.next(&self.pool).filter(|_| self.pool.idle() > 0) {
            charges.push(self.start(id));
        }
        charges
    }

    fn end(&mut self, charge: Charge, run: Nanos) {
        self.fair.end(&self.pool, charge, run);
        self.pool.running -= 1;
        self.room += 1;
    }

    /// Runs what is queued, one task after another, and returns the ids in that order.
    fn drain(&mut self, run: Nanos) -> Vec<u64> {
        let mut order = Vec::new();
        while let Some((_, id)) = self.fair.next(&self.pool) {
            let charge = self.start(id);
            self.pool.now += run;
            self.end(charge, run);
            order.push(id);
        }
        order
    }

    fn run(&mut self, key: u64, count: usize, run: Nanos) {
        for _ in 0..count {
            assert_eq!(self.submit(key, 1), 1);
            self.drain(run);
        }
    }
}
