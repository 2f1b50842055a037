//! The disposable copy in which a read-only step works, so that nothing it does can touch the task's own worktree.

use th_error::Result;
use th_git::{Git, Repo};
use th_journal::Start;
use th_proc::Lock;

use super::Worktree;
use super::home::{clear, folder_name, read_ready};
use crate::Job;

impl Worktree {
    pub fn into_copy(self, job: &mut Job, project: &Repo) -> Result<Worktree> {
        let home = self.home.with_added_extension("copy");
        let lock = Lock::wait(&home, job.stop)?;
        let start = Start {
            branch: format!("{}-copy", self.start.branch),
            base: self.head.clone(),
            ..self.start.clone()
        };
        let is_current = project.tip(&start.branch)?.as_ref() == Some(&self.head);
        let mut copy =
            match read_ready(&home)?.filter(|ready| is_current && home.join(&ready.folder).is_dir()) {
                Some(ready) => {
                    Worktree::attach(job.team, &job.persona, &job.task, project, (&home, ready, start, lock))?
                }
                None => {
                    let mut copy = Worktree::check_out(job, project, (&home, lock), start, &self.head)?;
                    copy.finish_preparing(job)?;
                    copy
                }
            };
        copy.is_copy = true;
        copy.recover(false)?;
        copy.ready.write(&home).map(|()| copy)
    }

    pub fn remove_copy(&self) -> Result<()> {
        let home = self.home.with_added_extension("copy");
        if home.exists() {
            let project = Repo { top: self.area.project.clone(), ..self.repo.clone() };
            clear(&project, &home, &home.join(folder_name(&project)))?;
            Git::at(&project.top).run(&[
                "update-ref",
                "-d",
                &format!("refs/heads/{}-copy", self.start.branch),
            ])?;
        }
        Ok(())
    }
}
