-- Times are milliseconds since 1970, and flags are 0 or 1.

CREATE TABLE members (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    name   TEXT NOT NULL,
    email  TEXT,
    active INTEGER NOT NULL CHECK (active IN (0, 1))
) STRICT;

CREATE TABLE loans (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    book_id         INTEGER NOT NULL REFERENCES books,
    member_id       INTEGER NOT NULL REFERENCES members,
    borrowed_at     INTEGER NOT NULL,
    due_at          INTEGER NOT NULL,
    returned_at     INTEGER,
    renewals        INTEGER NOT NULL DEFAULT 0,
    overdue_audited INTEGER NOT NULL DEFAULT 0 CHECK (overdue_audited IN (0, 1))
) STRICT;

CREATE UNIQUE INDEX loans_open ON loans (member_id, book_id) WHERE returned_at IS NULL;
CREATE INDEX loans_due ON loans (overdue_audited, due_at) WHERE returned_at IS NULL;
CREATE INDEX loans_book ON loans (book_id, returned_at);
CREATE INDEX loans_member ON loans (member_id, returned_at);

CREATE TABLE audit (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    at         INTEGER NOT NULL,
    action     TEXT NOT NULL,
    loan_id    INTEGER NOT NULL REFERENCES loans,
    request_id TEXT
) STRICT;

CREATE INDEX audit_loan ON audit (loan_id);

CREATE TABLE idempotency_keys (
    key         TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    -- NULL only inside the transaction that claims the key.
    response    TEXT,
    created_at  INTEGER NOT NULL
) STRICT;

CREATE INDEX idempotency_keys_age ON idempotency_keys (created_at);
