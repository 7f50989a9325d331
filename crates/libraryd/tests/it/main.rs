//! One suite for both stores. The PostgreSQL half starts throwaway clusters, and runs with
//! `cargo test -p libraryd -- --ignored`.
#![cfg(unix)]

mod support;

mod import;
mod search;
mod store;
