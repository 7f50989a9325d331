//! Pools as Prometheus metrics, through [`prometheus_client`].
//!
//! Every series has the label `pool`. The last four below also have `task`, the task's
//! [label](crate::TaskBuilder::label), if it has one; so a sum over `task` is the pool's total.
//!
//! | Name, after `sluicegate_` | Meaning |
//! |---|---|
//! | `threads`, `core_threads`, `max_threads` | worker threads, and the two settings |
//! | `active_tasks`, `queued_tasks`, `stuck_tasks` | tasks that run, wait, or are [stuck](crate::Builder::stuck_after) |
//! | `queue_capacity`, `queue_limit` | the setting, and the limit in force; absent if there is none |
//! | `reserved_places`, `waiting_submitters` | unused reservations, and submitters in line |
//! | `oldest_queued_seconds`, `oldest_running_seconds` | 0 if there is no such task |
//! | `accepted_total`, `caller_runs_total` | tasks accepted, and tasks run by their submitter |
//! | `finished_total{outcome}` | accepted tasks, by [`Outcome`] |
//! | `refused_total{reason}` | refused tasks, by [`Reason`] |
//! | `wait_seconds`, `run_seconds` | histograms, from 16 µs to 69 s |

use crate::decide::limits::UNBOUNDED;
use crate::pools::distinct;
use crate::{Handle, Histogram, LabelStats, Outcome, Reason, Stats};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

/// The buckets end at these powers of two of nanoseconds, where the pool's own end too. So the
/// exported counts are exact.
const BUCKET_EXPONENTS: RangeInclusive<u32> = 14..=36;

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

impl Collector for PoolCollector {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let pools: Vec<_> = self.0.iter().map(Reading::of).collect();
        let mut out = Exposition {
            encoder,
            pools: &pools,
        };
        let bounded = |count| (count != UNBOUNDED).then_some(count as f64);
        let age = |age: Option<Duration>| age.unwrap_or_default().as_secs_f64();

        out.gauge("threads", "Worker threads, busy or not.", |pool| {
            pool.stats.threads as f64
        })?;
        out.gauge("core_threads", "Threads that the pool keeps.", |pool| {
            pool.stats.core_threads as f64
        })?;
        out.gauge("max_threads", "Threads that the pool may have.", |pool| {
            pool.stats.max_threads as f64
        })?;
        out.gauge("active_tasks", "Tasks that have a worker.", |pool| {
            pool.stats.active as f64
        })?;
        out.gauge("queued_tasks", "Tasks that wait for a worker.", |pool| {
            pool.stats.queued as f64
        })?;
        out.gauge(
            "stuck_tasks",
            "Tasks that have run for stuck_after.",
            |pool| pool.stuck as f64,
        )?;
        out.gauge("queue_capacity", "Places in the queue.", |pool| {
            bounded(pool.stats.capacity)
        })?;
        out.gauge("queue_limit", "Places that admission now uses.", |pool| {
            bounded(pool.stats.limit)
        })?;
        out.gauge("reserved_places", "Unused reservations.", |pool| {
            pool.stats.reserved as f64
        })?;
        out.gauge(
            "waiting_submitters",
            "Submitters that wait for room.",
            |pool| pool.stats.waiting as f64,
        )?;
        out.gauge(
            "oldest_queued_seconds",
            "The longest present wait.",
            |pool| age(pool.stats.oldest_queued),
        )?;
        out.gauge(
            "oldest_running_seconds",
            "The longest present run.",
            |pool| age(pool.stats.oldest_running),
        )?;

        out.counter("accepted", "Tasks accepted.", |stats| stats.accepted)?;
        out.counter("caller_runs", "Tasks run by their submitter.", |stats| {
            stats.caller_runs
        })?;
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
        out.histogram("wait_seconds", "Time from acceptance to start.", |part| {
            &part.wait_time
        })?;
        out.histogram("run_seconds", "Time from start to end.", |part| {
            &part.run_time
        })
    }
}

/// One pool at one scrape.
struct Reading<'a> {
    name: &'a str,
    /// Its `labels` account for every task: the one with an empty label holds the rest.
    stats: Stats,
    stuck: usize,
}

impl<'a> Reading<'a> {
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
        let mut labels = vec![("pool", self.name), ("task", part.label.as_str())];
        labels.retain(|label| !label.1.is_empty());
        labels
    }
}

struct Exposition<'a, 'b> {
    encoder: DescriptorEncoder<'b>,
    pools: &'a [Reading<'a>],
}

impl Exposition<'_, '_> {
    /// Describes a metric, and has `series` write it for each pool.
    fn metric(
        &mut self,
        (name, help): (&str, &str),
        kind: MetricType,
        series: impl Fn(&mut MetricEncoder<'_>, &Reading<'_>) -> fmt::Result,
    ) -> fmt::Result {
        let name = format!("sluicegate_{name}");
        let mut metric = self.encoder.encode_descriptor(&name, help, None, kind)?;
        self.pools
            .iter()
            .try_for_each(|pool| series(&mut metric, pool))
    }

    fn gauge<V: Into<Option<f64>>>(
        &mut self,
        name: &str,
        help: &str,
        value: impl Fn(&Reading<'_>) -> V,
    ) -> fmt::Result {
        self.metric((name, help), MetricType::Gauge, |metric, pool| {
            value(pool).into().map_or(Ok(()), |value| {
                metric
                    .encode_family(&[("pool", pool.name)])?
                    .encode_gauge(&value)
            })
        })
    }

    fn counter(&mut self, name: &str, help: &str, value: fn(&Stats) -> u64) -> fmt::Result {
        self.metric((name, help), MetricType::Counter, |metric, pool| {
            write_count(metric, &[("pool", pool.name)], value(&pool.stats))
        })
    }

    /// A counter for each task label and each of `kinds`. Zeros are written too, or `rate` would
    /// miss the first increase.
    fn counters<K: Copy>(
        &mut self,
        description: (&str, &str),
        (key, kinds, name_of): (&'static str, &[K], fn(K) -> &'static str),
        count: fn(&LabelStats, K) -> u64,
    ) -> fmt::Result {
        self.metric(description, MetricType::Counter, |metric, pool| {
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

    fn histogram(
        &mut self,
        name: &str,
        help: &str,
        times: fn(&LabelStats) -> &Histogram,
    ) -> fmt::Result {
        self.metric((name, help), MetricType::Histogram, |metric, pool| {
            pool.stats.labels.iter().try_for_each(|part| {
                let times = times(part);
                metric
                    .encode_family(&pool.labels_of(part))?
                    .encode_histogram::<NoLabelSet>(
                        times.sum().as_secs_f64(),
                        times.count(),
                        &coarse_buckets(times),
                        None,
                    )
            })
        })
    }
}

fn write_count(metric: &mut MetricEncoder<'_>, labels: &[(&str, &str)], count: u64) -> fmt::Result {
    metric
        .encode_family(&labels)?
        .encode_counter::<NoLabelSet, _, u64>(&count, None)
}

/// Each exported bucket's edge in seconds, and its own count.
fn coarse_buckets(times: &Histogram) -> Vec<(f64, u64)> {
    let mut fine = times.buckets().peekable();
    let mut take_up_to = |edge: Duration| -> u64 {
        std::iter::from_fn(|| Some(fine.next_if(|bucket| bucket.0 <= edge)?.1)).sum()
    };
    let edges = BUCKET_EXPONENTS.map(|exponent| 1_u64 << exponent);
    let mut buckets: Vec<_> = edges
        .map(|nanos| (nanos as f64 / 1e9, take_up_to(Duration::from_nanos(nanos))))
        .collect();
    buckets.push((f64::INFINITY, take_up_to(Duration::MAX)));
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
        let mut buckets = coarse_buckets(&times);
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
