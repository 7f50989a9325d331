use super::{one_worker, three_fates};
use metrics_util::debugging::DebuggingRecorder;

recipe!("metrics");

#[test]
fn the_recorder_sees_every_fate() {
    let recorder = DebuggingRecorder::new();
    let snapshots = recorder.snapshotter();
    recorder.install().unwrap();
    three_fates(measured(one_worker(1)), drop);

    let series = snapshots.snapshot().into_vec().into_iter();
    let mut lines = Vec::from_iter(series.map(|(key, _, _, value)| {
        let labels = Vec::from_iter(key.key().labels().map(|label| label.value()));
        format!("{} {} {value:?}", key.key().name(), labels.join(" "))
    }));
    lines.sort();
    assert_eq!(
        lines,
        [
            "pool_refused_total full Counter(1)",
            "pool_run_seconds completed search Histogram([2.0])",
            "pool_wait_seconds cancelled export Histogram([2.0])",
            "pool_wait_seconds completed search Histogram([0.0])",
        ]
    );
}
