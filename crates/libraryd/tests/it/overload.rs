//! Full pools, over real sockets.

use std::net::TcpStream;
use std::sync::mpsc;
use std::thread;

use crate::support::{Reply, Request, Server, TestDatabase, eventually, on_both_stores, race};

on_both_stores!(
    two_workers_and_a_queue_of_three_answer_five_of_ten,
    full_writers_leave_reads_alone,
    a_flood_of_searches_shuts_out_no_other_client_route_or_librarian,
    a_flood_of_writes_is_named_and_shuts_out_no_other_client,
    beside_a_flood_a_short_queue_takes_two_requests_of_a_quiet_client,
    one_slow_write_does_not_shrink_the_queue_of_writes,
);

/// Sends `request` ten times while `gate` holds the workers, and opens it once `refused` of them have
/// been refused and `meanwhile` has run. The others must then get `status`.
fn flood(
    request: &Request,
    gate: impl Sized,
    refused: usize,
    status: u16,
    meanwhile: impl FnOnce(),
) {
    let (sender, replies) = mpsc::channel::<Reply>();
    for _ in 0..10 {
        let request = request.clone();
        let sender = sender.clone();
        thread::spawn(move || sender.send(request.send()));
    }
    drop(sender);
    for _ in 0..refused {
        replies.recv().unwrap().problem(503, "E_SERVICE_OVERLOADED");
    }
    meanwhile();
    drop(gate);
    assert_eq!(
        replies.iter().map(|reply| reply.status).collect::<Vec<_>>(),
        vec![status; 10 - refused]
    );
}

fn two_workers_and_a_queue_of_three_answer_five_of_ten(db: &TestDatabase) {
    let api = Server::start(db, &[("WORKER_THREADS", "2"), ("WORKER_QUEUE", "3")]);
    flood(
        &api.request("GET", "/api/books?q=a"),
        db.hold_everything(),
        5,
        200,
        || {
            api.get("/healthz").expect(200);
            // Every route that reads shares the one limit, and the token is checked before it.
            let members = api.request("GET", "/api/members");
            members.send().problem(503, "E_SERVICE_OVERLOADED");
            members
                .without("authorization")
                .send()
                .problem(401, "E_UNAUTHORIZED");
        },
    );
    api.get("/api/books").expect(200);
}

fn full_writers_leave_reads_alone(db: &TestDatabase) {
    let api = Server::start(db, &[("WORKER_QUEUE", "3")]);
    let accepted = 3 + db.either(1, 3);
    let add = api.enrol("A");
    flood(&add, db.hold_writes(), 10 - accepted, 201, || {
        api.get("/api/books").expect(200);
        api.get("/readyz").expect(200);
    });
    assert_eq!(db.sql().count("members") as usize, accepted);
}

/// Only PostgreSQL can hold the readers of one table while another is written.
#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_full_readers_cannot_stop_a_return() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &[("WORKER_THREADS", "2"), ("WORKER_QUEUE", "3")]);
    let loan = api.borrow(api.add_book(1), api.add_member()).send().id();
    let gate = db.sql();
    gate.run("BEGIN; LOCK blocks");
    flood(&api.request("GET", "/api/books"), gate, 5, 200, || {
        api.act("return", loan).send().expect(200);
        api.get("/readyz").expect(200);
    });
}

/// How many requests the readers (0) or the writers (1) hold.
fn waiting(api: &Server, pool: usize) -> usize {
    let pool = &api.get("/ops/api/pools").expect(200)["pools"][pool];
    let counts = ["active", "queued"].map(|count| pool[count].as_u64().unwrap());
    counts.iter().sum::<u64>() as usize
}

/// Sends `request(0)`, `request(1)` and so on to a pool that is held up, until one is refused.
fn until_refused(api: &Server, pool: usize, request: impl Fn(usize) -> Request) -> Vec<TcpStream> {
    let mut flood = Vec::new();
    let refused = || api.logged(&["answered", "status=503"]);
    while refused() == 0 {
        flood.push(request(flood.len()).begin());
        eventually("it waits or is refused", || {
            waiting(api, pool) + refused() == flood.len()
        });
    }
    flood
}

fn a_flood_of_writes_is_named_and_shuts_out_no_other_client(db: &TestDatabase) {
    let api = Server::start(db, &[("WORKER_QUEUE", "32"), ("CLIENT_HEADER", "Client")]);
    let enrol = |client| api.enrol("A").header("client", client);
    let gate = db.hold_writes();
    let _flood = until_refused(&api, 1, |_| enrol("script"));

    let before = waiting(&api, 1);
    let pending = enrol("desk").begin();
    eventually("the other waits too", || waiting(&api, 1) == before + 1);
    let key = &api.get("/ops/api/pools").expect(200)["pools"][1]["keys"][0];
    assert_eq!(key["name"], "script /api/members with token");
    assert_eq!(key["refused"], 1);
    drop(gate);
    Reply::read(pending).unwrap().id();
}

fn beside_a_flood_a_short_queue_takes_two_requests_of_a_quiet_client(db: &TestDatabase) {
    let api = Server::start(db, &[("WORKER_QUEUE", "8"), ("CLIENT_HEADER", "Client")]);
    let search = api
        .request("GET", "/api/books?q=a")
        .without("authorization");
    let from = |client| search.clone().header("client", client);
    let gate = db.hold_everything();
    let _flood = until_refused(&api, 0, |_| from("script"));

    let before = waiting(&api, 0);
    let pending = [from("pupil").begin(), from("pupil").begin()];
    eventually("both wait or are refused", || {
        waiting(&api, 0) + api.logged(&["answered", "status=503"]) == before + 3
    });
    drop(gate);
    let statuses = pending.map(|stream| Reply::read(stream).unwrap().status);
    assert_eq!(statuses, [200, 200]);
}

fn a_flood_of_searches_shuts_out_no_other_client_route_or_librarian(db: &TestDatabase) {
    let settings = [
        ("WORKER_THREADS", "2"),
        ("WORKER_QUEUE", "32"),
        ("CLIENT_HEADER", "X-Forwarded-For"),
    ];
    let api = Server::start(db, &settings);
    let get = |client, target| api.request("GET", target).header("x-forwarded-for", client);
    let visit = |client, target| get(client, target).without("authorization");
    let search = "/api/books?q=a";
    let gate = db.hold_everything();
    let waiting = || waiting(&api, 0);
    // One client searches from ever new addresses of its network.
    let _flood = until_refused(&api, 0, |n| {
        visit("", search).header("x-forwarded-for", &format!("2001:db8::{n}"))
    });

    let before = waiting();
    let others = [
        (visit("2001:db8::1", "/api/books/1"), 404),
        (visit("192.0.2.1", search), 200),
        (get("2001:db8::1", search), 200),
    ];
    let others = others.map(|(request, status)| (request.begin(), status));
    eventually("the others wait too", || waiting() == before + 3);
    visit("2001:db8::ffff", search)
        .send()
        .problem(503, "E_SERVICE_OVERLOADED");
    drop(gate);
    for (pending, status) in others {
        assert_eq!(Reply::read(pending).unwrap().status, status);
    }
}

fn one_slow_write_does_not_shrink_the_queue_of_writes(db: &TestDatabase) {
    let api = Server::start(db, &[("REQUEST_TIMEOUT", "2s")]);
    let lock = db.hold_writes();
    api.enrol("A").send().problem(503, "E_DB_UNAVAILABLE");
    drop(lock);
    assert_eq!(race(10, |_| api.enrol("A").send().status), [201; 10]);
}
