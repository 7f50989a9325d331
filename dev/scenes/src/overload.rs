//! Scenes in which one kind of caller asks for more than the pool can do.

use crate::{Arrivals, Event, Habit, Scene, Shape, Source};

/// The mean run time.
pub const RUN: f64 = 0.015;
/// How long callers wait. A full queue takes two workers 2.5 times as long.
pub const PATIENCE: f64 = 40.0 * RUN;
/// The calls of [`burst`].
pub const BURST: usize = 150;

/// Kinds of work, by name.
pub const WORK: [(&str, Shape); 4] = [
    ("constant", Shape::Constant),
    ("exponential", Shape::Exponential),
    ("mixed", Shape::one_slow_in(10.0, 20.0)),
    ("Pareto", Shape::Pareto),
];

/// A `load` that lasts, from callers who are seen to leave.
pub fn lasting(workers: usize, shape: Shape, load: f64, length: f64) -> Scene {
    let users = Source::steady(load, RUN).shape(shape).patience(PATIENCE);
    Scene::new(format!("{load}x on {workers}"), workers, length).with(users)
}

/// Calls that come up to twelve at once, with widely varying run times.
pub fn crowds(workers: usize, load: f64, length: f64) -> Scene {
    let mut scene = lasting(workers, Shape::Lognormal(1.25), load, length);
    scene.sources[0].arrivals = Arrivals::Steady { load, clump: 12 };
    scene
}

/// A nearly full pool, a short pause, and then [`BURST`] calls at once, which are the second source.
pub fn burst(workers: usize, length: f64) -> Scene {
    let mut scene = lasting(workers, Shape::Exponential, 0.9, length);
    scene.sources[0].during.end = length - 2.0 * PATIENCE;
    scene.with(Source::once(BURST, length - PATIENCE, RUN).patience(PATIENCE))
}

/// A moderate load whose tasks take twenty times as long for the 1.5 s before half time, while
/// callers retry at once.
pub fn slow_spell(workers: usize, length: f64) -> Scene {
    let mut scene = lasting(workers, Shape::Exponential, 0.7, length);
    scene.sources[0].habit = Habit::Retries(0.0);
    scene.event(Event::Slowdown(20.0), length / 2.0 - 1.5..length / 2.0)
}
