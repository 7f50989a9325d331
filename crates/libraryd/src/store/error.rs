//! How a store fails.

/// A failure of the database. No variant's text holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is down, unreachable, locked or out of space. Nothing changed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// The task was cancelled or ran out of time, and its SQL was stopped. Nothing changed.
    #[error("the SQL was stopped before it finished")]
    Interrupted,
    /// The same, while the database kept it waiting.
    #[error("the SQL was stopped while it waited for the database: {0}")]
    Stalled(String),
    /// A COMMIT was sent, and no answer came.
    #[error("the commit may or may not have happened: {0}")]
    OutcomeUnknown(String),
    /// A value that must be unique is taken. Nothing changed.
    #[error("a unique value is taken: {0}")]
    Duplicate(String),
    /// A later release has changed the schema.
    #[error(
        "the database has schema version {found}, but this libraryd knows only up to {known}; upgrade libraryd"
    )]
    NewerSchema {
        /// The database's version.
        found: i64,
        /// The newest version that this build can use.
        known: i64,
    },
    /// It is not a database that the command can use. Nothing changed.
    #[error("{0}")]
    Unsuitable(String),
    /// The database rejected a statement. Nothing changed.
    #[error("a statement failed: {0}")]
    Statement(String),
}
