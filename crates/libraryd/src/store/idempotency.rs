//! The `idempotency_keys` table.

use jiff::Timestamp;

use super::value::params;
use super::{Error, Transaction};

/// What was found under an idempotency key.
pub(crate) enum Claim {
    /// Nothing. The key is this transaction's, and free again if that rolls back.
    Fresh,
    /// The response to the same request.
    Repeat(String),
    /// A different request.
    Reused,
}

impl Transaction {
    /// If another transaction has claimed the key, this waits for its end.
    pub(crate) fn claim_key(
        &mut self,
        key: &str,
        fingerprint: &str,
        now: Timestamp,
    ) -> Result<Claim, Error> {
        // The update changes nothing. It makes one atomic statement return the row either way.
        let (first, response): (String, Option<String>) = self.one(
            "INSERT INTO idempotency_keys (key, fingerprint, created_at) VALUES ($1, $2, $3)
             ON CONFLICT (key) DO UPDATE SET response = idempotency_keys.response
             RETURNING fingerprint, response",
            params![key, fingerprint, now],
        )?;
        Ok(match response {
            None => Claim::Fresh,
            Some(response) if first == fingerprint => Claim::Repeat(response),
            Some(_) => Claim::Reused,
        })
    }

    pub(crate) fn save_response(&mut self, key: &str, response: &str) -> Result<(), Error> {
        self.execute(
            "UPDATE idempotency_keys SET response = $2 WHERE key = $1",
            params![key, response],
        )
    }

    /// Deletes up to `limit` keys, and says how many.
    pub(crate) fn delete_keys_before(
        &mut self,
        time: Timestamp,
        limit: u32,
    ) -> Result<usize, Error> {
        self.plan_each_statement()?;
        let sql = format!(
            "DELETE FROM idempotency_keys WHERE key IN
                 (SELECT key FROM idempotency_keys WHERE created_at < $1 LIMIT $2 {})
             RETURNING created_at",
            self.dialect().skip_locked(),
        );
        Ok(self.all::<Timestamp>(&sql, params![time, limit])?.len())
    }
}
