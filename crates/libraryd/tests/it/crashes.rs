//! Killing the server under write load, again and again.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::Signal;

use crate::support::{Client, Server, TestDatabase, on_both_stores};

on_both_stores!(
    sigkill_loses_and_doubles_nothing,
    sigterm_loses_and_doubles_nothing
);

const ROUNDS: usize = 20;
const BOOKS: i64 = 3;
const COPIES: u32 = 3;
const READERS: usize = 6;

fn sigkill_loses_and_doubles_nothing(db: &TestDatabase) {
    survive(db, Signal::SIGKILL);
}

fn sigterm_loses_and_doubles_nothing(db: &TestDatabase) {
    survive(db, Signal::SIGTERM);
}

/// A member who borrows a book and returns it, for ever, and repeats a request until it is answered.
#[derive(Default)]
struct Reader {
    member: i64,
    /// The number of answers so far, which decides the next request and its key.
    step: i64,
    open: Option<i64>,
    borrowed: Vec<i64>,
    returned: Vec<i64>,
    replays: usize,
}

impl Reader {
    /// Sends the next request, and says whether it was answered.
    fn advance(&mut self, api: Client) -> bool {
        let request = match self.open {
            None => api.borrow(self.step % BOOKS + 1, self.member),
            Some(loan) => api.act("return", loan),
        };
        let key = format!("{}-{}", self.member, self.step);
        let Some(reply) = request
            .key(&key)
            .try_send()
            .filter(|reply| reply.status != 503)
        else {
            return false;
        };
        match (self.open.take(), &*reply.outcome()) {
            (None, "201") => {
                self.open = Some(reply.id());
                self.borrowed.push(reply.id());
            }
            (None, "E_NO_COPY_AVAILABLE") => {}
            (Some(loan), "200") => self.returned.push(loan),
            // "Already borrowed" or "already returned" would mean a change without its key.
            _ => panic!("{reply:?}"),
        }
        self.replays += usize::from(reply.replayed());
        self.step += 1;
        true
    }
}

fn survive(db: &TestDatabase, signal: Signal) {
    let mut server = Server::start(db, &[]);
    for _ in 0..BOOKS {
        server.add_book(COPIES);
    }
    let mut readers: Vec<_> = (0..READERS)
        .map(|_| Reader {
            member: server.add_member(),
            ..Reader::default()
        })
        .collect();

    let mut random = Rng::with_seed(signal as u64);
    for _ in 0..ROUNDS {
        let api = *server;
        thread::scope(|scope| {
            for reader in &mut readers {
                scope.spawn(move || while reader.advance(api) {});
            }
            server.await_log(&["committed"]);
            thread::sleep(Duration::from_micros(random.u64(..100_000)));
            server.signal(signal);
        });
        assert_eq!(server.exit().success(), signal == Signal::SIGTERM);
        server = Server::start(db, &[]);
    }
    for reader in &mut readers {
        assert!(reader.advance(*server));
    }

    let acknowledged = |ids: fn(&Reader) -> &Vec<i64>| {
        let mut ids: Vec<_> = readers.iter().flat_map(ids).copied().collect();
        ids.sort_unstable();
        ids
    };
    let borrowed = acknowledged(|reader| &reader.borrowed);
    let returned = acknowledged(|reader| &reader.returned);
    assert!(borrowed.len() + returned.len() >= ROUNDS);
    let sql = db.sql();
    assert_eq!(sql.ints("SELECT id FROM loans ORDER BY 1"), borrowed);
    assert_eq!(
        sql.ints("SELECT loan_id FROM audit WHERE action = 'borrow' ORDER BY 1"),
        borrowed
    );
    assert_eq!(
        sql.ints("SELECT id FROM loans WHERE returned_at IS NOT NULL ORDER BY 1"),
        returned
    );
    assert_eq!(
        sql.ints("SELECT loan_id FROM audit WHERE action = 'return' ORDER BY 1"),
        returned
    );
    let on_shelves: u64 = (1..=BOOKS)
        .map(|book| server.available(book).as_u64().unwrap())
        .sum();
    assert_eq!(
        on_shelves as usize + borrowed.len() - returned.len(),
        BOOKS as usize * COPIES as usize
    );

    let replays: usize = readers.iter().map(|reader| reader.replays).sum();
    println!(
        "{signal}: {} loans, {} returns, {replays} replayed",
        borrowed.len(),
        returned.len()
    );
}
