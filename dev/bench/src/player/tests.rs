//! Each scene is so clear-cut that a busy machine does not change how it ends.

use scenes::{Event, Fate, Habit, History, Leaving, Scene, Source, Step};

use super::Contestant::{self, *};
use super::{measure, play};

fn played(scene: &Scene, contestant: Contestant) -> History {
    let server = contestant.start(scene).unwrap();
    play(vec![(scene, server)]).unwrap().histories.remove(0)
}

/// One worker, which the first source keeps busy for the first 0.6 s.
fn blocked(source: Source) -> Scene {
    Scene::new("blocked", 1, 1.0)
        .with(Source::once(1, 0.0, 0.6))
        .with(source)
}

#[test]
fn every_contestant_runs_every_step_of_a_handler() {
    let steps = vec![Step::Tasks(1), Step::Await(0.05), Step::Tasks(2)];
    let scene = Scene::new("steps", 2, 1.0).with(Source::once(1, 0.0, 0.01).steps(steps));
    let all = [
        Default,
        Keyed,
        Fixed,
        Watermark,
        Bare,
        Semaphore,
        Tower(2),
        Little(2),
        Permits(2),
    ];
    let report = |results: &super::Results| all.map(|it| results.of(&scene, it));
    for history in measure(1_000, report).unwrap().0 {
        assert_eq!(history.all().count(Fate::Served), 1);
        assert_eq!(history.runs.len(), 3);
        assert!(history.runs[1].time.start >= history.runs[0].time.end + 0.05);
    }
}

#[test]
fn the_task_of_a_caller_who_left_runs_only_if_the_pool_could_not_tell() {
    use Leaving::{Deadline, Hidden, Seen, Spawned};
    for (leaving, runs) in [(Seen, 0), (Deadline, 0), (Hidden, 1), (Spawned, 1)] {
        let hasty = Source::once(1, 0.1, 0.01).patience(0.1).leaving(leaving);
        // The last caller keeps the trial going until the queue is empty.
        let history = played(&blocked(hasty).with(Source::once(1, 0.3, 0.01)), Fixed);
        assert_eq!(history.all().of(1).count(Fate::Late), 1, "{leaving:?}");
        assert_eq!(history.runs.len(), 2 + runs, "{leaving:?}");
    }
}

#[test]
fn a_caller_who_hangs_up_does_not_count() {
    let habit = Habit::HangsUp {
        share: 1.0,
        within: 0.01,
    };
    let history = played(&blocked(Source::once(1, 0.1, 0.01).habit(habit)), Fixed);
    assert_eq!(history.answers[1].fate, Fate::HungUp);
    assert_eq!(history.runs.len(), 1);
}

#[test]
fn a_refused_caller_is_served_if_it_tries_again_later() {
    for (habit, fate) in [
        (Habit::Plain, Fate::Refused),
        (Habit::Retries(0.4), Fate::Served),
    ] {
        let scene = blocked(Source::once(1, 0.1, 0.01).habit(habit));
        assert_eq!(played(&scene, Tower(1)).answers[1].fate, fate);
    }
}

#[test]
fn a_client_calls_again_only_after_its_answer() {
    let scene = Scene::new("client", 2, 1.0).with(Source::clients(1, 0.01));
    let history = played(&scene, Default);
    assert!(history.answers.len() > 1);
    assert_eq!(history.all().served(), 1.0);
    assert!(
        history
            .answers
            .windows(2)
            .all(|pair| pair[1].call.at >= pair[0].at)
    );
}

#[test]
fn a_slowdown_lengthens_tasks() {
    let scene = Scene::new("slow", 1, 1.0).with(Source::once(1, 0.0, 0.01));
    let history = played(&scene.event(Event::Slowdown(20.0), 0.0..60.0), Default);
    let time = &history.runs[0].time;
    assert!(time.end - time.start > 0.19);
}

#[test]
fn what_cannot_be_played_is_an_error() {
    let scene = blocked(Source::once(1, 0.1, 0.01)).event(Event::Pause, 0.0..1.0);
    let error = play(vec![(&scene, Bare.start(&scene).unwrap())]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "scene `blocked`: cannot play the event Pause on threads"
    );
}
