//! Pools as Prometheus metrics, through [`prometheus_client`].
//!
//! The metrics are named `sluicegate_*`: gauges of threads and queue, counters by [`Outcome`] and by
//! [`Reason`], and histograms of waiting and running time. Each one's help text says what it means.
//!
//! Every series has the label `pool`. Those of `finished_total`, `refused_total`, `abandoned_total`
//! and `run_seconds` also have `task`, the task's [label](crate::TaskBuilder::label), if it has
//! one; so a sum over `task` is the pool's total.
//! Those named `priority_*` have `priority`. A [key](crate::Key) is never a label.
//! A [`Limiter`](crate::Limiter) has the same series, but for the three that count threads.

use crate::pools::{bounded, distinct};
use crate::{Handle, Histogram, LabelStats, LimitReason, Outcome, PriorityStats, Reason, Stats};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use std::fmt;
use std::time::Duration;

/// The buckets' edges are powers of two of nanoseconds, where the pool's own end too. So the
/// exported counts are exact.
const FIRST_EDGE: u64 = 1 << 14;
const EDGES: usize = 23;

/// Reads some pools at each scrape. Between scrapes it costs nothing, and it never waits for a task.
///
/// Register one collector for all pools: a registry may describe each metric only once.
///
/// ```
/// use prometheus_client::{encoding::prometheus_text, registry::Registry};
/// use sluicegate::{Pool, prometheus::PoolCollector};
///
/// let pool = Pool::builder("db").build()?;
/// let mut registry = Registry::default();
/// registry.register_collector(Box::new(PoolCollector::new([pool.handle()])));
///
/// pool.spawn(|| ())?.join()?;
/// let mut text = String::new();
/// prometheus_text::encode(&mut text, &registry)?;
/// assert!(text.contains("sluicegate_accepted_total{pool=\"db\"} 1\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct PoolCollector(Vec<Handle>);

impl PoolCollector {
    /// A collector for these pools.
    ///
    /// # Panics
    ///
    /// If two have the same name.
    #[track_caller]
    pub fn new(pools: impl IntoIterator<Item = Handle>) -> Self {
        Self(distinct(pools))
    }
}

/// A metric's name, and its help.
type About = (&'static str, &'static str);
/// `None` leaves the pool's series out.
type Gauge = fn(&Scrape<'_>) -> Option<f64>;

#[rustfmt::skip]
const GAUGES: [(About, Gauge); 13] = [
    (("threads", "Worker threads, busy or not."), |pool| threads(pool, pool.stats.threads)),
    (("core_threads", "Threads that the pool keeps."), |pool| threads(pool, pool.stats.core_threads)),
    (("max_threads", "Threads that the pool may have."), |pool| threads(pool, pool.stats.max_threads)),
    (("thread_limit", "Tasks that may now run at once."), |pool| count(pool.stats.thread_limit)),
    (("active_tasks", "Tasks that are running."), |pool| count(pool.stats.active)),
    (("queued_tasks", "Tasks that wait for their turn."), |pool| count(pool.stats.queued)),
    (("stuck_tasks", "Tasks that have run for stuck_after."), |pool| count(pool.stuck)),
    (("queue_capacity", "Places in the queue."), |pool| count(bounded(pool.stats.capacity)?)),
    (("queue_limit", "Places that admission now uses."), |pool| count(bounded(pool.stats.limit)?)),
    (("reserved_places", "Unused reservations."), |pool| count(pool.stats.reserved)),
    (("waiting_submitters", "Submitters that wait for room."), |pool| count(pool.stats.waiting)),
    (("oldest_queued_seconds", "The longest present wait."), |pool| age(pool.stats.oldest_queued)),
    (("oldest_running_seconds", "The longest present run."), |pool| age(pool.stats.oldest_running)),
];

type PriorityMetric = (About, MetricType, fn(&PriorityStats) -> f64);

/// A pool has these series once it has seen a key or a priority.
#[rustfmt::skip]
const BY_PRIORITY: [PriorityMetric; 5] = [
    (("priority_active_tasks", "Tasks that are running."), MetricType::Gauge, |it| it.running as f64),
    (("priority_queued_tasks", "Tasks that wait for their turn."), MetricType::Gauge, |it| it.queued as f64),
    (("priority_started", "Tasks started."), MetricType::Counter, |it| it.started as f64),
    (("priority_refused", "Tasks refused."), MetricType::Counter, |it| it.refused as f64),
    (("priority_run_seconds", "Total run time."), MetricType::Counter, |it| it.busy.as_secs_f64()),
];

fn count(count: usize) -> Option<f64> {
    Some(count as f64)
}

fn threads(pool: &Scrape<'_>, threads: usize) -> Option<f64> {
    count(threads).filter(|_| !pool.stats.is_limiter)
}

fn age(age: Option<Duration>) -> Option<f64> {
    Some(age.unwrap_or_default().as_secs_f64())
}

impl Collector for PoolCollector {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let pools: Vec<_> = self.0.iter().map(Scrape::of).collect();
        let mut out = Exposition {
            encoder,
            pools: &pools,
        };
        for (about, value) in GAUGES {
            out.gauge(about, value)?;
        }
        let about = (
            "thread_limit_reason",
            "1 for why an automatic thread limit last moved.",
        );
        out.metric(about, MetricType::Gauge, write_limit_reason)?;
        for metric in BY_PRIORITY {
            out.by_priority(metric)?;
        }
        out.counter(("accepted", "Tasks accepted."), |stats| stats.accepted)?;
        let about = ("caller_runs", "Tasks run by their submitter.");
        out.counter(about, |stats| stats.caller_runs)?;
        out.counters(
            ("finished", "Accepted tasks that have ended, by outcome."),
            ("outcome", Outcome::ALL, Outcome::as_str),
            LabelStats::count,
        )?;
        out.counters(
            ("refused", "Tasks refused, by reason."),
            ("reason", Reason::ALL, Reason::as_str),
            |part, reason| part.refusals.count(reason),
        )?;
        let about = ("abandoned", "Tasks whose caller left before the answer.");
        out.metric(about, MetricType::Counter, |metric, pool| {
            let mut parts = pool.stats.labels.iter();
            parts.try_for_each(|part| write_count(metric, &pool.labels_of(part), part.abandoned))
        })?;
        let about = ("wait_seconds", "Time from acceptance to start.");
        out.metric(about, MetricType::Histogram, |metric, pool| {
            write_times(metric, &[("pool", pool.name)], &pool.stats.wait_time)
        })?;
        let about = ("run_seconds", "Time from start to end.");
        out.metric(about, MetricType::Histogram, |metric, pool| {
            let mut parts = pool.stats.labels.iter();
            parts.try_for_each(|part| write_times(metric, &pool.labels_of(part), &part.run_time))
        })
    }
}

/// One pool at one scrape.
struct Scrape<'a> {
    name: &'a str,
    /// Its `labels` account for every task: the one with an empty label holds the rest.
    stats: Stats,
    stuck: usize,
}

impl<'a> Scrape<'a> {
    fn of(pool: &'a Handle) -> Self {
        let mut stats = pool.stats();
        // To Prometheus, an empty label is the same as none.
        stats.labels.retain(|part| !part.label.is_empty());
        stats.labels.push(stats.unlabelled());
        Self {
            name: pool.name(),
            stats,
            stuck: pool.running().iter().filter(|task| task.stuck).count(),
        }
    }

    fn labels_of<'b>(&'b self, part: &'b LabelStats) -> Vec<(&'static str, &'b str)> {
        let mut labels = Vec::with_capacity(3);
        labels.push(("pool", self.name));
        labels.extend((!part.label.is_empty()).then_some(("task", part.label.as_str())));
        labels
    }
}

struct Exposition<'a, 'b> {
    encoder: DescriptorEncoder<'b>,
    pools: &'a [Scrape<'a>],
}

impl Exposition<'_, '_> {
    /// Describes a metric, and has `series` write it for each pool.
    fn metric(
        &mut self,
        (name, help): About,
        kind: MetricType,
        series: impl Fn(&mut MetricEncoder<'_>, &Scrape<'_>) -> fmt::Result,
    ) -> fmt::Result {
        let name = format!("sluicegate_{name}");
        let mut metric = self.encoder.encode_descriptor(&name, help, None, kind)?;
        self.pools
            .iter()
            .try_for_each(|pool| series(&mut metric, pool))
    }

    fn gauge(&mut self, about: About, value: Gauge) -> fmt::Result {
        self.metric(about, MetricType::Gauge, |metric, pool| {
            value(pool).map_or(Ok(()), |value| {
                metric
                    .encode_family(&[("pool", pool.name)])?
                    .encode_gauge(&value)
            })
        })
    }

    fn counter(&mut self, about: About, value: fn(&Stats) -> u64) -> fmt::Result {
        self.metric(about, MetricType::Counter, |metric, pool| {
            write_count(metric, &[("pool", pool.name)], value(&pool.stats))
        })
    }

    fn by_priority(&mut self, (about, kind, value): PriorityMetric) -> fmt::Result {
        self.metric(about, kind, |metric, pool| {
            pool.stats.priorities.iter().try_for_each(|part| {
                let labels = [("pool", pool.name), ("priority", part.priority.as_str())];
                let mut series = metric.encode_family(&labels)?;
                match kind {
                    MetricType::Gauge => series.encode_gauge(&value(part)),
                    _ => series.encode_counter::<NoLabelSet, _, u64>(&value(part), None),
                }
            })
        })
    }

    /// A counter for each task label and each of `kinds`. Zeros are written too, or `rate` would
    /// miss the first increase.
    fn counters<K: Copy>(
        &mut self,
        about: About,
        (key, kinds, name_of): (&'static str, &[K], fn(K) -> &'static str),
        count: fn(&LabelStats, K) -> u64,
    ) -> fmt::Result {
        self.metric(about, MetricType::Counter, |metric, pool| {
            for part in &pool.stats.labels {
                let mut labels = pool.labels_of(part);
                for &kind in kinds {
                    labels.push((key, name_of(kind)));
                    write_count(metric, &labels, count(part, kind))?;
                    labels.pop();
                }
            }
            Ok(())
        })
    }
}

fn write_limit_reason(metric: &mut MetricEncoder<'_>, pool: &Scrape<'_>) -> fmt::Result {
    let Some(last) = pool.stats.thread_limit_reason else {
        return Ok(());
    };
    LimitReason::ALL.iter().try_for_each(|&reason| {
        let labels = [("pool", pool.name), ("reason", reason.as_str())];
        metric
            .encode_family(&labels)?
            .encode_gauge(&i64::from(reason == last))
    })
}

fn write_count(metric: &mut MetricEncoder<'_>, labels: &[(&str, &str)], count: u64) -> fmt::Result {
    metric
        .encode_family(&labels)?
        .encode_counter::<NoLabelSet, _, u64>(&count, None)
}

fn write_times(
    metric: &mut MetricEncoder<'_>,
    labels: &[(&str, &str)],
    times: &Histogram,
) -> fmt::Result {
    let sum = times.sum().as_secs_f64();
    let buckets = coarse_buckets(times);
    metric
        .encode_family(&labels)?
        .encode_histogram::<NoLabelSet>(sum, times.count(), &buckets, None)
}

/// Each exported bucket's edge in seconds, and its own count.
fn coarse_buckets(times: &Histogram) -> [(f64, u64); EDGES + 1] {
    let mut buckets = std::array::from_fn(|index| ((FIRST_EDGE << index) as f64 / 1e9, 0));
    buckets[EDGES].0 = f64::INFINITY;
    for (edge, count) in times.buckets().filter(|bucket| bucket.1 > 0) {
        let multiple = edge.as_nanos().div_ceil(FIRST_EDGE.into());
        buckets[EDGES.min(multiple.next_power_of_two().ilog2() as usize)].1 += count;
    }
    buckets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_time_lands_in_the_first_bucket_whose_edge_is_above_it() {
        let mut times = Histogram::default();
        for nanos in [
            0,
            16_383,
            16_384,
            1_000_000,
            (1 << 36) - 1,
            1 << 36,
            u64::MAX,
        ] {
            times.record(nanos);
        }
        let mut buckets = coarse_buckets(&times).to_vec();
        buckets.retain(|bucket| bucket.1 > 0);
        let expected = [
            (16.384e-6, 2),
            (32.768e-6, 1),
            (1.048576e-3, 1),
            (68.719476736, 1),
            (f64::INFINITY, 2),
        ];
        assert_eq!(buckets, expected);
    }
}
