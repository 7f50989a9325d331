//! Reading the client library's errors.

use tokio_postgres::error::{Severity, SqlState};

/// Whether the server refused the statement and lives on, as opposed to going away during it.
pub(super) fn is_rejection(error: &tokio_postgres::Error) -> bool {
    error
        .as_db_error()
        .is_some_and(|error| error.parsed_severity() == Some(Severity::Error))
}

/// Whether the server's state is to blame, and not the statement.
pub(super) fn is_outage(state: &SqlState) -> bool {
    // Connection, deadlock, resources, operator's intervention, system error.
    matches!(
        state.code().get(..2),
        Some("08" | "40" | "53" | "57" | "58")
    ) || [
        SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
        SqlState::LOCK_NOT_AVAILABLE,
        // A fail-over has left this connection on a standby.
        SqlState::READ_ONLY_SQL_TRANSACTION,
    ]
    .contains(state)
}

/// The error's own text names only its kind. The server's detail is left out: it quotes rows.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(error), _) => format!("{} ({})", error.message(), error.code().code()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
