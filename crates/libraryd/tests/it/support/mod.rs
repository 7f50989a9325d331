//! Throwaway databases and servers.

mod client;
mod cluster;
mod command;
mod database;
mod server;

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use libraryd::domain::NewBook;

pub(crate) use client::{Client, Reply, Request};
pub(crate) use command::Run;
pub(crate) use database::TestDatabase;
pub(crate) use server::{Server, TOKEN, complaint, libraryd};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// One copy of a book that has only a title.
pub(crate) fn book(title: impl Into<String>) -> NewBook {
    NewBook {
        title: title.into(),
        author: None,
        isbn: None,
        year: None,
        copies: 1,
    }
}

/// Waits for a state of another process, which has no gate to offer.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Calls `racer(0)` to `racer(count - 1)` on threads that start together.
pub(crate) fn race<T: Send>(count: usize, racer: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = &Barrier::new(count);
    let racer = &racer;
    thread::scope(|scope| {
        let run = |index| {
            scope.spawn(move || {
                start.wait();
                racer(index)
            })
        };
        let threads: Vec<_> = (0..count).map(run).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// Makes a test for each store from each `fn(&TestDatabase)`.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[test]
            fn $test() {
                super::$test(&$crate::support::TestDatabase::sqlite());
            }
        )*}

        mod postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL's initdb and pg_ctl"]
            fn $test() {
                super::$test(&$crate::support::TestDatabase::postgres());
            }
        )*}
    };
}
pub(crate) use on_both_stores;
