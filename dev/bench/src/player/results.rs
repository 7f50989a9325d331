//! Finding the trials that a report needs, and playing them in batches that the machine can carry.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use scenes::{Arrivals, History, Scene};

use super::{Contestant, SendingDelay, play};
use crate::process_cpu;

/// The tasks a second that two cores carry with room to spare.
pub const DEFAULT_RATE: usize = 40_000;

/// The histories that a report draws on.
#[derive(Debug, Default)]
pub struct Results(RefCell<Vec<Trial>>);

#[derive(Debug)]
struct Trial {
    scene: Scene,
    contestant: Contestant,
    history: Rc<History>,
}

impl Results {
    /// How `contestant` played `scene`. To ask twice costs one trial.
    pub fn of(&self, scene: &Scene, contestant: Contestant) -> Rc<History> {
        let mut trials = self.0.borrow_mut();
        let is_same = |it: &&Trial| it.contestant == contestant && it.scene == *scene;
        if let Some(trial) = trials.iter().find(is_same) {
            return Rc::clone(&trial.history);
        }
        trials.push(Trial {
            scene: scene.clone(),
            contestant,
            history: Rc::default(),
        });
        Rc::default()
    }
}

/// Calls `report` twice: with empty histories, to learn which trials it asks for, and again once
/// they have been played. Trials run together up to about `rate` tasks a second.
pub fn measure<R>(rate: usize, report: impl Fn(&Results) -> R) -> Result<(R, SendingDelay)> {
    let mut results = Results::default();
    report(&results);

    let batches = batches(results.0.get_mut(), rate as f64);
    let count = batches.len();
    let mut delay = SendingDelay::default();
    for (batch, number) in batches.into_iter().zip(1..) {
        let began = Instant::now();
        let cpu = process_cpu();
        let servers = batch
            .iter()
            .map(|it| Ok((&it.scene, it.contestant.start(&it.scene)?)));
        let played = play(servers.collect::<Result<_>>()?)?;
        delay = delay.max(played.delay);
        for (trial, history) in batch.into_iter().zip(played.histories) {
            trial.history = Rc::new(history);
        }
        let cores = (process_cpu() - cpu).div_duration_f64(began.elapsed());
        eprintln!("batch {number} of {count} used {cores:.1} cores");
    }
    Ok((report(&results), delay))
}

/// A batch lasts as long as its longest trial, so the long ones are put together.
fn batches(trials: &mut [Trial], rate: f64) -> Vec<Vec<&mut Trial>> {
    trials.sort_by(|a, b| b.scene.length.total_cmp(&a.scene.length));
    let mut batches: Vec<(f64, Vec<_>)> = Vec::new();
    for trial in trials {
        let cost = cost(trial);
        match batches.iter_mut().find(|(total, _)| total + cost <= rate) {
            Some((total, batch)) => {
                *total += cost;
                batch.push(trial);
            }
            None => batches.push((cost, vec![trial])),
        }
    }
    batches.into_iter().map(|(_, batch)| batch).collect()
}

/// A trial's use of the CPU, roughly, in tasks a second.
fn cost(
    Trial {
        scene, contestant, ..
    }: &Trial,
) -> f64 {
    // Most contestants refuse the excess at once, which is cheaper than to let it wait.
    let tasks_for_a_call = match contestant {
        Contestant::Bare | Contestant::Semaphore => 0.3,
        _ => 0.1,
    };
    let calls = scene.calls();
    let of_source = |(index, source): (usize, &scenes::Source)| {
        let rate = match source.arrivals {
            Arrivals::Clients { count, think } => count as f64 / (source.run + think),
            _ => calls.iter().filter(|call| call.source == index).count() as f64 / scene.length,
        };
        let tasks = (rate * source.tasks() as f64).min(scene.workers as f64 / source.run);
        tasks + tasks_for_a_call * rate
    };
    scene.sources.iter().enumerate().map(of_source).sum()
}
