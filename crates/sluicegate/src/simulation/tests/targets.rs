//! What the pool gains under overload, and how soon it is back to normal afterwards.

use super::*;
use scenes::fairness::{flood, quiet};
use scenes::overload::{self, WORK};

/// The least goodput of any minute that starts at a multiple of five seconds, `from` some time on.
fn worst_minute(scene: &Scene, history: &History, from: f64) -> f64 {
    let starts = (0..).map(|n| from + f64::from(5 * n));
    let minutes = starts.take_while(|start| start + 60.0 <= scene.length);
    let goodputs = minutes.map(|start| history.during(start..start + 60.0).goodput());
    goodputs.fold(1.0, f64::min)
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn goodput_holds_in_every_minute_of_an_overload() {
    let mut rows = Vec::new();
    for (leaving, least) in [
        (Leaving::Seen, 0.95),
        (Leaving::Deadline, 0.95),
        (Leaving::Hidden, 0.9),
    ] {
        for (work, shape) in WORK {
            for (workers, load) in [(2, 1.5), (2, 5.0), (8, 1.5)] {
                let mut scene = overload::lasting(workers, shape, load, 135.0).leaving(leaving);
                // Either size of pool takes 2.5 times the callers' patience for a full queue.
                scene.capacity = 100 * workers;
                // Near capacity, uneven work leaves a short queue empty at times, which passes for the
                // end of the overload. That costs little, unless callers are hidden.
                let least = match (leaving, shape) {
                    _ if load > 2.0 => least,
                    (Leaving::Hidden, Shape::Bimodal { .. }) if workers == 2 => 0.78,
                    _ => least - 0.01,
                };
                let histories = ALL_WAYS.map(|setup| setup.play(&scene));
                let worst = |from| {
                    let minutes = histories.iter().map(|it| worst_minute(&scene, it, from));
                    minutes.fold(1.0, f64::min)
                };
                let name = format!("{leaving:?}, {work}, {}", scene.name);
                // Hidden callers lose seven queuefuls at first, which here take a second and a half each.
                let at_first = if leaving == Leaving::Hidden {
                    least - 0.09
                } else {
                    least
                };
                rows.push((format!("{name}, with the onset"), worst(0.0), at_first));
                rows.push((format!("{name}, later"), worst(15.0), least));
            }
        }
    }
    check(rows);
}

#[test]
fn goodput_holds_from_the_onset_if_callers_are_seen_to_leave() {
    let mut rows = Vec::new();
    for (work, shape) in &WORK[..2] {
        for load in [1.5, 3.0, 10.0] {
            for setup in [PLAIN, ONE_KEY] {
                let scene = overload::lasting(2, *shape, load, 15.0);
                let history = setup.play(&scene);
                let onset = 2.0 * scene.queueful();
                let name = format!("{work}, {}, {:?}", scene.name, setup.keys);
                let goodput = |window| history.during(window).goodput();
                rows.push((format!("{name}, onset"), goodput(0.0..onset), 0.7));
                rows.push((format!("{name}, later"), goodput(onset..15.0), 0.95));
            }
        }
    }
    check(rows);
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn patient_clients_are_all_served_again_soon_after_a_flood() {
    let mut slowest = Vec::new();
    for leaving in [Leaving::Seen, Leaving::Deadline, Leaving::Hidden] {
        for (workers, clients, load) in [(8, 100, 3.0), (2, 30, 1.5), (2, 180, 3.0), (8, 20, 10.0)]
        {
            let mut longest = 0.0_f64;
            for length in [3.0, 10.0, 31.0, 64.0, 200.0] {
                let flood = flood(1, load, 20.0).leaving(leaving).during(0.0..length);
                let scene = Scene::new("", workers, length + 40.0).with(flood);
                let scene = scene.with(Source::clients(clients, 20.0 * MS));
                for setup in [PLAIN, KEYED] {
                    let history = setup.play(&scene);
                    let clients = history.all().of(1);
                    let refused = clients.answers().filter(|it| it.fate != Fate::Served);
                    longest = refused.fold(longest, |most, it| most.max(it.at - length));
                }
            }
            println!("{leaving:?}, {clients} clients, {load}x on {workers}: {longest:.1} s");
            slowest.push(longest);
        }
    }
    assert!(slowest.iter().all(|seconds| *seconds <= 15.0));
}

#[test]
#[ignore = "slow without `--profile simulation`"]
fn quiet_keys_are_served_beside_a_flood_of_any_rate_or_cost() {
    let mut rows = Vec::new();
    for leaving in [
        Leaving::Seen,
        Leaving::Deadline,
        Leaving::Hidden,
        Leaving::Spawned,
    ] {
        for load in [1.0, 10.0] {
            for cost in [2.0, 10.0, 30.0, 100.0, 1_000.0, 5_000.0] {
                let scene = Scene::new("", 8, 120.0).with(quiet(9, 0.45, 10.0));
                let scene = scene.with(flood(1, load, cost)).leaving(leaving);
                // Until its first tasks end, nothing is known of a flooder.
                let settled = 5.0 + 15.0 * cost * MS..120.0;
                let history = KEYED.play(&scene);
                let served = history.during(settled.clone()).of(0).served();
                let busy = 100.0 * history.during(settled).busy();
                let name = format!("{leaving:?}, {load}x of {cost} ms, {busy:.0}% busy");
                rows.push((name, served, 0.999));
            }
        }
    }
    check(rows);
}

#[test]
fn a_short_queue_is_tried_whole_after_a_minute_although_calls_come_at_the_same_rate() {
    let users = |during| Source::steady(2.0, 5.0 * MS).during(during);
    let scene = Scene::new("", 2, 90.0).with(users(0.0..5.0).patience(0.1));
    let history = PLAIN.play(&scene.with(users(5.0..90.0)));
    assert!(history.during(10.0..60.0).p99() < 0.1);
    let longest = history
        .during(60.0..90.0)
        .answers()
        .map(|it| it.at - it.call.at)
        .fold(0.0, f64::max);
    assert_at_least!(longest, 0.4);
}
