CREATE TABLE books (
    -- The search index has room for 2^28 ids.
    id        INTEGER PRIMARY KEY AUTOINCREMENT CHECK (id BETWEEN 1 AND 268435456),
    title     TEXT NOT NULL,
    author    TEXT,
    isbn      INTEGER,
    year      INTEGER,
    copies    INTEGER NOT NULL CHECK (copies >= 0),
    -- Of the folded title and author, by which a book without an ISBN is recognised.
    name_hash INTEGER NOT NULL
) STRICT;

CREATE UNIQUE INDEX books_isbn ON books (isbn) WHERE isbn IS NOT NULL;
CREATE INDEX books_name ON books (name_hash);

-- The search index, which the service keeps in step with the books.
CREATE TABLE postings (
    key  INTEGER PRIMARY KEY,
    list BLOB NOT NULL
) STRICT;
