//! What a pool shows of itself: logs, metrics and the live page.

#[cfg(feature = "ops")]
mod api;
#[cfg(feature = "ops")]
mod browser;
#[cfg(feature = "tracing")]
pub(crate) mod logs;
#[cfg(feature = "prometheus")]
mod metrics;
#[cfg(feature = "ops")]
mod outage;
#[cfg(feature = "ops")]
mod page;
#[cfg(feature = "ops")]
mod server;
#[cfg(feature = "ops")]
mod tuning;
