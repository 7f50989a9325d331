//! Years of lending, written straight into the imported catalogue's database.

use crate::peer::Peer;
use crate::setup::Setup;

/// A loan for each book, two audit entries for each loan, and a member for every ten. The newest 2%
/// of the loans are open, and half of those overdue.
pub(crate) fn add(setup: &Setup) -> anyhow::Result<()> {
    let loans = setup.books;
    let members = setup.books / 10;
    let returned = loans * 98 / 100;
    let overdue = loans * 99 / 100;
    // The other benchmarks borrow the first books.
    let first_book = setup.books / 10;
    let books = setup.books * 8 / 10;
    let numbers = |len| {
        format!(
            "WITH RECURSIVE numbers (n) AS
                 (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {len})"
        )
    };
    let mut database = Peer::connect(setup, &setup.database("libraryd"))?;
    database.script(&format!(
        "BEGIN;
         {} INSERT INTO members (name, email, active, search_text)
             SELECT 'Reader ' || n, 'r' || n || '@example.org', 1,
                 ' reader ' || n || ' r' || n || '@example.org r' || n || '@exampleorg '
             FROM numbers;
         {} INSERT INTO loans (book_id, member_id, borrowed_at, due_at, returned_at, overdue_audited)
             SELECT {first_book} + n * 7919 % {books}, 1 + n % {members}, n,
                 CASE WHEN n <= {overdue} THEN n + 2 ELSE 4000000000000 END,
                 CASE WHEN n <= {returned} THEN n + 1 END, 1
             FROM numbers;
         INSERT INTO audit (at, action, loan_id) SELECT borrowed_at, 'borrow', id FROM loans;
         INSERT INTO audit (at, action, loan_id)
             SELECT returned_at, 'return', id FROM loans WHERE returned_at IS NOT NULL;
         COMMIT",
        numbers(members),
        numbers(loans),
    ))?;
    if setup.postgres.is_some() {
        // As autovacuum would have, long ago.
        database.script("VACUUM ANALYZE members, loans, audit")?;
    }
    Ok(())
}
