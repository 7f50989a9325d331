//! Scenes in which some keys flood a pool beside quiet ones.
//!
//! A quiet key asks for half of its share at most. Every caller waits for 40 of its run times.

use crate::{Arrivals, Keys, Priority, Scene, Shape, Source};

/// So many `keys`, which together ask for `load` in tasks of `millis` each.
pub fn quiet(keys: u64, load: f64, millis: f64) -> Source {
    let source = Source::steady(load, millis / 1e3).keys(Keys::Equal(keys));
    source.patience(40.0 * millis / 1e3)
}

/// The same, for flooders.
pub fn flood(keys: u64, load: f64, millis: f64) -> Source {
    quiet(keys, load, millis).flooding()
}

/// The same load, in clumps of up to `most` calls.
pub fn in_clumps(mut source: Source, most: usize) -> Source {
    if let Arrivals::Steady { clump, .. } = &mut source.arrivals {
        *clump = most;
    }
    source
}

/// Nine tenants with 10 ms tasks, and a tenth that asks for `load` in tasks of 100 ms.
pub fn slow_flood(load: f64, length: f64) -> Scene {
    let scene = Scene::new(format!("{load}x"), 8, length).with(quiet(9, 0.45, 10.0));
    scene.with(flood(1, load, 100.0))
}

/// The scenes of the published table.
pub fn table(workers: usize, length: f64) -> Vec<Scene> {
    use Priority::{High, Low};
    let nine = || quiet(9, 0.45, 20.0);
    let one = || flood(1, 5.0, 20.0);
    let scenes = [
        ("One key floods at 10x", vec![nine(), flood(1, 10.0, 20.0)]),
        (
            "Quiet keys send bursts",
            vec![in_clumps(quiet(9, 0.2, 20.0), 30), one()],
        ),
        (
            "The flood's tasks cost 100x",
            vec![quiet(9, 0.45, 3.0), flood(1, 5.0, 300.0)],
        ),
        (
            "Quiet keys cost 1x and 10x, the flood 100x",
            vec![
                quiet(4, 0.1, 3.0),
                quiet(4, 0.15, 30.0),
                flood(1, 5.0, 300.0),
            ],
        ),
        (
            "Heavy tails",
            vec![nine().shape(Shape::Pareto), one().shape(Shape::Pareto)],
        ),
        (
            "Three flood at 1x, 2x and 5x",
            vec![
                quiet(9, 0.27, 20.0),
                flood(1, 1.0, 20.0),
                flood(1, 2.0, 50.0),
                one(),
            ],
        ),
        (
            "Two flood, costs 100x apart",
            vec![
                quiet(2, 0.2, 20.0),
                flood(1, 1.5, 3.0),
                flood(1, 3.0, 300.0),
            ],
        ),
        (
            "100 keys flood",
            vec![quiet(9, 0.04, 20.0), flood(100, 10.0, 20.0)],
        ),
        (
            "Low floods",
            vec![
                quiet(1, 0.2, 20.0).priority(High),
                quiet(3, 0.3, 20.0),
                one().priority(Low),
            ],
        ),
        (
            "High floods",
            vec![
                quiet(1, 0.09, 20.0),
                quiet(1, 0.024, 20.0).priority(Low),
                one().priority(High),
            ],
        ),
        (
            "The flood changes its key",
            vec![nine(), one().keys(Keys::OneShot)],
        ),
    ];
    let scene = |(name, sources)| Scene {
        sources,
        ..Scene::new(name, workers, length)
    };
    scenes.map(scene).into()
}
