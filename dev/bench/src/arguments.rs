//! Reading the command line.

use std::num::NonZero;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use pico_args::Arguments;

/// The value of an option such as `--rounds 7`, which may not be 0.
pub fn count(arguments: &mut Arguments, flag: &'static str, default: usize) -> Result<usize> {
    let value = arguments.opt_value_from_str(flag).context(flag)?;
    Ok(value.map_or(default, NonZero::get))
}

/// The values of an option such as `--workers 2,8`, none of which may be 0.
pub fn counts(
    arguments: &mut Arguments,
    flag: &'static str,
    default: &[usize],
) -> Result<Vec<usize>> {
    let values = arguments.opt_value_from_fn(flag, list).context(flag)?;
    Ok(values.map_or_else(
        || default.to_vec(),
        |values| values.into_iter().map(NonZero::get).collect(),
    ))
}

/// Fails if anything is left once every option has been read.
pub fn no_more(arguments: Arguments) -> Result<()> {
    let unknown = arguments.finish();
    ensure!(unknown.is_empty(), "unknown: {unknown:?}; see --help");
    Ok(())
}

/// Parts of names, in any letter case. With none, every name passes.
///
/// ```
/// let filter = sluicegate_bench::Filter(vec!["ASYNC".into()]);
/// assert!(filter.passes("1 async caller") && !filter.passes("refusal"));
/// assert!(filter.check("row", &["refusal"]).is_err());
/// ```
#[derive(Debug, Default)]
pub struct Filter(pub Vec<String>);

impl Filter {
    /// Takes an option such as `--pools tokio,rayon`.
    pub fn from_option(arguments: &mut Arguments, flag: &'static str) -> Result<Self> {
        let parts = arguments.opt_value_from_fn(flag, list).context(flag)?;
        Ok(Self(parts.unwrap_or_default()))
    }

    /// Takes the arguments that are left once every option has been read.
    pub fn from_rest(arguments: Arguments) -> Result<Self> {
        let rest = arguments.finish().into_iter();
        let parts: Vec<String> = rest.map(|part| part.to_string_lossy().into()).collect();
        match parts.iter().find(|part| part.starts_with('-')) {
            Some(flag) => bail!("unknown or repeated option `{flag}`; see --help"),
            None => Ok(Self(parts)),
        }
    }

    /// Whether `name` contains one of the parts.
    pub fn passes(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|part| contains(name, part))
    }

    /// Fails on a part that selects none of `names`, which is most likely a slip.
    pub fn check(&self, what: &str, names: &[&str]) -> Result<()> {
        let is_unused = |part: &&String| !names.iter().any(|name| contains(name, part));
        match self.0.iter().find(is_unused) {
            Some(part) => bail!(
                "no {what} matches `{part}`. There are:\n  {}",
                names.join("\n  ")
            ),
            None => Ok(()),
        }
    }
}

fn contains(name: &str, part: &str) -> bool {
    name.to_lowercase().contains(&part.to_lowercase())
}

fn list<T: FromStr>(text: &str) -> Result<Vec<T>, T::Err> {
    text.split(',').map(|item| item.trim().parse()).collect()
}
