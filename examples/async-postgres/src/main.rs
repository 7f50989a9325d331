//! Serves the example on port 3000:
//!
//! ```sh
//! cargo run -p async-postgres -- postgres://me@localhost/shop
//! curl -H 'x-tenant: acme' localhost:3000/report
//! ```

use anyhow::{Context, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("give the database's URL")?;
    let app = async_postgres::app(async_postgres::connections(&url)?)?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("http://{}/report", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
