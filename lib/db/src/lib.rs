//! A SQLite file that many short-lived processes share.
//!
//! A write is on disk when it returns. The file carries a format version, migrates forward in a
//! transaction, and is refused if it is newer than this program.

mod bell;
mod outside;
mod tx;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

pub use bell::Bell;
pub use outside::{check, snapshot};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
pub use rusqlite::{Params, Result as RowResult, Row, ToSql, params};
use th_error::{Cannot, Error, FREE_SPACE, Result};
pub use tx::{Tx, json, parsed};

/// In pages. Each process that opens an idle database reads its whole log, so the log is kept short.
/// Emptying it costs extra syncs, so that is not done by every process, as SQLite would on closing.
const LONGEST_LOG: i64 = 40;
const FIND_THE_HOLDER: &str = "find the process that holds it, with `fuser`, then try again";

pub struct Database {
    connection: Mutex<Connection>,
    path: PathBuf,
}

impl Database {
    /// Step N of `migrations` takes the file from format version N to N + 1.
    pub fn open(path: &Path, migrations: &[&str]) -> Result<Database> {
        let connect = || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(Duration::from_secs(30))?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA cache_size = -512; PRAGMA journal_size_limit = 1000000",
            )?;
            Ok((version(&connection)?, connection))
        };
        let (found, mut connection) = connect().map_err(|cause| explain(path, cause))?;
        if found > migrations.len() {
            let message = format!(
                "{} has format version {found}, and this th reads up to {}",
                path.display(),
                migrations.len()
            );
            return Err(Error::new("newer-format", message).hint("upgrade th"));
        }
        if found < migrations.len() {
            // Switching to a log does not wait for other connections, so first users take turns here.
            let folder =
                File::open(path.with_file_name(".")).and_then(|folder| folder.lock().map(|()| folder));
            let _turn = folder.cannot("lock", path.display())?;
            migrate(&mut connection, migrations).map_err(|cause| explain(path, cause))?;
        }
        Ok(Database { connection: Mutex::new(connection), path: path.into() })
    }

    pub fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transact(&mut self.connection(), TransactionBehavior::Deferred, work)
    }

    /// Writers take turns. All of `work` is on disk when this returns, or none of it.
    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.shorten_log().map_err(|cause| explain(&self.path, cause))?;
        self.transact(&mut self.connection(), TransactionBehavior::Immediate, work)
    }

    /// As [`Database::write`], for what can be worked out again: until the next such write, a power cut may
    /// take it back. A kill does not.
    pub fn jot<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let mut connection = self.connection();
        let sync = |connection: &Connection, level| {
            connection.pragma_update(None, "synchronous", level).map_err(|cause| explain(&self.path, cause))
        };
        sync(&connection, "NORMAL")?;
        let result = self.transact(&mut connection, TransactionBehavior::Immediate, work);
        sync(&connection, "FULL").and(result)
    }

    /// For after a long run of writes. If a reader stays in the way, a later write does it.
    pub fn empty_log(&self) -> Result<()> {
        self.truncate_log().map(drop)
    }

    /// Writes the file anew, so that nothing of a deleted row is left in it or in its log.
    pub fn scrub(&self) -> Result<()> {
        self.connection().execute_batch("VACUUM").map_err(|cause| explain(&self.path, cause))?;
        self.truncate_log()?.then_some(()).ok_or_else(|| {
            Error::new(
                "database-busy",
                format!("a reader keeps deleted rows in the log of {}", self.path.display()),
            )
            .hint(FIND_THE_HOLDER)
        })
    }

    /// Wakes when any process has committed a transaction that called [`Tx::announce`].
    pub fn bell(&self) -> Bell {
        Bell::listen(&self.path.with_extension("bell"))
    }

    pub fn ring(&self) {
        bell::ring(&self.path.with_extension("bell"));
    }

    /// False if a reader stayed in the way, which SQLite tells in a column and not as an error.
    fn truncate_log(&self) -> Result<bool> {
        let is_busy =
            self.connection().query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
        Ok(!is_busy.map_err(|cause| explain(&self.path, cause))?)
    }

    /// Done before a write, which then starts the log over. Overwriting it syncs faster than growing it.
    fn shorten_log(&self) -> rusqlite::Result<()> {
        let connection = self.connection();
        let pages = connection
            .prepare_cached("PRAGMA wal_checkpoint(NOOP)")?
            .query_row([], |row| row.get::<_, i64>(1))?;
        if pages > LONGEST_LOG {
            connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))
        } else {
            Ok(())
        }
    }

    fn transact<T>(
        &self,
        connection: &mut Connection,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Tx) -> Result<T>,
    ) -> Result<T> {
        let sql =
            connection.transaction_with_behavior(behavior).map_err(|cause| explain(&self.path, cause))?;
        let tx = Tx { sql, path: &self.path, has_news: false.into() };
        let result = work(&tx)?;
        tx.sql.commit().map_err(|cause| explain(&self.path, cause))?;
        if tx.has_news.get() {
            self.ring();
        }
        Ok(result)
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().expect("nothing panics under this lock")
    }
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.query_row("PRAGMA user_version", [], |row| row.get(0).map(|version: u32| version as usize))
}

fn migrate(connection: &mut Connection, migrations: &[&str]) -> rusqlite::Result<()> {
    // Nor does it wait for a newcomer who is rolling back what a killed first user left.
    let switch = || connection.execute_batch("PRAGMA journal_mode = WAL");
    let deadline = std::time::Instant::now() + Duration::from_secs(30);
    while let Err(cause) = switch() {
        if cause.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || std::time::Instant::now() > deadline
        {
            return Err(cause);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    tx.execute_batch(tx::FACTS)?;
    for (step, next) in migrations.iter().zip(1..).skip(version(&tx)?) {
        tx.execute_batch(step)?;
        tx.pragma_update(None, "user_version", next)?;
    }
    tx.commit()
}

fn explain(path: &Path, cause: rusqlite::Error) -> Error {
    let (code, hint) = match cause.sqlite_error_code() {
        // A full disk or quota also shows as a failure to grow one of the files.
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => ("disk-full", FREE_SPACE),
        Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => {
            ("database-busy", FIND_THE_HOLDER)
        }
        // The file is sound, and restoring it would only lose work.
        Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig) => {
            ("database", "correct what was to be stored")
        }
        Some(ErrorCode::OutOfMemory) => ("database", "free some memory, then try again"),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            ("not-permitted", "check that its folder is yours and that the disk has room")
        }
        _ => ("database-damaged", "restore its folder from a backup"),
    };
    let name = path.file_stem().unwrap_or_default().display();
    Error::new(code, format!("cannot use the {name} {}: {cause}", path.display())).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scrub_that_a_reader_holds_up_fails_and_a_refused_row_is_no_damage() {
        let dir = tempfile::tempdir().unwrap();
        let open = || Database::open(&dir.path().join("t.db"), &["CREATE TABLE t (n UNIQUE)"]).unwrap();
        let (writer, reader) = (open(), open());
        writer.connection().busy_timeout(Duration::ZERO).unwrap();
        let insert = || writer.write(|tx| tx.execute("INSERT INTO t VALUES (1)", []));
        assert_eq!(insert().and_then(|_| insert()).unwrap_err().code, "database");
        let held_up = reader.read(|tx| tx.fact::<u8>("", "").and_then(|_| writer.scrub()));
        assert_eq!(held_up.unwrap_err().code, "database-busy");
        writer.scrub().unwrap();
    }
}
