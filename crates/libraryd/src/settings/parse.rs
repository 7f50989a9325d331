//! Reading and checking single values.

use std::ffi::OsStr;
use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use humantime::format_duration;
use jiff::tz::TimeZone;
use sluicegate::Admission;
use tracing::level_filters::LevelFilter;

/// Parses a setting. Unlike clap's own errors, these name the variable as well as the flag, and do
/// not repeat the value, which may be a secret.
#[derive(Clone)]
pub(super) struct Setting<F>(pub(super) F);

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

pub(super) fn number<T>(range: RangeInclusive<T>) -> impl TypedValueParser<Value = T>
where
    T: FromStr + PartialOrd + Display + Clone + Send + Sync + 'static,
{
    Setting(move |text: &str| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            format!(
                "must be a whole number from {} to {}",
                range.start(),
                range.end()
            )
        })
    })
}

pub(super) fn duration(range: RangeInclusive<Duration>) -> impl TypedValueParser<Value = Duration> {
    Setting(move |text: &str| {
        let duration = humantime::parse_duration(text)
            .ok()
            .filter(|duration| range.contains(duration));
        duration.ok_or_else(|| {
            let least = format_duration(*range.start());
            let most = format_duration(*range.end());
            format!("must be a time with a unit, such as 500ms, 2s or 21d, from {least} to {most}")
        })
    })
}

pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.replace("localhost:", "127.0.0.1:").parse();
    address.map_err(|_| "must be an IP address and a port, such as 127.0.0.1:8080 or [::]:8080")
}

pub(super) fn level(text: &str) -> Result<LevelFilter, &'static str> {
    // `tracing` reads an empty text as `error`, which would hide every warning.
    let level = text.parse().ok().filter(|_| !text.is_empty());
    level.ok_or("must be off, error, warn, info, debug or trace")
}

pub(super) fn admission(text: &str) -> Result<Admission, &'static str> {
    match (text, text.parse::<f64>()) {
        // The default adapts for tasks with a deadline, which every request has.
        ("adaptive", _) => Ok(Admission::default()),
        ("fixed", _) => Ok(Admission::Fixed),
        (_, Ok(share)) if 0.0 < share && share < 1.0 => Ok(Admission::Watermark(share)),
        _ => Err("must be adaptive, fixed, or a watermark between 0 and 1 such as 0.8"),
    }
}

pub(super) fn switch(text: &str) -> Result<bool, &'static str> {
    match &*text.to_ascii_lowercase() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err("must be true or false"),
    }
}

pub(super) fn time_zone(text: &str) -> Result<TimeZone, &'static str> {
    TimeZone::get(text)
        .map_err(|_| "must be a name in the system's tz database, such as Europe/Berlin")
}
