//! The command line.

use std::num::NonZero;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use pico_args::Arguments;

pub(crate) const USAGE: &str = "\
Times sluicegate beside its peers and prints a Markdown table.

Usage: speed [OPTIONS] [ROW]...

  [ROW]...         Only rows whose name contains one of these, in any letter case
  --sweep          Vary captures, producers, queue length and workers, instead of the targets
  --features       Time each feature and policy beside plain sluicegate, instead of the targets
  --batches        Time batches beside what each peer's users would write, instead of the targets
  --pools A,B      Only contestants whose name contains one of these; sluicegate always runs
  --workers 2,8    The pool sizes, for rows that do not fix their own (other tables: 2)
  --rounds 7       Samples for each cell, of which the median is shown (other tables: 5)
  --millis 20      The length of a sample
  --samples        Also list every sample on stderr, beside the core-to-core round trip
";

/// Which table to print.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Targets,
    Sweep,
    Features,
    Batches,
}

pub(crate) struct Options {
    pub(crate) mode: Mode,
    pub(crate) rows: Filter,
    pub(crate) pools: Filter,
    pub(crate) workers: Vec<usize>,
    pub(crate) rounds: usize,
    pub(crate) window: Duration,
    pub(crate) list_samples: bool,
}

/// Parts of names. With none, every name passes.
pub(crate) struct Filter(pub(crate) Vec<String>);

impl Filter {
    pub(crate) fn passes(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|part| contains(name, part))
    }

    /// Fails on a part that selects nothing, which is most likely a slip.
    pub(crate) fn check(&self, what: &str, names: &[&str]) -> Result<()> {
        match self
            .0
            .iter()
            .find(|part| !names.iter().any(|name| contains(name, part)))
        {
            Some(part) => bail!(
                "no {what} matches `{part}`. There are:\n  {}",
                names.join("\n  ")
            ),
            None => Ok(()),
        }
    }
}

impl Options {
    pub(crate) fn parse(mut args: Arguments) -> Result<Self> {
        let mode = if args.contains("--sweep") {
            Mode::Sweep
        } else if args.contains("--features") {
            Mode::Features
        } else if args.contains("--batches") {
            Mode::Batches
        } else {
            Mode::Targets
        };
        let targets = mode == Mode::Targets;
        let list_samples = args.contains("--samples");
        let pools = args.opt_value_from_fn("--pools", list).context("--pools")?;
        let workers = args
            .opt_value_from_fn("--workers", list::<NonZero<usize>>)
            .context("--workers")?;
        let mut number = |flag, default| {
            let value = args.opt_value_from_str(flag).context(flag)?;
            anyhow::Ok(value.map_or(default, NonZero::<usize>::get))
        };
        let rounds = number("--rounds", if targets { 7 } else { 5 })?;
        let millis = number("--millis", 20)?;
        let rows: Vec<String> = args
            .finish()
            .iter()
            .map(|row| row.to_string_lossy().into())
            .collect();
        if let Some(flag) = rows.iter().find(|row| row.starts_with('-')) {
            bail!("unknown or repeated option `{flag}`\n\n{USAGE}");
        }
        Ok(Self {
            mode,
            rows: Filter(rows),
            pools: Filter(pools.unwrap_or_default()),
            workers: workers.map_or(if targets { vec![2, 8] } else { vec![2] }, |sizes| {
                sizes.into_iter().map(NonZero::get).collect()
            }),
            rounds,
            list_samples,
            window: Duration::from_millis(millis as u64),
        })
    }
}

fn contains(name: &str, part: &str) -> bool {
    name.to_lowercase().contains(&part.to_lowercase())
}

fn list<T: FromStr>(text: &str) -> Result<Vec<T>, T::Err> {
    text.split(',').map(|item| item.trim().parse()).collect()
}
