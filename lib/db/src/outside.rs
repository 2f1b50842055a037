//! Looking at a database of any kind and version from outside, without migrating it or writing to it.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use th_error::{Error, Result};

use crate::explain;

/// Reads every page and index, and fails on the first damage.
pub fn check(path: &Path) -> Result<()> {
    let verdict: String = reader(path)
        .and_then(|reader| reader.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)))
        .map_err(|cause| explain(path, cause))?;
    if verdict == "ok" {
        return Ok(());
    }
    Err(Error::new("database-damaged", format!("{} is damaged: {verdict}", path.display()))
        .hint("restore its folder from a backup"))
}

/// Writes the database as it is at one moment to the new file `copy`. Writers go on meanwhile.
pub fn snapshot(path: &Path, copy: &Path) -> Result<()> {
    let take = || {
        reader(path)?.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;
        // Only a migration would otherwise give the copy its log.
        Connection::open(copy)?.execute_batch("PRAGMA journal_mode = WAL")
    };
    take().map_err(|cause| explain(path, cause))
}

fn reader(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(Duration::from_secs(30)).map(|()| connection)
}
