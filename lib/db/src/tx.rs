//! One transaction: queries, and small values kept as JSON under a kind and a key.

use std::cell::Cell;
use std::path::Path;

use rusqlite::types::Type;
use rusqlite::{Params, Row, Transaction};
use serde::Serialize;
use serde::de::DeserializeOwned;
use th_error::Result;

use crate::explain;

pub const FACTS: &str = "CREATE TABLE IF NOT EXISTS facts (kind TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID";

pub struct Tx<'a> {
    pub(crate) sql: Transaction<'a>,
    pub(crate) path: &'a Path,
    pub(crate) has_news: Cell<bool>,
}

impl Tx<'_> {
    pub fn rows<T>(
        &self,
        query: &str,
        params: impl Params,
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let all =
            || self.sql.prepare_cached(query)?.query_map(params, read)?.collect::<rusqlite::Result<_>>();
        all().map_err(|cause| explain(self.path, cause))
    }

    /// Reads no further than the first row from which `read` makes something.
    pub fn find<T>(
        &self,
        query: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<Option<T>>,
    ) -> Result<Option<T>> {
        let first = || {
            self.sql.prepare_cached(query)?.query_map(params, read)?.find_map(Result::transpose).transpose()
        };
        first().map_err(|cause| explain(self.path, cause))
    }

    /// Returns the number of rows changed.
    pub fn execute(&self, statement: &str, params: impl Params) -> Result<usize> {
        let done = self.sql.prepare_cached(statement).and_then(|mut statement| statement.execute(params));
        done.map_err(|cause| explain(self.path, cause))
    }

    /// Keeps all of `work` or none of it. The outer error means that the whole transaction is lost.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        self.execute("SAVEPOINT attempt", [])?;
        let result = work();
        if let Err(error) = &result {
            self.execute("ROLLBACK TO attempt", []).map_err(|_| error.clone())?;
        }
        self.execute("RELEASE attempt", []).map(|_| result)
    }

    /// Rings the database's bell once this transaction has been committed.
    pub fn announce(&self) {
        self.has_news.set(true);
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
        self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", (kind, key, json(value))).map(drop)
    }

    pub fn drop_fact(&self, kind: &str, key: &str) -> Result<()> {
        self.execute("DELETE FROM facts WHERE kind = ? AND key = ?", [kind, key]).map(drop)
    }
}

/// A column that holds JSON.
pub fn parsed<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into()))
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("records have string keys and UTF-8 paths")
}
