//! Every query of the journal, in the SQL that both databases speak.

use std::ops::Range;
use std::path::Path;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use th_db::json;
use th_error::Result;

use super::engine::{Param, Row, Tx};
use crate::{Event, Outcome, State, Task};

/// The ready tasks of one persona in one project, which is empty for the usual one.
pub struct Queue {
    pub persona: String,
    pub project: String,
    /// Of its first task.
    pub priority: i64,
    pub seq: i64,
}

/// Anything that the journal keeps besides tasks and events.
#[derive(Serialize, Deserialize)]
pub struct Fact {
    pub kind: String,
    pub key: String,
    pub value: serde_json::Value,
}

/// Rows that are read at once from a table of any size.
const PAGE: i64 = 1000;

impl Tx<'_, '_> {
    /// Two at most, which is enough to tell whether the prefix is unique.
    pub fn starting_with(&self, prefix: &str) -> Result<Vec<Task>> {
        self.tasks("WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 2", &[&prefix])
    }

    pub fn with_key(&self, key: &str) -> Result<Option<Task>> {
        Ok(self.tasks("WHERE key = ?1", &[&key])?.pop())
    }

    /// The task whose key starts so, if there is just one.
    pub fn with_key_starting(&self, prefix: &str) -> Result<Option<Task>> {
        let mut found = self.tasks("WHERE key >= ?1 AND key < ?1 || '~' LIMIT 2", &[&prefix])?;
        Ok(found.pop().filter(|_| found.is_empty()))
    }

    /// In the order of [`State::ALL`], and in each the oldest first.
    pub fn in_states(&self, states: &[State]) -> Result<Vec<Task>> {
        let names: Vec<&str> = states.iter().map(|state| state.name()).collect();
        let mut all =
            self.tasks(&format!("WHERE state IN ('{}') ORDER BY state, seq", names.join("', '")), &[])?;
        // Tasks are large, and this sort moves each at most once.
        all.sort_by_cached_key(|task| task.state as u8);
        Ok(all)
    }

    pub fn first_in_state(&self, state: State, most: u32) -> Result<Vec<Task>> {
        self.tasks("WHERE state = ?1 ORDER BY seq LIMIT ?2", &[&state.name(), &i64::from(most)])
    }

    /// A page of all tasks, oldest first, each with the number to go on from.
    pub fn tasks_after(&self, seq: i64) -> Result<Vec<(i64, Task)>> {
        let query = "SELECT record, work, seq FROM tasks WHERE seq > ?1 ORDER BY seq LIMIT ?2";
        self.rows(query, &[&seq, &PAGE], |row| Ok((row.number(2)?, task(row)?)))
    }

    /// Each runner that holds a task, with that task's id.
    pub fn holders(&self) -> Result<Vec<(String, String)>> {
        let query = "SELECT holder, id FROM tasks WHERE holder IS NOT NULL";
        self.rows(query, &[], |row| Ok((row.text(0)?.into(), row.text(1)?.into())))
    }

    pub fn count(&self, state: State) -> Result<u64> {
        self.number("SELECT count(*) FROM tasks WHERE state = ?1", &[&state.name()])
    }

    pub fn followers(&self, id: &str) -> Result<Vec<Task>> {
        self.tasks("JOIN ordering ON id = follower WHERE leader = ?1 ORDER BY follower", &[&id])
    }

    pub fn expired(&self, now: Timestamp) -> Result<Vec<Task>> {
        self.free_tasks("WHERE expires <= ?1 ORDER BY expires", &[&now.as_millisecond()])
    }

    /// The first of the delayed tasks whose time has come.
    pub fn due(&self, now: Timestamp, most: u32) -> Result<Vec<Task>> {
        self.free_tasks("WHERE due <= ?1 ORDER BY due LIMIT ?2", &[&now.as_millisecond(), &i64::from(most)])
    }

    /// One seek finds each queue, however long the one before it.
    pub fn queues(&self) -> Result<Vec<Queue>> {
        let query = "WITH RECURSIVE heads (seq) AS (
                SELECT (SELECT seq FROM tasks WHERE ready ORDER BY persona, project, priority DESC, seq LIMIT 1)
                UNION ALL SELECT coalesce(
                    (SELECT seq FROM tasks WHERE ready AND persona = last.persona AND project > last.project
                     ORDER BY project, priority DESC, seq LIMIT 1),
                    (SELECT seq FROM tasks WHERE ready AND persona > last.persona
                     ORDER BY persona, project, priority DESC, seq LIMIT 1))
                FROM heads CROSS JOIN tasks AS last WHERE last.seq = heads.seq)
            SELECT persona, project, priority, tasks.seq FROM heads CROSS JOIN tasks WHERE tasks.seq = heads.seq";
        self.rows(query, &[], |row| {
            Ok(Queue {
                persona: row.text(0)?.into(),
                project: row.text(1)?.into(),
                priority: row.number(2)?,
                seq: row.number(3)?,
            })
        })
    }

    /// Its most urgent task that nobody else is just claiming.
    pub fn head_of(&self, queue: &Queue) -> Result<Option<Task>> {
        let rest = "WHERE ready AND persona = ?1 AND project = ?2 ORDER BY priority DESC, seq LIMIT 1";
        Ok(self.free_tasks(rest, &[&queue.persona, &queue.project])?.pop())
    }

    /// Counted no further than `most`.
    pub fn length_of(&self, queue: &Queue, most: u32) -> Result<u64> {
        let query = "SELECT count(*) FROM (SELECT 1 FROM tasks WHERE ready AND persona = ?1 AND project = ?2 LIMIT ?3) AS first";
        self.number(query, &[&queue.persona, &queue.project, &i64::from(most)])
    }

    pub fn in_plan(&self, plan: &str) -> Result<Vec<Task>> {
        self.tasks("WHERE plan = ?1 ORDER BY seq", &[&plan])
    }

    pub fn count_in_plan(&self, plan: &str, state: State) -> Result<u64> {
        self.number("SELECT count(*) FROM tasks WHERE plan = ?1 AND state = ?2", &[&plan, &state.name()])
    }

    /// The first open task of the first unfinished plan whose name sorts after `name`.
    pub fn next_open_plan(&self, name: &str) -> Result<Option<Task>> {
        let rest = "WHERE plan > ?1 AND plan IS NOT NULL AND state NOT IN ('done', 'cancelled') ORDER BY plan, seq LIMIT 1";
        Ok(self.tasks(rest, &[&name])?.pop())
    }

    pub fn count_ended(&self, outcome: Outcome, period: &Range<Timestamp>) -> Result<u64> {
        let query = "SELECT count(*) FROM tasks WHERE outcome = ?1 AND since >= ?2 AND since < ?3";
        self.number(query, &[&outcome.name(), &period.start.as_millisecond(), &period.end.as_millisecond()])
    }

    pub fn last_ended(&self, outcome: Outcome, from: Timestamp, most: u32) -> Result<Vec<Task>> {
        let rest = "WHERE outcome = ?1 AND since >= ?2 ORDER BY since DESC LIMIT ?3";
        self.tasks(rest, &[&outcome.name(), &from.as_millisecond(), &i64::from(most)])
    }

    pub fn put(&self, task: &Task) -> Result<()> {
        let lease = task.work.lease.as_ref();
        self.execute(
            "INSERT INTO tasks (id, key, state, ready, expires, priority, persona, project, record, work, holder, due, plan, outcome, since)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
             ON CONFLICT (id) DO UPDATE
             SET state = ?3, ready = ?4, expires = ?5, priority = ?6, persona = ?7, record = ?9, work = ?10, holder = ?11,
                 due = ?12, outcome = ?14, since = ?15",
            &[
                &task.id,
                &task.key,
                &task.state.name(),
                &task.is_ready(),
                &lease.map(|lease| lease.expires.as_millisecond()),
                &i64::from(task.priority),
                &task.persona,
                &task.project.as_deref().and_then(Path::to_str).unwrap_or_default(),
                &json(task),
                &json(&task.work),
                &lease.and_then(|lease| lease.holder.as_deref()),
                &task.at.filter(|_| task.state.is_open()).map(Timestamp::as_millisecond),
                &task.plan,
                &Outcome::of(task).map(Outcome::name),
                &task.since.as_millisecond(),
            ],
        )
    }

    pub fn set_leaders(&self, follower: &str, leaders: &[String]) -> Result<()> {
        self.execute("DELETE FROM ordering WHERE follower = ?1", &[&follower])?;
        leaders
            .iter()
            .try_for_each(|leader| self.execute("INSERT INTO ordering VALUES (?1, ?2)", &[leader, &follower]))
    }

    /// The store gives the event its `seq`, unless it has one from another journal.
    pub fn append(&self, event: &Event) -> Result<()> {
        self.announce();
        match event.seq {
            0 => self
                .execute("INSERT INTO events (task, record) VALUES (?1, ?2)", &[&event.task, &json(event)]),
            seq => self.execute("INSERT INTO events VALUES (?1, ?2, ?3)", &[&seq, &event.task, &json(event)]),
        }
    }

    pub fn events_of(&self, id: &str) -> Result<Vec<Event>> {
        self.rows("SELECT record, seq FROM events WHERE task = ?1 ORDER BY seq", &[&id], event)
    }

    pub fn events_after(&self, seq: i64) -> Result<Vec<Event>> {
        self.rows(
            "SELECT record, seq FROM events WHERE seq > ?1 ORDER BY seq LIMIT ?2",
            &[&seq, &PAGE],
            event,
        )
    }

    pub fn last_event(&self) -> Result<i64> {
        Ok(self.rows("SELECT coalesce(max(seq), 0) FROM events", &[], |row| row.number(0))?[0])
    }

    pub fn fact<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Result<Option<T>> {
        self.locked_fact("SELECT pg_advisory_xact_lock(hashtext(?1), hashtext(?2))", kind, key)
    }

    /// For one that this transaction will not change. Others may read it meanwhile.
    pub fn shared_fact<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Result<Option<T>> {
        self.locked_fact("SELECT pg_advisory_xact_lock_shared(hashtext(?1), hashtext(?2))", kind, key)
    }

    /// It is locked by its name, since it may have no row yet.
    fn locked_fact<T: DeserializeOwned>(&self, lock: &str, kind: &str, key: &str) -> Result<Option<T>> {
        if self.has_company() {
            self.execute(lock, &[&kind, &key])?;
        }
        Ok(self
            .rows("SELECT value FROM facts WHERE kind = ?1 AND key = ?2", &[&kind, &key], |row| row.json(0))?
            .pop())
    }

    pub fn facts<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        self.rows("SELECT value FROM facts WHERE kind = ?1 ORDER BY key", &[&kind], |row| row.json(0))
    }

    /// Two at most, as for tasks.
    pub fn facts_starting<T: DeserializeOwned>(&self, kind: &str, prefix: &str) -> Result<Vec<T>> {
        let query = "SELECT value FROM facts WHERE kind = ?1 AND key >= ?2 AND key < ?2 || '~' LIMIT 2";
        self.rows(query, &[&kind, &prefix], |row| row.json(0))
    }

    /// A page of the facts of all kinds.
    pub fn facts_after(&self, kind: &str, key: &str) -> Result<Vec<Fact>> {
        let query =
            "SELECT kind, key, value FROM facts WHERE (kind, key) > (?1, ?2) ORDER BY kind, key LIMIT ?3";
        self.rows(query, &[&kind, &key, &PAGE], |row| {
            Ok(Fact { kind: row.text(0)?.into(), key: row.text(1)?.into(), value: row.json(2)? })
        })
    }

    pub fn count_facts(&self, kind: &str) -> Result<u64> {
        self.number("SELECT count(*) FROM facts WHERE kind = ?1", &[&kind])
    }

    pub fn set_fact(&self, kind: &str, key: &str, value: &impl Serialize) -> Result<()> {
        let statement =
            "INSERT INTO facts VALUES (?1, ?2, ?3) ON CONFLICT (kind, key) DO UPDATE SET value = ?3";
        self.execute(statement, &[&kind, &key, &json(value)])
    }

    pub fn drop_fact(&self, kind: &str, key: &str) -> Result<()> {
        self.announce();
        self.execute("DELETE FROM facts WHERE kind = ?1 AND key = ?2", &[&kind, &key])
    }

    pub fn clear(&self) -> Result<()> {
        ["tasks", "ordering", "events", "facts"]
            .iter()
            .try_for_each(|table| self.execute(&format!("DELETE FROM {table}"), &[]))
    }

    fn tasks(&self, rest: &str, params: &[&dyn Param]) -> Result<Vec<Task>> {
        let lock = if self.has_company() { "FOR UPDATE OF tasks" } else { "" };
        self.rows(&format!("SELECT record, work FROM tasks {rest} {lock}"), params, task)
    }

    /// Passes over those that another writer has locked.
    fn free_tasks(&self, rest: &str, params: &[&dyn Param]) -> Result<Vec<Task>> {
        let lock = if self.has_company() { "FOR UPDATE SKIP LOCKED" } else { "" };
        self.rows(&format!("SELECT record, work FROM tasks {rest} {lock}"), params, task)
    }

    fn number(&self, query: &str, params: &[&dyn Param]) -> Result<u64> {
        Ok(self.rows(query, params, |row| row.number(0))?[0].unsigned_abs())
    }
}

fn task(row: &Row) -> Result<Task> {
    Ok(Task { work: row.json(1)?, ..row.json(0)? })
}

fn event(row: &Row) -> Result<Event> {
    Ok(Event { seq: row.number(1)?, ..row.json(0)? })
}
