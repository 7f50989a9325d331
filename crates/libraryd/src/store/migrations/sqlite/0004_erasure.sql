-- An erased member keeps a row with no name, for the loans to refer to. 1 is erased, and 2 says that
-- the file has been rewritten since, so that no free page holds the name.
ALTER TABLE members ADD COLUMN erased INTEGER NOT NULL DEFAULT 0 CHECK (erased IN (0, 1, 2));

CREATE INDEX members_listed ON members (id) WHERE erased = 0;

-- The member whom the response names.
ALTER TABLE idempotency_keys ADD COLUMN member_id INTEGER;

UPDATE idempotency_keys SET member_id = json_extract(response, '$.id')
WHERE json_type(response, '$.active') IS NOT NULL;

CREATE INDEX idempotency_keys_member ON idempotency_keys (member_id) WHERE member_id IS NOT NULL;

-- An import reads the hashes in order of id. In this index, each new book changed another page.
DROP INDEX books_name;
