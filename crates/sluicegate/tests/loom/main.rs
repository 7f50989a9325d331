//! The real pool under loom, which tries the ways in which its threads can interleave.
//!
//! A lost wake-up shows as a deadlock. Time stands still, so only `ZERO` and `MAX` are used.
#![cfg(sluicegate_loom)]

mod cancel;
mod keys;
mod limiter;
mod requests;
mod shutdown;
mod support;
mod waiting;
mod workers;
