//! Starting, and refusing to.

use crate::support::{Reply, Server, TestDatabase, complaint, eventually, libraryd};

#[test]
fn a_bad_value_stops_the_start_by_name() {
    let db = TestDatabase::sqlite();
    for (name, value) in [
        ("LISTEN", "8080"),
        ("DATABASE", ""),
        ("DATABASE", ":memory:"),
        ("DATABASE", "mysql://user:hunter2@127.0.0.1/db"),
        ("DATABASE", "postgres://user:hunter2@127.0.0.1:port/db"),
        (
            "DATABASE",
            "postgres://user:hunter2@127.0.0.1/db?sslmode=maybe",
        ),
        ("DATABASE", &format!("{}/no/such/folder", db.url())),
        ("TOKEN", ""),
        ("TOKEN", "hunter2 and more"),
        ("SAMPLE", "perhaps"),
        ("WORKER_THREADS", "0"),
        ("WORKER_THREADS", "9"),
        ("WORKER_QUEUE", "-1"),
        ("DB_CONNECTIONS", "2"),
        ("ADMISSION", "1"),
        ("ADMISSION", "NaN"),
        ("REQUEST_TIMEOUT", "2"),
        ("REQUEST_TIMEOUT", "0s"),
        ("LOAN_PERIOD", "9999y"),
        ("MAX_LOANS", "0"),
        ("LOG_LEVEL", "loud"),
        ("LOG_LEVEL", ""),
        ("LOG_FORMAT", "xml"),
    ] {
        let said = complaint(&mut libraryd(&db.url(), &[(name, value)]));
        assert!(
            said.contains(&format!("LIBRARYD_{name}")) && !said.contains("hunter2"),
            "{name}={value}: {said}"
        );
    }
}

#[test]
fn a_bad_flag_is_named_in_one_line() {
    let db = TestDatabase::sqlite();
    for [flag, value] in [["--worker-queue", "-1"], ["--worker-threads", "9"]] {
        let mut command = libraryd(&db.url(), &[]);
        let said = complaint(command.args([flag, value]).env("RUST_BACKTRACE", "1"));
        assert!(said.contains(flag) && said.lines().count() == 1, "{said}");
    }
}

#[test]
fn localhost_is_an_address() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[("LISTEN", "localhost:0")]);
    assert!(api.0.ip().is_loopback());
    api.get("/readyz").expect(200);
}

#[test]
fn help_shows_no_secret() {
    let mut command = libraryd(
        "postgres://user:hunter2@127.0.0.1/db",
        &[("TOKEN", "hunter2")],
    );
    let help = String::from_utf8(command.arg("--help").output().unwrap().stdout).unwrap();
    assert!(
        help.contains("LIBRARYD_TOKEN") && !help.contains("hunter2"),
        "{help}"
    );
}

#[test]
fn a_taken_port_is_named() {
    let db = TestDatabase::sqlite();
    let first = Server::start(&db, &[]);
    assert!(
        complaint(&mut libraryd(
            &db.url(),
            &[("LISTEN", &first.0.to_string())]
        ))
        .contains("LIBRARYD_LISTEN")
    );
}

#[test]
fn only_loopback_gets_a_token_made_for_it() {
    let db = TestDatabase::sqlite();
    let mut command = libraryd(&db.url(), &[]);
    command.env_remove("LIBRARYD_TOKEN");

    let mut api = Server::spawn(&mut command);
    let token = api
        .next_line()
        .split_whitespace()
        .last()
        .unwrap()
        .to_owned();
    let members = api.request("GET", "/api/members");
    members.send().problem(401, "E_UNAUTHORIZED");
    members
        .header("authorization", &format!("bearer {token}"))
        .send()
        .expect(200);
    assert!(token.len() >= 32 && !api.log().contains(&token));

    // The database cannot be opened, so not even a broken check would lead to an open port.
    command.env("LIBRARYD_DATABASE", format!("{}/no/such/folder", db.url()));
    assert!(complaint(command.arg("--listen=0.0.0.0:0")).contains("LIBRARYD_TOKEN"));
}

#[test]
fn only_loopback_takes_a_short_token() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[("TOKEN", "4711")]);
    let members = api.request("GET", "/api/members");
    members
        .header("authorization", "Bearer 4711")
        .send()
        .expect(200);

    // The database cannot be opened, so no port is.
    let nowhere = format!("{}/no/such/folder", db.url());
    for (token, fault) in [
        ("fifteen-letters", "at least 16"),
        ("sixteen--letters", "cannot open"),
    ] {
        let said = complaint(&mut libraryd(
            &nowhere,
            &[("TOKEN", token), ("LISTEN", "0.0.0.0:0")],
        ));
        assert!(said.contains(fault) && !said.contains(token), "{said}");
    }
}

#[test]
fn wrong_tokens_are_logged_at_most_once_a_second_and_never_shown() {
    let db = TestDatabase::sqlite();
    let api = Server::start(&db, &[]);
    let members = api.request("GET", "/api/members");
    members.clone().without("authorization").send().expect(401);
    assert_eq!(api.logged(&["WARN"]), 0);

    let guess = members.header("authorization", "Bearer hunter2");
    let began = std::time::Instant::now();
    for _ in 0..200 {
        guess.send().expect(401);
    }
    let lines = api.logged(&["WARN", "wrong token", "127.0.0.1"]) as u64;
    assert!(
        (1..=1 + began.elapsed().as_secs()).contains(&lines),
        "{lines} lines"
    );
    assert!(!api.log().contains("hunter2"));
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_connections_stay_within_the_budget() {
    let db = TestDatabase::postgres();
    let api = Server::start(&db, &[("DB_CONNECTIONS", "6")]);
    let gate = db.hold_everything();
    let sql = db.sql();
    let connections = || sql.count("pg_stat_activity WHERE application_name = 'libraryd'");
    let pending: Vec<_> = (0..10)
        .flat_map(|_| {
            [
                api.request("GET", "/api/books").begin(),
                api.borrow(1, 1).begin(),
            ]
        })
        .collect();
    eventually("all workers have connected", || connections() == 5);
    drop(gate);
    assert!(
        pending
            .into_iter()
            .all(|stream| Reply::read(stream).unwrap().status < 500)
    );
    api.get("/readyz").expect(200);
    assert_eq!(connections(), 6);
}
