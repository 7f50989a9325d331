//! Makes `cargo test` compile and run every Rust block in the READMEs and `docs/*.md`.
//!
//! A block with no language counts as Rust, so mark the others `sh`, `text`, `toml` and so on.

#[cfg(feature = "recipes")]
pub mod recipes;

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
