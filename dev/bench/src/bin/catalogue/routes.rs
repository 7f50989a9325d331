//! The latency of each route, one request at a time.

use std::time::Instant;

use anyhow::ensure;
use serde_json::json;

use crate::data::Catalogue;
use crate::http::{self, Connection, Server};
use crate::setup::Setup;
use crate::times::Times;

const ROUNDS: usize = 300;
const LIST_ROUNDS: usize = 20;

struct Timer {
    connection: Connection,
    routes: Vec<(&'static str, Times)>,
}

impl Timer {
    async fn send(&mut self, route: &'static str, request: &str) -> anyhow::Result<()> {
        let start = Instant::now();
        let status = self.connection.send(request).await?;
        let took = start.elapsed();
        ensure!(status < 300, "{route} answered {status}");
        let known = self.routes.iter().position(|(name, _)| *name == route);
        let at = known.unwrap_or_else(|| {
            self.routes.push((route, Times::default()));
            self.routes.len() - 1
        });
        self.routes[at].1.push(took);
        Ok(())
    }

    /// Calls `route` with `id` for its `{id}`.
    async fn call(&mut self, route: &'static str, id: i64, body: &str) -> anyhow::Result<()> {
        let line = route.replace("{id}", &id.to_string());
        self.send(route, &http::request(&line, "", body)).await
    }
}

pub(crate) async fn run(setup: &Setup, server: Server) -> anyhow::Result<()> {
    let mut timer = Timer {
        connection: Connection::open(server.address).await?,
        routes: Vec::new(),
    };
    let catalogue = Catalogue::new(setup.books);
    let last_page = (setup.books * 98 / 100 / 20) as i64;
    for (round, search) in (0..).zip(catalogue.searches(ROUNDS, 3)) {
        timer
            .send("GET /api/books?q=…", &http::search(&search.q))
            .await?;
        timer.call("GET /api/books?q=the&page=499", 0, "").await?;
        timer.call("GET /api/books", 0, "").await?;
        timer.call("GET /api/books?size=100", 0, "").await?;
        timer
            .call("GET /api/books?page={id}", last_page, "")
            .await?;

        let [new, edited] = [0, 1].map(|n| catalogue.book(setup.books + 2 * round + n));
        let body = json!({"title": new.title, "author": new.author}).to_string();
        timer.call("POST /api/books", 0, &body).await?;
        let book = timer.connection.id()?;
        timer.call("GET /api/books/{id}", book, "").await?;
        let body = json!({"title": edited.title}).to_string();
        timer.call("PATCH /api/books/{id}", book, &body).await?;
        timer.call("DELETE /api/books/{id}", book, "").await?;

        timer
            .call("POST /api/members", 0, r#"{"name":"Reader"}"#)
            .await?;
        let member = timer.connection.id()?;
        timer.call("GET /api/members/{id}", member, "").await?;
        timer
            .call("PATCH /api/members/{id}", member, r#"{"name":"Writer"}"#)
            .await?;

        let key = format!("idempotency-key: loan-for-{member}\r\n");
        let body = json!({"bookId": round + 1, "memberId": member}).to_string();
        let borrow = http::request("POST /api/loans", &key, &body);
        timer.send("POST /api/loans, with a key", &borrow).await?;
        timer.send("POST /api/loans, replayed", &borrow).await?;
        let loan = timer.connection.id()?;
        timer.call("POST /api/loans/{id}/renew", loan, "").await?;
        timer.call("POST /api/loans/{id}/return", loan, "").await?;
        timer.call("GET /api/loans/{id}", loan, "").await?;
        timer
            .call("GET /api/loans?memberId={id}", member, "")
            .await?;
        timer
            .call(
                "GET /api/loans?bookId={id}&status=open",
                round as i64 + 1,
                "",
            )
            .await?;
        timer.call("GET /api/audit?loanId={id}", loan, "").await?;

        for route in ["GET /healthz", "GET /readyz", "GET /openapi.json"] {
            timer.call(route, 0, "").await?;
        }
    }
    // Apart, because they push everything else out of the caches.
    for _ in 0..LIST_ROUNDS {
        for route in [
            "GET /api/members",
            "GET /api/members?q=4242",
            "GET /api/members?q=r4242@example.org",
            "GET /api/members?q=reader",
            "GET /api/loans",
            "GET /api/loans?status=open",
            "GET /api/loans?status=overdue",
            "GET /api/loans?status=overdue&size=100&page=50",
            "GET /api/loans?status=returned",
            "GET /api/audit",
            "GET /api/audit?page={id}",
        ] {
            timer.call(route, 2 * last_page, "").await?;
        }
    }
    println!("| Route | p50 ms | p99 ms |\n|---|--:|--:|");
    for (route, mut times) in timer.routes {
        println!("| `{route}` | {:.2} | {:.2} |", times.ms(50), times.ms(99));
    }
    Ok(())
}
