//! A bounded thread pool for blocking work.
