//! What the gate needs to have seen before the end: the base's tests, and under `tdd` a test that fails.

use th_error::Result;
use th_gate::{Gate, Policy, Revision};
use th_git::Snapshot;
use th_journal::Change;

use crate::{Job, Kind, Place, settle};

impl Place {
    /// The policy that the work began under.
    pub fn first_policy(&self, job: &Job) -> Result<Policy> {
        self.policy(job.task.work.start.as_ref().map(|start| start.base.as_str()))
    }

    pub fn take_baselines(&self, job: &Job, policy: &Policy) -> Result<()> {
        if policy.reads_tests() { self.with_gate(job, policy, |gate| gate.take_baselines()) } else { Ok(()) }
    }

    /// Runs the tests until some have been seen to fail.
    pub fn look_for_red(&mut self, job: &mut Job, policy: &Policy) -> Result<()> {
        let red = self.with_gate(job, policy, |gate| match &self.kind {
            _ if gate.has_red() => Ok(Vec::new()),
            Kind::Worktree(worktree) => worktree.while_checking(|| gate.red())?.0,
            _ => gate.red(),
        })?;
        if let Kind::Folder(folder) = &mut self.kind {
            folder.has_changed();
        }
        let named = th_proc::Excerpt::of(&red.join(", "), 2000);
        if red.is_empty() {
            Ok(())
        } else {
            job.record([Change::Note { text: format!("Seen to fail: {named}") }])
        }
    }

    fn with_gate<T>(&self, job: &Job, policy: &Policy, work: impl FnOnce(&Gate) -> Result<T>) -> Result<T> {
        let revision = match &self.kind {
            Kind::Worktree(worktree) => Some(Revision {
                snapshot: Snapshot::of_head(&worktree.git)?,
                base: Some(worktree.start.base.clone()),
                prefix: worktree.repo.prefix.clone(),
            }),
            _ => None,
        };
        work(&settle::gate(job, policy, &[], revision.as_ref(), &job.sandbox(&self.area))?)
    }
}
