use super::{one_worker, three_fates};
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, Metric, MetricData, ResourceMetrics};
use opentelemetry_sdk::metrics::{SdkMeterProvider, Temporality, exporter::PushMetricExporter};
use std::sync::mpsc;

recipe!("opentelemetry");

/// Sends a line for each point.
struct Lines(mpsc::Sender<String>);

impl Lines {
    fn send<'a>(&self, metric: &Metric, tags: impl Iterator<Item = &'a KeyValue>, value: f64) {
        let mut tags = Vec::from_iter(tags.map(|tag| tag.value.as_str()));
        tags.sort();
        _ = self.0.send(format!("{} {tags:?} {value}", metric.name()));
    }
}

impl PushMetricExporter for Lines {
    async fn export(&self, all: &ResourceMetrics) -> OTelSdkResult {
        use AggregatedMetrics::{F64, U64};
        for metric in all.scope_metrics().flat_map(|scope| scope.metrics()) {
            match metric.data() {
                F64(MetricData::Histogram(data)) => data
                    .data_points()
                    .for_each(|it| self.send(metric, it.attributes(), it.sum())),
                U64(MetricData::Sum(data)) => data
                    .data_points()
                    .for_each(|it| self.send(metric, it.attributes(), it.value() as f64)),
                U64(MetricData::Gauge(data)) => data
                    .data_points()
                    .for_each(|it| self.send(metric, it.attributes(), it.value() as f64)),
                other => panic!("{other:?}"),
            }
        }
        Ok(())
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: std::time::Duration) -> OTelSdkResult {
        Ok(())
    }

    fn temporality(&self) -> Temporality {
        Temporality::Cumulative
    }
}

#[test]
fn the_exporter_sees_every_fate_and_the_queue() {
    let (lines, exported) = mpsc::channel();
    let provider = SdkMeterProvider::builder()
        .with_periodic_exporter(Lines(lines))
        .build();
    let meter = provider.meter("test");
    let collect = || {
        provider.force_flush().unwrap();
        let mut lines = Vec::from_iter(exported.try_iter());
        lines.sort();
        lines
    };
    three_fates(measured(one_worker(1), &meter), |pool| {
        watch_queue(pool, &meter);
        assert!(collect().contains(&"pool.queued [] 1".into()));
    });
    assert_eq!(
        collect(),
        [
            r#"pool.queued [] 0"#,
            r#"pool.refused ["full"] 1"#,
            r#"pool.run ["completed", "search"] 2000"#,
            r#"pool.wait ["cancelled", "export"] 2000"#,
            r#"pool.wait ["completed", "search"] 0"#,
        ]
    );
}
