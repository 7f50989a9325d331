//! Handlers of the shapes that services have, at three times the pool's capacity.

use super::*;
use scenes::Step::{Await, Tasks};
use scenes::fairness::{flood, quiet};
use scenes::{Priority, Step};

const IN_KEYED_REQUESTS: Setup = Setup {
    requests: Requests::All,
    ..KEYED
};

/// Callers of nine keys who wait for a second.
fn handlers(steps: &[Step]) -> Source {
    quiet(9, 3.0, 10.0).patience(1.0).steps(steps.into())
}

/// The least goodput over a minute, with and without keys, however callers leave.
fn goodput(workers: usize, source: &Source) -> f64 {
    let scene = Scene::new("", workers, 60.0).with(source.clone());
    let mut least = 1.0_f64;
    for setup in [IN_REQUESTS, IN_KEYED_REQUESTS] {
        for leaving in [Leaving::Seen, Leaving::Deadline] {
            let history = setup.play(&scene.clone().leaving(leaving));
            assert_eq!(history.all().count(Fate::RefusedMidway), 0);
            least = least.min(history.during(0.0..60.0).goodput());
        }
    }
    least
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn goodput_holds_for_every_shape_of_handler() {
    let mut rows = Vec::new();
    for workers in [2, 8] {
        // Requests that are large beside their callers' patience fall short of the target, which is 0.95.
        for (steps, least) in [
            (&[Tasks(1); 2][..], 0.95),
            (&[Await(0.2), Tasks(1), Tasks(1)], 0.94),
            (&[Tasks(4)], 0.95),
            (&[Tasks(1), Await(0.1), Tasks(1)], 0.94),
            (&[Tasks(1), Await(0.5)], 0.9),
            (&[Tasks(1); 5], 0.85),
            (&[Tasks(1), Tasks(8), Tasks(1)], 0.75),
            (&[Tasks(20 * workers)], 0.75),
            (&[Tasks(1), Await(0.5), Tasks(8)], 0.55),
        ] {
            let name = format!("{steps:?} on {workers}");
            rows.push((name, goodput(workers, &handlers(steps)), least));
        }
    }
    check(rows);
}

#[test]
fn a_fan_out_leaves_room_for_quiet_keys_and_high_priority() {
    let fans = flood(1, 3.0, 10.0).patience(2.0).steps(vec![Tasks(100)]);
    let urgent = quiet(1, 0.02, 10.0).priority(Priority::High);
    let scene = Scene::new("", 8, 15.0).with(fans).with(urgent);
    let history = IN_KEYED_REQUESTS.play(&scene.with(quiet(9, 0.3, 10.0)));
    assert_at_least!(history.all().of(1).served(), 1.0);
    assert_at_least!(history.all().of(2).served(), 0.99);
    assert_at_least!(history.during(1.0..15.0).goodput(), 0.95);
}

#[test]
fn a_quiet_keys_streams_end_whole_beside_a_flood_of_them() {
    let chunks = [Tasks(1), Await(5.0 * MS)].repeat(10);
    let streams = |source: Source| source.patience(5.0).steps(chunks.clone());
    let scene = Scene::new("", 8, 15.0).with(streams(quiet(9, 0.3, 10.0)));
    let history = IN_KEYED_REQUESTS.play(&scene.with(streams(flood(1, 3.0, 10.0))));
    assert_at_least!(history.all().of(0).served(), 0.99);
    assert_eq!(history.all().count(Fate::RefusedMidway), 0);
}

#[test]
fn long_polls_hold_no_place() {
    let polls = Source::bursts(30, 0.1, MS).during(0.0..1.0);
    let scene = Scene::new("", 8, 10.0).with(polls.steps(vec![Tasks(1), Await(30.0)]));
    let scene = scene.with(Source::once(180, 5.0, 10.0 * MS));
    for setup in [IN_REQUESTS, IN_KEYED_REQUESTS] {
        assert_at_least!(setup.play(&scene).all().served(), 1.0, setup);
    }
}

#[test]
fn a_flood_of_lone_tasks_and_one_of_requests_do_not_shut_each_other_out() {
    let lone = Source::steady(2.0, 10.0 * MS);
    let scene = Scene::new("", 8, 15.0).with(lone.clone().steps(vec![Tasks(1); 2]));
    for leaving in [Leaving::Seen, Leaving::Spawned] {
        let history = PLAIN.play(&scene.clone().with(lone.clone().leaving(leaving)));
        for source in [0, 1] {
            assert_at_least!(
                history.during(0.0..15.0).of(source).useful_time(),
                0.15,
                leaving,
                source
            );
        }
    }
}
