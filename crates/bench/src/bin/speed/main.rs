//! Times sluicegate beside its peers and prints a Markdown table. `--help` lists the options.
//!
//! `tables` says which rows there are. A `row` pairs `workloads` with `contestants`, and a
//! `target` judges its medians.

mod contestants;
mod options;
mod row;
mod tables;
mod target;
mod workloads;

use std::io::{self, IsTerminal};
use std::rc::Rc;

use anyhow::Result;
use sluicegate_bench::{Table, core_round_trip, figure, hardware, interleave, median};

use contestants::jdk::{self, Jvm};
use contestants::{Contestant, Sluicegate};
use options::{Mode, Options, USAGE};
use row::{Entry, Row};
use tables::{batches, features, sweep, targets};
use workloads::full;

fn main() -> Result<()> {
    let mut args = pico_args::Arguments::from_env();
    if args.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    if args.contains(full::CHURN_FLAG) {
        println!("{}", full::churn());
        return Ok(());
    }
    let options = Options::parse(args)?;
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build. Pass --release for figures that mean something.");
    }

    let java = jdk::version();
    let jvms = match java {
        Some(_) => [jdk::EXECUTOR, jdk::FORK_JOIN]
            .map(|name| Rc::new(Jvm::new(name)))
            .into(),
        None => Vec::new(),
    };
    let workers = &options.workers;
    let (rows, notes) = match options.mode {
        Mode::Targets => (targets::rows(workers, &jvms), targets::NOTES),
        Mode::Batches => (batches::rows(workers), batches::NOTES),
        Mode::Sweep => (sweep::rows(workers), sweep::NOTES),
        Mode::Features => (features::rows(workers), features::NOTES),
    };
    let rows = select(rows, &options)?;

    println!("{}", table(&rows, &options));
    println!(
        "Medians of up to {} interleaved rounds; less is better, and a ratio above 1 is in \
         sluicegate's favour. Times are per task. {notes}\n",
        options.rounds,
    );
    println!(
        "{}; {}.",
        hardware(),
        java.as_deref().unwrap_or("no java found")
    );
    Ok(())
}

fn select(mut rows: Vec<Row>, options: &Options) -> Result<Vec<Row>> {
    options
        .rows
        .check("row", &distinct(rows.iter().map(|row| row.name.as_str())))?;
    options.pools.check("contestant", &contestants(&rows))?;
    rows.retain(|row| options.rows.passes(&row.name));
    for row in &mut rows {
        row.entries
            .retain(|entry| entry.name == Sluicegate::NAME || options.pools.passes(entry.name));
    }
    Ok(rows)
}

fn table(rows: &[Row], options: &Options) -> Table {
    let columns = contestants(rows);
    let header = [
        &["Workload", "Workers", "Unit"],
        &columns[..],
        &["Ratio", "Target", "Result"],
    ];
    let mut table = Table::new(header.concat());
    for (index, row) in rows.iter().enumerate() {
        if io::stderr().is_terminal() {
            eprintln!("[{}/{}] {}", index + 1, rows.len(), row.name);
        }
        table.row(cells(row, &columns, &measure(row, options)));
    }
    table
}

fn measure(row: &Row, options: &Options) -> Vec<(&'static str, f64)> {
    let rounds = options.rounds.min(row.max_rounds);
    let probe = Entry {
        name: "core trip",
        sample: Box::new(|_| core_round_trip()),
    };
    let entries: Vec<_> = row
        .entries
        .iter()
        .chain(options.list_samples.then_some(&probe))
        .collect();
    let samples = interleave(rounds, &entries, |entry| (entry.sample)(options.window));
    if options.list_samples {
        eprintln!("{}, {} workers", row.name, row.size.workers);
        for (entry, samples) in entries.iter().zip(&samples) {
            let figures: Vec<_> = samples
                .iter()
                .map(|&sample| format!("{:>7}", figure(sample)))
                .collect();
            eprintln!("  {:<10} {}", entry.name, figures.join(" "));
        }
    }
    let medians = samples.into_iter().map(|mut samples| median(&mut samples));
    row.entries
        .iter()
        .map(|entry| entry.name)
        .zip(medians)
        .collect()
}

fn cells(row: &Row, columns: &[&str], medians: &[(&str, f64)]) -> Vec<String> {
    let mut cells = vec![
        row.name.clone(),
        row.size.workers.to_string(),
        row.unit.into(),
    ];
    cells.extend(columns.iter().map(|column| {
        let measured = medians.iter().find(|(name, _)| name == column);
        measured.map_or_else(String::new, |&(_, median)| figure(median))
    }));
    let (mut ratios, mut targets, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for target in &row.targets {
        let verdict = target.judge(medians);
        if let Some(promise) = target.describe(row.unit) {
            targets.push(promise);
            results.push(match &verdict {
                Some(verdict) if verdict.met => "met",
                Some(_) => "**missed**",
                None => "not run",
            });
        }
        ratios.extend(verdict.and_then(|verdict| verdict.ratio));
    }
    cells.extend([ratios.join("; "), targets.join("; "), results.join("; ")]);
    cells
}

fn contestants(rows: &[Row]) -> Vec<&'static str> {
    distinct(
        rows.iter()
            .flat_map(|row| &row.entries)
            .map(|entry| entry.name),
    )
}

/// Keeps the first of each name.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}
