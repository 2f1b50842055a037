//! The folder that holds a task's worktree, `$XDG_STATE_HOME/th/tasks/ID/`, and its removal.
//!
//! Beside the worktree, out of the agent's reach, lies `ready.json`. It is written last when the
//! worktree is made and removed first when it goes, so a worktree without it holds no work and may be
//! replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use th_error::{Cannot, Result};
use th_git::Repo;
use th_proc::{Lock, remove_any};
use th_team::dirs;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ready {
    /// The worktree's folder in `home`, and its name under the repository's `worktrees/`.
    pub folder: String,
    pub name: String,
    /// Each submodule's path, and its repository's path within the worktree's own git folder.
    pub submodules: BTreeMap<PathBuf, PathBuf>,
    /// The files that `copy` and `setup` put here, which are not the agent's work. One with a time
    /// becomes the agent's once it is written again.
    pub provided: BTreeMap<PathBuf, Option<SystemTime>>,
    /// The ignored files and folders that were here after `setup`.
    pub set_up: BTreeSet<PathBuf>,
}

pub const READY: &str = "ready.json";

impl Ready {
    pub fn write(&self, home: &Path) -> Result<()> {
        dirs::replace(
            &home.join(READY),
            &serde_json::to_vec(self).map_err(io::Error::other).cannot("write", READY)?,
        )
    }
}

pub fn homes() -> Result<PathBuf> {
    dirs::resolve(&dirs::private(dirs::state()?.join("tasks"))?)
}

/// The ids of the tasks, of any team, that have a worktree on this machine.
pub fn existing() -> Result<Vec<String>> {
    let homes = homes()?;
    let entries = fs::read_dir(&homes).cannot("read", homes.display())?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

pub fn read_ready(home: &Path) -> Result<Option<Ready>> {
    let file = home.join(READY);
    let parse =
        |text: String| serde_json::from_str(&text).map_err(io::Error::other).cannot("read", file.display());
    th_team::read_optional(&file)?.map(parse).transpose()
}

/// The repository's folders for a worktree at `tree`.
pub fn registrations(project: &Repo, tree: &Path) -> impl Iterator<Item = PathBuf> {
    let dot_git = tree.join(".git");
    let dirs = fs::read_dir(project.common.join("worktrees"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let points_at =
        |dir: &Path| fs::read_to_string(dir.join("gitdir")).map(|path| PathBuf::from(path.trim_end()));
    dirs.filter(move |dir| points_at(dir).is_ok_and(|path| path == dot_git))
}

/// By hand, because `git worktree prune` would also forget the operator's own absent worktrees.
pub fn remove(project: &Repo, tree: &Path) -> Result<()> {
    let parts: Vec<PathBuf> = [tree.into()].into_iter().chain(registrations(project, tree)).collect();
    parts.iter().try_for_each(|part| remove_any(part).cannot("remove", part.display()))
}

/// A killed git can leave a task's registration in a state at which every later git fails.
pub fn remove_half_made(project: &Repo) -> Result<()> {
    let homes = homes()?;
    for entry in fs::read_dir(project.common.join("worktrees")).into_iter().flatten().flatten() {
        let dir = entry.path();
        if dir.join("commondir").metadata().is_ok_and(|file| file.len() == 0)
            && fs::read_to_string(dir.join("gitdir")).is_ok_and(|tree| Path::new(&tree).starts_with(&homes))
        {
            remove_any(&dir).cannot("remove", dir.display())?;
        }
    }
    Ok(())
}

pub fn clear(project: &Repo, home: &Path, tree: &Path) -> Result<()> {
    remove_any(tree).cannot("remove", tree.display())?;
    let _turn = Lock::wait(&project.common, &th_proc::Stop::default())?;
    remove(project, tree)?;
    // As git does when the last worktree goes.
    let _ = fs::remove_dir(project.common.join("worktrees"));
    remove_any(home).cannot("remove", home.display())
}

/// The project's own name, less what the vendors' sandboxes would take for a pattern.
pub fn folder_name(project: &Repo) -> String {
    let name = project.top.file_name().map_or("project".into(), |name| name.to_string_lossy());
    let plain: String =
        name.chars().map(|c| if c.is_alphanumeric() || "._-".contains(c) { c } else { '-' }).collect();
    if [READY, "checking", "set-aside"].contains(&plain.as_str()) { plain + "-project" } else { plain }
}
