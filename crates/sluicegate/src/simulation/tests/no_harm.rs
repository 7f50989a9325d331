//! Random scenes, each played in every way beside a dumb pool.

use super::*;
use std::ops::Range;

/// What `spawn_blocking` behind a semaphore does: it knows no key, request or deadline.
fn play_semaphore(scene: &Scene) -> History {
    let mut scene = scene.clone();
    for source in &mut scene.sources {
        if source.leaving == Leaving::Deadline {
            source.leaving = Leaving::Seen;
        }
    }
    let requests = Requests::None;
    Setup { requests, ..PLAIN }.fixed().play(&scene)
}

/// One way to use the pool, and the dumb pool that it must not lose to.
struct Comparison {
    name: &'static str,
    scene: fn(u64) -> Scene,
    ours: Setup,
    dumb: fn(&Scene) -> History,
    /// The share of scenes in which it may lose.
    most: f64,
}

const COMPARISONS: [Comparison; 11] = [
    Comparison {
        name: "plain, against Fixed",
        scene: Scene::random,
        ours: PLAIN,
        dumb: |it| PLAIN.fixed().play(it),
        most: 0.01,
    },
    Comparison {
        name: "one key, against Fixed with it",
        scene: Scene::random,
        ours: ONE_KEY,
        dumb: |it| ONE_KEY.fixed().play(it),
        most: 0.01,
    },
    Comparison {
        name: "keys, against Fixed with them",
        scene: Scene::random,
        ours: KEYED,
        dumb: |it| KEYED.fixed().play(it),
        most: 0.01,
    },
    Comparison {
        name: "in requests, against Fixed in them",
        scene: Scene::random,
        ours: IN_REQUESTS,
        dumb: |it| IN_REQUESTS.fixed().play(it),
        most: 0.01,
    },
    Comparison {
        name: "plain, against a semaphore",
        scene: Scene::random,
        ours: PLAIN,
        dumb: play_semaphore,
        most: 0.02,
    },
    Comparison {
        name: "keys, against Fixed with none",
        scene: Scene::random,
        ours: KEYED,
        dumb: play_without_keys,
        most: 0.05,
    },
    Comparison {
        name: "auto_threads, against Fixed at its maximum",
        scene: Scene::random,
        ours: AUTO_THREADS,
        dumb: |it| PLAIN.fixed().play(it),
        most: 0.03,
    },
    Comparison {
        name: "nothing set, against Fixed at the downstream's size",
        scene: Scene::random_with_downstream,
        ours: NOTHING_SET,
        dumb: |it| PLAIN.fixed().play(it),
        most: 0.03,
    },
    Comparison {
        name: "nothing set, after quick tasks, against the same",
        scene: Scene::random_after_quick_tasks,
        ours: NOTHING_SET,
        dumb: |it| PLAIN.fixed().play(it),
        most: 0.03,
    },
    Comparison {
        name: "nothing set, against Fixed with 512 threads",
        scene: Scene::random_with_downstream,
        ours: NOTHING_SET,
        dumb: |it| {
            Setup {
                threads: Threads::Many,
                ..PLAIN
            }
            .fixed()
            .play(it)
        },
        // Its unused threads hold bursts that the bound refuses.
        most: 0.12,
    },
    Comparison {
        name: "nothing set, against Fixed at a hard limit",
        scene: Scene::random_with_hard_limit,
        ours: NOTHING_SET,
        dumb: |it| PLAIN.fixed().play(it),
        // Only calls that fail can show such a limit.
        most: 0.6,
    },
];

/// A `max_per_key` is a part of the job, and cannot do without keys.
fn play_without_keys(scene: &Scene) -> History {
    scene
        .max_per_key
        .map_or(PLAIN, |_| KEYED)
        .fixed()
        .play(scene)
}

impl Comparison {
    /// By how many points ours clearly loses, or with a negative number wins.
    fn loss(&self, scene: &Scene) -> Option<f64> {
        let ours = self.ours.play(scene);
        let dumb = (self.dumb)(scene);
        let gain = || scenes::harm(scene, &dumb, &ours);
        scenes::harm(scene, &ours, &dumb).or_else(|| Some(-gain()?))
    }

    /// The lesser result of two draws of the scene's calls, if they agree. One may be chance.
    fn repeated_loss(&self, mut scene: Scene) -> Option<f64> {
        let first = self.loss(&scene)?;
        scene.seed += 1 << 32;
        let second = self.loss(&scene).filter(|second| second * first > 0.0)?;
        Some(first.abs().min(second.abs()).copysign(first))
    }
}

/// `SLUICEGATE_SCENES=1000..3000` chooses other seeds.
fn seeds() -> Range<u64> {
    let text = std::env::var("SLUICEGATE_SCENES").unwrap_or("0..500".to_owned());
    let (from, to) = text.split_once("..").expect("a range, such as 0..400");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn the_pool_is_hardly_ever_clearly_worse_than_a_dumb_one() {
    let mut rows = Vec::new();
    for it in COMPARISONS {
        let loss = |seed| Some((seed, it.repeated_loss((it.scene)(seed))?));
        let results = seeds().filter_map(loss);
        let (mut worse, better): (Vec<_>, Vec<_>) = results.partition(|it| it.1 > 0.0);
        worse.sort_by(|a, b| b.1.total_cmp(&a.1));
        let name = it.name;
        let worst = &worse[..worse.len().min(8)];
        println!("{name}: {} better, {} worse", better.len(), worse.len());
        println!("    the worst, as seed and points: {worst:.0?}");
        // A sample may exceed the true share by two standard errors.
        let scenes = seeds().count() as f64;
        let most = it.most + 2.0 * (it.most * (1.0 - it.most) / scenes).sqrt();
        let harmless = 1.0 - worse.len() as f64 / scenes;
        rows.push((format!("{name}, harmless"), harmless, 1.0 - most));
    }
    check(rows);
}
