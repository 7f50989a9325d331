//! Settings from a file.

use serde_json::{Value, json};
use sluicegate::{Admission, Config, Pool};
use std::time::Duration;

fn read(settings: &Value) -> Result<Config, String> {
    serde_json::from_str(&settings.to_string()).map_err(|error| error.to_string())
}

fn build(settings: &Value) -> Pool {
    let builder = Pool::fixed("test", 3).queue_capacity(7);
    builder.config(&read(settings).unwrap()).build().unwrap()
}

#[test]
fn a_file_overrides_only_what_it_names() {
    let stats = build(&json!({ "threads": null })).stats();
    assert_eq!(
        (stats.core_threads, stats.capacity, stats.threads),
        (3, 7, 0)
    );

    let stats = build(&json!({
        "threads": "2", "max_threads": 5, "queue_capacity": 10, "prestart": true,
        "timeout": "1m 30s", "keep_alive": "1.5 s", "admission": "watermark 0.5",
    }))
    .stats();
    assert_eq!(
        (stats.threads, stats.max_threads, stats.capacity),
        (2, 5, 10)
    );
    assert_eq!(stats.timeout, Some(Duration::from_secs(90)));
    assert_eq!(stats.keep_alive, Duration::from_millis(1500));
    assert_eq!(stats.admission, Admission::Watermark(0.5));
    let unbounded = build(&json!({ "queue_capacity": "unbounded" }));
    assert_eq!(unbounded.stats().capacity, usize::MAX);
}

#[test]
fn every_form_is_written_as_it_was_read() {
    let forms = json!({
        "auto_threads": [64], "max_per_key": [1], "stack_size": [65536], "stuck_after": ["250ms"],
        "queue_capacity": [0, "unbounded"], "prestart": [true, false],
        "growth": ["queue_first", "threads_first"],
        "admission": ["auto", "fixed", "adaptive", "watermark 0.8"],
        "when_full": ["refuse", "caller_runs", "discard", "evict_oldest", "wait 1m 30s"],
    });
    for (name, values) in forms.as_object().unwrap() {
        for value in values.as_array().unwrap() {
            let settings = json!({ name: value });
            assert_eq!(json!(read(&settings).unwrap()), settings);
        }
    }
}

#[test]
fn an_unknown_or_bad_field_is_named() {
    for (name, value) in [
        ("treads", json!(4)),
        ("threads", json!(-1)),
        ("threads", json!(1.5)),
        ("threads", json!([4])),
        ("timeout", json!(30)),
        ("timeout", json!("soon")),
        ("timeout", json!({ "secs": 1 })),
        ("when_full", json!("wait")),
        ("admission", json!(true)),
        ("max_threads", json!(8)),
    ] {
        let error = read(&json!({ "auto_threads": 4, name: value })).unwrap_err();
        assert!(error.contains(&format!("`{name}`")), "{error}");
    }
    let twice = serde_json::from_str::<Config>(r#"{"threads": 1, "threads": 2}"#);
    assert!(twice.unwrap_err().to_string().contains("`threads`"));

    let clashing = read(&json!({ "threads": 4, "max_threads": 2 })).unwrap();
    let error = Pool::builder("test").config(&clashing).build().unwrap_err();
    assert_eq!(error.setting(), "max_threads");
}

#[test]
fn a_time_out_of_zero_is_refused_and_none_is_spelt_out() {
    let build = |text: &str| {
        let builder = sluicegate::Pool::single("db").timeout(std::time::Duration::from_secs(1));
        builder.config(&serde_json::from_str(text).unwrap()).build()
    };
    assert_eq!(
        build(r#"{"timeout": "0s"}"#).unwrap_err().setting(),
        "timeout"
    );
    assert_eq!(
        build(r#"{"timeout": "none"}"#).unwrap().stats().timeout,
        None
    );
}
