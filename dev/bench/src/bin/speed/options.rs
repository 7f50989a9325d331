//! The command line.

use std::time::Duration;

use anyhow::Result;
use pico_args::Arguments;
use sluicegate_bench::{Filter, count, counts};

pub(crate) const USAGE: &str = "\
Times sluicegate beside its peers and prints a Markdown table.

Usage: speed [OPTIONS] [ROW]...

  [ROW]...         Only rows whose name contains one of these, in any letter case
  --pools A,B      Only contestants whose name contains one of these
  --workers 2,8    The pool sizes
  --rounds 7       Samples for each cell, of which the median is shown
  --millis 20      The length of a sample
  --samples        Also list every sample on stderr, beside the core-to-core round trip

To keep one pool on one row for a profiler:

  speed dressed --pools sluicegate --workers 2 --rounds 1 --millis 5000
";

pub(crate) struct Options {
    pub(crate) rows: Filter,
    pub(crate) pools: Filter,
    pub(crate) workers: Vec<usize>,
    pub(crate) rounds: usize,
    pub(crate) window: Duration,
    pub(crate) list_samples: bool,
}

impl Options {
    pub(crate) fn parse(mut args: Arguments) -> Result<Self> {
        let list_samples = args.contains("--samples");
        let pools = Filter::from_option(&mut args, "--pools")?;
        let workers = counts(&mut args, "--workers", &[2, 8])?;
        let rounds = count(&mut args, "--rounds", 7)?;
        let millis = count(&mut args, "--millis", 20)?;
        Ok(Self {
            rows: Filter::from_rest(args)?,
            pools,
            workers,
            rounds,
            window: Duration::from_millis(millis as u64),
            list_samples,
        })
    }
}
