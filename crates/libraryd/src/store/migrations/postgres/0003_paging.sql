-- How many books each block of 8,192 ids holds, so that a page need not step over all before it.
CREATE TABLE blocks (
    block BIGINT PRIMARY KEY,
    books BIGINT NOT NULL CHECK (books >= 0)
);

INSERT INTO blocks (block, books)
SELECT
    (id - 1) / 8192 AS block,
    count(*) AS books
FROM books
GROUP BY block;

-- Open loans are the newest few, which a walk in order of id would reach last.
CREATE INDEX loans_open_in_order ON loans (id, due_at) WHERE returned_at IS NULL;
