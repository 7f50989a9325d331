//! Which priorities and keys have lately had the workers, and which are being refused.

use crate::Stats;
use serde::Serialize;
use std::time::Duration;

/// A key is a caller's text, of any length.
const LONGEST_NAME: usize = 80;

/// One priority or key.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Usage {
    /// A key that is hidden has none.
    pub(super) name: Option<String>,
    running: usize,
    queued: usize,
    /// Its share of the recent run time, if that is known.
    share: Option<f64>,
    /// Since the start.
    refused: u64,
    pub(super) recently_refused: u64,
}

/// The counters that priorities and keys both have.
#[derive(Clone, Copy, Default)]
struct Totals {
    busy: Duration,
    refused: u64,
}

/// `window` holds the recent snapshots, oldest first.
pub(super) fn priorities(window: &[&Stats], now: &Stats) -> Vec<Usage> {
    let rows = now.priorities.iter().map(|row| {
        Usage::new(
            row.priority.as_str(),
            (row.running, row.queued),
            window,
            now,
            |stats| {
                let found = stats
                    .priorities
                    .iter()
                    .find(|it| it.priority == row.priority)?;
                Some(Totals {
                    busy: found.busy,
                    refused: found.refused,
                })
            },
        )
    });
    rows.collect()
}

/// The most refused first, then the busiest.
pub(super) fn keys(window: &[&Stats], now: &Stats) -> Vec<Usage> {
    let rows = now.keys.iter().map(|row| {
        Usage::new(
            &row.key.to_string(),
            (row.running, row.queued),
            window,
            now,
            |stats| {
                let found = stats.keys.iter().find(|it| it.key == row.key)?;
                Some(Totals {
                    busy: found.busy,
                    refused: found.refused,
                })
            },
        )
    });
    let mut rows: Vec<_> = rows.collect();
    let rank = |row: &Usage| {
        (
            row.recently_refused,
            (row.share.unwrap_or(0.0) * 100.0) as u8,
        )
    };
    rows.sort_by(|a, b| rank(b).cmp(&rank(a)).then_with(|| a.name.cmp(&b.name)));
    rows
}

impl Usage {
    fn new(
        name: &str,
        (running, queued): (usize, usize),
        window: &[&Stats],
        now: &Stats,
        totals: impl Fn(&Stats) -> Option<Totals>,
    ) -> Self {
        // The stats list only the top keys, so one that is missing may still have a past. Only
        // before the pool's first key or priority is everything known to be zero.
        let known =
            |stats: &Stats| totals(stats).or(stats.priorities.is_empty().then(Totals::default));
        let latest = totals(now).unwrap_or_default();
        let share = window.iter().find_map(|then| {
            let own = latest.busy.saturating_sub(known(then)?.busy);
            let all = busy(now).saturating_sub(busy(then));
            (!all.is_zero()).then(|| own.div_duration_f64(all).min(1.0))
        });
        // Where a key is missing, it had at most the refusals that no listed key accounts for.
        // Taking the most that it can have had means that no key is wrongly shown as refused.
        let at_most = |then: &&Stats| match known(then) {
            Some(totals) => totals.refused,
            None => then
                .refused
                .saturating_sub(then.keys.iter().map(|key| key.refused).sum()),
        };
        let refused_before = window.iter().map(at_most).min().unwrap_or(0);
        Self {
            name: Some(shortened(name)),
            running,
            queued,
            share,
            refused: latest.refused,
            recently_refused: latest.refused.saturating_sub(refused_before),
        }
    }
}

/// Unlike the histogram of run times, this includes the runs that were stopped.
fn busy(stats: &Stats) -> Duration {
    stats.priorities.iter().map(|row| row.busy).sum()
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ManualClock, Pool};

    #[test]
    fn a_share_is_of_the_window_and_not_of_all_time() {
        let clock = ManualClock::new();
        let pool = Pool::single("db").clock(&clock).build().unwrap();
        let run = |key: &'static str, millis| {
            let clock = clock.clone();
            let work = move || clock.advance(Duration::from_millis(millis));
            pool.task().key(key).spawn(work).unwrap().join().unwrap();
        };
        let shares_since = |then: &Stats| -> Vec<_> {
            let rows = keys(&[then], &pool.stats()).into_iter();
            rows.map(|row| (row.name.unwrap(), (row.share.unwrap() * 100.0).round()))
                .collect()
        };
        let start = pool.stats();
        run("old", 90);
        run("new", 10);
        assert_eq!(
            shares_since(&start),
            [("old".into(), 90.0), ("new".into(), 10.0)]
        );
        let middle = pool.stats();
        run("old", 10);
        run("new", 30);
        assert_eq!(
            shares_since(&middle),
            [("new".into(), 75.0), ("old".into(), 25.0)]
        );
    }

    #[test]
    fn a_key_that_joins_the_list_is_not_blamed_for_its_old_refusals() {
        let pool = Pool::single("db").build().unwrap();
        let refuse =
            |key: &'static str, count| (0..count).for_each(|_| _ = pool.task().key(key).refuse());
        refuse("old", 50);
        let mut then = pool.stats();
        then.keys.clear();
        refuse("old", 1);
        refuse("new", 70);
        let rows = keys(&[&then], &pool.stats());
        assert_eq!(
            (
                rows[0].name.as_deref(),
                rows[1].name.as_deref(),
                rows[1].recently_refused
            ),
            (Some("new"), Some("old"), 1)
        );
    }

    #[test]
    fn a_long_key_is_cut_between_characters() {
        assert_eq!(shortened(&"é".repeat(500)), "é".repeat(LONGEST_NAME) + "…");
    }
}
