use super::keys::IDLE_KEYS;
use super::*;
use crate::time::NEVER;
use Priority::{High, Low, Normal};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::time::Duration;

const MS: Nanos = 1_000_000;
const PATIENT: Ask = Ask {
    time_left: NEVER,
    adaptive: false,
};

/// A fair queue, and the counts that a pool keeps beside it.
struct Rig {
    fair: Fair,
    pool: PoolView,
    queued: BTreeMap<u64, (Option<u64>, Flow)>,
    last_id: u64,
}

impl Rig {
    fn new(workers: usize, capacity: usize, max_per_key: Option<usize>) -> Self {
        let free_places = workers + capacity;
        Self {
            fair: Fair::new(max_per_key),
            pool: PoolView {
                now: 0,
                workers,
                running: 0,
                capacity,
                free_places,
                typical_run_time: None,
            },
            queued: BTreeMap::new(),
            last_id: 0,
        }
    }

    fn flow(&mut self, key: Option<u64>, priority: Priority) -> Flow {
        self.fair.flow(key.map(Key::from).as_ref(), priority)
    }

    fn ask(&mut self, key: Option<u64>, priority: Priority, ask: Ask) -> Option<u64> {
        let flow = self.flow(key, priority);
        if !self.fair.admits(&self.pool, flow, ask) {
            self.fair.refused(&self.pool, flow, ask.adaptive);
            return None;
        }
        self.last_id += 1;
        self.fair.push(&self.pool, flow, self.last_id);
        self.queued.insert(self.last_id, (key, flow));
        self.pool.free_places -= 1;
        Some(self.last_id)
    }

    /// Returns how many of `count` were accepted.
    fn submit(&mut self, key: u64, count: usize) -> usize {
        (0..count)
            .filter_map(|_| self.ask(Some(key), Normal, PATIENT))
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
        self.pool.free_places += 1;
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

#[test]
fn keys_take_turns() {
    let mut rig = Rig::new(1, 100, None);
    rig.submit(1, 3);
    rig.submit(2, 3);
    assert_eq!(rig.drain(MS), [1, 4, 2, 5, 3, 6]);
}

#[test]
fn a_long_uncontended_task_leaves_its_priority_no_debt() {
    let mut rig = Rig::new(1, 100, None);
    rig.run(1, 1, 10_000 * MS);
    for priority in [Low, Normal, High] {
        rig.ask(None, priority, PATIENT);
    }
    assert_eq!(rig.drain(MS), [4, 3, 2]);
}

#[test]
fn a_key_alone_gets_most_of_the_queue_and_leaves_room_for_another() {
    for capacity in [0, 1, 4, 7, 16, 200, 5000] {
        let mut rig = Rig::new(4, capacity, None);
        let queued = rig.submit(1, 10_000) - 4;
        assert!(4 * queued >= 3 * capacity, "{queued} of {capacity}");
        assert_eq!(rig.submit(2, 1) == 1, capacity >= 4, "{capacity}");
    }
}

#[test]
fn an_allowance_is_honoured_however_its_tasks_are_spread_over_flows() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let max_per_key = rng.bool().then_some(1);
        let mut rig = Rig::new(rng.usize(1..20), rng.usize(2..400), max_per_key);
        rig.run(0, 20, 10 * MS);
        let (allowance, keys) = (rig.fair.allowance(&rig.pool), rng.u64(1..6));
        assert_eq!(allowance.tasks, rig.pool.capacity / 2);
        let ask = Ask {
            time_left: allowance.least_time_left,
            adaptive: true,
        };
        for _ in 0..allowance.tasks {
            let (key, priority) = (rng.u64(..keys), Priority::ALL[rng.usize(..3)]);
            assert!(rig.ask(Some(key), priority, ask).is_some(), "seed {seed}");
        }
        assert_eq!(rig.fair.allowance(&rig.pool).tasks, 0);
    }
}

#[test]
fn there_is_no_allowance_from_a_flood_until_the_pool_has_rested() {
    let impatient = Ask {
        time_left: NEVER,
        adaptive: true,
    };
    let mut rig = Rig::new(1, 64, None);
    for _ in 0..100 {
        while rig.ask(Some(1), Low, impatient).is_some() {}
        let charge = rig.start_all().remove(0);
        rig.pool.now += MS;
        rig.end(charge, MS);
    }
    rig.drain(MS);
    assert_eq!(rig.fair.allowance(&rig.pool).tasks, 0);
    rig.pool.now += 1000 * MS;
    // The flood's priority is never seen again.
    rig.run(2, 1, MS);
    assert_eq!(rig.fair.allowance(&rig.pool).tasks, 32);
}

#[test]
fn a_key_cannot_reserve_the_whole_queue() {
    let mut rig = Rig::new(2, 32, None);
    let flow = rig.flow(Some(1), Normal);
    while rig.fair.admits(&rig.pool, flow, PATIENT) {
        rig.fair.reserve(flow);
        rig.pool.free_places -= 1;
    }
    assert_eq!(rig.submit(2, 3), 3);
    rig.drain(MS);
    rig.fair.unreserve(flow);
    rig.pool.free_places += 1;
    assert_eq!(rig.submit(1, 5), 3);
}

#[test]
fn the_last_places_are_for_higher_priorities() {
    let mut rig = Rig::new(1, 64, None);
    let mut keys = 0..;
    let accepted = [Low, Normal, High].map(|priority| {
        keys.by_ref()
            .take(100)
            .filter_map(|key| rig.ask(Some(key), priority, PATIENT))
            .count()
    });
    assert_eq!(accepted, [57, 4, 4]);
}

#[test]
fn a_flooding_priority_leaves_places_for_another() {
    let mut rig = Rig::new(1, 1000, None);
    let mut submit = |priority, count| {
        (0..count)
            .filter_map(|_| rig.ask(None, priority, PATIENT))
            .count()
    };
    assert_eq!(submit(High, 100), 100);
    submit(Low, 1000);
    assert!(submit(High, 1000) > 50);
}

#[test]
fn a_flooder_that_rests_is_forgiven() {
    let mut rig = Rig::new(2, 200, None);
    rig.submit(1, 1000);
    rig.drain(MS);
    rig.submit(1, 1000);
    let flow = rig.flow(Some(1), Normal);
    rig.queued
        .clone()
        .into_keys()
        .for_each(|id| rig.fair.remove(&rig.pool, flow, id));
    rig.pool.free_places = 202;
    assert!(rig.fair.would_be_heavy(&rig.pool, flow));
    rig.pool.now += 100 * MS;
    rig.submit(1, 50);
    assert!(!rig.fair.would_be_heavy(&rig.pool, flow));
}

#[test]
fn only_a_known_cost_refuses_a_task_for_its_deadline() {
    let hurried = Ask {
        time_left: 25 * MS,
        adaptive: true,
    };
    let accepted = |rig: &mut Rig, key| {
        let count = (0..20)
            .filter_map(|_| rig.ask(Some(key), Normal, hurried))
            .count();
        rig.drain(10 * MS);
        count
    };
    let mut rig = Rig::new(1, 200, None);
    rig.run(1, 20, 10 * MS);
    assert_eq!(accepted(&mut rig, 1), 3);
    rig.pool.typical_run_time = Some(10 * MS);
    assert_eq!(accepted(&mut rig, 2), 20);
    // After a rest, the key's own estimate is no better than the pool's.
    rig.pool.typical_run_time = None;
    assert_eq!(accepted(&mut rig, 1), 20);
}

#[test]
fn another_key_s_quick_tasks_do_not_hide_a_known_cost() {
    let hurried = Ask {
        time_left: 250 * MS,
        adaptive: true,
    };
    let mut rig = Rig::new(1, 64, None);
    rig.run(1, 20, 100 * MS);
    rig.run(2, 1000, MS / 100);
    let accepted = (0..20).filter_map(|_| rig.ask(Some(1), Normal, hurried));
    assert_eq!(accepted.count(), 3);
}

#[test]
fn a_slow_key_cannot_queue_into_the_places_of_workers_that_are_kept_from_it() {
    let mut rig = Rig::new(8, 16, None);
    rig.run(2, 20, 100 * MS);
    rig.run(1, 2000, MS);
    let mut running = Vec::new();
    while rig.submit(2, 1) == 1 {
        running.extend(rig.start_all());
    }
    assert!(running.len() < 8);
    assert_eq!(rig.queued.len(), 12);
}

#[test]
fn a_slow_first_run_is_soon_forgotten() {
    let mut rig = Rig::new(1, 200, None);
    rig.run(1, 1, 10_000 * MS);
    rig.run(1, 10, 2 * MS);
    let flow = rig.flow(Some(1), Normal);
    assert_eq!(rig.fair.expected_run_time(&rig.pool, flow), Some(2 * MS));
}

#[test]
fn an_unknown_key_is_held_back_until_quick_tasks_stop_coming() {
    let mut rig = Rig::new(8, 200, None);
    rig.run(1, 500, MS);
    rig.submit(2, 20);
    let mut running = rig.start_all();
    assert_eq!((running.len(), rig.fair.held_back(&rig.pool)), (7, 1));
    // Nothing spoke against the first.
    assert!(!running[0].is_slow() && running[1].is_slow());
    while rig.fair.held_back(&rig.pool) > 0 {
        rig.pool.now = rig.fair.next_change(&rig.pool);
        running.extend(rig.start_all());
    }
    assert_eq!(running.len(), 8);
    assert!(rig.pool.now < 2000 * MS);
}

#[test]
fn a_key_is_not_held_back_for_its_own_quick_tasks() {
    let mut rig = Rig::new(8, 200, None);
    rig.run(1, 500, MS);
    for _ in 0..10 {
        rig.submit(1, 100);
        let running = rig.start_all();
        assert_eq!(running.len(), 8);
        rig.pool.now += 50 * MS;
        running
            .into_iter()
            .for_each(|charge| rig.end(charge, 50 * MS));
    }
}

#[test]
fn a_flooder_evicts_only_its_own_tasks() {
    let mut rig = Rig::new(1, 16, None);
    let (quiet, high) = (
        rig.ask(Some(1), Normal, PATIENT),
        rig.ask(Some(1), High, PATIENT),
    );
    assert_eq!((quiet, high), (Some(1), Some(2)));
    rig.submit(2, 100);
    let mut victim = |key, priority| {
        let flow = rig.flow(Some(key), priority);
        rig.fair.victim(&rig.pool, flow)
    };
    assert_eq!(
        [victim(2, Normal), victim(3, Normal), victim(3, High)],
        [Some(3); 3]
    );
    assert_eq!(victim(3, Low), None);
}

#[test]
fn stats_name_the_busiest_keys_and_the_most_refused() {
    let mut rig = Rig::new(1, 16, None);
    (0..100).for_each(|key| rig.run(key, 1, (key + 1) * MS));
    let queued = rig.submit(500, 100);
    let (priorities, keys) = rig.fair.stats(rig.pool.now);
    let normal = &priorities[1];
    assert_eq!(
        (normal.started, normal.queued, normal.refused),
        (100, queued, 100 - queued as u64)
    );
    assert_eq!(normal.busy, Duration::from_millis(5050));
    let named: Vec<_> = keys.iter().map(|stats| stats.key.clone()).collect();
    assert_eq!(named, [99, 98, 97, 96, 95, 94, 93, 92, 500].map(Key::from));
    assert_eq!((keys[8].queued, keys[8].refused), (queued, normal.refused));
    assert_eq!(rig.fair.stats(rig.pool.now + 600_000 * MS).1, []);
}

#[test]
fn a_key_that_keeps_coming_outlasts_many_that_come_once() {
    let mut rig = Rig::new(1, 16, None);
    rig.run(0, 1, MS);
    for key in 1..5 * IDLE_KEYS as u64 {
        rig.run(key, 1, MS);
        if key % 500 == 0 {
            let flow = rig.flow(Some(0), Normal);
            assert_eq!(rig.fair.keys[flow].cost.mean(), Some(MS));
        }
    }
}

fn assert_memory_is_flat(keys: u64) {
    let mut rig = Rig::new(1, 64, None);
    let mut run = |keys: std::ops::Range<u64>| {
        for key in keys {
            if rig.submit(key, 1) == 0 {
                rig.drain(MS);
            }
        }
        rig.drain(MS);
    };
    run(0..10_000);
    let grown = allocation_counter::measure(|| run(10_000..keys)).bytes_max;
    // The hash table may double once more, to make room for the marks that removals leave.
    assert!(grown < 256 << 10, "{grown} bytes");
    assert!(rig.fair.keys.slots().len() < 2 * IDLE_KEYS);
}

#[test]
fn memory_is_flat_over_many_keys() {
    assert_memory_is_flat(50_000);
}

#[test]
#[ignore = "slow in a debug build"]
fn memory_is_flat_over_millions_of_keys() {
    assert_memory_is_flat(10_000_000);
}

/// Checks every answer of the queue against a plain list of its tasks.
fn check_against_list(rig: &Rig, running: &[(Option<u64>, Charge)], most: usize) {
    let running_of = |key| running.iter().filter(|task| task.0 == key).count();
    let mut room = BTreeMap::new();
    let mut within_limits = 0;
    for (&id, &(key, flow)) in &rig.queued {
        let oldest = !room.contains_key(&key);
        let allowed = key.is_none() || (running_of(key) < most && (most > 1 || oldest));
        assert_eq!(rig.fair.may_start_now(flow, Some(id)), allowed);
        let room = room
            .entry(key)
            .or_insert(key.map_or(usize::MAX, |_| most - running_of(key)));
        within_limits += usize::from(*room > 0);
        *room = room.saturating_sub(1);
    }
    let ready = Tier::ALL.map(|tier| rig.fair.ready_tasks(tier));
    assert_eq!(ready.iter().sum::<usize>(), within_limits);

    let next = rig.fair.next(&rig.pool);
    assert_eq!(next.is_some(), rig.fair.runnable(&rig.pool) > 0);
    if let Some((flow, id)) = next {
        assert!(rig.fair.may_start_now(flow, Some(id)));
        assert_eq!(
            rig.queued
                .iter()
                .find(|task| task.1.1 == flow)
                .map(|task| *task.0),
            Some(id)
        );
    } else if within_limits > 0 {
        // Held back: a task is running, and the hold has an end.
        assert!(!running.is_empty());
        assert!((rig.pool.now + 1..NEVER).contains(&rig.fair.next_change(&rig.pool)));
    }

    let priorities = rig.fair.stats(rig.pool.now).0;
    assert_eq!(
        priorities.iter().map(|stats| stats.queued).sum::<usize>(),
        rig.queued.len()
    );
    assert_eq!(
        priorities.iter().map(|stats| stats.running).sum::<usize>(),
        running.len()
    );
}

#[test]
fn random_calls_keep_order_and_limits_and_strand_nothing() {
    let mut held_back = 0;
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let max_per_key = [None, Some(1), Some(2)][seed as usize % 3];
        let mut rig = Rig::new(rng.usize(1..6), rng.usize(..30), max_per_key);
        let mut running = Vec::new();
        for _ in 0..1500 {
            rig.pool.now += rng.u64(..MS);
            let any_queued = rng.choice(rig.queued.iter()).map(|(id, task)| (*id, *task));
            match (rng.u8(..16), any_queued) {
                (0..5, _) => {
                    let ask = Ask {
                        time_left: [NEVER, 50 * MS][rng.usize(..2)],
                        adaptive: rng.bool(),
                    };
                    let empty = rig.queued.is_empty() && running.is_empty();
                    let id = rig.ask(
                        rng.u64(..4).checked_sub(1),
                        Priority::ALL[rng.usize(..3)],
                        ask,
                    );
                    assert!(id.is_some() || !empty);
                }
                (5, Some((id, (_, flow)))) => {
                    rig.fair.shed(flow);
                    rig.fair.remove(&rig.pool, flow, id);
                    rig.queued.remove(&id);
                    rig.pool.free_places += 1;
                }
                (6, Some((id, (key, flow)))) if rig.fair.may_start_now(flow, Some(id)) => {
                    running.push((key, rig.start(id)));
                }
                (7, Some((_, (_, flow)))) => {
                    let victim = rig.fair.victim(&rig.pool, flow).unwrap();
                    assert!(rig.queued[&victim].1.rank() >= flow.rank());
                }
                (8, _) => rig.pool.workers = rng.usize(1..6),
                (9..13, _) if rig.pool.idle() > 0 => {
                    if let Some((_, id)) = rig.fair.next(&rig.pool) {
                        running.push((rig.queued[&id].0, rig.start(id)));
                    }
                }
                (13.., _) if !running.is_empty() => {
                    let (key, charge) = running.swap_remove(rng.usize(..running.len()));
                    rig.end(charge, rng.u64(..MS) * if key < Some(1) { 1 } else { 50 });
                    rig.pool.typical_run_time = Some(MS);
                }
                _ => {}
            }
            check_against_list(&rig, &running, max_per_key.unwrap_or(usize::MAX));
            held_back += rig.fair.held_back(&rig.pool);
        }
        running
            .into_iter()
            .for_each(|(_, charge)| rig.end(charge, MS));
        rig.drain(MS);
        assert!(rig.queued.is_empty());
    }
    assert!(held_back > 0, "no seed reached the rules for holding back");
}
