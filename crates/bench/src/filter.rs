//! Choosing rows and contestants on the command line.

use anyhow::{Result, bail};
use pico_args::Arguments;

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
