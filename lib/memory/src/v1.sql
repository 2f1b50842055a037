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
    -- The id and the time of its last message.
    last INTEGER NOT NULL DEFAULT 0,
    latest INTEGER NOT NULL DEFAULT 0,
    subject TEXT AS (coalesce(task, parent, session)),
    UNIQUE (session, agent)
);
CREATE INDEX conversations_by_subject ON conversations (subject);
CREATE INDEX conversations_by_vendor ON conversations (vendor);

-- The sizes of 512 conversations, from the id `first` on. `members` holds pairs of an id and a size, each of four bytes.
CREATE TABLE rolls (first INTEGER NOT NULL, project TEXT NOT NULL, persona TEXT, members BLOB NOT NULL);
CREATE INDEX rolls_by_first ON rolls (first);
-- The rolls that the present transaction has yet to make again.
CREATE TABLE resized (first INTEGER PRIMARY KEY, last_id INTEGER NOT NULL);
CREATE TRIGGER resizing AFTER UPDATE OF bytes ON conversations
BEGIN INSERT OR IGNORE INTO resized VALUES (new.id & ~511, new.id | 511); END;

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
