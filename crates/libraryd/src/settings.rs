//! Settings. Each is a flag and an environment variable.

use std::ffi::OsStr;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;

use crate::store::Database;

/// The setting that every command has.
#[derive(Debug, Clone, clap::Args)]
pub struct DatabaseArg {
    /// A SQLite file, or a postgres:// URL
    #[arg(long, env = "LIBRARYD_DATABASE", hide_env_values = true, default_value = "libraryd.db", value_parser = Setting(str::parse::<Database>))]
    pub database: Database,
}

/// Parses a setting. Unlike clap's own errors, these name the variable as well as the flag, and do
/// not repeat the value, which may be a secret.
#[derive(Clone)]
struct Setting<F>(F);

impl<F, T, E> TypedValueParser for Setting<F>
where
    F: Fn(&str) -> Result<T, E> + Clone + Send + Sync + 'static,
    T: Clone + Send + Sync + 'static,
    E: ToString,
{
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        let text = value.to_str().ok_or_else(|| "must be UTF-8".to_owned());
        text.and_then(|text| self.0(text).map_err(|error| error.to_string()))
            .map_err(|reason| {
                let flag = arg.and_then(clap::Arg::get_long).unwrap_or_default();
                let variable = arg
                    .and_then(clap::Arg::get_env)
                    .unwrap_or_default()
                    .display();
                let message = format!("invalid {variable} (--{flag}): {reason}\n");
                clap::Error::raw(ErrorKind::ValueValidation, message).with_cmd(command)
            })
    }
}
