//! A lending service whose blocking SQL runs on [`sluicegate`].
//!
//! Each part uses only those after it:
//!
//! 1. `http` reads requests, and alone knows status codes.
//! 2. `service` runs each operation as one transaction on a pool, and alone submits tasks.
//! 3. [`store`] alone knows SQL, for SQLite and for PostgreSQL.
//! 4. [`domain`] has the objects and the rules, and does no I/O.
//!
//! [`serve`], [`import`], [`export`] and [`copy`] are the commands. The library exists for the
//! binary, its tests and its benchmarks; the stable interface is the HTTP API.

pub mod copy;
pub mod domain;
pub mod export;
mod http;
pub mod import;
pub mod serve;
mod service;
pub mod settings;
pub mod store;
