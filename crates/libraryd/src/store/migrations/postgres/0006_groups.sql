ALTER TABLE members ADD COLUMN group_name TEXT;

-- Replaces the service's limit on open loans.
ALTER TABLE members ADD COLUMN max_loans BIGINT CHECK (max_loans > 0);

-- Such a member may hold several copies of a book. For all others, the lock on the member's row keeps the rule.
DROP INDEX loans_open;
