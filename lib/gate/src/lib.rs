//! Decides whether a working tree has earned "done".
//!
//! Evidence comes only from checks that we start, and counts only for the git tree they ran on. The
//! policy comes from the base commit, so the work under judgement cannot relax it.

mod baseline;
mod blockers;
#[cfg(test)]
mod fuzz;
mod junit;
mod lend;
mod policy;
mod records;
mod reports;
mod run;
mod sarif;
mod signing;
mod stand_ins;
pub mod store;
mod tdd;

use std::collections::BTreeSet;
use std::path::PathBuf;

use globset::{Glob, GlobBuilder, GlobSet};
use junit::{Outcome, Outcomes};
pub use policy::{Check, POLICY_FILE, Policy};
pub use records::{Blocker, Receipt, Tally};
use run::Run;
use sha2::{Digest, Sha256};
pub use signing::Signed;
use th_error::{Error, Result};
use th_git::{Repo, Snapshot};
use th_proc::Stop;
use th_proc::logs::Log;
use th_sandbox::Plan;

/// A project's files in git, and the commit that the work is compared with.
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
    /// Globs for the tests that may be removed or skipped.
    pub allow_removing: &'a [String],
    /// Blockers that the operator has let pass.
    pub waived: &'a [Blocker],
    /// `None` outside git.
    pub revision: Option<&'a Revision>,
    /// The commit that the work began from. Unlike the base, it does not move with the branch to land on.
    pub began: Option<&'a str>,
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
    /// Worth knowing, and no reason to refuse.
    pub notes: Vec<String>,
}

impl Gate<'_> {
    /// Runs every check, handing each receipt to `report` as it is made.
    pub fn judge(&self, mut report: impl FnMut(&Receipt)) -> Result<Verdict> {
        let (mut verdict, may_go) = (Verdict::default(), test_globs(self.allow_removing)?);
        if let Some(Revision { snapshot, base: Some(base), prefix }) = self.revision {
            let changes = snapshot.changes_from(base)?;
            verdict.changed = Some(!changes.is_empty());
            let protected = changes.iter().filter(|path| self.policy.protects(path, prefix));
            verdict.blockers.extend(protected.map(|path| Blocker::protected(path)));
        }
        let (own, mut passed) = (self.own_checks.iter().map(|command| Check::of(command)), BTreeSet::new());
        for (number, check) in (1..).zip(self.policy.checks.iter().cloned().chain(own)) {
            let (mut receipt, blockers, outcomes) = self.examine(&check, number, verdict.changed, &may_go)?;
            let edited = self.revision.map_or(Ok(Vec::new()), |revision| revision.snapshot.edited_since())?;
            receipt.passed &= edited.is_empty();
            report(&receipt);
            verdict.receipts.push(receipt);
            verdict.blockers.extend(blockers);
            if self.policy.tdd {
                passed.extend(
                    outcomes
                        .into_iter()
                        .filter_map(|(id, outcome)| (outcome == Outcome::Passed).then_some(id)),
                );
            }
            if !edited.is_empty() {
                // The checks after it would run on a tree other than the one their receipts name.
                verdict.blockers.push(Blocker::stale(check.name(), &edited));
                break;
            }
        }
        if self.policy.tdd && verdict.changed != Some(false) {
            let (blocker, notes) = self.judge_green(&passed, &may_go)?;
            verdict.blockers.extend(blocker);
            verdict.notes = notes;
        }
        verdict.blockers.retain(|blocker| !self.is_waived(blocker));
        if verdict.blockers.is_empty() && !self.policy.signers.is_empty() {
            let tree = self.revision.map_or("", |revision| &revision.snapshot.tree);
            let is_missing =
                !self.is_waived(&Blocker::unsigned(tree)) && !Signed::exists_for(tree, self.policy)?;
            verdict.blockers.extend(is_missing.then(|| Blocker::unsigned(tree)));
        }
        Ok(verdict)
    }

    fn examine(
        &self,
        check: &Check,
        number: u32,
        changed: Option<bool>,
        may_go: &GlobSet,
    ) -> Result<(Receipt, Vec<Blocker>, Outcomes)> {
        let [log_path, outcomes_path] =
            ["log", "tests.json"].map(|end| self.log_stem.with_added_extension(format!("{number}.{end}")));
        let log = Log::append_to(&log_path);
        let log_path = log.is_open().then_some(log_path);
        let run = Run::of(check, self.sandbox, self.stop, log)?;
        let is_compared = changed == Some(true) && run.tests.is_some() && !check.advisory;
        let at_base = if is_compared { self.baseline(check)? } else { None };
        let failure =
            run.failure(check, if changed == Some(false) { run.outcomes() } else { at_base.as_ref() });

        let mut notes = blockers::listing(run.findings.iter().map(|finding| &finding.line));
        if is_compared && at_base.is_none() {
            notes.push("the base commit gives no report, so a removed test would go unnoticed".into());
        }
        let unloaded = at_base.iter().flatten().filter_map(|(id, outcome)| stand_ins::unloaded(id, outcome));
        notes.extend(unloaded.take(5).map(|file| {
            format!("{file} did not load at the base, so its tests are not compared one by one")
        }));
        let keep = |outcomes| std::fs::write(&outcomes_path, serde_json::to_vec(outcomes).ok()?).ok();
        let receipt = Receipt {
            name: check.name().into(),
            run: check.run.clone(),
            definition: self.policy.definition(check),
            passed: failure.is_none(),
            advisory: check.advisory,
            exit: run.finished.end.clone().ok(),
            tree: self.revision.map(|revision| revision.snapshot.tree.clone()),
            duration_ms: run.duration_ms,
            log: log_path,
            tests: run.outcomes().map(Tally::of),
            outcomes: run.outcomes().and_then(keep).map(|()| outcomes_path.clone()),
            notes,
        };
        let lost =
            at_base.as_ref().zip(run.outcomes()).map(|(base, now)| baseline::lost_tests(base, now, may_go));
        let blockers =
            failure.into_iter().chain(lost.into_iter().flatten()).filter(|_| !check.advisory).collect();
        Ok((receipt, blockers, run.tests.map(|tests| tests.outcomes).unwrap_or_default()))
    }

    fn is_waived(&self, blocker: &Blocker) -> bool {
        self.waived.iter().any(|waived| waived.is_same_as(blocker))
    }
}

impl Verdict {
    /// Whether checks passed that say something about the task: its own, or the project's on a tree
    /// that it changed. A failure that was waived is still no pass.
    pub fn verifies(&self, has_own_checks: bool) -> bool {
        let binding = || self.receipts.iter().filter(|receipt| !receipt.advisory);
        self.blockers.is_empty()
            && binding().count() > 0
            && binding().all(|receipt| receipt.passed)
            && (has_own_checks || self.changed == Some(true))
    }
}

/// Each matches whole test ids. Brackets are literal, since parametrised tests have them in their names.
pub fn test_globs(patterns: &[String]) -> Result<GlobSet> {
    let with_namesakes = |pattern: &str| {
        let glob = pattern.replace('[', "\\[").replace(']', "\\]");
        [GlobBuilder::new(&glob).build(), GlobBuilder::new(&(glob + "#[0-9]*")).build()]
    };
    glob_set(patterns, with_namesakes)
        .map_err(|why| Error::new("bad-glob", why).hint("write it like 'tests.test_old#*'"))
}

fn path_glob(pattern: &str) -> Result<GlobSet, String> {
    glob_set(&[pattern], |pattern| [GlobBuilder::new(pattern).literal_separator(true).build()])
}

/// A set even for one, since a lone glob panics where a set reports that it is too intricate.
fn glob_set<const N: usize>(
    patterns: &[impl AsRef<str>],
    globs_of: impl Fn(&str) -> [Result<Glob, globset::Error>; N],
) -> Result<GlobSet, String> {
    // Braces are parsed by recursion.
    if patterns.iter().any(|pattern| pattern.as_ref().len() > 1000) {
        return Err("a pattern may be 1,000 bytes at most".into());
    }
    let all: Result<Vec<Glob>, _> = patterns.iter().flat_map(|pattern| globs_of(pattern.as_ref())).collect();
    all.and_then(GlobSet::new).map_err(|error| error.to_string())
}

pub fn digest(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
