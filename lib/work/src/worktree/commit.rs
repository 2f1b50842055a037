//! Putting a turn's changes on the branch, or dropping changes that are not the agent's to keep.

use std::fs;
use std::path::{Path, PathBuf};

use th_error::{Cannot, Result};
use th_git::{Entry, Kind};
use th_journal::Task;
use th_proc::remove_any;
use th_sandbox::PLACEHOLDERS;
use th_team::{Access, Persona};

use super::{Worktree, tip_of};
use crate::Saved;

impl Worktree {
    pub fn keep_or_drop(&mut self, persona: &Persona, task: &Task) -> Result<Saved> {
        let only_reads = task
            .work
            .walk
            .as_ref()
            .is_some_and(|walk| self.is_copy || task.part_of.is_some() || !walk.writes());
        if !only_reads && (task.workflow.is_some() || persona.rights.access != Access::Read) {
            return self.commit(task);
        }
        // Someone outside a box could have committed.
        if only_reads && (persona.rights.access == Access::Full || task.work.claimed_by_hand.is_some()) {
            self.restore_git_files()?;
            self.git.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{}", self.start.branch)])?;
            self.git.run(&["reset", "--quiet", "--hard", &self.start.base])?;
            self.refresh_head()?;
        }
        self.discard().map(|()| Saved::default())
    }

    pub fn commit(&mut self, task: &Task) -> Result<Saved> {
        self.restore_git_files()?;
        self.return_to_branch()?;
        let mut changes = self.changes()?;
        while changes.iter().any(|entry| entry.kind == Kind::NestedRepository) {
            let mut nested = changes.iter().filter(|entry| entry.kind == Kind::NestedRepository);
            nested.try_for_each(|entry| self.set_history_aside(&entry.path))?;
            changes = self.changes()?;
        }
        changes.retain(|entry| !matches!(entry.kind, Kind::Submodule { .. }));
        let (unresolved, settled): (Vec<Entry>, Vec<Entry>) = changes
            .into_iter()
            .partition(|entry| entry.kind == Kind::Unmerged && !self.is_resolved(&entry.path));
        let unstaged: Vec<&Path> =
            settled.iter().filter(|e| e.kind != Kind::Staged).map(|e| e.path.as_path()).collect();
        self.git.stage(unstaged.iter().copied())?;
        if !unresolved.is_empty() {
            // A conflict is never committed. The merge stays open, and the worktree with it.
            return Ok(Saved { changed: !unstaged.is_empty(), commit: None });
        }
        if !settled.is_empty() || self.merge_head().exists() {
            let title: String = task.title.chars().filter(|c| !c.is_control()).take(200).collect();
            let message = format!("{title}\n\nTurn {} of th task {}.", task.turns, task.id);
            self.git.ask(&["commit", "--quiet", "--no-verify", "--cleanup=verbatim", "-m", &message])?;
        }
        let changed = self.refresh_head()?;
        Ok(Saved { changed, commit: changed.then(|| self.head.clone()) })
    }

    /// Puts the files back as they are on the branch.
    pub fn discard(&self) -> Result<()> {
        self.restore_git_files()?;
        let changes = self.changes()?;
        let is_new = |entry: &&Entry| matches!(entry.kind, Kind::Untracked | Kind::NestedRepository);
        for path in changes.iter().filter(is_new).map(|entry| self.repo.top.join(&entry.path)) {
            remove_any(&path).cannot("remove", path.display())?;
        }
        if !changes.iter().all(|entry| is_new(&entry)) {
            self.git.run(&["reset", "--quiet", "--hard", "--recurse-submodules"])?;
        }
        Ok(())
    }

    pub(super) fn is_all_on_branch(&self) -> Result<bool> {
        Ok(self.is_on_branch() && self.changes()?.is_empty())
    }

    /// What differs from the branch, apart from what we or a sandbox put here.
    pub(super) fn changes(&self) -> Result<Vec<Entry>> {
        let mut entries = self.git.status()?;
        entries.retain(|entry| match entry.kind {
            Kind::Untracked | Kind::NestedRepository => {
                !self.is_provided(&entry.path) && !self.is_placeholder(&entry.path)
            }
            _ => true,
        });
        Ok(entries)
    }

    pub(super) fn is_provided(&self, path: &Path) -> bool {
        path.ancestors().any(|part| match self.ready.provided.get(part) {
            Some(Some(written)) => self.modified(part) == Some(*written),
            found => found.is_some(),
        })
    }

    pub(super) fn modified(&self, path: &Path) -> Option<std::time::SystemTime> {
        self.repo.top.join(path).symlink_metadata().and_then(|file| file.modified()).ok()
    }

    /// They are empty and read-only, which tells them from an agent's own empty file.
    pub(super) fn is_placeholder(&self, path: &Path) -> bool {
        path.iter().any(|part| PLACEHOLDERS.iter().any(|name| part == *name))
            && self
                .repo
                .top
                .join(path)
                .symlink_metadata()
                .is_ok_and(|file| file.len() == 0 && file.permissions().readonly())
    }

    /// Git would commit a repository inside the worktree as a bare pointer, and lose its files. Its
    /// settings could also run programs. So its `.git` moves out, and its files become ordinary ones.
    fn set_history_aside(&self, nested: &Path) -> Result<()> {
        let shelf = self.home.join("set-aside").join(nested);
        let free =
            (1..).map(|n| shelf.join(format!("git-{n}"))).find(|path| path.symlink_metadata().is_err());
        let history = self.repo.top.join(nested).join(".git");
        fs::create_dir_all(&shelf)
            .and_then(|()| fs::rename(&history, free.unwrap_or_default()))
            .cannot("move", history.display())
    }

    /// An agent with full access can commit on another branch or on none. That work joins ours.
    fn return_to_branch(&self) -> Result<()> {
        if self.is_on_branch() {
            return Ok(());
        }
        let (branch, stray) = (format!("refs/heads/{}", self.start.branch), self.git.commit("HEAD")?);
        match stray {
            Some(stray) if self.git.contains(&stray, &branch)? => {
                drop(self.git.run(&["update-ref", &branch, &stray])?)
            }
            Some(stray) if !self.git.contains(&branch, &stray)? => {
                fs::write(self.merge_head(), stray + "\n").cannot("write", self.merge_head().display())?;
            }
            _ => {}
        }
        self.git.run(&["symbolic-ref", "HEAD", &branch]).map(drop)
    }

    fn is_on_branch(&self) -> bool {
        let branch = format!("refs/heads/{}", self.start.branch);
        // The file answers without starting git, except where refs are kept in a table.
        fs::read_to_string(self.repo.git_dir.join("HEAD"))
            .is_ok_and(|head| head == format!("ref: {branch}\n"))
            || self.git.ask(&["symbolic-ref", "--quiet", "HEAD"]).is_ok_and(|head| head == Some(branch))
    }

    /// True if the branch has moved.
    pub(super) fn refresh_head(&mut self) -> Result<bool> {
        let head = tip_of(&self.repo, &self.start.branch)?;
        Ok(std::mem::replace(&mut self.head, head) != self.head)
    }

    pub(super) fn merge_head(&self) -> PathBuf {
        self.repo.git_dir.join("MERGE_HEAD")
    }
}
