-- `record` and `work` hold a task. The other columns repeat parts of it for the indexes.
CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    key TEXT,
    state TEXT NOT NULL,
    ready INTEGER NOT NULL,
    expires INTEGER,
    due INTEGER,
    holder TEXT,
    priority INTEGER NOT NULL,
    persona TEXT NOT NULL,
    project TEXT NOT NULL,
    plan TEXT,
    outcome TEXT,
    since INTEGER NOT NULL,
    record TEXT NOT NULL,
    work TEXT NOT NULL
);
CREATE UNIQUE INDEX tasks_by_key ON tasks (key) WHERE key IS NOT NULL;
CREATE INDEX tasks_by_state ON tasks (state);
CREATE INDEX tasks_ready ON tasks (persona, project, priority DESC, seq) WHERE ready;
CREATE INDEX tasks_held ON tasks (expires) WHERE expires IS NOT NULL;
CREATE INDEX tasks_delayed ON tasks (due) WHERE due IS NOT NULL;
CREATE INDEX tasks_by_holder ON tasks (holder) WHERE holder IS NOT NULL;
CREATE INDEX tasks_by_outcome ON tasks (outcome, since) WHERE outcome IS NOT NULL;
CREATE INDEX tasks_by_plan ON tasks (plan, state) WHERE plan IS NOT NULL;
CREATE INDEX tasks_of_open_plans ON tasks (plan, seq) WHERE plan IS NOT NULL AND state NOT IN ('done', 'cancelled');

CREATE TABLE ordering (leader TEXT, follower TEXT, PRIMARY KEY (leader, follower)) WITHOUT ROWID;
CREATE INDEX ordering_by_follower ON ordering (follower);

CREATE TABLE events (seq INTEGER PRIMARY KEY, task TEXT NOT NULL, record TEXT NOT NULL);
CREATE INDEX events_by_task ON events (task);
