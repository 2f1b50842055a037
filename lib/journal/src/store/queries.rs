//! Every query that the journal makes.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Params, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use th_error::Result;

use super::{Tx, explain};
use crate::{Event, State, Task};

impl Tx<'_> {
    /// The store's clock, which is the one that leases go by.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(Timestamp::now().as_millisecond()).expect("now is a valid time")
    }

    /// Whether this transaction did something that a waiting runner should look at.
    pub fn has_news(&self) -> bool {
        self.has_news.get()
    }

    /// Keeps all of `work` or none of it. The outer error means that the whole transaction is lost.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        self.execute("SAVEPOINT attempt", [])?;
        let result = work();
        if let Err(error) = &result {
            self.execute("ROLLBACK TO attempt", []).map_err(|_| error.clone())?;
        }
        self.execute("RELEASE attempt", []).map(|()| result)
    }

    /// Two at most, which is enough to tell whether the prefix is unique.
    pub fn starting_with(&self, prefix: &str) -> Result<Vec<Task>> {
        self.rows("SELECT record, work FROM tasks WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2", [prefix], task)
    }

    pub fn with_key(&self, key: &str) -> Result<Option<Task>> {
        Ok(self.rows("SELECT record, work FROM tasks WHERE key = ?", [key], task)?.pop())
    }

    pub fn in_state(&self, state: State) -> Result<Vec<Task>> {
        self.first_in_state(state, u32::MAX)
    }

    pub fn first_in_state(&self, state: State, most: u32) -> Result<Vec<Task>> {
        self.rows(
            "SELECT record, work FROM tasks WHERE state = ? ORDER BY seq LIMIT ?",
            (state.name(), most),
            task,
        )
    }

    pub fn held_by_runners(&self) -> Result<Vec<Task>> {
        self.rows("SELECT record, work FROM tasks WHERE holder IS NOT NULL", [], task)
    }

    pub fn count(&self, state: State) -> Result<u64> {
        let counts = self
            .rows("SELECT count(*) FROM tasks WHERE state = ?", [state.name()], |row| row.get::<_, u32>(0))?;
        Ok(counts[0].into())
    }

    pub fn followers(&self, id: &str) -> Result<Vec<Task>> {
        self.rows(
            "SELECT record, work FROM ordering JOIN tasks ON id = follower WHERE leader = ?",
            [id],
            task,
        )
    }

    pub fn next_claimable(
        &self,
        now: Timestamp,
        admit: &dyn Fn(&str, Option<&Path>) -> bool,
    ) -> Result<Option<Task>> {
        let first = |query: &str, params: &[&dyn rusqlite::ToSql]| -> rusqlite::Result<Option<i64>> {
            let mut statement = self.sql.prepare_cached(query)?;
            let mut rows = statement.query(params)?;
            while let Some(row) = rows.next()? {
                if admit(row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str_or_null()?.map(Path::new)) {
                    return row.get(0).map(Some);
                }
            }
            Ok(None)
        };
        let abandoned = "SELECT seq, persona, project FROM tasks WHERE expires <= ? ORDER BY expires";
        let ready = "SELECT seq, persona, project FROM tasks WHERE ready ORDER BY priority DESC, seq";
        let found =
            first(abandoned, &[&now.as_millisecond()]).transpose().or_else(|| first(ready, &[]).transpose());
        let Some(seq) = found.transpose().map_err(|cause| explain(self.path, cause))? else {
            return Ok(None);
        };
        Ok(self.rows("SELECT record, work FROM tasks WHERE seq = ?", [seq], task)?.pop())
    }

    pub fn put(&self, task: &Task) -> Result<()> {
        self.execute(
            "INSERT INTO tasks (id, key, state, ready, expires, priority, persona, project, record, work, holder)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT (id) DO UPDATE
             SET state = ?3, ready = ?4, expires = ?5, priority = ?6, persona = ?7, record = ?9, work = ?10, holder = ?11",
            params![
                task.id,
                task.key,
                task.state.name(),
                task.is_ready(),
                task.work.lease.as_ref().map(|lease| lease.expires.as_millisecond()),
                task.priority,
                task.persona,
                task.project.as_deref().and_then(Path::to_str),
                json(task),
                json(&task.work),
                task.work.lease.as_ref().and_then(|lease| lease.holder.as_ref()),
            ],
        )
    }

    pub fn set_leaders(&self, follower: &str, leaders: &[String]) -> Result<()> {
        self.execute("DELETE FROM ordering WHERE follower = ?", [follower])?;
        leaders
            .iter()
            .try_for_each(|leader| self.execute("INSERT INTO ordering VALUES (?, ?)", [leader, follower]))
    }

    /// The store gives the event its `seq`.
    pub fn append(&self, event: &Event) -> Result<()> {
        self.has_news.set(true);
        self.execute("INSERT INTO events (task, record) VALUES (?, ?)", (&event.task, json(event)))
    }

    pub fn events_of(&self, id: &str) -> Result<Vec<Event>> {
        self.rows("SELECT record, seq FROM events WHERE task = ? ORDER BY seq", [id], event)
    }

    pub fn events_after(&self, seq: i64) -> Result<Vec<Event>> {
        self.rows("SELECT record, seq FROM events WHERE seq > ? ORDER BY seq", [seq], event)
    }

    pub fn last_event(&self) -> Result<i64> {
        Ok(self.rows("SELECT coalesce(max(seq), 0) FROM events", [], |row| row.get(0))?[0])
    }

    pub fn fact<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Result<Option<T>> {
        Ok(self
            .rows("SELECT value FROM facts WHERE kind = ? AND key = ?", [kind, key], |row| parsed(row, 0))?
            .pop())
    }

    pub fn facts<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        self.rows("SELECT value FROM facts WHERE kind = ? ORDER BY key", [kind], |row| parsed(row, 0))
    }

    pub fn set_fact(&self, kind: &str, key: &str, value: &impl Serialize) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", (kind, key, json(value)))
    }

    pub fn drop_fact(&self, kind: &str, key: &str) -> Result<()> {
        self.has_news.set(true);
        self.execute("DELETE FROM facts WHERE kind = ? AND key = ?", [kind, key])
    }

    fn rows<T>(
        &self,
        query: &str,
        params: impl Params,
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let all =
            || self.sql.prepare_cached(query)?.query_map(params, read)?.collect::<rusqlite::Result<_>>();
        all().map_err(|cause| explain(self.path, cause))
    }

    fn execute(&self, statement: &str, params: impl Params) -> Result<()> {
        let done = self.sql.prepare_cached(statement).and_then(|mut statement| statement.execute(params));
        done.map(drop).map_err(|cause| explain(self.path, cause))
    }
}

fn task(row: &Row) -> rusqlite::Result<Task> {
    Ok(Task { work: parsed(row, 1)?, ..parsed(row, 0)? })
}

fn event(row: &Row) -> rusqlite::Result<Event> {
    Ok(Event { seq: row.get(1)?, ..parsed(row, 0)? })
}

fn parsed<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into()))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records have string keys and UTF-8 paths")
}
