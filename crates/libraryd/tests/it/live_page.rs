//! The live page in a real browser, and the alert rules, while the database is locked: on SQLite
//! its file, and on PostgreSQL its tables.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::desk::browser::Browser;
use crate::support::{Server, TOKEN, TestDatabase, eventually, race};

macro_rules! in_a_browser_on_both_stores {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::support::TestDatabase;

            #[test]
            #[ignore = "needs chromium, chromedriver and promtool"]
            fn locked_file() {
                super::$test(&TestDatabase::sqlite());
            }

            #[test]
            #[ignore = "needs chromium, chromedriver, promtool and PostgreSQL"]
            fn locked_tables() {
                super::$test(&TestDatabase::postgres());
            }
        }
    )*};
}

in_a_browser_on_both_stores!(steady_traffic, sparse_traffic, callers_who_leave_first);

const SEARCH: &str = "/api/books?q=kim";
const READERS: &str = "libraryd-worker";
const SHORT: [(&str, &str); 1] = [("REQUEST_TIMEOUT", "1s")];

struct Page(Browser);

impl Page {
    fn open(api: &Server) -> Self {
        let browser = Browser::open(&format!("http://{}/ops", api.0));
        browser.at("Token").enter(TOKEN).sees("Live");
        Self(browser)
    }

    /// A part of the readers' card.
    fn part(&self, selector: &str) -> String {
        let text = format!("document.querySelector('#pool-0 {selector}')?.textContent ?? ''");
        self.0.eval(&text).as_str().unwrap().into()
    }

    #[track_caller]
    fn assert_blames_the_database(&self, api: &Server) {
        eventually("the page says so", || {
            self.part(".state") == "Failing" && self.part(".advice").contains("database or a lock")
        });
        let advice = self.part(".advice");
        for wrong in ["Work arrives", "take about"] {
            assert!(!advice.contains(wrong), "{advice}");
        }
        assert_eq!(self.part(".labels td:nth-child(2)"), "0", "none is done");
        api.await_log(&["WARN", "database", "locked"]);
    }

    #[track_caller]
    fn assert_recovers(&self, api: &Server) {
        eventually("the page says Healthy", || {
            api.get(SEARCH).status == 200 && self.part(".state") == "Healthy"
        });
    }
}

/// The pools' series, by their names and labels.
fn scrape(api: &Server) -> BTreeMap<String, f64> {
    let text = api.get("/metrics").body;
    let lines = text.lines().filter(|line| line.starts_with("sluicegate_"));
    let pairs = lines.filter_map(|line| line.rsplit_once(' '));
    let pairs = pairs.filter(|(series, _)| !series.contains("_bucket"));
    pairs
        .map(|(series, value)| (series.into(), value.parse().unwrap()))
        .collect()
}

/// Scrapes before and after `traffic`, and checks that `alerts` fire for the readers, and nothing for
/// another pool, if the counters go on like that for ten minutes.
fn assert_alerts(api: &Server, alerts: &[&str], traffic: impl FnOnce()) {
    let began = Instant::now();
    let before = scrape(api);
    traffic();
    let interval = began.elapsed().as_millis();
    let after = scrape(api);
    let steps = Duration::from_mins(10).as_millis() / interval;
    let series = after.iter().map(|(series, now)| {
        let then = before.get(series).unwrap_or(&0.0);
        let step = if series.contains("_total{") {
            now - then
        } else {
            0.0
        };
        json!({"series": series, "values": format!("{now}+{step}x{steps}")})
    });
    let firing = |filter: String, samples| {
        let expr = format!("count(ALERTS{{alertstate='firing',{filter}}})");
        json!({"expr": expr, "eval_time": "10m", "exp_samples": samples})
    };
    let own = |alert| format!("pool='{READERS}',alertname='{alert}'");
    let checks = alerts
        .iter()
        .map(|alert| firing(own(alert), json!([{"labels": "{}", "value": 1}])))
        .chain([firing(format!("pool!='{READERS}'"), json!([]))]);
    let rules = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../sluicegate/prometheus/alerts.yml"
    );
    let test = json!({"rule_files": [rules], "tests": [{
        "interval": format!("{interval}ms"),
        "input_series": Vec::from_iter(series),
        "promql_expr_test": Vec::from_iter(checks),
    }]});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, test.to_string()).unwrap();
    let mut promtool = Command::new("promtool");
    let output = promtool.args(["test", "rules"]).arg(file.path()).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
}

fn await_no_task(api: &Server) {
    eventually("every task has ended", || {
        let pool = &api.get("/ops/api/pools").expect(200)["pools"][0];
        pool["active"] == 0 && pool["queued"] == 0
    });
}

fn steady_traffic(db: &TestDatabase) {
    let api = Server::start(db, &SHORT);
    let page = Page::open(&api);
    let lock = db.hold_everything();
    assert_alerts(&api, &["PoolTasksFailing"], || {
        race(10, |_| {
            for _ in 0..3 {
                assert_eq!(api.get(SEARCH).status, 503);
            }
        });
        await_no_task(&api);
    });
    page.assert_blames_the_database(&api);
    drop(lock);
    page.assert_recovers(&api);
}

fn sparse_traffic(db: &TestDatabase) {
    let api = Server::start(db, &SHORT);
    let page = Page::open(&api);
    let lock = db.hold_everything();
    for _ in 0..2 {
        assert_alerts(&api, &["PoolTasksFailing"], || {
            api.get(SEARCH).problem(503, "E_DB_UNAVAILABLE");
            await_no_task(&api);
            page.assert_blames_the_database(&api);
            // The next search comes only after this one has left the page's last few seconds.
            eventually("the search is past", || {
                assert_eq!(page.part(".state"), "Failing");
                page.part(".summary").starts_with("The latest task")
            });
        });
        page.assert_blames_the_database(&api);
    }
    drop(lock);
    page.assert_recovers(&api);
}

fn callers_who_leave_first(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let page = Page::open(&api);
    let lock = db.hold_everything();
    assert_alerts(&api, &["PoolTasksFailing", "PoolCallersLeaving"], || {
        let callers = Vec::from_iter((0..12).map(|_| api.request("GET", SEARCH).begin()));
        eventually(
            "all have waited, and the last to start for a second",
            || {
                let pool = &api.get("/ops/api/pools").expect(200)["pools"][0];
                let last = pool["running"].as_array().unwrap().last();
                pool["accepted"] == 12 && last.is_some_and(|task| task["age"].as_f64() > Some(1.0))
            },
        );
        drop(callers);
        await_no_task(&api);
    });
    page.assert_blames_the_database(&api);
    eventually("the page counts them", || {
        page.part(".labels td:nth-child(6)") == "12"
    });
    drop(lock);
    page.assert_recovers(&api);
}
