//! What deadlines and the explicit admission modes achieve.

use super::*;
use scenes::Event;
use scenes::overload::{self, PATIENCE, RUN};

fn with_deadlines(workers: usize, shape: Shape, load: f64) -> Scene {
    overload::lasting(workers, shape, load, 15.0).leaving(Leaving::Deadline)
}

/// The fates of calls, given as arrival and work, on one worker that knows tasks to take a second.
fn on_one_worker(timeout: f64, calls: &[(f64, f64)]) -> Vec<(Fate, f64)> {
    let lessons = Source::bursts(1, 1.0, 1.0).shape(Shape::Constant);
    let mut scene = Scene::new("", 1, 20.0).with(lessons.during(0.0..9.0));
    let once = |&(at, work): &(f64, f64)| Source::once(1, at, work);
    scene.sources.extend(calls.iter().map(once));
    let history = Setup { timeout, ..PLAIN }.fixed().play(&scene);
    let answers = history.answers[9..].iter();
    answers.map(|it| (it.fate, it.at)).collect()
}

#[test]
fn exactly_the_tasks_that_can_finish_in_time_are_admitted() {
    let fates = on_one_worker(3.0, &[(10.0, 1.0); 4]);
    assert_eq!(fates[..3], [11.0, 12.0, 13.0].map(|at| (Fate::Served, at)));
    assert_eq!(fates[3].0, Fate::Refused);
}

#[test]
fn a_task_too_near_its_deadline_gives_way_only_if_another_waits() {
    let slow = (10.0, 3.75);
    let late = (10.0, 0.125);
    assert_eq!(on_one_worker(4.0, &[slow, late])[1], (Fate::Served, 13.875));
    let fates = on_one_worker(4.0, &[slow, late, (13.0, 1.0)]);
    assert_eq!(fates[1..], [(Fate::Late, 13.75), (Fate::Served, 14.75)]);
}

#[test]
fn goodput_holds_with_a_deadline_of_four_run_times() {
    for shape in [Shape::Constant, Shape::Exponential] {
        for (load, least) in [(1.2, 0.88), (2.0, 0.92), (10.0, 0.92)] {
            let mut scene = with_deadlines(8, shape, load);
            scene.sources[0].patience = 4.0 * RUN;
            let goodput = PLAIN.play(&scene).during(5.0..15.0).goodput();
            assert_at_least!(goodput, least, shape, load);
        }
    }
}

#[test]
fn a_lasting_overload_adds_little_waiting_where_a_watermark_adds_its_whole_queue() {
    let admission = Admission::Watermark(0.8);
    let p99 = |setup: Setup, load| {
        let history = setup.play(&with_deadlines(8, Shape::Exponential, load));
        history.during(5.0..15.0).p99()
    };
    for load in [2.0, 10.0] {
        let ours = p99(PLAIN, load);
        assert_at_least!(2.0 * p99(PLAIN, 0.3), ours, load);
        assert_at_least!(p99(Setup { admission, ..PLAIN }, load), 2.5 * ours, load);
    }
}

#[test]
fn only_the_adaptive_mode_shortens_the_queue_for_spawned_tasks() {
    let scene = overload::lasting(2, Shape::Exponential, 2.0, 20.0).leaving(Leaving::Spawned);
    let goodput = |admission| {
        let history = Setup { admission, ..PLAIN }.play(&scene);
        history.during(10.0..20.0).goodput()
    };
    assert_at_least!(goodput(Admission::Adaptive), 0.97);
    assert_eq!(goodput(Admission::Auto), 0.0);
}

#[test]
fn a_fixed_queue_stays_whole_although_callers_leave() {
    let scene = overload::lasting(2, Shape::Constant, 5.0, 10.0);
    let history = PLAIN.fixed().play(&scene);
    assert!(history.during(5.0..10.0).goodput() < 0.1);
}

#[test]
fn nothing_is_refused_below_capacity() {
    for leaving in [Leaving::Seen, Leaving::Deadline] {
        for shape in [Shape::Constant, Shape::Exponential] {
            let scene = overload::lasting(8, shape, 0.9, 15.0).leaving(leaving);
            for setup in ALL_WAYS {
                assert_at_least!(setup.play(&scene).all().served(), 1.0, setup, shape);
            }
        }
    }
}

#[test]
fn a_burst_is_served_whole_soon_after_an_overload() {
    let mut scene = overload::burst(8, 6.0).leaving(Leaving::Deadline);
    scene.sources[0].arrivals = scenes::Arrivals::Steady {
        load: 10.0,
        clump: 1,
    };
    for setup in ALL_WAYS {
        assert_at_least!(setup.play(&scene).all().of(1).served(), 1.0, setup);
    }
}

#[test]
fn service_resumes_when_a_slowdown_ends() {
    let scene = with_deadlines(8, Shape::Constant, 0.7).event(Event::Slowdown(20.0), 3.0..6.0);
    let history = PLAIN.play(&scene);
    assert!(history.during(3.0..5.0).served() < 0.1);
    // The last slow tasks hold their workers for a while, and those queued behind them too.
    assert_at_least!(history.during(6.0 + 2.0 * PATIENCE..15.0).served(), 0.99);
}

#[test]
fn tasks_stopped_at_their_deadline_do_not_make_work_look_short() {
    let mut scene = with_deadlines(8, Shape::Exponential, 3.0);
    scene.sources[0].patience = 4.0 * RUN;
    let tasks_stop = true;
    let history = Setup {
        tasks_stop,
        ..PLAIN
    }
    .fixed()
    .play(&scene);
    assert_at_least!(history.during(5.0..15.0).goodput(), 0.8);
}

#[test]
fn an_elastic_pool_grows_before_tasks_are_lost() {
    let users = Source::steady(0.375, RUN).shape(Shape::Constant);
    let scene = Scene::new("", 8, 5.0).with(users.patience(15.0 * RUN));
    let threads = Threads::Elastic(1);
    let play = |leaving| Setup { threads, ..PLAIN }.play(&scene.clone().leaving(leaving));
    assert_at_least!(play(Leaving::Deadline).all().served(), 1.0);
    // With no deadline, the first caller who leaves is the only warning.
    assert_at_least!(play(Leaving::Seen).all().served(), 0.99);
}
