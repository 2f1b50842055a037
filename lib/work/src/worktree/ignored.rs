//! Files in a worktree that are not on its branch: what the checks write, and what git ignores.
//!
//! A check must not pass thanks to an ignored file that the agent wrote, so such files are out of the
//! way while checks run. Builds and dependencies stay, or every check would start from nothing.

use std::fs;
use std::path::{Path, PathBuf};

use th_error::{Cannot, Result};
use th_proc::remove_any;
use th_team::dirs;

use super::Worktree;

impl Worktree {
    /// Runs `checks` on the branch's files alone, and drops what they write. Also returns the ignored
    /// files that they did not see.
    pub fn while_checking<T>(&self, checks: impl FnOnce() -> T) -> Result<(T, Vec<PathBuf>)> {
        let (ignored, waiting) = (self.ignored_work()?, self.waiting_room());
        // This folder is also the sign, after a crash, that the changes here may be the checks'.
        fs::create_dir_all(&waiting).cannot("create", waiting.display())?;
        self.shelve(&ignored, &waiting)?;
        let result = checks();
        self.discard()?;
        self.bring_back()?;
        Ok((result, ignored))
    }

    /// Finishes a [`Worktree::while_checking`] that was cut off. What has changed since may be a check's
    /// or a person's: someone who works by hand keeps it, and a runner puts it where it can be found.
    pub(super) fn recover(&self, is_by_hand: bool) -> Result<()> {
        if !self.waiting_room().exists() {
            return Ok(());
        }
        if !is_by_hand {
            let changed = self
                .changes()?
                .into_iter()
                .filter(|entry| !matches!(entry.kind, th_git::Kind::Submodule { .. }));
            self.shelve(&changed.map(|entry| entry.path).collect::<Vec<_>>(), &self.left_out()?)?;
            self.discard()?;
        }
        self.bring_back()
    }

    /// The ignored files and folders that look like someone's work, and that neither `copy` nor `setup` made.
    pub(super) fn ignored_work(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.git.ignored()?;
        paths.retain(|path| {
            !self.ready.set_up.contains(path)
                && !self.is_provided(path)
                && !self.is_placeholder(path)
                && !looks_generated(&self.repo.top.join(path))
        });
        Ok(paths)
    }

    /// Moves `paths` out of the worktree, to the same places under `shelf`.
    pub(super) fn shelve(&self, paths: &[PathBuf], shelf: &Path) -> Result<()> {
        let mut present = paths.iter().filter(|path| self.modified(path).is_some());
        present.try_for_each(|path| replace(&self.repo.top, shelf, path))
    }

    /// Where things that were not kept on the branch stay for 30 days.
    pub(super) fn left_out(&self) -> Result<PathBuf> {
        Ok(left_out_root()?.join(self.home.file_name().unwrap_or_default()))
    }

    fn bring_back(&self) -> Result<()> {
        let waiting = self.waiting_room();
        let files: Vec<_> =
            dirs::walk(&waiting).into_iter().flatten().filter(|entry| !entry.file_type().is_dir()).collect();
        files
            .iter()
            .filter_map(|file| file.path().strip_prefix(&waiting).ok())
            .try_for_each(|path| replace(&waiting, &self.repo.top, path))?;
        remove_any(&waiting).cannot("remove", waiting.display())
    }

    fn waiting_room(&self) -> PathBuf {
        self.home.join("checking")
    }
}

pub fn left_out_root() -> Result<PathBuf> {
    Ok(dirs::state()?.join("left-out"))
}

/// Moves `path` from under `from` to under `to`, over whatever is there, and never through a link.
fn replace(from: &Path, to: &Path, path: &Path) -> Result<()> {
    let target = to.join(path);
    let steps = || {
        let folders: Vec<PathBuf> = path.ancestors().skip(1).map(|dir| to.join(dir)).collect();
        for folder in
            folders.iter().rev().filter(|folder| folder.symlink_metadata().is_ok_and(|found| !found.is_dir()))
        {
            remove_any(folder)?;
        }
        fs::create_dir_all(target.with_file_name("")).and_then(|()| remove_any(&target))?;
        fs::rename(from.join(path), &target)
    };
    if path.ancestors().skip(1).any(|dir| from.join(dir).is_symlink()) {
        Ok(())
    } else {
        steps().cannot("move", from.join(path).display())
    }
}

/// A known kind of cache, or too much to have been written by hand.
fn looks_generated(path: &Path) -> bool {
    const NAMES: &[&str] = &["node_modules", "__pycache__", ".gradle"];
    const MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
    const MOST_FILES: usize = 500;
    const MOST_BYTES: u64 = 5 << 20;
    let files = dirs::walk(path)
        .follow_root_links(false)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    let sizes = || {
        files
            .take(MOST_FILES + 1)
            .map(|file| file.metadata().map_or(0, |file| file.len()))
            .collect::<Vec<u64>>()
    };
    NAMES.iter().any(|name| path.ends_with(name))
        || MARKERS.iter().any(|marker| path.join(marker).exists())
        || {
            let sizes = sizes();
            sizes.len() > MOST_FILES || sizes.iter().sum::<u64>() > MOST_BYTES || sizes.is_empty()
        }
}
