-- An erased member keeps a row with no name, for the loans to refer to. Any value but 0 is erased.
ALTER TABLE members ADD COLUMN erased BIGINT NOT NULL DEFAULT 0 CHECK (erased IN (0, 1, 2));

CREATE INDEX members_listed ON members (id) WHERE erased = 0;

-- The member whom the response names.
ALTER TABLE idempotency_keys ADD COLUMN member_id BIGINT;

UPDATE idempotency_keys SET member_id = (response::JSON ->> 'id')::BIGINT
WHERE response::JSON ->> 'active' IS NOT NULL;

CREATE INDEX idempotency_keys_member ON idempotency_keys (member_id) WHERE member_id IS NOT NULL;

-- An import reads the hashes in order of id. In this index, each new book changed another page.
DROP INDEX books_name;
