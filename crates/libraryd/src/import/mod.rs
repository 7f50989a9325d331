//! `libraryd import`: reads book lists as spreadsheets and catalogue sites write them.
//!
//! 1. A file or a workbook's sheets (`source`, `workbook`) are cut into rows (`rows`). The header says
//!    which cells matter (`columns`, `names`, `survey`), and those become a book (`entry`, `cells`, `year`).
//! 2. Which rows are one book (`identity`), and which books are in the catalogue, depends on the whole
//!    file. So rows are sorted on disk (`listing`, `sorted`), merged (`groups`, `listed`) and matched
//!    (`editions`), which gives a `plan`.
//! 3. Only then is anything written (`write`). A dry run stops before that.

mod ahead;
mod cells;
mod columns;
mod command;
mod editions;
mod entry;
mod error;
mod groups;
mod identity;
mod listed;
mod listing;
mod names;
mod plan;
mod reader;
mod report;
mod rows;
mod sample;
mod sorted;
mod source;
mod survey;
#[cfg(test)]
mod tests;
mod totals;
mod workbook;
mod write;
mod year;

pub(crate) use cells::escape;
pub use command::{Args, run};
pub use entry::{Dropped, Entry, Skipped};
pub use error::Error;
pub use reader::{Options, Reader};
pub use sample::sample;
pub use workbook::convert_workbook;
