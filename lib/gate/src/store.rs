//! What the gate remembers between runs, in `$XDG_STATE_HOME/th/gate/`, where no box can write.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempDir};
use th_error::{Cannot, Result};
use th_team::dirs;

use crate::digest;

fn shelf(name: &str) -> Result<PathBuf> {
    Ok(dirs::state()?.join("gate").join(name))
}

/// What cannot be read has never been shown.
pub fn load<T: DeserializeOwned>(name: &str, key: &str) -> Option<T> {
    serde_json::from_slice(&fs::read(shelf(name).ok()?.join(digest(key))).ok()?).ok()
}

/// It is kept for 30 days.
pub fn save(name: &str, key: &str, value: &impl Serialize) -> Result<()> {
    let dir = dirs::private(shelf(name)?)?;
    th_proc::logs::prune(&dir);
    let write = || -> std::io::Result<()> {
        let mut draft = NamedTempFile::new_in(&dir)?;
        draft.write_all(&serde_json::to_vec(value)?)?;
        Ok(draft.persist(dir.join(digest(key))).map(drop)?)
    };
    write().cannot("write in", dir.display())
}

/// Room for a checkout and its build. Inside a box, only the temporary folder is to be had.
pub fn scratch() -> Result<TempDir> {
    let own = shelf("scratch").and_then(dirs::private).inspect(|dir| th_proc::logs::prune_folders(dir)).ok();
    let builder = tempfile::Builder::new().prefix("base-").clone();
    own.and_then(|dir| builder.tempdir_in(dir).ok())
        .map_or_else(|| builder.tempdir(), Ok)
        .cannot("create", "a scratch folder")
}
