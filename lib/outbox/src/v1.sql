-- A notice is one or more posts. A lane is a destination whose posts go in order.
CREATE TABLE posts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    notice TEXT NOT NULL,
    lane TEXT NOT NULL,
    state TEXT NOT NULL,  -- queued, sent or failed
    created INTEGER NOT NULL,
    post TEXT NOT NULL
);
CREATE INDEX posts_by_notice ON posts (notice);
CREATE INDEX posts_queued ON posts (lane, seq) WHERE state = 'queued';

-- Files' bytes, apart from the rows that change, and only while they are queued.
CREATE TABLE contents (seq INTEGER PRIMARY KEY, bytes BLOB NOT NULL);

-- The threads in which the bot has replied or asked, and so listens.
CREATE TABLE threads (channel TEXT, ts TEXT, active TEXT NOT NULL, PRIMARY KEY (channel, ts)) WITHOUT ROWID;

-- Where each task's question stands in Slack, so that a reply there can answer it.
CREATE TABLE questions (channel TEXT, thread TEXT, task TEXT, ts TEXT NOT NULL, PRIMARY KEY (channel, thread, task)) WITHOUT ROWID;
