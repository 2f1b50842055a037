//! Bringing other work into the branch. A conflict is left in the files, for the agent to resolve.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use th_error::{Error, Result};
use th_gate::Blocker;
use th_git::Kind;
use th_journal::{State, Task};

use super::Worktree;
use crate::{Job, project_of};

impl Worktree {
    /// Merges what the task must contain, and returns what keeps its branch from being gated.
    pub fn bring_up_to_date(&mut self, job: &Job, target: Option<&str>) -> Result<Vec<Blocker>> {
        let before = self.head.clone();
        let mut blockers = self.obstacles()?;
        if blockers.is_empty() {
            blockers = self.merge_predecessors(job)?;
        }
        if let Some(target) = target.filter(|_| blockers.is_empty()) {
            blockers = self.merge(target, self.start.target.clone().unwrap_or_default())?;
        }
        if self.head != before {
            self.update_submodules(job)?;
            self.ready.write(&self.home)?;
        }
        self.publish()?;
        Ok(blockers)
    }

    /// As much of the branch to land on as an earlier attempt to land has merged in.
    pub fn merged_target(&self, job: &Job) -> Result<Option<String>> {
        let Some(tip) = crate::land::target_tip(job, self)? else { return Ok(None) };
        let Some(shared) = self.git.ask(&["merge-base", &tip, &self.head])? else { return Ok(None) };
        Ok(self.git.contains(&shared, &self.start.base)?.then_some(shared))
    }

    pub(super) fn merge_predecessors(&mut self, job: &Job) -> Result<Vec<Blocker>> {
        let whole = job.task.part_of.as_ref().map(|id| job.journal.get(id)).transpose()?;
        // A part's copy has them already, unless the part is the workflow's first step.
        let task = whole.as_ref().filter(|whole| whole.work.start.is_none()).unwrap_or(&job.task);
        for id in task.after.iter().chain(&reworked(job, task)?) {
            let leader = job.journal.get(id)?;
            let Some(commit) = leader.commit.clone() else { continue };
            if let Some(remote) = &self.remote
                && project_of(job.team, &leader).ok() == project_of(job.team, &job.task).ok()
            {
                remote.fetch(&commit, &format!("the work of task {id}"))?;
            }
            // A predecessor in another project has no commit in this one.
            if self.git.commit(&commit)?.is_some() {
                let blockers = self.merge(&commit, format!("the work of task {id}"))?;
                if !blockers.is_empty() {
                    return Ok(blockers);
                }
            }
        }
        Ok(Vec::new())
    }

    fn merge(&mut self, commit: &str, name: String) -> Result<Vec<Blocker>> {
        self.make_room_for(commit)?;
        let message = format!("Merge {name} into {}", self.start.branch);
        let merged = self.git.ask(&[
            "merge",
            "--quiet",
            "--ff",
            "--no-verify",
            "--no-autostash",
            "-m",
            &message,
            commit,
        ])?;
        self.refresh_head()?;
        if merged.is_some() {
            return Ok(Vec::new());
        }
        let unexplained =
            || Error::new("git", format!("git could not merge {name} into {}", self.start.branch));
        Some(self.obstacles()?).filter(|blockers| !blockers.is_empty()).ok_or_else(unexplained)
    }

    /// Whatever would make the checks run on something other than the branch.
    fn obstacles(&self) -> Result<Vec<Blocker>> {
        let blockers = self.changes()?.into_iter().filter_map(|entry| {
            let path = entry.path.display();
            match entry.kind {
                Kind::Unmerged => Some(Blocker::new(
                    "merge-conflict",
                    &path,
                    format!("{path} conflicts with newer work, which has been merged into your files"),
                    "edit it to serve both sides, with no conflict markers; or delete it; or `touch` it to keep it as it is",
                )),
                Kind::Submodule { .. } => Some(Blocker::new(
                    "submodule-edited",
                    &path,
                    format!("the submodule {path} was changed, and this branch cannot hold that"),
                    "undo those changes, or say that you are blocked",
                )),
                _ => None,
            }
        });
        Ok(blockers.collect())
    }

    /// A binary file, or one that the other side deleted, has no markers. So it must also have been touched.
    pub(super) fn is_resolved(&self, path: &Path) -> bool {
        let merged = self.merge_head().metadata().and_then(|file| file.modified()).ok();
        self.modified(path).is_none_or(|written| Some(written) > merged) && !self.has_conflict_markers(path)
    }

    /// Removes what `setup` made where `commit` has a file of its own, such as a lock file.
    pub(super) fn make_room_for(&mut self, commit: &str) -> Result<()> {
        if !self.ready.provided.is_empty() {
            for path in self.git.paths(&[
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                "--diff-filter=A",
                "HEAD",
                commit,
            ])? {
                if self.ready.provided.remove(&path).is_some() {
                    let _ = std::fs::remove_file(self.repo.top.join(path));
                }
            }
        }
        Ok(())
    }

    fn has_conflict_markers(&self, path: &Path) -> bool {
        let path = self.repo.top.join(path);
        let file =
            path.symlink_metadata().is_ok_and(|file| file.is_file()).then(|| File::open(path).ok()).flatten();
        let mut lines =
            file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
        lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
    }
}

/// The earlier tasks of its plan that were finished anew after a later one, so that the chain lacks their fix.
fn reworked(job: &Job, task: &Task) -> Result<Vec<String>> {
    let mut earlier = task.plan.as_ref().map_or(Ok(Vec::new()), |plan| job.journal.in_plan(plan))?;
    earlier.truncate(earlier.iter().position(|other| other.id == task.id).unwrap_or(0));
    earlier.retain(|other| other.state == State::Done && other.commit.is_some());
    let mut first_end = jiff::Timestamp::MAX;
    let is_late = |other: &Task| {
        first_end = first_end.min(other.since);
        other.since > first_end
    };
    Ok(earlier.into_iter().rev().filter(is_late).map(|other| other.id).collect())
}
