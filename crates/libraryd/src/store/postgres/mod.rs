//! The PostgreSQL driver: an async client, run by the thread that waits for it. A blocking client
//! could not give up on a frozen server.

mod errors;
mod reactor;
mod server;
mod tls;
mod url;

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Statement};

use super::Error;
use super::driver::{Access, COMMIT_PATIENCE, Dialect, Driver};
use super::value::{Row, Value};
use errors::{describe, is_outage, is_rejection};
use reactor::Reactor;
pub(super) use server::Server;

/// The longest wait to cancel or roll back. Closing the connection is the alternative to both.
const CLEANUP_PATIENCE: Duration = Duration::from_millis(500);
/// Statements take milliseconds. One that is stopped after this long was kept waiting by the server.
const STALL: Duration = Duration::from_millis(200);

/// Planning a look-up takes longer than running it, so each is planned once. That plan must not be
/// a scan, chosen while the table was small, nor be compiled for a cost that the planner overrates.
const PLAN_ONCE: &str = "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";
pub(super) const PLAN_EACH: &str =
    "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_seqscan = on";

pub(super) struct Postgres {
    client: Client,
    /// By their SQL, in which no value ever stands, so there are only a few dozen.
    statements: HashMap<String, Statement>,
    reactor: Reactor,
    server: Arc<Server>,
    /// Cleared when the connection must not serve another task.
    usable: bool,
    /// Which of the server's hosts this is connected to.
    host: usize,
    /// Set when the server sends a warning.
    warned: Arc<AtomicBool>,
    /// The last transaction's COMMIT has not been answered.
    committing: bool,
}

impl Postgres {
    pub(super) fn connect(server: &Arc<Server>) -> Result<Self, Error> {
        let reactor = Reactor::new().map_err(|error| Error::Unavailable(error.to_string()))?;
        let began = Instant::now();
        let (host, client, mut connection) = match reactor.until_signalled(server.connect()) {
            Some(result) => result.map_err(Error::Unavailable)?,
            None if began.elapsed() < server::SLOW_HOST => return Err(Error::Interrupted),
            None => return Err(Error::Unavailable(format!("no answer from {server}"))),
        };
        let warned = Arc::new(AtomicBool::new(false));
        let on_warning = Arc::clone(&warned);
        reactor.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notice(notice) = message
                    && notice.parsed_severity() == Some(Severity::Warning)
                {
                    on_warning.store(true, Relaxed);
                }
            }
        });
        Ok(Self {
            client,
            statements: HashMap::new(),
            reactor,
            server: Arc::clone(server),
            usable: true,
            host,
            warned,
            committing: false,
        })
    }

    fn call<T>(
        &mut self,
        request: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Error> {
        let began = Instant::now();
        let result = self.reactor.until_signalled(request(&self.client));
        let interrupted = match began.elapsed() {
            waited if waited < STALL => Error::Interrupted,
            waited => Error::Stalled(format!(
                "no answer for {waited:.1?}; a table may be locked, or the server frozen or overloaded"
            )),
        };
        let Some(result) = result else {
            // The server acts on a cancel at some later time, when it could hit the next query.
            self.usable = false;
            let token = self.client.cancel_token();
            self.reactor.within(
                Some(CLEANUP_PATIENCE),
                token.cancel_query(self.server.tls.clone()),
            );
            return Err(interrupted);
        };
        result.map_err(|error| match self.classify(&error) {
            Error::Interrupted => interrupted,
            other => other,
        })
    }

    fn prepared(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Statement, Error> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let types = types(params);
        let statement = self.call(async |client| client.prepare_typed(sql, &types).await)?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }

    fn classify(&mut self, error: &tokio_postgres::Error) -> Error {
        let text = describe(error);
        match error.code() {
            Some(&SqlState::QUERY_CANCELED) => Error::Interrupted,
            Some(&SqlState::UNIQUE_VIOLATION) => Error::Duplicate(text),
            Some(state) if !is_outage(state) => Error::Statement(text),
            _ => {
                self.usable = false;
                Error::Unavailable(text)
            }
        }
    }
}

impl Driver for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn begin(&mut self, access: Access) -> Result<(), Error> {
        if self.host != self.server.current_host() {
            return Err(Error::Unavailable("another host has taken over".into()));
        }
        self.committing = false;
        let isolation = match access {
            Access::Read => "REPEATABLE READ READ ONLY",
            Access::Write => "READ COMMITTED",
        };
        let mut sql = format!("BEGIN ISOLATION LEVEL {isolation}; {PLAN_ONCE}");
        if access == Access::Write {
            sql += "; SET LOCAL client_min_messages = warning";
        }
        // The server's own limits stand in when a cancel is lost, or this process hangs with locks held.
        if let Some(left) = time_left() {
            let millis = |limit: Duration| (limit.as_millis() + 1).min(i32::MAX as u128);
            sql += &format!(
                "; SET LOCAL statement_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = {}",
                millis(left),
                millis(left + COMMIT_PATIENCE),
            );
        }
        self.script(&sql)
    }

    fn query(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<Row>, Error> {
        let statement = self.prepared(sql, params)?;
        let params: Vec<_> = params.iter().map(|value| typed(value).0).collect();
        let rows = self.call(async |client| client.query(&statement, &params).await)?;
        rows.iter()
            .map(|row| (0..row.len()).map(|index| column(row, index)).collect())
            .collect::<Result<_, _>>()
            .map_err(|error| Error::Statement(describe(&error)))
    }

    fn append(&mut self, into: &str, width: usize, values: &[Value<'_>]) -> Result<(), Error> {
        let copy = self.prepared(&format!("COPY {into} FROM STDIN (FORMAT binary)"), &[])?;
        self.call(async |client| {
            let sink = client.copy_in(&copy).await?;
            let mut writer = pin!(BinaryCopyInWriter::new(sink, &types(&values[..width])));
            for row in values.chunks(width) {
                let row = row.iter().map(|value| typed(value).0);
                writer.as_mut().write_raw(row).await?;
            }
            writer.finish().await.map(drop)
        })
    }

    fn script(&mut self, sql: &str) -> Result<(), Error> {
        self.call(async |client| client.batch_execute(sql).await)
    }

    fn check_writable(&mut self) -> Result<(), Error> {
        let sql = "SELECT 1 WHERE pg_is_in_recovery()
            OR current_setting('default_transaction_read_only')::boolean";
        if self.query(sql, &[])?.is_empty() {
            return Ok(());
        }
        // The next connection may find another host.
        self.usable = false;
        Err(Error::Unavailable(
            "it is read-only, as a standby is".into(),
        ))
    }

    fn commit(&mut self) -> Result<(), Error> {
        let patience = time_left().map(|left| left + COMMIT_PATIENCE);
        self.warned.store(false, Relaxed);
        let commit = self.client.batch_execute("COMMIT");
        let cause = match self.reactor.within(patience, commit) {
            // A cancelled wait for a synchronous standby ends in success, with only a warning.
            Some(Ok(())) if self.warned.load(Relaxed) => "the server did not confirm it".into(),
            Some(Ok(())) => return Ok(()),
            Some(Err(error)) if is_rejection(&error) => return Err(self.classify(&error)),
            Some(Err(error)) => {
                self.usable = false;
                describe(&error)
            }
            // A backend that waits in COMMIT does not notice a closed connection, and would keep
            // its place on the server. So the connection is kept. The next task's BEGIN queues
            // behind the COMMIT, and cancels it if that task runs out of time too.
            None => {
                self.committing = true;
                "no answer".into()
            }
        };
        Err(Error::OutcomeUnknown(cause))
    }

    fn rollback(&mut self) -> Result<(), Error> {
        if self.committing {
            return Ok(());
        }
        let rollback = self.client.batch_execute("ROLLBACK");
        if self.usable
            && let Some(Ok(())) = self.reactor.within(Some(CLEANUP_PATIENCE), rollback)
        {
            return Ok(());
        }
        Err(Error::Unavailable("the connection is lost".into()))
    }
}

fn time_left() -> Option<Duration> {
    Some(
        sluicegate::current()
            .deadline()?
            .saturating_duration_since(Instant::now()),
    )
}

fn typed<'a>(value: &'a Value<'_>) -> (&'a (dyn ToSql + Sync), Type) {
    match value {
        Value::Int(int) => (int, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
        Value::Bytes(bytes) => (bytes, Type::BYTEA),
        Value::Blobs(blobs) => (blobs, Type::BYTEA_ARRAY),
        Value::Ints(ints) => (ints, Type::INT8_ARRAY),
    }
}

fn types(values: &[Value<'_>]) -> Vec<Type> {
    values.iter().map(|value| typed(value).1).collect()
}

fn column(
    row: &tokio_postgres::Row,
    index: usize,
) -> Result<Value<'static>, tokio_postgres::Error> {
    Ok(match *row.columns()[index].type_() {
        Type::INT8 => Value::Int(row.try_get(index)?),
        Type::BYTEA => row
            .try_get::<_, Option<_>>(index)?
            .map_or(Value::Int(None), Value::Bytes),
        Type::INT4 => row.try_get::<_, Option<i32>>(index)?.into(),
        _ => Value::Text(row.try_get::<_, Option<String>>(index)?.map(Into::into)),
    })
}
