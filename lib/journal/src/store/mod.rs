//! The journal's storage, on SQLite. [`Store`] and [`Tx`] are the whole seam: they know rows and
//! indexes, and no rule about tasks.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use th_db::{Bell, Database, Row, RowResult, json, params, parsed};
use th_error::Result;

use crate::{Event, State, Task};

pub struct Store(Database);

pub struct Tx<'a>(&'a th_db::Tx<'a>);

/// The ready tasks of one persona in one project, which is empty for the usual one.
pub struct Queue {
    pub persona: String,
    pub project: String,
    /// Of its first task.
    pub priority: i32,
    pub seq: i64,
}

impl Store {
    pub fn open(path: &Path) -> Result<Store> {
        Database::open(path, &[include_str!("v1.sql")]).map(Store)
    }

    pub fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.0.read(|tx| work(&Tx(tx)))
    }

    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.0.write(|tx| work(&Tx(tx)))
    }

    /// Rings after each event, and when a pause is lifted.
    pub fn bell(&self) -> Bell {
        self.0.bell()
    }
}

impl Tx<'_> {
    /// The store's clock, which is the one that leases go by.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(Timestamp::now().as_millisecond()).expect("now is a valid time")
    }

    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        self.0.attempt(work)
    }

    /// Two at most, which is enough to tell whether the prefix is unique.
    pub fn starting_with(&self, prefix: &str) -> Result<Vec<Task>> {
        self.0.rows(
            "SELECT record, work FROM tasks WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2",
            [prefix],
            task,
        )
    }

    pub fn with_key(&self, key: &str) -> Result<Option<Task>> {
        Ok(self.0.rows("SELECT record, work FROM tasks WHERE key = ?", [key], task)?.pop())
    }

    /// The task whose key starts so, if there is just one.
    pub fn with_key_starting(&self, prefix: &str) -> Result<Option<Task>> {
        let query = "SELECT record, work FROM tasks WHERE key >= ?1 AND key < ?1 || '~' LIMIT 2";
        let mut found = self.0.rows(query, [prefix], task)?;
        Ok(found.pop().filter(|_| found.is_empty()))
    }

    pub fn in_state(&self, state: State) -> Result<Vec<Task>> {
        self.first_in_state(state, u32::MAX)
    }

    pub fn first_in_state(&self, state: State, most: u32) -> Result<Vec<Task>> {
        self.0.rows(
            "SELECT record, work FROM tasks WHERE state = ? ORDER BY seq LIMIT ?",
            (state.name(), most),
            task,
        )
    }

    pub fn held_by_runners(&self) -> Result<Vec<Task>> {
        self.0.rows("SELECT record, work FROM tasks WHERE holder IS NOT NULL", [], task)
    }

    pub fn count(&self, state: State) -> Result<u64> {
        self.number("SELECT count(*) FROM tasks WHERE state = ?", [state.name()])
    }

    pub fn followers(&self, id: &str) -> Result<Vec<Task>> {
        self.0.rows(
            "SELECT record, work FROM ordering JOIN tasks ON id = follower WHERE leader = ?",
            [id],
            task,
        )
    }

    pub fn expired(&self, now: Timestamp) -> Result<Vec<Task>> {
        self.0.rows(
            "SELECT record, work FROM tasks WHERE expires <= ? ORDER BY expires",
            [now.as_millisecond()],
            task,
        )
    }

    /// The first of the delayed tasks whose time has come.
    pub fn due(&self, now: Timestamp, most: u32) -> Result<Vec<Task>> {
        self.0.rows(
            "SELECT record, work FROM tasks WHERE due <= ? ORDER BY due LIMIT ?",
            (now.as_millisecond(), most),
            task,
        )
    }

    /// The most urgent ready task of each persona and project. One seek finds each, however long its queue.
    pub fn queues(&self) -> Result<Vec<Queue>> {
        const HEAD: &str = "SELECT persona, project, priority, seq FROM tasks WHERE ready";
        const ORDER: &str = "ORDER BY persona, project, priority DESC, seq LIMIT 1";
        let head = |row: &Row| {
            Ok(Queue { persona: row.get(0)?, project: row.get(1)?, priority: row.get(2)?, seq: row.get(3)? })
        };
        let mut queues: Vec<Queue> = Vec::new();
        loop {
            let (persona, project) = queues.last().map_or(("", ""), |last| (&last.persona, &last.project));
            let mut next = self.0.rows(
                &format!("{HEAD} AND persona = ? AND project > ? {ORDER}"),
                [persona, project],
                head,
            )?;
            if next.is_empty() {
                next = self.0.rows(&format!("{HEAD} AND persona > ? {ORDER}"), [persona], head)?;
            }
            let Some(next) = next.pop() else { return Ok(queues) };
            queues.push(next);
        }
    }

    pub fn head_of(&self, queue: &Queue) -> Result<Option<Task>> {
        Ok(self.0.rows("SELECT record, work FROM tasks WHERE seq = ?", [queue.seq], task)?.pop())
    }

    pub fn length_of(&self, queue: &Queue) -> Result<u64> {
        self.number(
            "SELECT count(*) FROM tasks WHERE ready AND persona = ? AND project = ?",
            [&queue.persona, &queue.project],
        )
    }

    pub fn in_plan(&self, plan: &str) -> Result<Vec<Task>> {
        self.0.rows("SELECT record, work FROM tasks WHERE plan = ? ORDER BY seq", [plan], task)
    }

    pub fn count_in_plan(&self, plan: &str, state: State) -> Result<u64> {
        self.number("SELECT count(*) FROM tasks WHERE plan = ? AND state = ?", [plan, state.name()])
    }

    /// The first open task of the first unfinished plan whose name sorts after `name`.
    pub fn next_open_plan(&self, name: &str) -> Result<Option<Task>> {
        let query = "SELECT record, work FROM tasks WHERE plan > ? AND plan IS NOT NULL
                     AND state NOT IN ('done', 'cancelled') ORDER BY plan, seq LIMIT 1";
        Ok(self.0.rows(query, [name], task)?.pop())
    }

    pub fn put(&self, task: &Task) -> Result<()> {
        self.execute(
            "INSERT INTO tasks (id, key, state, ready, expires, priority, persona, project, record, work, holder, due, plan)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
             ON CONFLICT (id) DO UPDATE
             SET state = ?3, ready = ?4, expires = ?5, priority = ?6, persona = ?7, record = ?9, work = ?10, holder = ?11, due = ?12",
            params![
                task.id,
                task.key,
                task.state.name(),
                task.is_ready(),
                task.work.lease.as_ref().map(|lease| lease.expires.as_millisecond()),
                task.priority,
                task.persona,
                task.project.as_deref().and_then(Path::to_str).unwrap_or_default(),
                json(task),
                json(&task.work),
                task.work.lease.as_ref().and_then(|lease| lease.holder.as_ref()),
                task.at.filter(|_| task.state.is_open()).map(Timestamp::as_millisecond),
                task.plan,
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
        self.0.announce();
        self.execute("INSERT INTO events (task, record) VALUES (?, ?)", (&event.task, json(event)))
    }

    pub fn events_of(&self, id: &str) -> Result<Vec<Event>> {
        self.0.rows("SELECT record, seq FROM events WHERE task = ? ORDER BY seq", [id], event)
    }

    pub fn events_after(&self, seq: i64) -> Result<Vec<Event>> {
        self.0.rows("SELECT record, seq FROM events WHERE seq > ? ORDER BY seq LIMIT 1000", [seq], event)
    }

    pub fn last_event(&self) -> Result<i64> {
        Ok(self.0.rows("SELECT coalesce(max(seq), 0) FROM events", [], |row| row.get(0))?[0])
    }

    pub fn fact<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Result<Option<T>> {
        self.0.fact(kind, key)
    }

    pub fn facts<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        self.0.facts(kind)
    }

    /// Two at most, as for tasks.
    pub fn facts_starting<T: DeserializeOwned>(&self, kind: &str, prefix: &str) -> Result<Vec<T>> {
        let query = "SELECT value FROM facts WHERE kind = ?1 AND key >= ?2 AND key < ?2 || '~' LIMIT 2";
        self.0.rows(query, [kind, prefix], |row| parsed(row, 0))
    }

    pub fn count_facts(&self, kind: &str) -> Result<u64> {
        self.number("SELECT count(*) FROM facts WHERE kind = ?", [kind])
    }

    pub fn set_fact(&self, kind: &str, key: &str, value: &impl Serialize) -> Result<()> {
        self.0.set_fact(kind, key, value)
    }

    pub fn drop_fact(&self, kind: &str, key: &str) -> Result<()> {
        self.0.announce();
        self.0.drop_fact(kind, key)
    }

    fn number(&self, query: &str, params: impl th_db::Params) -> Result<u64> {
        Ok(self.0.rows(query, params, |row| row.get::<_, u32>(0))?[0].into())
    }

    fn execute(&self, statement: &str, params: impl th_db::Params) -> Result<()> {
        self.0.execute(statement, params).map(drop)
    }
}

fn task(row: &Row) -> RowResult<Task> {
    Ok(Task { work: parsed(row, 1)?, ..parsed(row, 0)? })
}

fn event(row: &Row) -> RowResult<Event> {
    Ok(Event { seq: row.get(1)?, ..parsed(row, 0)? })
}
