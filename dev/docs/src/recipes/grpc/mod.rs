//! The tonic recipe, as a server on loopback.

pub mod reports;

use crate::recipes::write_report;
use reports::{Reports, ReportsClient, ReportsServer};

recipe!("tonic");

/// Serves the recipe on a free port until the runtime ends, and connects to it.
pub async fn start(pool: Handle) -> ReportsClient {
    reports::connect(|incoming| serve(pool, incoming)).await
}

/// As [`start`], for a client in another process.
pub fn listen(pool: Handle) -> std::net::SocketAddr {
    reports::listen(|incoming| serve(pool, incoming))
}
