//! One connection: its settings, its schema, and its transactions.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use postgres::{Client, SimpleQueryMessage, Statement};
use th_error::{Error, Result};

use crate::{Address, Row, ToSql, UNREACHABLE};

/// A client that vanishes must soon let go of its locks. Plans are fixed to the indexes, since a table
/// that is empty when a statement is prepared may not stay so.
const SETTINGS: &str = "SET search_path = th; SET idle_in_transaction_session_timeout = '10s';
    SET statement_timeout = '30s'; SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET client_min_messages = error;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT current_setting('TimeZone')";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Sees one moment.
    Read,
    /// Only reads, once every write that is under way has ended.
    Settled,
    /// Runs beside others of its kind, and has to lock the rows that it reads.
    Shared,
    /// Runs while no other writer does.
    Alone,
}

pub struct Connection {
    client: Client,
    address: Address,
    statements: HashMap<String, Statement>,
    zone: String,
    is_broken: bool,
    /// After an error the server answers COMMIT by rolling back, and calls that a success.
    aborted_by: Option<Error>,
}

pub struct Tx<'a> {
    connection: RefCell<&'a mut Connection>,
    pub mode: Mode,
    /// By the server's clock.
    pub now: Timestamp,
    has_news: Cell<bool>,
    is_open: bool,
}

impl Connection {
    pub fn open(address: &Address, migrations: &[&str]) -> Result<Connection> {
        let (client, statements) = (address.connect()?, HashMap::new());
        let mut connection = Connection {
            client,
            address: address.clone(),
            statements,
            zone: String::new(),
            is_broken: false,
            aborted_by: None,
        };
        connection.zone = connection.value(SETTINGS)?;
        if connection.version()? != migrations.len() {
            connection.check_encoding()?;
            connection.migrate(migrations)?;
        }
        Ok(connection)
    }

    pub fn is_sound(&self) -> bool {
        !self.is_broken && !self.client.is_closed()
    }

    pub fn begin(&mut self, mode: Mode) -> Result<Tx<'_>> {
        // 29800 is "th" in ASCII.
        let begin = match mode {
            Mode::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Mode::Shared => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock_shared(29800)"
            }
            Mode::Settled | Mode::Alone => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(29800)"
            }
        };
        self.aborted_by = None;
        let now =
            self.value(&format!("{begin}; SELECT (date_part('epoch', clock_timestamp()) * 1000)::bigint"));
        self.is_broken |= now.is_err();
        let now = now?.parse().ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
        let now = now.ok_or_else(|| {
            Error::new("database", "the journal's server gave no time").hint("check its clock")
        })?;
        Ok(Tx { connection: RefCell::new(self), mode, now, has_news: false.into(), is_open: true })
    }

    fn version(&mut self) -> Result<usize> {
        let comment =
            self.value("SELECT obj_description(oid, 'pg_namespace') FROM pg_namespace WHERE nspname = 'th'")?;
        Ok(comment.strip_prefix("format ").and_then(|number| number.parse().ok()).unwrap_or(0))
    }

    /// Any other would refuse some of what agents write. SQL_ASCII stores bytes as they come.
    fn check_encoding(&mut self) -> Result<()> {
        match self.value("SHOW server_encoding")?.as_str() {
            "UTF8" | "SQL_ASCII" => Ok(()),
            other => {
                Err(Error::new("bad-config", format!("the journal's database has the encoding {other}"))
                    .hint("make one with `createdb --encoding UTF8 --locale C --template template0`"))
            }
        }
    }

    fn migrate(&mut self, migrations: &[&str]) -> Result<()> {
        let tx = self.begin(Mode::Alone)?;
        let (found, known) = (tx.connection.borrow_mut().version()?, migrations.len());
        if found > known {
            let message = format!("the journal has format version {found}, and this th reads up to {known}");
            return Err(Error::new("newer-format", message).hint("upgrade th"));
        }
        let steps = migrations[found..].join(";");
        tx.batch(&format!(
            "CREATE SCHEMA IF NOT EXISTS th; {steps}; COMMENT ON SCHEMA th IS 'format {known}'"
        ))?;
        tx.commit()
    }

    /// Runs statements, and returns the last value that any gave.
    fn value(&mut self, statements: &str) -> Result<String> {
        let messages = self.client.simple_query(statements).map_err(|cause| self.fail(&cause))?;
        let last = messages.iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0),
            _ => None,
        });
        Ok(last.unwrap_or_default().into())
    }

    fn query(&mut self, query: &str, params: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, postgres::Error> {
        if !self.statements.contains_key(query) {
            self.statements.insert(query.into(), self.client.prepare(&query.replace('?', "$"))?);
        }
        self.client.query(&self.statements[query], params)
    }

    fn fail(&mut self, cause: &postgres::Error) -> Error {
        let error = self.address.explain(cause);
        self.is_broken |= error.code == UNREACHABLE;
        self.aborted_by.get_or_insert_with(|| error.clone());
        error
    }
}

impl Tx<'_> {
    /// Parameters are written `?1`, as for SQLite.
    pub fn rows(&self, query: &str, params: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        let mut connection = self.connection.borrow_mut();
        connection.query(query, params).map_err(|cause| connection.fail(&cause))
    }

    pub fn batch(&self, statements: &str) -> Result<()> {
        self.connection.borrow_mut().value(statements).map(drop)
    }

    /// Keeps all of `work` or none of it. The outer error means that the whole transaction is lost.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        self.batch("SAVEPOINT attempt")?;
        let result = work();
        if result.is_err() {
            self.connection.borrow_mut().aborted_by = None;
        }
        self.batch(if result.is_ok() { "RELEASE attempt" } else { "ROLLBACK TO attempt; RELEASE attempt" })
            .map(|()| result)
    }

    /// Rings every bell once this transaction has been committed.
    pub fn announce(&self) {
        self.has_news.set(true);
    }

    /// The server's, so that every host's day ends at the same midnight.
    pub fn zone(&self) -> TimeZone {
        let zone = &self.connection.borrow().zone;
        TimeZone::get(zone).or_else(|_| TimeZone::posix(zone)).unwrap_or(TimeZone::UTC)
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        self.connection.get_mut().aborted_by.take().map_or(Ok(()), Err)?;
        self.is_open = false;
        // Inside the transaction, NOTIFY would hold a global lock while the commit is synced.
        let committed = self.batch(if self.has_news.get() { "COMMIT; NOTIFY th" } else { "COMMIT" });
        match committed {
            _ if matches!(self.mode, Mode::Read | Mode::Settled) => Ok(()),
            Err(error) if error.code == UNREACHABLE => {
                Err(error.hint("the change may have been stored; look before you repeat it"))
            }
            committed => committed,
        }
    }
}

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        let connection = self.connection.get_mut();
        if self.is_open && connection.is_sound() {
            connection.is_broken = connection.value("ROLLBACK").is_err();
        }
    }
}
