use std::time::Duration;

recipe!("settings");

const FILE: &str = include_str!(concat!(env!("OUT_DIR"), "/settings.toml"));

#[test]
fn the_file_sets_up_the_pool() {
    let stats = pool(FILE).unwrap().stats();
    let timeout = Some(Duration::from_millis(1500));
    assert_eq!(
        (stats.max_threads, stats.capacity, stats.timeout),
        (8, 100, timeout)
    );
}

#[test]
fn a_mistake_in_the_file_is_named() {
    for (right, wrong, named) in [
        ("threads", "treads", "`treads`"),
        ("1.5s", "1.5", "`timeout`"),
    ] {
        let error = pool(&FILE.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}
