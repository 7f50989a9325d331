//! The recipes of `docs/integrations.md`, each with tests against the crate that it is for.

/// Includes the Rust blocks under one heading of the page.
macro_rules! recipe {
    ($heading:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $heading, ".rust"));
    };
}

pub mod grpc;
#[cfg(test)]
mod tests;

/// Stands for an application's blocking work. A page takes a millisecond.
fn write_report(pages: u64) -> String {
    _ = sluicegate::current().sleep(std::time::Duration::from_millis(pages));
    format!("{pages} pages")
}
