-- A loan whose book is lost is closed like any other, at returned_at.
ALTER TABLE loans ADD COLUMN lost BIGINT NOT NULL DEFAULT 0 CHECK (lost IN (0, 1));

-- The service fills this, and the search index, in the same transaction.
ALTER TABLE members ADD COLUMN search_text TEXT NOT NULL DEFAULT '';

TRUNCATE postings;
