//! A service that many tenants share, on an async PostgreSQL driver. A [`Limiter`] with as many permits
//! as there are connections decides whose query runs next, and who is told to come back later.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Result;
use axum::{Router, routing::get};
use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Manager, Pool};
use sluicegate::Limiter;
use sluicegate::http::ShedLayer;

/// How many queries the database is given at once.
pub const CONNECTIONS: usize = 16;

/// A pool of connections, which are opened as they are needed.
pub fn connections(url: &str) -> anyhow::Result<Pool> {
    let manager = Manager::new(url.parse()?, NoTls);
    Ok(Pool::builder(manager).max_size(CONNECTIONS).build()?)
}

/// The service. It has one route, `/report`.
pub fn app(connections: Pool) -> anyhow::Result<Router> {
    let db = Limiter::builder("db").limit(CONNECTIONS).build()?;
    Ok(Router::new()
        .route("/report", get(report))
        .route_layer(ShedLayer::new(db.handle()).key(tenant))
        .with_state((db, connections)))
}

/// A real service takes this from a token that it has checked, as a caller can make up any header.
fn tenant(request: &Request) -> String {
    let header = request.headers().get("x-tenant");
    let name = header.and_then(|it| it.to_str().ok());
    name.unwrap_or_default().to_owned()
}

async fn report(State((db, connections)): State<(Limiter, Pool)>) -> Result<String> {
    // The first `?` is a 503 with `Retry-After`, and the second the database's own failure.
    Ok(db.run(query(&connections)).await??)
}

/// Stands for a report that takes the database 40 ms.
pub async fn query(connections: &Pool) -> Result<String, StatusCode> {
    let ask = async {
        let sql = "SELECT current_database()::text, pg_sleep(0.04)::text";
        let row = connections.get().await?.query_one(sql, &[]).await?;
        anyhow::Ok(row.try_get(0)?)
    };
    ask.await.map_err(|error| {
        eprintln!("the query failed: {error:#}");
        // Otherwise the limiter would take a quick error for a quick success.
        sluicegate::current().fail();
        StatusCode::INTERNAL_SERVER_ERROR
    })
}
