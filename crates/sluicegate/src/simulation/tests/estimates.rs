//! Evidence that is thin, old or about other work must not make the pool refuse.

use super::*;
use crate::error::Reason;
use scenes::{Event, Role};

/// Asserts that every call of the scene's last source is served, in every way and mode.
#[track_caller]
fn assert_last_source_is_served(scene: &Scene) {
    for setup in ALL_WAYS.into_iter().flat_map(|it| [it, it.fixed()]) {
        let history = setup.play(scene);
        let last = history.all().of(scene.sources.len() - 1);
        assert_at_least!(last.served(), 1.0, setup);
    }
}

fn with_deadline(source: Source, time: f64) -> Source {
    source.patience(time).leaving(Leaving::Deadline)
}

#[test]
fn a_slow_start_refuses_nothing_later() {
    for slow_tasks in [1, 4, 8] {
        let bursts = Source::bursts(20, 0.1, 2.0 * MS).during(10.01..12.0);
        let scene =
            Scene::new("", slow_tasks.max(4), 12.0).with(Source::once(slow_tasks, 0.0, 10.0));
        assert_last_source_is_served(&scene.with(with_deadline(bursts, 1.0)));
    }
}

#[test]
fn one_write_that_waited_for_a_lock_does_not_refuse_the_next_ten() {
    for earlier in [0, 30] {
        let scene = Scene::new("", 1, 5.0).with(Source::once(earlier, 0.0, MS));
        let scene = scene.with(with_deadline(Source::once(1, 1.0, 2.5), 2.0));
        assert_last_source_is_served(&scene.with(with_deadline(Source::once(10, 3.6, MS), 2.0)));
    }
}

#[test]
fn a_pause_of_the_process_does_not_refuse_the_burst_after_it() {
    let scene = Scene::new("", 8, 4.0).with(Source::clients(8, 20.0 * MS));
    let scene = scene.with(with_deadline(Source::once(100, 3.01, 20.0 * MS), 0.8));
    assert_last_source_is_served(&scene.event(Event::Pause, 2.0..3.0));
}

#[test]
fn a_pool_that_has_rested_after_an_outage_serves_a_burst_whole() {
    let outage = Source::steady(2.0, 0.3).shape(Shape::Constant);
    let scene = Scene::new("", 4, 10.0).with(outage.during(0.0..5.0).patience(0.1));
    let scene = scene.with(Source::once(100, 8.0, MS).patience(0.1));
    assert_last_source_is_served(&scene.leaving(Leaving::Deadline));
}

#[test]
fn quick_work_is_not_judged_by_the_slow_work_beside_it() {
    let exports = Source::bursts(14, 0.401, 0.4).shape(Shape::Constant);
    let look_ups = Source::bursts(10, 0.401, 2.0 * MS).during(MS..ENDLESS);
    let mut scene = Scene::new("", 16, 8.0).with(exports);
    scene.has_labels = true;
    assert_last_source_is_served(&scene.with(with_deadline(look_ups, 0.1)));
}

#[test]
fn a_spike_beside_a_batch_is_soon_forgotten() {
    let run = 25.0 * MS;
    for workers in [2, 8] {
        let batch = Source::clients(4 * workers, run).leaving(Leaving::Batch);
        let spike = Source::steady(10.0, run).during(1.0..8.0);
        let scene = Scene::new("", workers, 15.0).with(with_deadline(spike, 1.0));
        let scene = scene.with(with_deadline(Source::steady(0.3, run), 1.0));
        let history = PLAIN.play(&scene.with(batch.role(Role::Background)));
        assert!(history.during(5.0..8.0).of(1).served() < 0.5);
        assert_at_least!(history.during(9.5..15.0).of(1).served(), 1.0, workers);
    }
}

#[test]
fn retry_after_grows_while_every_worker_hangs() {
    let ticks = Source::once(1, 2.0, MS);
    let scene = Scene::new("", 2, 10.0).with(Source::once(20, 0.0, 25.0 * MS));
    let scene = scene.with(Source::once(2, 1.0, 5.0)).with(ticks);
    let mut hints = Vec::new();
    PLAIN.play_and_watch(&scene, |now, gate| {
        if gate.running() == 2 && (1.0..=2.0).contains(&now) {
            hints.push(gate.refusal(Reason::Full).retry_after().as_millis());
        }
    });
    assert_eq!(hints, [25, 1_000]);
}
