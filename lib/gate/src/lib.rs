//! Decides whether a working tree has earned "done".
//!
//! Evidence comes only from checks that we start, and counts only for the git tree they ran on. The
//! policy comes from the base commit, so the work under judgement cannot relax it.

mod policy;
mod records;

use std::path::{Path, PathBuf};
use std::time::Instant;

pub use policy::{Check, POLICY_FILE, Policy};
pub use records::{Blocker, Receipt};
use th_error::Result;
use th_git::{Repo, Snapshot};
use th_proc::logs::Log;
use th_proc::{Stop, Watch};
use th_sandbox::Plan;

/// A project's files in git, and the commit that the work began from.
pub struct Revision {
    pub snapshot: Snapshot,
    /// `None` in a repository that has no commit yet.
    pub base: Option<String>,
    /// See [`th_git::Repo::prefix`].
    pub prefix: String,
}

impl Revision {
    pub fn of_working_copy(repo: &Repo, base: Option<String>) -> Result<Revision> {
        Ok(Revision { snapshot: Snapshot::of_working_copy(repo)?, base, prefix: repo.prefix.clone() })
    }
}

pub struct Gate<'a> {
    pub policy: &'a Policy,
    /// The task's own checks, which run after the project's.
    pub own_checks: &'a [String],
    /// `None` outside git.
    pub revision: Option<&'a Revision>,
    pub sandbox: &'a Plan<'a>,
    pub stop: &'a Stop,
    /// A check's output goes to this path with `.N.log` added.
    pub log_stem: PathBuf,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub receipts: Vec<Receipt>,
    pub blockers: Vec<Blocker>,
    /// Whether the tree differs from the base. Unknown outside git.
    pub changed: Option<bool>,
}

impl Gate<'_> {
    /// Runs every check, handing each receipt to `report` as it is made.
    pub fn judge(&self, mut report: impl FnMut(&Receipt)) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        if let Some(Revision { snapshot, base: Some(base), prefix }) = self.revision {
            let changes = snapshot.changes_from(base)?;
            verdict.changed = Some(!changes.is_empty());
            let protected = changes.iter().filter(|path| self.policy.protects(path, prefix));
            verdict.blockers.extend(protected.map(|path| Blocker::protected(path)));
        }
        let own = self.own_checks.iter().map(|command| Check::of(command));
        for (number, check) in (1..).zip(self.policy.checks.iter().cloned().chain(own)) {
            let (receipt, failure) =
                self.run(&check, &self.log_stem.with_added_extension(format!("{number}.log")))?;
            report(&receipt);
            verdict.receipts.push(receipt);
            verdict.blockers.extend(failure);
            let edited = self.revision.map_or(Ok(Vec::new()), |revision| revision.snapshot.edited_since())?;
            if !edited.is_empty() {
                // The checks after it would run on a tree other than the one their receipts name.
                verdict.blockers.push(Blocker::stale(check.name(), &edited));
                break;
            }
        }
        Ok(verdict)
    }

    fn run(&self, check: &Check, log_path: &Path) -> Result<(Receipt, Option<Blocker>)> {
        let log = Log::append_to(log_path);
        let log_path = log.is_open().then(|| log_path.to_owned());
        let started = Instant::now();
        let finished = self.sandbox.run(&check.run, &mut Watch::new(check.deadlines(), self.stop, log))?;
        let receipt = Receipt {
            name: check.name().into(),
            run: check.run.clone(),
            passed: finished.succeeded(),
            exit: finished.end.clone().ok(),
            tree: self.revision.map(|revision| revision.snapshot.tree.clone()),
            duration_ms: started.elapsed().as_millis() as u64,
            log: log_path,
        };
        Ok((receipt, (!finished.succeeded()).then(|| Blocker::failed(check, finished))))
    }
}

impl Verdict {
    /// Whether checks passed that say something about the task: its own, or the project's on a tree
    /// that it changed.
    pub fn verifies(&self, has_own_checks: bool) -> bool {
        self.blockers.is_empty()
            && !self.receipts.is_empty()
            && (has_own_checks || self.changed == Some(true))
    }
}
