//! Random calls, checked against a plain list of the tasks.

use super::*;
use fastrand::Rng;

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
        let mut rig = Rig::new(rng.usize(1..9), rng.usize(..30), max_per_key);
        let mut running = Vec::new();
        for _ in 0..1500 {
            rig.pool.now += rng.u64(..MS);
            let any_queued = rng.choice(rig.queued.iter()).map(|(id, task)| (*id, *task));
            match (rng.u8(..16), any_queued) {
                (0..5, _) => {
                    let empty = rig.queued.is_empty() && running.is_empty();
                    let id = rig.ask(rng.u64(..4).checked_sub(1), Priority::ALL[rng.usize(..3)]);
                    assert!(id.is_some() || !empty);
                }
                (5, Some((id, (_, flow)))) => {
                    rig.fair.remove(&rig.pool, flow, id);
                    rig.queued.remove(&id);
                    rig.room += 1;
                }
                (6, Some((id, (key, flow)))) if rig.fair.may_start_now(flow, Some(id)) => {
                    running.push((key, rig.start(id)));
                }
                (7, Some((_, (_, flow)))) => {
                    let victim = rig.fair.victim(&rig.pool, flow).unwrap();
                    assert!(rig.queued[&victim].1.rank() >= flow.rank());
                }
                (8, _) => rig.pool.workers = rng.usize(1..9),
                (9..13, _) if rig.pool.idle() > 0 => {
                    if let Some((_, id)) = rig.fair.next(&rig.pool) {
                        running.push((rig.queued[&id].0, rig.start(id)));
                    }
                }
                (13.., _) if !running.is_empty() => {
                    let (key, charge) = running.swap_remove(rng.usize(..running.len()));
                    rig.end(charge, rng.u64(..MS) * if key < Some(2) { 1 } else { 500 });
                    rig.pool.typical_run_time = Some(MS);
                }
                _ => {}
            }
            check_against_list(&rig, &running, max_per_key.unwrap_or(usize::MAX));
            let startable = rig.fair.ready().min(rig.pool.idle());
            held_back += startable.saturating_sub(rig.fair.runnable(&rig.pool));
        }
        running
            .into_iter()
            .for_each(|(_, charge)| rig.end(charge, MS));
        rig.drain(MS);
        assert!(rig.queued.is_empty());
    }
    assert!(held_back > 0, "no seed reached the rules for holding back");
}
