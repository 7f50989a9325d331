//! The live page while the database behind a pool is down, in a real browser.

use super::page::open;
use crate::support::Gate;
use sluicegate::ops::Ops;
use sluicegate::{Handle, Pool};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

type Query = Arc<dyn Fn() + Send + Sync>;

/// Sends twenty queries a second, whatever becomes of them, until it is dropped.
struct Clients {
    query: Arc<Mutex<Query>>,
    _stop: mpsc::Sender<()>,
}

impl Clients {
    fn start(pool: Handle) -> Self {
        let query = Arc::new(Mutex::new(Arc::new(|| ()) as Query));
        let current = Arc::clone(&query);
        let (stop, stopped) = mpsc::channel();
        std::thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout)
            {
                let query = Arc::clone(&current.lock().unwrap());
                drop(pool.task().label("search").execute(move || query()));
            }
        });
        Self { query, _stop: stop }
    }

    fn queries_now(&self, query: impl Fn() + Send + Sync + 'static) {
        *self.query.lock().unwrap() = Arc::new(query);
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn queries_that_fail_at_once_show_as_failing_until_the_database_is_back() {
    let pool = Pool::fixed("db", 4).build().unwrap();
    let (_server, browser) = open(Ops::new([pool.handle()]));
    let clients = Clients::start(pool.handle());
    browser.await_text(".state", "Healthy");

    clients.queries_now(|| sluicegate::current().fail());
    browser.await_text(".state", "Failing");
    browser.await_text(".summary", "reported an error");
    browser.await_text(".advice", "such as a database");
    browser.await_that("document.title.startsWith('Failing: db')");
    browser.await_that("document.querySelector('[data-key=failed]').getBBox().height > 30");
    assert_ne!(browser.read(".labels td:nth-child(3)", "textContent"), "0");

    clients.queries_now(|| ());
    browser.await_text(".state", "Healthy");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn queries_that_hang_show_as_failing_and_draw_no_advice_to_add_threads() {
    let pool = Pool::fixed("db", 4).timeout(Duration::from_secs(1));
    let pool = pool.build().unwrap();
    let (_server, browser) = open(Ops::new([pool.handle()]));
    let clients = Clients::start(pool.handle());
    browser.await_text(".state", "Healthy");

    let database = Gate::default();
    clients.queries_now(database.hold());
    browser.await_text(".advice", "Tasks seem to hang");
    assert_eq!(browser.read(".state", "textContent"), "Failing");
    assert_eq!(browser.read(".advice", "childElementCount"), 1);
    browser.await_text(".running .alarm", "timed out");

    database.open();
    browser.await_text(".state", "Healthy");
}
