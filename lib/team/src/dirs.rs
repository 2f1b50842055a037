//! The folders that th keeps outside a team, and the paths that people write.

use std::env;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use th_error::{Cannot, Error, Result};

/// Worktrees and scratch folders of threads. Not temporary storage: unfinished work lives here.
pub fn state() -> Result<PathBuf> {
    Ok(xdg("XDG_STATE_HOME", ".local/state")?.join("th"))
}

/// Files that came with messages. Agents can read them here, unlike in a team's own state.
pub fn attachments() -> Result<PathBuf> {
    Ok(state()?.join("attachments"))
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
