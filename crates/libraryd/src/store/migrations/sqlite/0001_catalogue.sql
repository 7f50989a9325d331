CREATE TABLE books (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The folded title and author, and a hash of the two.
    title_key  TEXT NOT NULL,
    author_key TEXT NOT NULL,
    name_hash  INTEGER NOT NULL,
    title      TEXT NOT NULL,
    author     TEXT,
    isbn       INTEGER,
    year       INTEGER,
    copies     INTEGER NOT NULL CHECK (copies >= 0)
) STRICT;

CREATE UNIQUE INDEX books_isbn ON books (isbn) WHERE isbn IS NOT NULL;

-- Ranks titles by their start, and recognises a book that has no ISBN.
CREATE INDEX books_name ON books (substr(title_key, 1, 32), name_hash);

CREATE VIRTUAL TABLE book_grams USING fts5 (
    grams, content = '', contentless_delete = 1, tokenize = 'ascii', detail = none
);

CREATE TRIGGER books_delete AFTER DELETE ON books BEGIN
    DELETE FROM book_grams WHERE rowid = old.id;
END;
