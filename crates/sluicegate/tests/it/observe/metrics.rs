//! The Prometheus collector.

use crate::support::{Gate, Polled};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use sluicegate::prometheus::PoolCollector;
use sluicegate::{Handle, Pool, Priority};
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

fn scrape(pools: &[&Handle]) -> String {
    let mut registry = Registry::default();
    let handles = pools.iter().copied().cloned();
    registry.register_collector(Box::new(PoolCollector::new(handles)));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).unwrap();
    text
}

/// The values of the series whose line starts with `sluicegate_` and then `start`.
fn values(text: &str, start: &str) -> Vec<f64> {
    let start = format!("sluicegate_{start}");
    let lines = text.lines().filter(|line| line.starts_with(&start));
    lines
        .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
        .collect()
}

/// A scrape of an idle pool, and of a full one whose workers are all stuck.
fn scrape_under_overload() -> String {
    let idle = Pool::single("idle").unbounded_queue().build().unwrap();
    let pool = Pool::fixed("db", 2)
        .queue_capacity(3)
        .stuck_after(Duration::ZERO)
        .build()
        .unwrap();
    let gate = Gate::default();
    for label in ["search", "search", "", "a \"b\"\\\n"] {
        pool.task()
            .label(label)
            .spawn(|| ())
            .unwrap()
            .join()
            .unwrap();
    }
    pool.spawn(|| ()).unwrap().join().unwrap();
    (0..5).for_each(|_| pool.execute(gate.hold()).unwrap());
    gate.await_arrivals(2);
    (0..4).for_each(|_| assert!(pool.task().label("search").execute(|| ()).is_err()));
    assert!(pool.execute(|| ()).is_err());
    scrape(&[&idle, &pool])
}

#[test]
fn a_stuck_and_full_pool_is_exported_exactly() {
    let text = scrape_under_overload();
    for (series, expected) in [
        (r#"threads{pool="db"}"#, 2.0),
        (r#"threads{pool="idle"}"#, 0.0),
        (r#"active_tasks{pool="db"}"#, 2.0),
        (r#"stuck_tasks{pool="db"}"#, 2.0),
        (r#"queued_tasks{pool="db"}"#, 3.0),
        // The unbounded pool has neither.
        ("queue_capacity{", 3.0),
        ("queue_limit{", 3.0),
        (r#"accepted_total{pool="db"}"#, 10.0),
        (
            r#"refused_total{pool="db",task="search",reason="full"}"#,
            4.0,
        ),
        (r#"refused_total{pool="db",reason="full"}"#, 1.0),
        (r#"refused_total{pool="db",reason="overloaded"}"#, 0.0),
        (
            r#"finished_total{pool="db",task="search",outcome="completed"}"#,
            2.0,
        ),
        (
            r#"finished_total{pool="db",task="a \"b\"\\\n",outcome="completed"}"#,
            1.0,
        ),
        (r#"finished_total{pool="db",outcome="completed"}"#, 2.0),
        (r#"run_seconds_count{pool="db",task="search"}"#, 2.0),
        (r#"run_seconds_count{pool="db"}"#, 2.0),
        (r#"wait_seconds_count{pool="db""#, 5.0),
    ] {
        assert_eq!(values(&text, series), [expected], "{series} in\n{text}");
    }
    for age in ["oldest_queued_seconds", "oldest_running_seconds"] {
        assert!(
            matches!(values(&text, age)[..], [0.0, age] if age > 0.0),
            "{text}"
        );
    }
}

#[test]
fn failed_and_abandoned_tasks_are_exported_under_their_label() {
    let pool = Pool::single("db").build().unwrap();
    let search = || pool.task().label("search");
    search()
        .spawn(|| sluicegate::current().fail())
        .unwrap()
        .join()
        .unwrap();
    let gate = Gate::default();
    gate.occupy(&pool, 1);
    (0..2).for_each(|_| drop(Polled::pending(search().run(|| ()))));

    let text = scrape(&[&pool]);
    for (series, expected) in [
        (
            r#"finished_total{pool="db",task="search",outcome="failed"}"#,
            1.0,
        ),
        (
            r#"finished_total{pool="db",task="search",outcome="completed"}"#,
            0.0,
        ),
        (r#"abandoned_total{pool="db",task="search"}"#, 2.0),
        (r#"abandoned_total{pool="db"}"#, 0.0),
    ] {
        assert_eq!(values(&text, series), [expected], "{series} in\n{text}");
    }
}

/// A scrape of a plain pool, and of one that chooses its threads and has run a key's task.
fn scrape_with_priorities() -> String {
    let plain = Pool::single("plain").build().unwrap();
    let pool = Pool::builder("db").auto_threads(2).build().unwrap();
    let task = || pool.task().key("alice").priority(Priority::Low);
    task().spawn(|| ()).unwrap().join().unwrap();
    (0..3).for_each(|_| _ = task().refuse());
    scrape(&[&plain, &pool])
}

#[test]
fn priorities_and_the_thread_limit_are_exported_but_keys_are_not() {
    let text = scrape_with_priorities();
    for (series, expected) in [
        ("priority_started_total{", &[0.0, 0.0, 1.0][..]),
        (
            r#"priority_refused_total{pool="db",priority="low"}"#,
            &[3.0],
        ),
        ("thread_limit{", &[1.0, 2.0]),
        (r#"thread_limit_reason{pool="db",reason="initial"}"#, &[1.0]),
        (r#"thread_limit_reason{pool="db",reason="gain"}"#, &[0.0]),
        (r#"thread_limit_reason{pool="plain""#, &[]),
    ] {
        assert_eq!(values(&text, series), expected, "{series} in\n{text}");
    }
    assert!(!text.contains("alice"), "{text}");
}

#[test]
fn endless_labels_make_a_bounded_number_of_series_that_still_add_up() {
    let pool = Pool::single("db").build().unwrap();
    let series_after = |labels: std::ops::Range<u32>| {
        let total = f64::from(labels.end);
        for label in labels {
            pool.task()
                .label(label.to_string())
                .spawn(|| ())
                .unwrap()
                .join()
                .unwrap();
        }
        let text = scrape(&[&pool]);
        assert_eq!(values(&text, "finished_total").iter().sum::<f64>(), total);
        text.lines().count()
    };
    assert_eq!(series_after(0..100), series_after(100..1000));
}

#[test]
#[should_panic = "two pools are named \"db\""]
fn pools_of_one_name_would_make_prometheus_drop_their_series() {
    let [first, second] = [(); 2].map(|()| Pool::single("db").build().unwrap());
    PoolCollector::new([first.handle(), second.handle()]);
}

#[test]
fn the_alert_rules_name_only_metrics_that_exist() {
    let text = scrape_under_overload();
    let words = include_str!("../../../prometheus/alerts.yml")
        .split(|c: char| !c.is_alphanumeric() && c != '_');
    let names: Vec<_> = words
        .filter_map(|word| word.strip_prefix("sluicegate_"))
        .collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(!values(&text, &format!("{name}{{")).is_empty(), "{name}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    for text in [scrape_under_overload(), scrape_with_priorities()] {
        let mut promtool = Command::new("promtool");
        let promtool = promtool.args(["check", "metrics"]).stdin(Stdio::piped());
        let mut promtool = promtool.spawn().unwrap();
        promtool
            .stdin
            .take()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        assert!(promtool.wait().unwrap().success());
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_alert_rules_pass_their_tests() {
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/prometheus/alerts.test.yml");
    let status = Command::new("promtool")
        .args(["test", "rules", tests])
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn a_limiter_has_its_limit_and_tasks_but_no_threads() {
    let limiter = sluicegate::Limiter::builder("db").limit(2).build().unwrap();
    let _held = [(); 3].map(|()| crate::limiter::hold(&limiter));
    let text = scrape(&[&limiter.handle()]);
    let gauges = ["thread_limit{", "active_tasks", "queued_tasks"].map(|it| values(&text, it));
    assert_eq!(gauges, [[2.0], [2.0], [1.0]]);
    assert!(values(&text, "threads").is_empty() && values(&text, "max_threads").is_empty());
}
