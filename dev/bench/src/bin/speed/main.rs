//! Times sluicegate beside its peers and prints a Markdown table. `--help` lists the options.
//!
//! `rows` says which rows there are. A `row` pairs one of the `workloads` with `contestants`.

mod contestants;
mod options;
mod row;
mod rows;
mod workloads;

use std::collections::BTreeSet;

use anyhow::Result;
use sluicegate_bench::{Table, core_round_trip, figure, hardware, interleave, median};

use contestants::{Contestant, Size, Sluicegate, Tokio};
use options::{Options, USAGE};
use row::{Entry, Row};

/// A contestant's name and its median.
type Measured = (&'static str, f64);

fn main() -> Result<()> {
    let mut args = pico_args::Arguments::from_env();
    if args.contains(["-h", "--help"]) {
        print!("{USAGE}");
        return Ok(());
    }
    let options = Options::parse(args)?;
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build. Pass --release for figures that mean something.");
    }

    let mut table = Table::new([
        "Workload",
        "Workers",
        Sluicegate::NAME,
        Tokio::NAME,
        "Ratio",
        "Best other",
        "Ratio",
    ]);
    for row in select(rows::all(), &options)? {
        for &workers in &options.workers {
            let medians = measure(&row, Size::of(workers), &options);
            let names = [row.name.clone(), workers.to_string()];
            table.row(names.into_iter().chain(cells(&medians)));
        }
    }
    println!(
        "{table}\nNanoseconds per task unless said; medians of {} interleaved rounds. A ratio above \
         1 is in sluicegate's favour.\n{}.",
        options.rounds,
        hardware(),
    );
    Ok(())
}

fn select(mut rows: Vec<Row>, options: &Options) -> Result<Vec<Row>> {
    let names: Vec<_> = rows.iter().map(|row| row.name.as_str()).collect();
    options.rows.check("row", &names)?;
    let entries = rows.iter().flat_map(|row| &row.entries);
    let names: BTreeSet<_> = entries.map(|entry| entry.name).collect();
    options.pools.check("contestant", &Vec::from_iter(names))?;

    rows.retain_mut(|row| {
        row.entries.retain(|entry| options.pools.passes(entry.name));
        options.rows.passes(&row.name) && !row.entries.is_empty()
    });
    Ok(rows)
}

fn measure(row: &Row, size: Size, options: &Options) -> Vec<Measured> {
    let probe = Entry {
        name: "core trip",
        sample: Box::new(|_, _| core_round_trip()),
    };
    let probe = options.list_samples.then_some(&probe);
    let entries: Vec<_> = row.entries.iter().chain(probe).collect();
    let samples = interleave(options.rounds.min(row.max_rounds), &entries, |entry| {
        (entry.sample)(size, options.window)
    });
    if options.list_samples {
        eprintln!("{}, {} workers", row.name, size.workers);
        for (entry, samples) in entries.iter().zip(&samples) {
            let figures = samples.iter().map(|&it| format!(" {:>7}", figure(it)));
            eprintln!("  {:<14}{}", entry.name, figures.collect::<String>());
        }
    }
    let medians = samples.into_iter().map(|mut samples| median(&mut samples));
    let names = row.entries.iter().map(|entry| entry.name);
    names.zip(medians).collect()
}

/// sluicegate's figure; then `spawn_blocking`'s and the best of the others', each with its ratio.
fn cells(medians: &[Measured]) -> [String; 5] {
    let of = |wanted| medians.iter().find(|(name, _)| *name == wanted);
    let ours = of(Sluicegate::NAME);
    let tokio = of(Tokio::NAME);
    let others = medians
        .iter()
        .filter(|(name, _)| ![Sluicegate::NAME, Tokio::NAME].contains(name));
    let best = others.min_by(|a, b| a.1.total_cmp(&b.1));
    let ratio = |theirs: Option<&Measured>| {
        let ratio = theirs?.1 / ours?.1;
        ratio.is_finite().then(|| format!("{ratio:.2}"))
    };
    [
        ours.map(|it| figure(it.1)),
        tokio.map(|it| figure(it.1)),
        ratio(tokio),
        best.map(|&(name, median)| format!("{} {name}", figure(median))),
        ratio(best),
    ]
    .map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ratio_is_against_its_own_rival() {
        let medians = [
            ("sluicegate", 50.0),
            ("spawn_blocking", 400.0),
            ("qubit", 90.0),
            ("rayon", 25.0),
        ];
        assert_eq!(cells(&medians), ["50", "400", "8.00", "25 rayon", "0.50"]);
        assert_eq!(cells(&medians[1..2]), ["", "400", "", "", ""]);
    }
}
