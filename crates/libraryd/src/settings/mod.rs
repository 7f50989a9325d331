//! Settings. Each is a flag and an environment variable.

mod parse;

use std::net::SocketAddr;
use std::num::NonZero;
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::http::HeaderName;
use jiff::tz::TimeZone;
use sluicegate::Admission;
use tracing::level_filters::LevelFilter;

use crate::domain::loan::LoanRules;
use crate::domain::member::LOAN_LIMITS;
use crate::http::{self, Token};
use crate::service;
use crate::store::Database;
use parse::{Setting, address, admission, duration, level, number, switch, time_zone};

const MILLISECOND: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_hours(1);
/// A year as `1y` is read.
const YEAR: Duration = Duration::from_hours(8_766);
/// Beyond loopback anyone can try tokens, at thousands a second.
const MIN_TOKEN_CHARS: usize = 16;

/// The setting that every command has.
#[derive(Debug, Clone, clap::Args)]
pub(crate) struct DatabaseArg {
    /// A SQLite file, or a postgres:// URL
    #[arg(long, env = "LIBRARYD_DATABASE", hide_env_values = true)]
    #[arg(default_value = "libraryd.db", value_parser = Setting(str::parse::<Database>))]
    pub(crate) database: Database,
}

/// The settings of `libraryd serve`.
#[derive(Debug, Clone, clap::Args)]
// Otherwise `-1` is an unknown flag, and the error does not say which setting is wrong.
#[command(mut_args = |arg| {
    let takes_value = arg.get_action().takes_values();
    arg.allow_negative_numbers(takes_value)
})]
pub struct Settings {
    /// Load a few dozen classics into an empty catalogue
    #[arg(long, env = "LIBRARYD_SAMPLE", value_parser = Setting(switch))]
    pub(crate) sample: bool,

    /// The IP address, or localhost, and the port to serve on
    #[arg(long, env = "LIBRARYD_LISTEN", value_name = "ADDRESS")]
    #[arg(default_value = "127.0.0.1:8080", value_parser = Setting(address))]
    pub(crate) listen: SocketAddr,

    #[command(flatten)]
    storage: DatabaseArg,

    /// The bearer token [default: on loopback, a random one for this run]
    #[arg(long, env = "LIBRARYD_TOKEN", hide_env_values = true)]
    #[arg(value_parser = Setting(str::parse::<Token>))]
    pub(crate) token: Option<Token>,

    /// Threads that read [default: the CPUs, at least 4, as far as the connections allow]
    #[arg(
        long,
        env = "LIBRARYD_WORKER_THREADS",
        value_name = "N",
        help_heading = "Pools"
    )]
    #[arg(value_parser = number(1..=10_000_usize))]
    worker_threads: Option<usize>,

    /// Requests that may wait for a thread, in each pool
    #[arg(
        long,
        env = "LIBRARYD_WORKER_QUEUE",
        value_name = "N",
        help_heading = "Pools"
    )]
    #[arg(default_value = "200", value_parser = number(0..=1_000_000_usize))]
    worker_queue: usize,

    /// Database connections, for all pools together
    #[arg(
        long,
        env = "LIBRARYD_DB_CONNECTIONS",
        value_name = "N",
        help_heading = "Pools"
    )]
    #[arg(default_value = "10", value_parser = number(1..=10_000_usize))]
    pub(crate) db_connections: usize,

    /// When reads are refused: adaptive, fixed, or a watermark such as 0.8
    #[arg(
        long,
        env = "LIBRARYD_ADMISSION",
        value_name = "MODE",
        help_heading = "Pools"
    )]
    #[arg(default_value = "adaptive", value_parser = Setting(admission))]
    admission: Admission,

    /// How long a request may wait and run
    #[arg(
        long,
        env = "LIBRARYD_REQUEST_TIMEOUT",
        value_name = "TIME",
        help_heading = "Limits"
    )]
    #[arg(default_value = "2s", value_parser = duration(MILLISECOND..=HOUR))]
    request_timeout: Duration,

    /// How long a client may take to send its headers, then its body, or stay idle
    #[arg(
        long,
        env = "LIBRARYD_CLIENT_TIMEOUT",
        value_name = "TIME",
        help_heading = "Limits"
    )]
    #[arg(default_value = "10s", value_parser = duration(MILLISECOND..=HOUR))]
    client_timeout: Duration,

    /// HTTP connections served at once
    #[arg(
        long,
        env = "LIBRARYD_MAX_CONNECTIONS",
        value_name = "N",
        help_heading = "Limits"
    )]
    #[arg(default_value = "2048", value_parser = number(1..=1_000_000_usize))]
    max_connections: usize,

    /// Behind a proxy: the header in which it names the client, such as X-Forwarded-For
    #[arg(
        long,
        env = "LIBRARYD_CLIENT_HEADER",
        value_name = "NAME",
        help_heading = "Limits"
    )]
    #[arg(value_parser = Setting(str::parse::<HeaderName>))]
    client_header: Option<HeaderName>,

    /// At shutdown, how long accepted requests get to finish
    #[arg(
        long,
        env = "LIBRARYD_DRAIN",
        value_name = "TIME",
        help_heading = "Limits"
    )]
    #[arg(default_value = "10s", value_parser = duration(Duration::ZERO..=HOUR))]
    pub(crate) drain: Duration,

    /// After the drain, how long stopped work gets to end
    #[arg(
        long,
        env = "LIBRARYD_GRACE",
        value_name = "TIME",
        help_heading = "Limits"
    )]
    #[arg(default_value = "2s", value_parser = duration(Duration::ZERO..=HOUR))]
    pub(crate) grace: Duration,

    /// The length of a loan, and of each renewal
    #[arg(
        long,
        env = "LIBRARYD_LOAN_PERIOD",
        value_name = "TIME",
        help_heading = "Lending"
    )]
    #[arg(default_value = "21d", value_parser = duration(MILLISECOND..=YEAR))]
    loan_period: Duration,

    /// Where a loan of whole days ends at 23:59:59, such as Europe/Berlin [default: the system's]
    #[arg(
        long,
        env = "LIBRARYD_TIME_ZONE",
        value_name = "ZONE",
        help_heading = "Lending"
    )]
    #[arg(value_parser = Setting(time_zone))]
    time_zone: Option<TimeZone>,

    /// Open loans that one member may have
    #[arg(
        long,
        env = "LIBRARYD_MAX_LOANS",
        value_name = "N",
        help_heading = "Lending"
    )]
    #[arg(default_value = "5", value_parser = number(LOAN_LIMITS))]
    max_loans: u32,

    /// Times that one loan may be renewed
    #[arg(
        long,
        env = "LIBRARYD_MAX_RENEWALS",
        value_name = "N",
        help_heading = "Lending"
    )]
    #[arg(default_value = "2", value_parser = number(0..=1_000_u32))]
    max_renewals: u32,

    /// How often overdue loans are audited and old idempotency keys deleted
    #[arg(
        long,
        env = "LIBRARYD_JOB_INTERVAL",
        value_name = "TIME",
        help_heading = "Lending"
    )]
    #[arg(default_value = "10s", value_parser = duration(MILLISECOND..=HOUR))]
    job_interval: Duration,

    /// off, error, warn, info, debug (a line for each request) or trace
    #[arg(
        long,
        env = "LIBRARYD_LOG_LEVEL",
        value_name = "LEVEL",
        help_heading = "Logging"
    )]
    #[arg(default_value = "info", value_parser = Setting(level))]
    pub(crate) log_level: LevelFilter,

    /// text or json
    #[arg(
        long,
        env = "LIBRARYD_LOG_FORMAT",
        value_name = "FORMAT",
        help_heading = "Logging"
    )]
    #[arg(default_value = "text", value_parser = Setting(LogFormat::parse))]
    pub(crate) log_format: LogFormat,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    fn parse(text: &str) -> Result<Self, &'static str> {
        match text {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("must be text or json"),
        }
    }
}

impl Settings {
    /// Shares out the database connections: the writers', one for readiness, and the rest to read.
    pub(crate) fn service(&self) -> anyhow::Result<service::Config> {
        let database = self.storage.database.clone();
        let budget = self.db_connections;
        let reserved = database.writers() + 1;
        let max_readers = budget.checked_sub(reserved).filter(|&left| left > 0).with_context(|| {
            format!("invalid LIBRARYD_DB_CONNECTIONS (--db-connections): this database needs at least {}", reserved + 1)
        })?;
        let cpus = thread::available_parallelism().map_or(1, NonZero::get);
        let readers = self.worker_threads.unwrap_or(cpus.max(4).min(max_readers));
        ensure!(
            readers <= max_readers,
            "invalid LIBRARYD_WORKER_THREADS (--worker-threads): at most {max_readers} fit, because writing and \
             readiness take {reserved} of the {budget} in LIBRARYD_DB_CONNECTIONS"
        );
        Ok(service::Config {
            database,
            db_connections: budget,
            readers,
            max_readers,
            queue_capacity: self.worker_queue,
            admission: self.admission,
            request_timeout: self.request_timeout,
            job_interval: self.job_interval,
            rules: LoanRules {
                period: self.loan_period,
                time_zone: self.time_zone.clone().unwrap_or_else(TimeZone::system),
                max_loans: self.max_loans,
                max_renewals: self.max_renewals,
            },
        })
    }

    pub(crate) fn http(&self) -> anyhow::Result<http::Config> {
        let is_long = |token: &Token| token.reveal().len() >= MIN_TOKEN_CHARS;
        ensure!(
            self.token.as_ref().is_some_and(is_long)
                || self.listen.ip().to_canonical().is_loopback(),
            "LIBRARYD_TOKEN (--token) must have at least {MIN_TOKEN_CHARS} characters to listen on {}, \
             which is not loopback; `openssl rand -hex 16` makes one",
            self.listen
        );
        Ok(http::Config {
            token: self.token.clone().unwrap_or_else(Token::random),
            request_timeout: self.request_timeout,
            client_timeout: self.client_timeout,
            max_connections: self.max_connections,
            client_header: self.client_header.clone(),
        })
    }
}
