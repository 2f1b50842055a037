//! The folders that th keeps outside a team, the paths that people write, and writing a file whole.

use std::env;
use std::fs::{DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use th_error::{Cannot, Error, Result};
use walkdir::WalkDir;

/// Worktrees and scratch folders of threads. Not temporary storage: unfinished work lives here.
pub fn state() -> Result<PathBuf> {
    Ok(xdg("XDG_STATE_HOME", ".local/state")?.join("th"))
}

/// Files that came with messages. Agents can read them here, unlike in a team's own state.
pub fn attachments() -> Result<PathBuf> {
    Ok(state()?.join("attachments"))
}

/// Where backups go unless a file is named. They hold teams' state, so no box can read here.
pub fn backups() -> Result<PathBuf> {
    Ok(state()?.join("backups"))
}

/// What stands in for the team's folder when there is no team.
pub fn solo() -> Result<PathBuf> {
    Ok(state()?.join("solo"))
}

/// An XDG base folder: `variable`, else `default` under the home folder.
pub fn xdg(variable: &str, default: &str) -> Result<PathBuf> {
    from_env(variable).filter(|dir| dir.is_absolute()).map_or_else(|| Ok(home()?.join(default)), Ok)
}

pub fn home() -> Result<PathBuf> {
    env::home_dir().ok_or_else(|| Error::new("no-home", "there is no home folder").hint("set $HOME"))
}

pub fn from_env(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Makes sure that `dir` exists. Folders made here are closed to other users.
pub fn private(dir: PathBuf) -> Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(&dir).cannot("create", dir.display())?;
    Ok(dir)
}

/// An existing path with links resolved. It is UTF-8, because records and vendors' flags carry it.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let resolved = path.canonicalize().cannot("find", path.display())?;
    match resolved.to_str() {
        Some(_) => Ok(resolved),
        None => {
            Err(Error::new("not-utf8", format!("the path {} is not UTF-8", path.display())).hint("rename it"))
        }
    }
}

/// Gives a leading `~` the meaning that it has in a shell.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// Writes a file whole or not at all. A link is written through, and the file keeps its mode.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = path.canonicalize().or_else(|_| std::path::absolute(path)).cannot("find", path.display())?;
    let mode = match file.metadata() {
        Ok(found) if !found.is_file() => {
            return Err(
                Error::new("not-found", format!("{} is not a file", path.display())).hint("check the path")
            );
        }
        found => found.map_or(0o666, |found| found.permissions().mode()),
    };
    draft(&file, bytes, mode)?.persist(&file).map(drop).cannot("write", file.display())
}

/// A synced file with this content, beside where `file` is to be.
pub fn draft(file: &Path, bytes: &[u8], mode: u32) -> Result<NamedTempFile> {
    let write = || {
        let dir = file.with_file_name("");
        std::fs::create_dir_all(&dir)?;
        let mut draft =
            tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(&dir)?;
        draft.write_all(bytes).and_then(|()| draft.as_file().sync_data()).map(|()| draft)
    };
    write().cannot("write", file.display())
}

/// Everything under `dir`. An agent can nest folders deeper than a process may have files open.
pub fn walk(dir: impl AsRef<Path>) -> WalkDir {
    WalkDir::new(dir).max_open(32)
}
