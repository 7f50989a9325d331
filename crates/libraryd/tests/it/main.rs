//! One suite for both stores. The PostgreSQL half starts throwaway clusters, and runs with
//! `cargo test -p libraryd -- --ignored`.
#![cfg(unix)]

mod support;

mod books;
mod crashes;
mod databases;
mod desk;
mod faults;
mod files;
mod idempotency;
mod import;
mod lending;
mod live_page;
mod monitor;
mod outages;
mod overload;
mod privacy;
mod protocol;
mod races;
mod releases;
mod search;
mod settings;
mod shutdown;
mod store;
mod tls;
mod transfer;
