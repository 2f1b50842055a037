-- How far each source has been read. `stamp` is null until its end has been reached, and `is_whole`
-- is false if it holds conversations that were not this team's.
CREATE TABLE sources (path TEXT PRIMARY KEY, stamp INTEGER, is_whole INTEGER NOT NULL, cursor TEXT NOT NULL);

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    parent TEXT,
    vendor INTEGER NOT NULL,
    cwd TEXT NOT NULL,
    project TEXT NOT NULL,
    persona TEXT,
    task TEXT,
    source TEXT NOT NULL,
    bytes INTEGER NOT NULL DEFAULT 0,
    UNIQUE (session, agent)
);
-- Every search reads all sizes, and this holds nothing else.
CREATE INDEX conversation_sizes ON conversations (bytes);

-- An id is never used twice. `text` is one LZ4 block of `bytes` bytes.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    identity INTEGER NOT NULL UNIQUE,
    conversation INTEGER NOT NULL,
    uuid TEXT NOT NULL,
    time INTEGER NOT NULL,
    role INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    text BLOB NOT NULL
);
CREATE INDEX messages_by_conversation ON messages (conversation);

-- What must never come back. Forgotten sessions and projects are facts.
CREATE TABLE forgotten (identity INTEGER PRIMARY KEY);
-- Conversations that have lost messages which the index and the vectors may still hold.
CREATE TABLE stale (conversation INTEGER PRIMARY KEY);

-- `archive` tells this archive's index and vectors from another's. `last` is the latest message id.
CREATE TABLE head (archive INTEGER NOT NULL, last INTEGER NOT NULL);
INSERT INTO head VALUES (random(), 0);
