//! Reads book lists as spreadsheets and catalogue sites write them.
//!
//! Bytes become rows (`rows`), the header says which cells matter (`columns`), and those become a
//! book (`entry`, `cells`, `year`). Only `command` knows the store.

mod cells;
mod columns;
mod command;
mod entry;
mod error;
mod reader;
mod rows;
mod sample;
#[cfg(test)]
mod tests;
mod year;

pub use command::{Args, run};
pub use entry::{Dropped, Entry, Skipped};
pub use error::Error;
pub use reader::Reader;
pub use sample::sample;
