//! The `blocks` table: how many books there are in each *block* of consecutive ids.
//!
//! Whoever changes it holds the catalogue's lock.

use super::value::params;
use super::{Error, Transaction};

pub(super) const SLOT_BITS: u32 = 13;
/// Ids in a block. Stored data depends on it.
pub(super) const BLOCK_LEN: usize = 1 << SLOT_BITS;

/// The block of a book, and its slot there.
pub(super) fn locate(id: i64) -> (i64, usize) {
    ((id - 1) >> SLOT_BITS, (id - 1) as usize % BLOCK_LEN)
}

pub(super) fn id(block: i64, slot: usize) -> i64 {
    (block << SLOT_BITS) + slot as i64 + 1
}

impl Transaction {
    /// Each block that has books, in order, and their number.
    pub(super) fn blocks(&mut self) -> Result<Vec<(i64, i64)>, Error> {
        let sql = "SELECT block, books FROM blocks WHERE books > 0 ORDER BY block";
        self.all(sql, &[])
    }

    /// The last block that has ever had a book.
    pub(super) fn last_block(&mut self) -> Result<i64, Error> {
        self.one("SELECT coalesce(max(block), 0) FROM blocks", &[])
    }

    pub(super) fn count_added(&mut self, block: i64, books: usize) -> Result<(), Error> {
        self.execute(
            "INSERT INTO blocks (block, books) VALUES ($1, $2)
             ON CONFLICT (block) DO UPDATE SET books = blocks.books + excluded.books",
            params![block, books as i64],
        )
    }

    pub(super) fn count_deleted(&mut self, id: i64) -> Result<(), Error> {
        let sql = "UPDATE blocks SET books = books - 1 WHERE block = $1";
        self.execute(sql, params![locate(id).0])
    }
}
