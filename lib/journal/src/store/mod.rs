//! The journal's storage, on SQLite. [`Store`] and [`Tx`] are the whole seam: they know rows and
//! indexes, and no rule about tasks.

mod queries;

use std::cell::Cell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use th_error::{Cannot, Error, FREE_SPACE, Result};

/// Step N takes a database from format version N to N + 1.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql")];

/// In pages. Each process that opens an idle database reads its whole log, so the log is kept short.
/// Emptying it costs extra syncs, so that is not done by every process, as SQLite would on closing.
const LONGEST_LOG: i64 = 40;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Store {
    connection: Mutex<Connection>,
    path: PathBuf,
}

pub struct Tx<'a> {
    sql: Transaction<'a>,
    path: &'a Path,
    has_news: Cell<bool>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Store> {
        let connect = || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(PATIENCE)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA cache_size = -512; PRAGMA journal_size_limit = 1000000",
            )?;
            Ok((version(&connection)?, connection))
        };
        let (found, mut connection) = connect().map_err(|cause| explain(path, cause))?;
        if found as usize > MIGRATIONS.len() {
            let message = format!(
                "{} has format version {found}, and this th reads up to {}",
                path.display(),
                MIGRATIONS.len()
            );
            return Err(Error::new("newer-format", message).hint("upgrade th"));
        }
        if (found as usize) < MIGRATIONS.len() {
            // Switching to a log does not wait for other connections, so first users take turns here.
            let folder =
                File::open(path.with_file_name(".")).and_then(|folder| folder.lock().map(|()| folder));
            let _turn = folder.cannot("lock", path.display())?;
            migrate(&mut connection).map_err(|cause| explain(path, cause))?;
        }
        Ok(Store { connection: Mutex::new(connection), path: path.into() })
    }

    pub fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, work)
    }

    /// Writers take turns. All of `work` is on disk when this returns, or none of it.
    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.shorten_log().map_err(|cause| explain(&self.path, cause))?;
        self.transact(TransactionBehavior::Immediate, work)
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

    fn transact<T>(&self, behavior: TransactionBehavior, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let mut connection = self.connection();
        let sql =
            connection.transaction_with_behavior(behavior).map_err(|cause| explain(&self.path, cause))?;
        let tx = Tx { sql, path: &self.path, has_news: Cell::new(false) };
        let result = work(&tx)?;
        tx.sql.commit().map_err(|cause| explain(&self.path, cause))?;
        Ok(result)
    }

    fn connection(&self) -> std::sync::MutexGuard<'_, Connection> {
        self.connection.lock().expect("nothing panics under this lock")
    }
}

fn version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.query_row("PRAGMA user_version", [], |row| row.get(0))
}

fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (step, next) in MIGRATIONS.iter().zip(1..).skip(version(&tx)? as usize) {
        tx.execute_batch(step)?;
        tx.pragma_update(None, "user_version", next)?;
    }
    tx.commit()
}

fn explain(path: &Path, cause: rusqlite::Error) -> Error {
    let message = format!("cannot use the journal {}: {cause}", path.display());
    let (code, hint) = match cause.sqlite_error_code() {
        // A full disk or quota also shows as a failure to grow one of the files.
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => ("disk-full", FREE_SPACE),
        Some(ErrorCode::DatabaseBusy) => {
            ("journal-busy", "find the process that holds it, with `fuser`, then try again")
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            ("not-permitted", "check that its folder is yours and that the disk has room")
        }
        _ => ("journal-damaged", "restore the team's .th folder from a backup"),
    };
    Error::new(code, message).hint(hint)
}
