//! Keeping a worktree in step with what other hosts have done to its task, and showing them its work.

use th_error::Result;
use th_journal::Task;

use super::Worktree;

impl Worktree {
    /// Pushes the branch, if the remote lacks its tip.
    pub fn publish(&mut self) -> Result<()> {
        let Some(remote) =
            self.remote.as_mut().filter(|remote| remote.has_fence() && self.published != self.head)
        else {
            return Ok(());
        };
        // Forced, over what an earlier worker pushed and never got to record. That one still has it.
        remote.push(&[format!("+{}:refs/heads/{}", self.head, self.start.branch)])?;
        self.published = self.head.clone();
        Ok(())
    }

    /// Moves to the commit that the journal names, unless this worktree is at it or beyond. Work here that
    /// another host has overtaken goes onto a branch of its own, and this says so.
    pub(super) fn catch_up(&mut self, task: &Task) -> Result<Option<String>> {
        let (Some(remote), Some(recorded)) = (&self.remote, &task.commit) else { return Ok(None) };
        remote.fetch(recorded, &self.start.branch)?;
        if self.git.contains(&self.head, recorded)? {
            return Ok(None);
        }
        self.commit(task)?;
        let kept = format!("{}-kept-{:.8}", self.start.branch, self.head);
        let is_overtaken = !self.git.contains(recorded, &self.head)?;
        if is_overtaken {
            self.git.run(&["update-ref", &format!("refs/heads/{kept}"), &self.head])?;
        }
        self.make_room_for(recorded)?;
        self.git.run(&["reset", "--quiet", "--hard", recorded])?;
        self.refresh_head()?;
        let host = th_proc::table::host();
        Ok(is_overtaken.then(|| {
            format!("Work on {host} was overtaken by another host's. It is kept there on the branch {kept}.")
        }))
    }
}
