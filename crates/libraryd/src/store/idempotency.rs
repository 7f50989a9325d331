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
    /// A request to add or edit a member who has been erased since.
    Erased,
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
            Some(_) if first.is_empty() => Claim::Erased,
            Some(response) if first == fingerprint => Claim::Repeat(response),
            Some(_) => Claim::Reused,
        })
    }

    /// `member_id` is the member whom the response names.
    pub(crate) fn save_response(
        &mut self,
        key: &str,
        response: &str,
        member_id: Option<i64>,
    ) -> Result<(), Error> {
        self.execute(
            "UPDATE idempotency_keys SET response = $2, member_id = $3 WHERE key = $1",
            params![key, response, member_id],
        )
    }

    /// A loan loses its `memberName` and `memberGroup`. The member's own record goes altogether, with
    /// the fingerprint, from which a name could be guessed. Its key stays, so that a retry adds nobody.
    pub(super) fn erase_from_responses(&mut self, member_id: i64) -> Result<(), Error> {
        let sql = "SELECT key, response FROM idempotency_keys WHERE member_id = $1";
        for (key, response) in self.all::<(String, String)>(sql, params![member_id])? {
            let mut object: serde_json::Value = serde_json::from_str(&response).unwrap_or_default();
            if let Some(name) = object.get_mut("memberName") {
                name.take();
                object["memberGroup"].take();
                self.save_response(&key, &object.to_string(), None)?;
            } else {
                self.execute(
                    "UPDATE idempotency_keys SET fingerprint = '', response = '', member_id = NULL
                     WHERE key = $1",
                    params![&*key],
                )?;
            }
        }
        Ok(())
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
