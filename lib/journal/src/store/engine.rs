//! What differs between the two databases, so that each query is written once.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use th_error::{Error, Result};
use th_pg::Mode;

pub struct Tx<'a, 'c>(Engine<'a, 'c>);

enum Engine<'a, 'c> {
    Sqlite(&'a th_db::Tx<'c>),
    Postgres(&'a th_pg::Tx<'c>),
}

/// A value that both databases take.
pub trait Param: th_db::ToSql {
    fn for_postgres(&self) -> &(dyn th_pg::ToSql + Sync);
}

impl<T: th_db::ToSql + th_pg::ToSql + Sync> Param for T {
    fn for_postgres(&self) -> &(dyn th_pg::ToSql + Sync) {
        self
    }
}

pub enum Row<'a> {
    Sqlite(&'a th_db::Row<'a>),
    Postgres(&'a th_pg::Row),
}

impl Row<'_> {
    pub fn text(&self, column: usize) -> Result<&str> {
        match self {
            Row::Sqlite(row) => row.get_ref(column).map_err(damaged)?.as_str().map_err(damaged),
            Row::Postgres(row) => row.try_get(column).map_err(damaged),
        }
    }

    pub fn number(&self, column: usize) -> Result<i64> {
        match self {
            Row::Sqlite(row) => row.get(column).map_err(damaged),
            Row::Postgres(row) => row.try_get(column).map_err(damaged),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.text(column)?).map_err(damaged)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new("database-damaged", format!("the journal holds a row that cannot be read: {cause}"))
        .hint("restore it from a backup")
}

impl<'a, 'c> Tx<'a, 'c> {
    pub(super) fn sqlite(tx: &'a th_db::Tx<'c>) -> Tx<'a, 'c> {
        Tx(Engine::Sqlite(tx))
    }

    pub(super) fn postgres(tx: &'a th_pg::Tx<'c>) -> Tx<'a, 'c> {
        Tx(Engine::Postgres(tx))
    }

    /// The store's clock, which is the one that leases go by.
    pub fn now(&self) -> Timestamp {
        match self.0 {
            Engine::Sqlite(_) => {
                Timestamp::from_millisecond(Timestamp::now().as_millisecond()).expect("now is a valid time")
            }
            Engine::Postgres(tx) => tx.now,
        }
    }

    /// The zone in which the budget's days are counted.
    pub fn zone(&self) -> TimeZone {
        match self.0 {
            Engine::Sqlite(_) => TimeZone::system(),
            Engine::Postgres(tx) => tx.zone(),
        }
    }

    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        match self.0 {
            Engine::Sqlite(tx) => tx.attempt(work),
            Engine::Postgres(tx) => tx.attempt(work),
        }
    }

    pub(super) fn announce(&self) {
        match self.0 {
            Engine::Sqlite(tx) => tx.announce(),
            Engine::Postgres(tx) => tx.announce(),
        }
    }

    /// Whether other writers may be at work, so that what is read has to be locked.
    pub(super) fn has_company(&self) -> bool {
        matches!(self.0, Engine::Postgres(tx) if tx.mode == Mode::Shared)
    }

    /// After rows were added with numbers of their own.
    pub fn resume_numbering(&self) -> Result<()> {
        match self.0 {
            Engine::Sqlite(_) => Ok(()),
            Engine::Postgres(tx) => tx.batch(
                "SELECT setval(pg_get_serial_sequence('events', 'seq'), max(seq)) FROM events; ANALYZE tasks",
            ),
        }
    }

    pub(super) fn rows<T>(
        &self,
        query: &str,
        params: &[&dyn Param],
        read: fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(query, params, &mut |row| read(row).map(|one| all.push(one)))?;
        Ok(all)
    }

    pub(super) fn execute(&self, statement: &str, params: &[&dyn Param]) -> Result<()> {
        self.each(statement, params, &mut |_| Ok(()))
    }

    fn each(
        &self,
        query: &str,
        params: &[&dyn Param],
        read: &mut dyn FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        match self.0 {
            Engine::Sqlite(tx) => {
                let params: Vec<&dyn th_db::ToSql> = params.iter().map(|param| *param as _).collect();
                tx.find(query, &*params, |row| Ok(read(&Row::Sqlite(row)).err()))?.map_or(Ok(()), Err)
            }
            Engine::Postgres(tx) => {
                let params: Vec<_> = params.iter().map(|param| param.for_postgres()).collect();
                tx.rows(query, &params)?.iter().try_for_each(|row| read(&Row::Postgres(row)))
            }
        }
    }
}
