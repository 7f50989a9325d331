//! `libraryd import` against the database's own bulk load and indexing.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::ensure;

use crate::peer::Peer;
use crate::setup::{Setup, megabytes};

pub(crate) fn run(setup: &Setup) -> anyhow::Result<()> {
    let file = setup.csv()?;

    let mut peer = Peer::connect(setup, &setup.fresh_database("loaded")?)?;
    let start = Instant::now();
    peer.load(&file)?;
    let loaded = start.elapsed().as_secs_f64();
    peer.index_text()?;
    let indexed = start.elapsed().as_secs_f64();
    // Dropping it keeps the database's background work on it out of libraryd's time.
    drop(peer);
    setup.fresh_database("loaded")?;

    setup.fresh_database("libraryd")?;
    let (ours, peak) = import(setup)?;
    let (again, _) = import(setup)?;
    println!(
        "| Rows | libraryd, s | Own load, s | with text index, s | Ratio | Peak MB | Repeated, s |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    println!(
        "| {} | {ours:.2} | {loaded:.2} | {indexed:.2} | {:.2} | {peak:.0} | {again:.2} |",
        setup.books,
        ours / indexed,
    );
    Ok(())
}

/// Seconds taken, and peak memory in MB.
fn import(setup: &Setup) -> anyhow::Result<(f64, f64)> {
    let mut command = setup.libraryd()?;
    command
        .arg("import")
        .arg(setup.csv()?)
        .stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command.spawn()?;
    let mut peak = 0.0;
    while child.try_wait()?.is_none() {
        peak = megabytes(child.id(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    let seconds = start.elapsed().as_secs_f64();
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok((seconds, peak))
}
