//! Metrics of the connections to the database.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use crate::service;
use crate::store::Database;

#[derive(Debug)]
pub(super) struct DatabaseCollector {
    database: Database,
    budget: usize,
}

impl DatabaseCollector {
    pub(super) fn new(config: &service::Config) -> Self {
        Self {
            database: config.database.clone(),
            budget: config.db_connections,
        }
    }
}

impl Collector for DatabaseCollector {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut write = |name, help, metric: &dyn EncodeMetric| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        let counts = self.database.connections();
        write(
            "db_connections",
            "Connections that are open.",
            &ConstGauge::new(counts.open()),
        )?;
        write(
            "db_max_connections",
            "The connection budget.",
            &ConstGauge::new(self.budget),
        )?;
        write(
            "db_connects",
            "Connections that were made.",
            &ConstCounter::new(counts.opened()),
        )?;
        write(
            "db_connect_failures",
            "Attempts to connect that failed.",
            &ConstCounter::new(counts.failed()),
        )
    }
}
