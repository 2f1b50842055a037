//! Removing a worktree whose task is over, and losing nothing by it.

use std::fs;

use th_error::{Cannot, Error, Result};
use th_git::Repo;
use th_journal::{Journal, Task};
use th_proc::{Lock, table};
use th_team::Team;

use super::Worktree;
use super::home::{READY, clear, folder_name, homes, read_ready};
use crate::project_of;
use crate::remote::Remote;

impl Worktree {
    /// Removes the worktree, unless it holds something that belongs on the branch and is not there.
    /// The error says where such things are.
    pub fn retire(mut self, task: &Task) -> Result<()> {
        self.remote.iter_mut().for_each(Remote::drop_fence);
        self.remove_copy()?;
        if self.home.join("set-aside").exists() || !self.is_all_on_branch()? {
            let message = format!(
                "the worktree of {} is kept in {}: not all of it is on its branch",
                task.id,
                self.home.display()
            );
            return Err(
                Error::new("worktree-kept", message).hint("take what you need, then delete that folder")
            );
        }
        let (ignored, shelf) =
            (if task.is_auxiliary() { Vec::new() } else { self.ignored_work()? }, self.left_out()?);
        self.shelve(&ignored, &shelf)?;
        fs::remove_file(self.home.join(READY)).cannot("remove", self.home.display())?;
        clear(&self.repo, &self.home, &self.repo.top)?;
        if task.is_auxiliary() && self.head == self.start.base {
            th_git::Git::at(&self.area.project).run(&[
                "update-ref",
                "-d",
                &format!("refs/heads/{}", self.start.branch),
            ])?;
        }
        ignored.first().map_or(Ok(()), |example| {
            let message = format!("{} left files that git ignores, such as {}", task.id, example.display());
            Err(Error::new("worktree-kept", message)
                .hint(format!("they are kept for 30 days in {}", shelf.display())))
        })
    }

    pub fn retire_leftover(team: &Team, journal: &Journal, task: &Task) -> Result<()> {
        let home = homes()?.join(&task.id);
        let Some(lock) = Lock::attempt(&home)? else { return Ok(()) };
        let persona = &crate::persona_for(team, task)?;
        let Some(project) = Repo::holding(&project_of(team, task)?)? else { return Ok(()) };
        // It may have been reopened since the caller looked.
        if journal.get(&task.id)?.state.is_open() {
            return Ok(());
        }
        table::evict(&task.id);
        let Some((ready, start)) = read_ready(&home)?.zip(task.work.start.clone()) else {
            return clear(&project, &home, &home.join(folder_name(&project)));
        };
        let mut worktree = Worktree::attach(team, persona, task, &project, (&home, ready, start, lock))?;
        worktree.recover(false)?;
        worktree.keep_or_drop(persona, task)?;
        worktree.remote = Remote::of(team, journal, Some(&project.top))?;
        let overtaken = worktree.catch_up(task)?;
        worktree.retire(task)?;
        overtaken.map_or(Ok(()), |text| Err(Error::new("worktree-kept", text).at(&task.id)))
    }
}
